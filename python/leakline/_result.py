"""What watching a piece of code comes to."""

from __future__ import annotations

from typing import Any

from . import _colours


class WatchError(RuntimeError):
    """leakline could not watch the code, or could not report on it."""


class Result:
    """The report on a block. It can be read once the block has ended, and a notebook can display it."""

    def __init__(self) -> None:
        self._data: dict[str, Any] | None = None
        self._coloured_text = ""

    def _fill(self, data: dict[str, Any], coloured_text: str) -> None:
        self._data, self._coloured_text = data, coloured_text

    @property
    def data(self) -> dict[str, Any]:
        """The whole report, as `leakline report --format json` gives it."""
        if self._data is None:
            raise WatchError("there is no report until the block has ended and been judged")
        return self._data

    @property
    def verdict(self) -> str:
        """`"leak"`, `"clean"` or `"inconclusive"`."""
        return str(self.data["verdict"])

    @property
    def severity(self) -> str | None:
        """Of the worst cause: `"serious"`, `"minor"`, or `None` without a leak."""
        severity: str | None = self.data["severity"]
        return severity

    @property
    def causes(self) -> list[dict[str, Any]]:
        """The things to fix, worst first."""
        return list(self.data["causes"])

    @property
    def findings(self) -> list[dict[str, Any]]:
        """The findings of every class, worst first."""
        return list(self.data["findings"])

    @property
    def kept(self) -> list[dict[str, Any]]:
        """The findings that are no leaks, but much memory that the block made and that outlived it."""
        return [finding for finding in self.findings if finding["kept"]]

    @property
    def text(self) -> str:
        """The report in words."""
        return _colours.to_plain(self._coloured_text) if self.data else ""

    def __str__(self) -> str:
        return repr(self) if self._data is None else self.text

    def __repr__(self) -> str:
        return f"<leakline.Result: {'no report' if self._data is None else self.verdict}>"

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        if self._data is None:
            return {"text/plain": repr(self)}
        return {"text/plain": self.text, "text/html": _colours.to_html(self._coloured_text)}
