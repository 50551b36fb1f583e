"""A subtest is reported while its test is still running, and its failure raises nothing in that test."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import pytest


class Subtests:
    """Notes the first subtest that fails in the current test."""

    def __init__(self) -> None:
        self.failure: pytest.TestReport | None = None

    def pytest_runtest_setup(self) -> None:
        self.failure = None

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.failed and self.failure is None:
            self.failure = report

    @contextmanager
    def unreported(self, config: pytest.Config) -> Iterator[None]:
        """Keeps reports from all other plugins. The terminal's and many others keep each one, which is like a leak."""
        with pytest.MonkeyPatch.context() as patches:
            for listener in config.hook.pytest_runtest_logreport.get_hookimpls():
                # pluggy has had `wrapper` since 1.1.
                is_wrapper = listener.hookwrapper or getattr(listener, "wrapper", False)
                if listener.plugin is not self:
                    patches.setattr(listener, "function", _wrap_nothing if is_wrapper else _do_nothing)
            yield


def _do_nothing(*_: object) -> None:
    return None


def _wrap_nothing(*_: object) -> Iterator[None]:
    yield
