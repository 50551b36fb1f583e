"""What IPython knows of its cells, and leakline can't see from outside."""

from __future__ import annotations

import ast
import linecache
import sys
import warnings
from typing import Any

# IPython turns a cell that begins with `%%` into one line, which begins with this.
_CALL_OF_MAGIC = "get_ipython().run_cell_magic("


def running_shell() -> Any:
    """IPython's shell, or `None` in a script. This never imports IPython."""
    get_ipython = getattr(sys.modules.get("IPython"), "get_ipython", None)
    return get_ipython() if get_ipython else None


def describe(shell: Any) -> list[dict[str, Any]]:
    """The cells that have been run, as `crates/session/src/notes.rs` reads them."""
    # Before IPython 8 there is no such table, and the frames of cells go without their source.
    numbers = dict(getattr(getattr(shell, "compile", None), "_filename_map", {}))
    cells = []
    for file, number in numbers.items():
        lines = [line.rstrip("\n") for line in linecache.getlines(file)]
        is_generated = len(lines) == 1 and lines[0].startswith(_CALL_OF_MAGIC)
        # Half of a surrogate pair is no text to the reader of the notes.
        source = "\n".join(lines).encode(errors="replace").decode()
        cells.append(
            {"file": file, "number": number, "source": source, "is_generated": is_generated, "loops": _loops(source)}
        )
    return cells


def _loops(source: str) -> list[tuple[int, int]]:
    """The first and last line of each loop statement."""
    if "for" not in source and "while" not in source:
        return []
    try:
        # The user has seen this source's warnings, and its errors, when the cell was run.
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            nodes = ast.walk(ast.parse(source))
    except (SyntaxError, ValueError, RecursionError):
        return []
    loops = (node for node in nodes if isinstance(node, (ast.For, ast.AsyncFor, ast.While)))
    return [(loop.lineno, loop.end_lineno or loop.lineno) for loop in loops]
