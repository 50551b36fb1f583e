"""Three workers take tasks from a pool. Usage: workers.py fork|spawn BYTES, with the bytes that a task keeps."""

import multiprocessing
import sys

kept: list[bytearray] = []


def task(size: int) -> int:
    total = sum(len(str(number) * 50) for number in range(300))
    if size:
        kept.append(bytearray(size))
    return total


if __name__ == "__main__":
    pool = multiprocessing.get_context(sys.argv[1]).Pool(3)
    for _ in range(200):
        pool.map(task, [int(sys.argv[2])] * 6, chunksize=1)
    pool.close()
    pool.join()
