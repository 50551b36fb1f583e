"""Runs a cell from inside a magic, with the same effect on memory as running it by hand."""

from __future__ import annotations

import ast
import itertools
import sys
from typing import Any

from . import _marks
from ._result import WatchError


class Cell:
    """The body of a cell magic, compiled with the line numbers that the user sees."""

    def __init__(self, shell: Any, first_line: str, body: str) -> None:
        __tracebackhide__ = True
        if shell.should_run_async(body, transformed_cell=shell.transform_cell(body)):
            raise WatchError("a cell with `await` can't be run from here; put its code under `with leakline.watch():`")
        # IPython's transformation drops empty lines at the start.
        empty_lines = itertools.takewhile(str.isspace, body.splitlines(keepends=True))
        source = f"# {first_line}\n{''.join(empty_lines)}{shell.transform_cell(body)}"
        file = shell.compile.cache(source, shell.displayhook.prompt_count)
        tree = shell.transform_ast(shell.compile.ast_parse(source, filename=file))

        self._last_expression = None
        if tree.body and isinstance(tree.body[-1], ast.Expr) and not _is_silenced(tree.body[-1], source):
            self._last_expression = shell.compile(ast.Expression(tree.body.pop().value), file, "eval")
        self._statements = shell.compile(tree, file, "exec")
        self._namespaces = (shell.user_global_ns, shell.user_ns)

    def run(self) -> object:
        """Gives the value that IPython would display, or `None`."""
        __tracebackhide__ = True
        exec(self._statements, *self._namespaces)
        return eval(self._last_expression, *self._namespaces) if self._last_expression else None


def _is_silenced(statement: ast.Expr, source: str) -> bool:
    """Whether a semicolon follows it."""
    # The columns count bytes. A statement that a transformer has added may lie in no line.
    line = b"".join(source.encode().splitlines()[(statement.end_lineno or 1) - 1 :][:1])
    return line[statement.end_col_offset :].lstrip().startswith(b";")


class Reruns:
    """Does around each run of a cell what the shell would do."""

    def __init__(self, shell: Any, cell: Cell) -> None:
        self._shell = shell
        self._cell = cell
        self._has_run = False
        # `Out` has a key for each cell that was run by hand. These runs get negative ones.
        self._keys: list[int] = []
        self.last_result: object = None

    def run(self) -> None:
        __tracebackhide__ = True
        if self._has_run:
            self._forget_output()
            self._shell.events.trigger("pre_execute")
        self._has_run = True
        self.last_result = self._cell.run()
        with _marks.ignore():
            self._cache_result()
        # This is when matplotlib shows and closes the cell's figures.
        self._shell.events.trigger("post_execute")
        sys.stdout.flush()
        sys.stderr.flush()

    def close(self) -> None:
        """Takes the results of these runs out of `Out`. The shell puts in the last one, under the cell's number."""
        for key in self._keys:
            self._results().pop(key, None)

    def _results(self) -> dict[int, object]:
        results: dict[int, object] = self._shell.user_ns.get("_oh", {})
        return results

    def _cache_result(self) -> None:
        if self.last_result is not None and self._shell.displayhook.do_full_cache:
            self._keys.append(-1 - len(self._keys))
            self._results()[self._keys[-1]] = self.last_result

    def _forget_output(self) -> None:
        """IPython 9 keeps a copy of all output. That of the last run is enough, and is no leak of the cell's."""
        outputs = getattr(self._shell.history_manager, "outputs", {})
        number = self._shell.displayhook.prompt_count
        # Some versions file what is printed under the next number.
        for key in (number, number + 1):
            outputs.pop(key, None)
