"""Tells the agent of each block that CuPy's pools hand out or get back.

The agent provides `note`, and calls each function with the module of CuPy's that it is about.
"""

import threading
from typing import Any, Callable

tell: Callable[[int, int, int], None] = globals()["note"]


def hook_giver(memory_hook: Any) -> Callable[[], Any]:
    """Returns a function that gives the calling thread the agent's hook, and returns all of that thread's hooks."""

    class Hook(memory_hook.MemoryHook):  # type: ignore[misc]
        name = "leakline"

        def malloc_postprocess(self, mem_ptr: int, mem_size: int, device_id: int, **_: int) -> None:
            if mem_ptr:
                tell(int(mem_ptr), int(mem_size), int(device_id))

        def free_preprocess(self, mem_ptr: int, device_id: int, **_: int) -> None:
            tell(int(mem_ptr), -1, int(device_id))

    hook, get_memory_hooks = Hook(), memory_hook.get_memory_hooks

    def hooks_of_thread() -> Any:
        hooks = get_memory_hooks()
        hooks.setdefault(hook.name, hook)
        return hooks

    return hooks_of_thread


def hook_new_threads(memory_hook: Any) -> None:
    """For a pool that does not ask the agent for its hooks. This thread and those that start later get the hook."""
    give_hook = hook_giver(memory_hook)
    Thread: Any = threading.Thread
    bootstrap = Thread._bootstrap_inner

    def bootstrap_with_hook(thread: threading.Thread) -> None:
        give_hook()
        bootstrap(thread)

    give_hook()
    Thread._bootstrap_inner = bootstrap_with_hook


def watch_pinned(pinned_memory: Any) -> None:
    """The pool of pinned memory has no hooks, but wraps each block in an instance of one class."""
    Pooled = pinned_memory.PooledPinnedMemory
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
