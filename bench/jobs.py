"""What whole jobs cost from start to report, beside the peers: a loader with workers, and a JIT compiler."""

from __future__ import annotations

import os
import signal
import subprocess
from pathlib import Path

from measure import HERE, PEER_SECONDS, Command, capped, medians, own_peak_bytes, wall_seconds
from speed import ratios

MIB = 1 << 20


def frameworks_python() -> str:
    """A Python with PyTorch and numba. The first call installs them."""
    command = [str(HERE.parent / "scripts/python-tools"), str(HERE / "requirements.txt"), "bench-frameworks"]
    return subprocess.check_output(command, text=True).strip() + "/python"


def peers(python: str, script: str) -> dict[str, Command]:
    """Each is set to see every Python object, as leakline does."""
    memray = ["-m", "memray", "run", "--native", "--trace-python-allocators", "--follow-fork", "-q", "-o", "out"]
    return {
        "heaptrack": capped(["env", "PYTHONMALLOC=malloc", "heaptrack", python, script]),
        "memray": capped([python, *memray, script]),
    }


def finishes(command: Command) -> bool:
    try:
        wall_seconds(command)
    except subprocess.CalledProcessError as error:
        if error.returncode != -signal.SIGKILL:
            raise
        return False
    return True


def compare(leakline: str, folder: Path, what: str, script: str) -> None:
    python, recording = frameworks_python(), str(folder / "job.leakline")
    bare = [python, str(HERE / script)]
    commands = {"bare": bare, "leakline": [leakline, "run", "-o", recording, *bare]}
    # The first run reads the libraries from the disk.
    wall_seconds(bare)
    unfinished = []
    if "BENCH_ALONE" not in os.environ:
        for name, command in peers(python, str(HERE / script)).items():
            if finishes(command):
                commands[name] = command
            else:
                unfinished.append(name)
    print(f"{what}: {ratios(medians(commands, wall_seconds))}")
    for name in unfinished:
        print(f"  {name} did not finish in {PEER_SECONDS} s")
    peak = own_peak_bytes(commands["leakline"])
    report = medians({"report": [leakline, "report", recording]}, wall_seconds)["report"]
    print(f"  leakline uses {peak / MIB:.0f} MiB, and `leakline report` takes {report:.2f} s")


def loader(leakline: str, folder: Path) -> None:
    compare(leakline, folder, "A DataLoader with two workers", "loader.py")


def compiler(leakline: str, folder: Path) -> None:
    compare(leakline, folder, "One compilation by numba, and a light loop", "jit.py")
