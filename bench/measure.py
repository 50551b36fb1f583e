"""Runs commands in turn, and measures them."""

from __future__ import annotations

import os
import resource
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROUNDS = int(os.environ.get("BENCH_ROUNDS", "7"))
PEER_MEMORY_BYTES = 8 << 30
PEER_SECONDS = 120
Command = list[str]


def capped(command: Command) -> Command:
    """Keeps a peer from taking the machine's memory, and kills it with all its children if it hangs."""
    return ["timeout", "--signal=KILL", str(PEER_SECONDS), "prlimit", f"--data={PEER_MEMORY_BYTES}", *command]


def wall_seconds(command: Command) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        start = time.monotonic()
        subprocess.run(command, cwd=scratch, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        return time.monotonic() - start


def cpu_seconds(command: Command) -> float:
    """User and system time of a command and all that it starts, including what outlives it."""

    def used() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before = used()
    wall_seconds(command)
    try:
        while True:
            os.wait()
    except ChildProcessError:
        return used() - before


def own_peak_bytes(command: Command) -> int:
    """The most resident memory of the command's own process, without its children's."""
    peak = 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
            peak = next((int(line.split()[1]) * 1024 for line in lines if line.startswith("VmHWM:")), peak)
            time.sleep(0.001)
    return peak


def medians(
    commands: dict[str, Command], measure: Callable[[Command], float] = cpu_seconds, rounds: int = ROUNDS
) -> dict[str, float]:
    """The median of each command. They take turns, so that a slow spell of the machine hits all alike."""
    times: dict[str, list[float]] = {name: [] for name in commands}
    for turn in range(rounds):
        for name, command in commands.items():
            # These take long, and are too far behind for noise to matter.
            every = {"valgrind": rounds, "heaptrack": rounds // ROUNDS, "memray": rounds // ROUNDS}.get(name, 1)
            if turn % every == every // 2:
                times[name].append(measure(command))
    return {name: statistics.median(values) for name, values in times.items()}


def compile_c(name: str, folder: Path, *flags: str) -> str:
    program = str(folder / name)
    release = ["-O2", "-g", "-fomit-frame-pointer", "-pthread"]
    subprocess.run(["cc", *release, str(HERE / f"{name}.c"), "-o", program, *flags], check=True)
    return program
