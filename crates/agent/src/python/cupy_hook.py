"""Tells the agent of each block that CuPy's pools hand out or get back. The agent provides `note`."""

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


def watch_pinned(Pooled: Any, tell: Callable[[int, int, int], None]) -> None:
    """The pool of pinned memory has no hooks, but wraps each block in an instance of this class."""
    take, give_back = Pooled.__init__, Pooled.free

    def init(self: Any, *arguments: Any, **keywords: Any) -> None:
        take(self, *arguments, **keywords)
        tell(int(self.ptr), int(self.size), -1)

    def free(self: Any) -> None:
        if self.ptr:
            tell(int(self.ptr), -1, -1)
        give_back(self)

    Pooled.__init__ = init
    Pooled.free = Pooled.__del__ = free


watch_pinned(sys.modules["cupy.cuda.pinned_memory"].PooledPinnedMemory, tell)
