"""Hashes blocks in a pool of threads. The twin keeps each future, and so its result."""

import hashlib
from concurrent.futures import ThreadPoolExecutor

from arguments import LEAKS, PASSES

futures = []


def stretch_key(number):
    return hashlib.shake_128(str(number).encode()).digest(50_000)


with ThreadPoolExecutor(4) as executor:
    for number in range(PASSES):
        future = executor.submit(stretch_key, number)
        print(hashlib.sha256(future.result()).hexdigest())
        if LEAKS:
            futures.append(future)
