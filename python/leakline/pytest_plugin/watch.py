"""The user's pytest: has each marked test repeated under leakline, and fails it for what was found."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Generator
from pathlib import Path

import pytest

from .._binary import find_binary
from .options import Options
from .repeat import VARIABLE, Order

# The statuses of `leakline run --check`.
_FAULT, _INCONCLUSIVE = 23, 24

_COMPLAINT = pytest.StashKey[str]()


class Watcher:
    """The plugin's hooks in the pytest that the user started."""

    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        # After skip marks, and before the test's fixtures take a port or device memory that the other pytest needs.
        options = Options.of(item)
        if options is not None and not item.config.getoption("setuponly", False):
            item.stash[_COMPLAINT] = _watch(item, options)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        yield
        if complaint := item.stash.get(_COMPLAINT, ""):
            pytest.fail(complaint, pytrace=False)


def _watch(item: pytest.Item, options: Options) -> str:
    """Why the test must fail, or nothing. The recording is kept only if the report refers to it."""
    folder = Path(tempfile.mkdtemp(prefix="leakline-"))
    recording = folder / "test.leakline"
    order = Order(path=str(item.path), nodeid=item.nodeid, done=str(folder / "done"))
    keep = False
    try:
        run = _leakline(
            item.config,
            ["run", "--check", f"--heap={options.heap}", "-o", str(recording), "--", *_pytest(item.config, folder)],
            # Python's own allocator would hide small objects in its arenas.
            {"PYTHONMALLOC": "malloc", VARIABLE: order.encode()},
        )
        if not recording.exists():
            return run.stdout
        if run.returncode not in (0, _FAULT, _INCONCLUSIVE) or not os.path.exists(order.done):
            return f"leakline: the test passes once, but not when repeated (status {run.returncode}):\n\n{run.stdout}"
        keep = run.returncode != 0
        return _leakline(item.config, ["report", str(recording)], {}).stdout if keep else ""
    finally:
        shutil.rmtree(folder / "pytest" if keep else folder, ignore_errors=True)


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
