"""Threads that use the stand-in for CuPy. Usage: cupy_scenes.py SCENE"""

import _imp
import importlib.machinery
import queue
import sys
import threading
import time
import types

PASSES = 100
kept = []


def keep_arrays() -> None:
    import cupy

    for _ in range(PASSES):
        cupy.ndarray(1024)
        kept.append(cupy.ndarray(4096))  # line: keep


def in_a_thread_from_before_the_import(work, before_work=lambda: None) -> None:
    imported = threading.Event()
    thread = threading.Thread(target=lambda: imported.wait() and work())
    thread.start()
    import cupy  # noqa: F401

    imported.set()
    before_work()
    thread.join()


def older_thread() -> None:
    in_a_thread_from_before_the_import(keep_arrays)


def importing_thread() -> None:
    thread = threading.Thread(target=keep_arrays)
    thread.start()
    thread.join()


def own_hook() -> None:
    def work() -> None:
        from cupy.cuda.memory_hook import MemoryHook

        class Counter(MemoryHook):
            calls = 0

            def malloc_postprocess(self, **_: int) -> None:
                Counter.calls += 1

        with Counter():
            keep_arrays()
        print(Counter.calls)

    in_a_thread_from_before_the_import(work)


def own_loader() -> None:
    """Runs extension modules past the usual function, as a compiled program may."""
    importlib.machinery.ExtensionFileLoader.exec_module = lambda _, module: _imp.exec_builtin(module)
    import cupy  # noqa: F401

    importing_thread()


def freed_by_older_thread() -> None:
    arrays = queue.Queue(1)

    def drop() -> None:
        for _ in range(PASSES):
            arrays.get()

    def make() -> None:
        import cupy

        for _ in range(PASSES):
            arrays.put(cupy.ndarray(4096))

    in_a_thread_from_before_the_import(drop, make)


def pinned() -> None:
    def work() -> None:
        import cupy

        for _ in range(PASSES):
            cupy.empty_pinned(1024)
            kept.append(cupy.empty_pinned(4096))

    thread = threading.Thread(target=work)
    thread.start()
    thread.join()


def daemons() -> None:
    """Python ends these threads wherever they are: while they ask for their hooks, or inside an extension's import."""
    import cupy.cuda._classes as classes
    import cupy.cuda.memory as memory

    inside = threading.Semaphore(0)

    def stay(*_: object) -> None:
        inside.release()
        while True:
            time.sleep(0.001)

    class SlowToEnd:
        def __del__(self, sleep=time.sleep) -> None:
            sleep(0.1)

    sys.slow_to_end = SlowToEnd()
    classes._thread = type("Endless", (), {"__getattribute__": stay})()
    finder = types.SimpleNamespace(find_spec=lambda name, *_: stay() if name == classes.__name__ else None)
    sys.meta_path.insert(0, finder)
    del sys.modules[classes.__name__], sys.modules["cupy.cuda.pinned_memory"]
    for target in (memory.hooks, lambda: __import__("cupy.cuda.pinned_memory")):
        threading.Thread(target=target, daemon=True).start()
        inside.acquire()
    print("ending")


globals()[sys.argv[1]]()
