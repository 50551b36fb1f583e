"""What attaching does to a program, and what is left of its cost afterwards."""

from __future__ import annotations

import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

from measure import HERE, ROUNDS, Command, compile_c, medians
from speed import ratios

ATTACHMENTS = 500
PAIRS = 50_000_000


def attach(leakline: str, pid: int, folder: Path) -> None:
    command = [leakline, "attach", str(pid), "--for", "0.05s", "-o", str(folder / "attached.leakline")]
    subprocess.run(command, check=True, capture_output=True, timeout=60)


def resident_kib(pid: int) -> int:
    return int(re.findall(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0])


def disturbed(command: Command, disturb: Callable[[int], None]) -> tuple[str, float, int]:
    """The output of the busy program, its longest pause in ms, and the KiB that it grew by after the first round."""
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, text=True) as program:
        assert program.stdout and program.stdout.readline() == "waiting\n"
        disturb(program.pid)
        before = resident_kib(program.pid)
        for _ in range(ATTACHMENTS - 1):
            disturb(program.pid)
        grown = resident_kib(program.pid) - before
        output, errors = program.communicate(timeout=60)
    assert program.returncode == 0, errors
    return output, int(re.findall(r"longest pause: (\d+)", errors)[0]) / 1e6, grown


def many_rounds(leakline: str, folder: Path) -> None:
    program = str(folder / "busy")
    subprocess.run(["cc", "-O2", "-pthread", HERE.parent / "tests/programs/busy.c", "-o", program, "-ldl"], check=True)
    busy = [program, "in_malloc", "1", "1"]
    ways: dict[str, tuple[Command, Callable[[int], None]]] = {
        "left alone": (busy, lambda _: time.sleep(0.05)),
        "ptrace": (busy, lambda pid: attach(leakline, pid, folder)),
        "dormant": ([leakline, "run", "--dormant", *busy], lambda pid: attach(leakline, pid, folder)),
    }
    for name, way in ways.items():
        output, pause, grown = disturbed(*way)
        print(f"{ATTACHMENTS} rounds, {name}: output {output!r}, longest pause {pause:.1f} ms, grew by {grown} KiB")


def pair_nanoseconds(command: Command, before: Callable[[int], None]) -> float:
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as program:
        assert program.stdin and program.stdout and program.stdout.readline()
        before(program.pid)
        program.stdin.close()
        return os.wait4(program.pid, 0)[2].ru_utime / PAIRS * 1e9


def unwatched(leakline: str, folder: Path) -> None:
    pairs = [compile_c("pairs", folder), "1", str(PAIRS), "wait"]
    ways: dict[str, tuple[Command, Callable[[int], None]]] = {
        "bare": (pairs, lambda _: None),
        "after detaching": (pairs, lambda pid: attach(leakline, pid, folder)),
        "dormant": ([leakline, "run", "--dormant", *pairs], lambda _: None),
    }
    turns = [[pair_nanoseconds(*way) for way in ways.values()] for _ in range(ROUNDS)]
    each = (f"{name} {statistics.median(times):.1f} ns" for name, times in zip(ways, zip(*turns)))
    print("malloc and free, unwatched:", ", ".join(each))
    bare = [sys.executable, str(HERE / "round_trips.py")]
    times = medians({"bare": bare, "dormant": [leakline, "run", "--dormant", *bare]}, rounds=5 * ROUNDS)
    print("JSON round trips in Python:", ratios(times))
