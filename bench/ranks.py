"""Records 256 ranks of a small PoCL program, and times the one report of them all."""

from __future__ import annotations

import json
import os
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from measure import ROUNDS

SOURCE = Path(__file__).resolve().parent.parent / "tests/programs/opencl.c"
# One rank in so many leaks.
LEAKING = 16


def record(leakline: str, folder: Path, ranks: int) -> list[str]:
    subprocess.run(["cc", "-O2", "-g", "-pthread", str(SOURCE), "-o", "app", "-lOpenCL"], cwd=folder, check=True)

    def one(rank: int) -> str:
        scene = "lose_buffer" if rank % LEAKING == 1 else "balanced"
        command = [leakline, "run", "-o", "job-%r.leakline", "./app", scene, "200"]
        variables = {**os.environ, "RANK": str(rank), "OCL_ICD_VENDORS": "pocl.icd"}
        subprocess.run(command, cwd=folder, env=variables, check=True, capture_output=True)
        return str(folder / f"job-{rank}.leakline")

    # The first fills PoCL's cache of kernels.
    one(0)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(one, range(ranks)))


def merge(leakline: str, files: list[str], report: Path) -> tuple[float, float, float]:
    """Seconds by the wall clock, seconds of CPU, and the most MiB that were resident."""
    started = time.monotonic()
    command = [leakline, "report", "--no-config", "--format", "json", "-o", str(report), *files]
    _, status, usage = os.wait4(os.posix_spawn(leakline, command, os.environ), 0)
    seconds = time.monotonic() - started
    leaks = [one for one in json.loads(report.read_text())["findings"] if one["class"] == "leak"] if not status else []
    if [[share["rank"] for share in leak["ranks"]] for leak in leaks] != [list(range(1, len(files), LEAKING))]:
        raise SystemExit("the report does not have one leak, on the ranks that leak")
    return seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def merge_ranks(leakline: str, folder: Path) -> None:
    files = record(leakline, folder, 256)
    for some in (files[:16], files):
        rounds = [merge(leakline, some, folder / "report.json") for _ in range(ROUNDS)]
        wall, cpu, resident = map(statistics.median, zip(*rounds))
        size = sum(map(os.path.getsize, some)) / 2**20
        print(f"{len(some)} ranks ({size:.0f} MiB): {wall:.2f} s, {cpu:.2f} s of CPU, {resident:.0f} MiB resident")
