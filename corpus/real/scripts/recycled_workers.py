"""Runs jobs whose cache has no bound, in workers that are replaced after 25 jobs."""

import multiprocessing

from arguments import PASSES

cache = {}


def count_digits(number):
    cache[number] = [str(value) for value in range(number, number + 1000)]
    return sum(map(len, cache[number]))


if __name__ == "__main__":
    with multiprocessing.Pool(2, maxtasksperchild=25) as pool:
        for number in range(PASSES):
            pool.apply(count_digits, (number,))
