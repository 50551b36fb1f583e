"""Watches a block of code or a notebook's cell, and tells leakline where passes end and what to ignore.

While nothing watches the program, every mark does nothing::

    with leakline.watch() as result:
        for batch in leakline.passes(batches):
            model(batch)
    assert result.verdict == "clean"

In a notebook, `%load_ext leakline` adds the cell magic `%%leakline`.
"""

from __future__ import annotations

import os
from typing import Any

from ._marks import end_pass, ignore, passes, phase, watching
from ._result import Result, WatchError
from ._watch import watch

__all__ = ["Result", "WatchError", "end_pass", "get_include", "ignore", "passes", "phase", "watch", "watching"]


def get_include() -> str:
    """The folder that holds `leakline.h`."""
    return os.path.join(os.path.dirname(__file__), "include")


def load_ipython_extension(shell: Any) -> None:
    """IPython calls this for `%load_ext leakline`."""
    from ._magic import register

    register(shell)
