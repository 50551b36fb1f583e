"""Asks LeakSanitizer about the same cases. Like valgrind, it reports the blocks that nothing points to at the end."""

from __future__ import annotations

import re
import subprocess
import tempfile
from pathlib import Path

from case import Case
from launch import TIMEOUT_SECONDS, RunFailed, launch

MEMORY_CAP_MIB = 8192
# It fails a program for one byte. The second bound is as if its user passed over all small reports.
BOUNDS = {"any bytes": 1, "64 KiB or more": 64 << 10}


def compare(cases: list[Case], cache: Path) -> None:
    library = subprocess.check_output(["cc", "-print-file-name=liblsan.so"], text=True).strip()
    reported: dict[str, list[int]] = {"leaking": [], "healthy": []}
    for case in cases:
        truth = "leaking" if case.leaks else "healthy"
        try:
            lost = lost_bytes(case, cache, library)
        except RunFailed as error:
            print(f"{case.name:<28} {truth} failed: {error}", flush=True)
            continue
        print(f"{case.name:<28} {truth} {lost:>12,} B", flush=True)
        reported[truth].append(lost)
    for words, bound in BOUNDS.items():
        counts = (f"{sum(lost >= bound for lost in each)} of {len(each)} {truth}" for truth, each in reported.items())
        print(f"LeakSanitizer reports {words} in {' and '.join(counts)} programs that ran.")


def lost_bytes(case: Case, cache: Path, library: str) -> int:
    """The most that any process of the case is said to leak."""
    with tempfile.TemporaryDirectory(prefix="corpus-") as logs:
        options = f"exitcode=0:log_path={logs}/log:hard_rss_limit_mb={MEMORY_CAP_MIB}"
        settings = [f"LD_PRELOAD={library}", f"LSAN_OPTIONS={options}", "PYTHONMALLOC=malloc"]
        # A server is stopped as its watcher's child, so something must stand in for the watcher.
        launch(case, ["timeout", str(TIMEOUT_SECONDS), "env", *settings], cache, case.length)
        text = "".join(log.read_text(errors="replace") for log in Path(logs).iterdir())
    return max(map(int, re.findall(r"SUMMARY: LeakSanitizer: (\d+) byte", text)), default=0)
