"""Threads that use CuPy on a real GPU, in each order with its import. Usage: cupy_threads.py SCENE PASSES

In `older_thread`, `importing_thread` and `own_hook`, the list `kept` gets one array of 4,096 bytes in each pass, from
`keep_arrays`. `own_hook` also prints how many blocks the program's own hook saw, which is twice the passes.
`freed_by_older_thread` keeps nothing.
"""

from __future__ import annotations

import queue
import sys
import threading
from collections.abc import Callable
from importlib import import_module
from typing import Any

passes = int(sys.argv[2])
kept: list[Any] = []


def keep_arrays() -> None:
    cupy = import_module("cupy")
    for _ in range(passes):
        cupy.empty(256, cupy.float32)
        kept.append(cupy.empty(1024, cupy.float32))


def in_a_thread_from_before_the_import(work: Callable[[], None], meanwhile: Callable[[], None] | None = None) -> None:
    imported = threading.Event()

    def wait_and_work() -> None:
        imported.wait()
        work()

    thread = threading.Thread(target=wait_and_work, daemon=True)
    thread.start()
    import_module("cupy")
    imported.set()
    if meanwhile:
        meanwhile()
    thread.join()


def older_thread() -> None:
    in_a_thread_from_before_the_import(keep_arrays)


def importing_thread() -> None:
    """The main thread only waits, so it runs no pending call."""
    thread = threading.Thread(target=keep_arrays)
    thread.start()
    thread.join()


def own_hook() -> None:
    def work() -> None:
        hook, seen = import_module("cupy.cuda").MemoryHook(), 0

        def count(**_: int) -> None:
            nonlocal seen
            seen += 1

        hook.malloc_postprocess = count
        with hook:
            keep_arrays()
        print(seen)

    in_a_thread_from_before_the_import(work)


def freed_by_older_thread() -> None:
    """The main thread makes the arrays. One whose free was missed would still count as in use at the end."""
    arrays: queue.Queue[Any] = queue.Queue(1)

    def make() -> None:
        cupy = import_module("cupy")
        for _ in range(passes):
            arrays.put([cupy.empty(1024, cupy.float32)])

    def drop() -> None:
        for _ in range(passes):
            arrays.get().clear()

    in_a_thread_from_before_the_import(drop, make)


globals()[sys.argv[1]]()
