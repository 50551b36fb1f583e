"""How leakline and its limits hold up with size and length."""

from __future__ import annotations

import json
import statistics
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from measure import HERE, ROUNDS, Command, compile_c, medians, own_peak_bytes, wall_seconds

MIB = 1 << 20
BLOCKS = 10_000_000


def sampled_leak(leakline: str, folder: Path) -> None:
    recording = str(folder / "sampled.leakline")
    for what, blocks, passes in [("one block", 1, 20), ("16 blocks", 16, 200)]:
        rates = []
        for _ in range(ROUNDS):
            script = [sys.executable, str(HERE / "round_trips.py"), str(passes), str(blocks)]
            wall_seconds([leakline, "run", "--heap", "sampled", "-o", recording, *script])
            report = json.loads(subprocess.check_output([leakline, "report", recording, "--format", "json"]))
            rates.append(sum(found["bytes_per_pass"] for found in report["findings"] if found["class"] == "leak"))
        print(f"4,096 B a pass in {what}, over {passes} passes, sampled: {min(rates):.0f} to {max(rates):.0f} B found")


def backlog(leakline: str, folder: Path) -> None:
    bare = [compile_c("kernels", folder, "-lOpenCL"), "flood", "100000"]
    watch = [leakline, "run", "-o", "/dev/null"]
    ways = {"bare": bare, "watched": [*watch, *bare], "--max-in-flight 64": [*watch, "--max-in-flight", "64", *bare]}
    rounds = [
        {name: subprocess.check_output(command, stderr=subprocess.DEVNULL).split() for name, command in ways.items()}
        for _ in range(ROUNDS)
    ]
    for name in ways:
        added, rate = (statistics.median(float(one[name][part]) for one in rounds) for part in (0, 1))
        print(f"100,000 kernels, {name}: the backlog adds {added / MIB:.2f} MiB, at {rate:,.0f} kernels a second")


def longer_run(leakline: str, folder: Path) -> None:
    recording = folder / "length.leakline"
    programs = {
        "kernels": ([compile_c("kernels", folder, "-lOpenCL"), "wait"], 200_000),
        "Python": ([sys.executable, str(HERE / "round_trips.py")], 200),
    }
    for name, (program, passes) in programs.items():
        figures = []
        for length in (passes, 10 * passes):
            peak = own_peak_bytes([leakline, "run", "-o", str(recording), *program, str(length)])
            figures.append((peak / MIB, recording.stat().st_size / 1024))
        (memory, size), (more_memory, larger) = figures
        print(
            f"{name}, ten times as long: memory {memory:.0f} to {more_memory:.0f} MiB ({more_memory / memory:.2f}x), "
            f"recording {size:.0f} to {larger:.0f} KiB ({larger / size:.2f}x)"
        )


def many_blocks(leakline: str, folder: Path) -> None:
    program = compile_c("blocks", folder)
    for size in (16, 100, 200, 300):
        peak = own_peak_bytes([leakline, "run", "-o", "/dev/null", program, str(BLOCKS), str(size)])
        print(f"{BLOCKS:,} live blocks of {size} B: leakline uses {peak / BLOCKS:.0f} B for each")


def ten_times_as_many(leakline: str, folder: Path) -> None:
    crowds, sites = compile_c("crowds", folder), compile_c("sites", folder)
    programs: dict[str, tuple[int, Callable[[str], Command]]] = {
        "stacks": (100_000, lambda count: [sites, count, "12"]),
        "mappings": (5_000, lambda count: [crowds, "mappings", count]),
        "threads": (1_700, lambda count: [crowds, "threads", count]),
        "children": (500, lambda count: [crowds, "children", count]),
    }
    watch = [leakline, "run", "-o", str(folder / "crowd.leakline")]
    for name, (count, program) in programs.items():
        few, many = program(str(count)), program(str(10 * count))
        times = medians(
            {"few": [*watch, *few], "many": [*watch, *many], "bare few": few, "bare many": many}, wall_seconds
        )
        print(
            f"{count:,} to {10 * count:,} {name}: {times['few']:.2f} to {times['many']:.2f} s "
            f"({times['many'] / times['few']:.1f}x), bare {times['bare few']:.2f} to {times['bare many']:.2f} s"
        )
