"""Tells the agent of each block that CuPy's pool hands out or gets back. The agent provides `note`."""

import sys
import threading
from typing import Any, Callable

tell: Callable[[int, int, int], None] = globals()["note"]
MemoryHook: Any = sys.modules["cupy.cuda.memory_hook"].MemoryHook


class Hook(MemoryHook):  # type: ignore[misc]
    name = "leakline"

    def malloc_postprocess(self, mem_ptr: int, mem_size: int, device_id: int, **_: int) -> None:
        if mem_ptr:
            tell(int(mem_ptr), int(mem_size), int(device_id))

    def free_preprocess(self, mem_ptr: int, device_id: int, **_: int) -> None:
        tell(int(mem_ptr), -1, int(device_id))


# A hook holds for one thread only, so each new thread gets it too.
Thread: Any = threading.Thread
bootstrap = Thread._bootstrap_inner


def bootstrap_with_hook(thread: threading.Thread) -> None:
    Hook().__enter__()
    bootstrap(thread)


Hook().__enter__()
Thread._bootstrap_inner = bootstrap_with_hook
