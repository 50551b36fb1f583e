"""The cell magic `%%leakline`: its options, and the runs of its cell."""

from __future__ import annotations

import argparse
import contextlib
import os
import shlex
from typing import Any, NoReturn

from IPython.core.error import UsageError

from . import _marks
from ._rerun import Cell, Reruns
from ._result import WatchError
from ._watch import collect_garbage, watch_piece

# A verdict takes so many marked passes.
_FEWEST_RUNS = 5


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"%%leakline: {message}. `%%leakline?` lists the options.")


def _parser() -> _Parser:
    parser = _Parser(
        prog="%%leakline",
        description="Watches this cell in the running kernel, and reports what it leaks or keeps.",
        add_help=False,
    )
    add = parser.add_argument
    add("-r", "--repeat", type=int, metavar="N", help=f"run it N times ({_FEWEST_RUNS} or more), each run as one pass")
    add("-o", "--output", type=os.path.expanduser, metavar="FILE", help="keep the recording, for `leakline report`")
    add("--all", action="store_true", help="show every finding and every frame")
    add("--heap", choices=["auto", "exact", "sampled", "off"], default="auto", help="how to watch host memory")
    return parser


def _options(line: str) -> argparse.Namespace:
    parser = _parser()
    try:
        options = parser.parse_args(shlex.split(line, comments=True))
    except ValueError as error:
        parser.error(str(error).lower())
    if options.repeat is not None and options.repeat < _FEWEST_RUNS:
        parser.error(f"a verdict takes {_FEWEST_RUNS} runs or more, not {options.repeat}")
    return options


def register(shell: Any) -> None:
    def leakline(line: str, cell: str) -> object:
        __tracebackhide__ = True
        options = _options(line)
        try:
            return _watch(shell, Cell(shell, f"%%leakline {line}", cell), options)
        except WatchError as error:
            raise UsageError(f"%%leakline: {error}") from None

    leakline.__doc__ = _parser().format_help()
    shell.register_magic_function(leakline, "cell")


def _watch(shell: Any, cell: Cell, options: argparse.Namespace) -> object:
    """Runs the cell while it is watched, and gives the result of its last run."""
    __tracebackhide__ = True
    watching = watch_piece("cell", output=options.output, heap=options.heap, shows_all=options.all)
    # The results of the runs have to outlast the search for holders.
    with contextlib.closing(Reruns(shell, cell)) as reruns, watching:
        for _ in range(options.repeat or 1):
            reruns.run()
            if options.repeat:
                collect_garbage()
                _marks.end_pass()
    return reruns.last_result
