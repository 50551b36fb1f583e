"""Hands jobs to a multiprocessing pool of one lasting worker. In the twin, the worker keeps its input."""

import multiprocessing
import zlib

from arguments import LEAKS, PASSES

seen = []


def compress_block(number):
    block = number.to_bytes(4, "little") * 10_000
    if LEAKS:
        seen.append(block)
    return len(zlib.compress(block))


if __name__ == "__main__":
    with multiprocessing.Pool(1) as pool:
        for number in range(PASSES):
            pool.apply(compress_block, (number,))
