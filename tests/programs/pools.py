"""Maps jobs over a pool of threads, which holds a record of each until the last is queued. Usage: pools.py BYTES"""

import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor

kept = []
keep_bytes = int(sys.argv[1])


def job(number):
    if keep_bytes:
        kept.append(bytes(keep_bytes))
    return len(json.dumps({"number": number, "tags": ["a"]}))


def slowly(count):
    """In each pause the worker catches up, and leaves its lists for the next records to reuse."""
    for number in range(count):
        if number % 100 == 0:
            time.sleep(0.01)
        yield number


with ThreadPoolExecutor(1) as pool:
    for _ in pool.map(job, slowly(3000)):
        pass
