"""Fails a test that is marked `@pytest.mark.leakline` if it leaks.

For each such test, `watch` starts a second pytest under `leakline run`, in which `repeat` runs that test many times.
The test then runs here as usual, so its own failure or skip comes before any finding.

Every pytest in the environment loads this plugin, so it must load in old ones too. That is why its wrappers are
declared with `hookwrapper`, which every pluggy knows.
"""

from __future__ import annotations

import os
from collections.abc import Generator

import pytest

from .ids import CollectedIds
from .options import CHECKS, Options
from .repeat import VARIABLE, Repeater
from .subtests import Subtests
from .watch import Watcher


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("leakline").addoption(
        "--leakline-check",
        choices=CHECKS,
        default=Options.check,
        help="which leaks fail a marked test: all (the default), or only serious ones",
    )


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> Generator[None, object, None]:
    # Taken out of the environment, so that a pytest which the test itself starts is an ordinary one.
    order = os.environ.pop(VARIABLE, None)
    ids, subtests = CollectedIds(), Subtests()
    role = Watcher(ids, subtests) if order is None else Repeater(config, order, ids, subtests)
    for plugin in (ids, subtests, role):
        config.pluginmanager.register(plugin)
    yield


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", f"leakline({Options.defaults()}): repeat the test under leakline, and fail it if it leaks"
    )
