"""The marks. Each calls the agent's one function for them, if it is there."""

from __future__ import annotations

import contextlib
import ctypes
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

_Item = TypeVar("_Item")

# The numbers are fixed by `leakline_mark_v1`.
_PASS, _PHASE, _IGNORE_BEGIN, _IGNORE_END = 1, 2, 3, 4


def _find_entry(library: str | None) -> Callable[[int, bytes | None, None, int], None] | None:
    if sys.platform not in ("linux", "win32"):
        return None
    # PyDLL keeps the GIL, so that a mark is no reason for threads to switch. On Windows any module can be asked.
    entry = getattr(ctypes.PyDLL("kernel32" if sys.platform == "win32" else library), "leakline_mark_v1", None)
    if entry is not None:
        entry.argtypes = [ctypes.c_int, ctypes.c_char_p, ctypes.c_void_p, ctypes.c_size_t]
        entry.restype = None
    return entry


_entry = _find_entry(None)


@contextlib.contextmanager
def sent_to(agent: str) -> Iterator[None]:
    """Sends the marks to an agent that was loaded after this module was."""
    global _entry
    before, _entry = _entry, _find_entry(agent)
    try:
        yield
    finally:
        _entry = before


def _mark(kind: int, name: bytes | None = None) -> None:
    if _entry is not None:
        _entry(kind, name, None, 0)


def watching() -> bool:
    """Whether leakline is watching the program."""
    return _entry is not None


def end_pass() -> None:
    """Ends a pass. Five are enough for a verdict."""
    _mark(_PASS)


def phase(name: str) -> None:
    """Begins a phase. The passes of each phase are counted and judged separately."""
    _mark(_PHASE, name.encode(errors="backslashreplace"))


def passes(iterable: Iterable[_Item]) -> Iterator[_Item]:
    """Yields each item, and ends a pass when the loop comes back for the next."""
    for item in iterable:
        yield item
        end_pass()


class ignore(contextlib.ContextDecorator):
    """Ignores what this thread allocates or creates, as `with ignore():` or `@ignore()`. It nests."""

    def __enter__(self) -> None:
        _mark(_IGNORE_BEGIN)

    def __exit__(self, *exception: object) -> None:
        _mark(_IGNORE_END)
