"""Runs workloads bare, under leakline and under its peers, in turn, and prints the CPU time of all processes."""

from __future__ import annotations

import argparse
import ctypes
import os
import resource
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROUNDS = 5
PAIRS = 5_000_000
PR_SET_CHILD_SUBREAPER = 36


def cpu_seconds(command: list[str]) -> float:
    """User and system time of a command and all that it starts, including what outlives it."""

    def used() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before = used()
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run(command, cwd=scratch, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        try:
            while True:
                os.wait()
        except ChildProcessError:
            return used() - before


def medians(commands: dict[str, list[str]]) -> dict[str, float]:
    """The median of each command. They take turns, so that a slow spell of the machine hits all alike."""
    rounds = [{name: cpu_seconds(command) for name, command in commands.items()} for _ in range(ROUNDS)]
    return {name: statistics.median(times[name] for times in rounds) for name in commands}


def compile_c(name: str, folder: Path, *flags: str) -> str:
    program = str(folder / name)
    release = ["-O2", "-g", "-fomit-frame-pointer", "-pthread"]
    subprocess.run(["cc", *release, str(HERE / f"{name}.c"), "-o", program, *flags], check=True)
    return program


def malloc_pairs(leakline: str, folder: Path) -> None:
    program = compile_c("pairs", folder)
    for threads in (1, 2):
        bare = [program, str(threads), str(PAIRS // threads)]
        times = medians({"bare": bare, "heaptrack": ["heaptrack", *bare], "leakline": [leakline, "run", *bare]})
        each = ", ".join(f"{name} {seconds / PAIRS * 1e9:.0f} ns" for name, seconds in times.items())
        share = (times["leakline"] - times["bare"]) / (times["heaptrack"] - times["bare"])
        print(f"malloc and free, {threads} thread(s): {each}; leakline adds {share:.3f} of what heaptrack adds")


def python_json(leakline: str, _folder: Path) -> None:
    script = str(HERE / "round_trips.py")
    memray = [sys.executable, "-m", "memray", "run", "--native", "--trace-python-allocators", "-q", "-o", "out", script]
    bare = [sys.executable, script]
    times = medians({"bare": bare, "memray": memray, "leakline": [leakline, "run", *bare]})
    each = ", ".join(f"{name} {seconds:.2f} s ({seconds / times['bare']:.1f}x)" for name, seconds in times.items())
    print(f"JSON round trips in Python {sys.version.split()[0]}: {each}")


BENCHMARKS: dict[str, Callable[[str, Path], None]] = {"malloc": malloc_pairs, "python": python_json}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("leakline", type=os.path.abspath)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(BENCHMARKS)}; all by default")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(BENCHMARKS):
        parser.error(f"no such benchmark: {', '.join(unknown)}")
    # Orphans, such as heaptrack's compressor, then become children whose time is counted.
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    with tempfile.TemporaryDirectory() as folder:
        for name in arguments.names or BENCHMARKS:
            BENCHMARKS[name](arguments.leakline, Path(folder))


if __name__ == "__main__":
    main()
