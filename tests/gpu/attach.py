#!/usr/bin/env python3
"""Attaches a built leakline to loops on a real NVIDIA GPU, and compares each report with that of `leakline run`."""

from __future__ import annotations

import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

PROGRAM = [sys.executable, str(Path(__file__).resolve().parent / "running.py")]
SCENES = ["training", "runtime", "arrays", "compiled"]
Report = dict[str, Any]


def read(leakline: str, recording: Path) -> Report:
    report: Report = json.loads(subprocess.check_output([leakline, "report", recording, "--format", "json"]))
    return report


def started(leakline: str, words: list[str], recording: Path) -> Report:
    command = [leakline, "run", "-o", str(recording), *PROGRAM, *words]
    subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=True)
    return read(leakline, recording)


def attached(leakline: str, command: list[str], recording: Path) -> Report:
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as program:
        assert program.stdin and program.stdout and program.stdout.readline() == "waiting\n"
        attach = [leakline, "attach", str(program.pid), "-o", str(recording)]
        with subprocess.Popen(attach, stderr=subprocess.PIPE, text=True) as watcher:
            assert watcher.stderr
            said = watcher.stderr.readline()
            assert "Ctrl-C" in said, said
            print(file=program.stdin, flush=True)
            program.stdout.readline()
            watcher.send_signal(signal.SIGINT)
            watcher.communicate()
        assert program.communicate("\n")[0] == "unharmed\n"
    return read(leakline, recording)


def first_cause(report: Report) -> tuple[list[Any], float]:
    """The resource, the line and the holder of the worst cause, and its rate."""
    if not report["causes"]:
        return [], 0
    cause = report["causes"][0]
    leak = next(finding for finding in report["findings"] if finding["id"] == cause["findings"][0])
    line = next(frame["line"] for frame in leak["stack"] if (frame["file"] or "").endswith("running.py"))
    holder = [step.get("name") for step in (cause["held_by"] or {}).get("path", [])][:1]
    return [leak["resource"], line, holder], leak["bytes_per_pass"]


def check(leakline: str, scene: str, folder: Path) -> bool:
    expected, rate = first_cause(started(leakline, [scene, "leaking"], folder / f"{scene}-run.leakline"))
    has_passed = bool(expected)
    for way, before in {"ptrace": [], "dormant": [leakline, "run", "--dormant"]}.items():
        leaking, tidy = (
            attached(leakline, [*before, *PROGRAM, scene, mode], folder / f"{scene}-{way}-{mode}.leakline")
            for mode in ("leaking", "tidy")
        )
        found, found_rate = first_cause(leaking)
        is_quiet = tidy["verdict"] != "inconclusive" and tidy["severity"] != "serious"
        is_right = found == expected and abs(found_rate - rate) <= rate / 20 and is_quiet
        outcome = f"{found} at {found_rate}, run has {expected} at {rate}; tidy is {tidy['verdict']}"
        print("ok  " if is_right else "FAIL", scene, way, outcome, flush=True)
        has_passed &= is_right
    return has_passed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("leakline", type=os.path.abspath)
    parser.add_argument("--keep", type=Path, help="leave the recordings in this folder")
    arguments = parser.parse_args()
    os.environ["XLA_PYTHON_CLIENT_MEM_FRACTION"] = ".05"
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor() as threads:
        folder = arguments.keep or Path(scratch)
        sys.exit(not all(list(threads.map(lambda scene: check(arguments.leakline, scene, folder), SCENES))))


if __name__ == "__main__":
    main()
