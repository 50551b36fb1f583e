"""Checks a case's truth without leakline, from its peak resident memory at two lengths of run."""

from __future__ import annotations

import tempfile
from pathlib import Path

from case import Case
from launch import RunFailed, launch

# The long run does this many times the work of the usual one.
LONG_RUN_FACTOR = 3
KIB = 1024


def growth_line(case: Case, cache: Path) -> str:
    assert case.length is not None
    long_length = case.length * LONG_RUN_FACTOR
    try:
        short_kib = peak_kib(case, cache, case.length)
        long_kib = peak_kib(case, cache, long_length)
    except RunFailed as error:
        return f"{case.name:<28} failed: {error}"
    bytes_per_unit = (long_kib - short_kib) * KIB / (long_length - case.length)
    truth = "leaking" if case.leaks else "healthy"
    return (
        f"{case.name:<28} {truth} {short_kib:>8} KiB at {case.length:<8} {long_kib:>8} KiB at {long_length:<8}"
        f" {bytes_per_unit:>9.0f} B for each unit of length"
    )


def peak_kib(case: Case, cache: Path, length: int) -> int:
    """GNU time gives the peak of the largest process in the tree."""
    with tempfile.NamedTemporaryFile("r") as output:
        launch(case, ["/usr/bin/time", "--format=%M", f"--output={output.name}"], cache, length)
        return int(output.read())
