"""The pytest that runs under leakline: repeats one test, and keeps pytest's own records of it from piling up."""

from __future__ import annotations

import gc
import io
import json
import logging
import sys
import time
import warnings
from collections.abc import Generator
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import pytest

from .. import end_pass, ignore, phase
from .ids import CollectedIds
from .options import Options
from .subtests import Subtests

VARIABLE = "LEAKLINE_PYTEST"

# Options of the user's command that would wait for a person, start workers, or write over the user's files.
_OVERRIDES = {
    "usepdb": False,
    "trace": False,
    "numprocesses": 0,
    "dist": "no",
    "xmlpath": None,
    "htmlpath": None,
    "report_log": None,
    "log_file": "/dev/null",
    "capture": "fd",
}


class Order(NamedTuple):
    """Which test to repeat and how often, and the file that then gets the seconds that this took."""

    path: str
    nodeid: str
    passes: int
    done: str

    def encode(self) -> str:
        """The value of `VARIABLE`."""
        return json.dumps(self)


class Repeater:
    """The plugin's hooks in the pytest that runs under leakline."""

    def __init__(self, config: pytest.Config, order: str, ids: CollectedIds, subtests: Subtests) -> None:
        self.order = Order(*json.loads(order))
        self.ids = ids
        self.subtests = subtests
        config.args = [self.order.path]
        vars(config.option).update({name: value for name, value in _OVERRIDES.items() if name in config.option})

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        # The same test may have been collected more than once.
        items[:] = [item for item in items if self.ids.of(item) == self.order.nodeid][:1]

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, Any, None]:
        with self.subtests.unreported(item.config):
            seconds = self._repeat(item)
        with ignore():
            outcome = yield
        if outcome.excinfo is None:
            Path(self.order.done).write_text(str(seconds), encoding="ascii")

    def _repeat(self, item: pytest.Item) -> float:
        """Makes the calls of the warm-up and of the passes, and returns the seconds that they took."""
        options = Options.of(item) or Options()
        # The collection after each pass need not walk all that pytest and the imports made.
        gc.freeze()
        started = time.monotonic()
        # One loop, and nothing ignored: a cache that warm-up fills must be at the site that later replaces its entries.
        for index in range(-options.warmup, self.order.passes):
            if index == 0:
                phase(item.name)
            _run_once(item)
            if self.subtests.failure is not None:
                pytest.fail(self.subtests.failure.longreprtext, pytrace=False)
            if index >= 0:
                end_pass()
        return time.monotonic() - started


def _run_once(item: pytest.Item) -> None:
    fixtures = getattr(item, "funcargs", {})
    properties_before = len(item.user_properties)
    with ExitStack() as stack:
        if "recwarn" in fixtures:
            stack.callback(fixtures["recwarn"].clear)
        else:
            stack.enter_context(warnings.catch_warnings(record=True))
        if "monkeypatch" in fixtures:
            # The shared one holds the patches of other fixtures too, and those must last.
            stack.callback(fixtures.__setitem__, "monkeypatch", fixtures["monkeypatch"])
            fixtures["monkeypatch"] = stack.enter_context(pytest.MonkeyPatch.context())
        item.runtest()
    del item.user_properties[properties_before:]
    # An `IsolatedAsyncioTestCase` keeps the runner that it has closed, and refuses to make another.
    case: Any = getattr(getattr(item, "obj", None), "__self__", None)
    if hasattr(case, "_asyncioRunner"):
        case._asyncioRunner = None
    for name in fixtures.keys() & {"capsys", "capsysbinary", "capfd", "capfdbinary"}:
        fixtures[name].readouterr()
    for handler in logging.getLogger().handlers:
        # pytest does not export this class, and its `clear` is missing from the first releases of pytest 7.
        if type(handler).__name__ == "LogCaptureHandler":
            handler.records.clear()  # type: ignore[attr-defined]
            handler.stream = io.StringIO()  # type: ignore[attr-defined]
    # The interpreter's cache of attribute look-ups keeps thousands of names alive before it is full.
    getattr(sys, "_clear_internal_caches", sys._clear_type_cache)()
    gc.collect()
