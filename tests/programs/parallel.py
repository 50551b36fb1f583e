"""Threads that run at once in a free-threaded build. Usage: parallel.py SCENE leak|tidy"""

import collections
import concurrent.futures
import gc
import json
import queue
import sys
import threading

THREADS, PASSES = 4, 2000
kept = []
shared = {}


class Node:
    def __init__(self) -> None:
        self.cycle, self.payload = self, bytes(300)


def keep(size: int) -> None:
    value = bytes(size)  # line: keep
    if sys.argv[2] == "leak":
        kept.append(value)


def small(n: int) -> int:
    keep(151)
    return len(json.loads(json.dumps({"n": n, "text": "x" * 100})))


def large(n: int) -> int:
    keep(19_951)
    return n


def garbage(n: int) -> int:
    """Any thread may be the one that collects."""
    Node(), Node(), Node()
    if n % 500 == 0:
        gc.collect()
    return small(n)


def shared_containers(n: int, recent=collections.deque(maxlen=20)) -> int:  # noqa: B006
    """Objects die in other threads than made them, and old tables are freed only some time later."""
    key = threading.get_ident(), n
    shared[key] = [str(n)] * 30
    recent.append(shared.pop(key))
    return small(n)


def in_threads(step) -> int:
    in_step, sums = threading.Barrier(THREADS), queue.SimpleQueue()

    def work() -> None:
        total = 0
        for n in range(PASSES):
            # On a busy machine, a thread could otherwise end before the next one began. A leak's rate needs a single loop.
            if n == 0 or n % 100 == 0 and sys.argv[2] == "tidy":
                in_step.wait()
            total += step(n)  # line: step
        sums.put(total)

    threads = [threading.Thread(target=work, name=str(number)) for number in range(THREADS)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    return sum(sums.get() for _ in threads)


def in_a_pool() -> int:
    with concurrent.futures.ThreadPoolExecutor(THREADS) as pool:
        return sum(sum(pool.map(small, range(8))) for _ in range(THREADS * PASSES // 8))


def in_turns() -> int:
    """All threads are there from the start, but each comes to the work only when the one before has done its part."""
    turns, done = [threading.Event() for _ in range(20)], threading.Semaphore(0)

    def work(turn: threading.Event) -> None:
        turn.wait()
        for n in range(50):
            small(n)
        done.release()
        turns[-1].wait()

    for turn in turns[:-1]:
        threading.Thread(target=work, args=(turn,)).start()
    for turn in turns[:-1]:
        turn.set()
        done.acquire()
    turns[-1].set()
    return len(turns)


whole = {"pool": in_a_pool, "turns": in_turns}.get(sys.argv[1])
total = whole() if whole else in_threads(globals()[sys.argv[1]])
print(total, sys._is_gil_enabled())
