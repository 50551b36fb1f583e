"""The user's pytest: has each marked test repeated under leakline, and fails it for what was found."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import pytest

from .._binary import find_binary
from .ids import CollectedIds
from .longer import is_small_growth, next_passes
from .options import Options
from .repeat import VARIABLE, Order
from .subtests import Subtests

# The statuses of `leakline run --check`.
_FAULT, _INCONCLUSIVE = 23, 24


class Watcher:
    """The plugin's hooks in the pytest that the user started."""

    def __init__(self, ids: CollectedIds, subtests: Subtests) -> None:
        self.ids = ids
        self.subtests = subtests
        self.complaints: dict[pytest.Item, str] = {}

    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        # After skip marks, and before the test's fixtures take a port or device memory that the other pytest needs.
        options = Options.of(item)
        if options is None or item.config.getoption("setuponly", False):
            return
        if not hasattr(pytest, "version_tuple"):
            pytest.fail(f"leakline: the marker needs pytest 7.0 or later, not {pytest.__version__}", pytrace=False)
        self.complaints[item] = _watch(item, self.ids.of(item), options)

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_call(self, item: pytest.Item) -> None:
        # This comes after pytest's own hook, which runs the test, and only if that raised nothing.
        complaint = self.complaints.pop(item, "")
        if complaint and self.subtests.failure is None:
            pytest.fail(complaint, pytrace=False)


class _Outcome(NamedTuple):
    """What one run under leakline came to."""

    # Why the test must fail, or nothing.
    complaint: str
    # The recording, if the complaint is its report.
    recording: Path | None = None
    # How long the calls of the test took.
    seconds: float = 0.0


def _watch(item: pytest.Item, nodeid: str, options: Options) -> str:
    """Why the test must fail, or nothing. Only the recording that the report refers to is kept."""
    passes = options.passes
    outcome = _repeat(item, nodeid, options, passes)
    while outcome.recording is not None:
        more_passes = next_passes(options, passes, outcome.seconds)
        if more_passes is None or not is_small_growth(_report(item.config, outcome.recording)):
            break
        longer = _repeat(item, nodeid, options, more_passes)
        if longer.complaint and longer.recording is None:
            return f"{outcome.complaint}\nThe test did not bear {more_passes} passes, which might have cleared it."
        shutil.rmtree(outcome.recording.parent, ignore_errors=True)
        passes, outcome = more_passes, longer
    return outcome.complaint


def _repeat(item: pytest.Item, nodeid: str, options: Options, passes: int) -> _Outcome:
    folder = Path(tempfile.mkdtemp(prefix="leakline-"))
    recording, done = folder / "test.leakline", folder / "done"
    order = Order(path=str(item.path), nodeid=nodeid, passes=passes, done=str(done))
    flags = [f"--check={options.check}", f"--heap={options.heap}", "-o", str(recording)]
    keep = False
    try:
        run = _leakline(
            item.config,
            ["run", *flags, "--", *_pytest(item.config, folder)],
            # Python's own allocator would hide small objects in its arenas.
            {"PYTHONMALLOC": "malloc", VARIABLE: order.encode()},
        )
        if not recording.exists():
            return _Outcome(run.stdout)
        if run.returncode == pytest.ExitCode.NO_TESTS_COLLECTED:
            return _Outcome(f"leakline: a second pytest did not find {nodeid}; its id must be the same in each run")
        if run.returncode not in (0, _FAULT, _INCONCLUSIVE) or not done.exists():
            return _Outcome(
                f"leakline: the test passes once, but not when repeated (status {run.returncode}):\n\n{run.stdout}"
            )
        if run.returncode == 0:
            return _Outcome("")
        keep = True
        report = _leakline(item.config, ["report", str(recording)], {}).stdout
        return _Outcome(report, recording, float(done.read_text(encoding="ascii")))
    finally:
        shutil.rmtree(folder / "pytest" if keep else folder, ignore_errors=True)


def _report(config: pytest.Config, recording: Path) -> dict[str, Any]:
    """The JSON report. One that can't be made has no findings."""
    run = _leakline(config, ["report", "--format=json", str(recording)], {})
    report: dict[str, Any] = json.loads(run.stdout) if run.returncode == 0 else {"findings": []}
    return report


def _pytest(config: pytest.Config, folder: Path) -> list[str]:
    """The user's own command, so that their options hold, with its files kept apart from theirs."""
    own = [f"--basetemp={folder / 'pytest'}"]
    if config.pluginmanager.has_plugin("cacheprovider"):
        own.append(f"--override-ini=cache_dir={folder / 'cache'}")
    if config.pluginmanager.has_plugin("_cov"):
        own.append("--no-cov")
    given = list(config.invocation_params.args)
    end = given.index("--") if "--" in given else len(given)
    return [sys.executable, "-m", "pytest", *given[:end], *own, *given[end:]]


def _leakline(config: pytest.Config, words: list[str], variables: dict[str, str]) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [find_binary(), *words],
        cwd=config.invocation_params.dir,
        env={**os.environ, "NO_COLOR": "1", **variables},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
    )
