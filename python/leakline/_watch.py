"""Watches a piece of this program, from inside it."""

from __future__ import annotations

import contextlib
import gc
import os
import sys
from collections.abc import Iterator

from . import _cells, _marks
from ._result import Result, WatchError

# The text report's last line, which is of no use once the recording is gone.
_NEXT_STEP = "Next: leakline report "


def watch(
    *, output: str | os.PathLike[str] | None = None, heap: str = "auto", all: bool = False, quiet: bool = False
) -> contextlib.AbstractContextManager[Result]:
    """Watches the whole process during a `with` block, and gives the report as data once the block has ended.

    The report is also printed to stderr, or displayed in a notebook, unless `quiet`. With `all` it has every finding
    and every frame. `output` keeps the recording in that file, and `heap` is as `leakline run --heap`.

    An exception in the block goes on after the report. `WatchError` says why the block can't be watched.
    """
    return watch_piece("block", output=output, heap=heap, shows_all=all, quiet=quiet)


@contextlib.contextmanager
def watch_piece(
    piece: str, *, output: str | os.PathLike[str] | None, heap: str, shows_all: bool, quiet: bool = False
) -> Iterator[Result]:
    """As `watch`. `piece` is what the report calls the code: a `"block"` or a `"cell"`."""
    __tracebackhide__ = True
    # A program that only places marks need not pay for these imports.
    import shutil
    import tempfile

    from . import _attachment

    result, pid = Result(), os.getpid()
    folder = tempfile.mkdtemp(prefix="leakline-")
    # The block may change the working directory.
    recording = os.path.join(folder, "watched.leakline") if output is None else os.path.abspath(output)

    def report(attachment: _attachment.Attachment) -> None:
        if os.getpid() != pid:
            return
        collect_garbage()
        with _marks.ignore():
            attachment.finish({"piece": piece, "cells": _cells.describe(_cells.running_shell())})
        text = _attachment.text_of(recording, shows_all=shows_all)
        result._fill(_attachment.data_of(recording), _without_next_step(text) if output is None else text)
        if not quiet:
            _show(result)

    try:
        with _attachment.attached([f"--heap={heap}", f"--output={recording.replace('%', '%%')}"]) as attachment:
            _drop_leftovers()
            try:
                yield result
            except BaseException:
                # The block's own exception matters more than a failure to report.
                try:
                    report(attachment)
                except WatchError as error:
                    print(f"leakline: {error}", file=sys.stderr)
                raise
            report(attachment)
    finally:
        if os.getpid() == pid:
            shutil.rmtree(folder, ignore_errors=True)


def collect_garbage() -> None:
    """Frees what only waits for Python's collector, which would look as if it were kept.

    The verdict also takes the last full collection for the end of the watched code.
    """
    if gc.isenabled():
        gc.collect()


def _drop_leftovers() -> None:
    """Frees the garbage, and the names in the interpreter's cache of attributes.

    Otherwise they would go one by one during the watching, and a leak would seem only to take their place.
    """
    collect_garbage()
    clear_cache = getattr(sys, "_clear_internal_caches", None) or getattr(sys, "_clear_type_cache", None)
    if clear_cache:
        clear_cache()


def _without_next_step(text: str) -> str:
    before, found, after = text.rpartition(_NEXT_STEP)
    return before.rstrip("\n") if found and "\n" not in after else text


def _show(result: Result) -> None:
    shell = _cells.running_shell()
    if shell is None:
        print(result.text, file=sys.stderr)
    else:
        shell.display_pub.publish(result._repr_mimebundle_())
