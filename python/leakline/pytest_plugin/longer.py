"""Decides whether a test is repeated for longer. A small bounded cache looks like a leak until it is full."""

from __future__ import annotations

from typing import Any

from .options import Options

# Each run has this many times the passes of the one before, so the earlier ones add little to the cost of the last.
FACTOR = 10
# No longer run is planned whose calls would take more than this.
MAX_SECONDS = 60
# Growth that has reached this is no longer small, as for the severity of a leak.
SMALL_BYTES = 1 << 20


def is_small_growth(report: dict[str, Any]) -> bool:
    """Whether all that the JSON report holds against the test is minor leaks, or small growth that is undecided."""
    findings = [finding for finding in report["findings"] if finding["excused"] is None]
    against = [finding for finding in findings if finding["class"] in ("leak", "misuse") or finding["undecided"]]
    return bool(against) and all(
        finding["severity"] == "minor" or (finding["undecided"] and finding["gained_bytes"] < SMALL_BYTES)
        for finding in against
    )


def next_passes(options: Options, passes: int, seconds: float) -> int | None:
    """The passes of the next run, after so many took so long. None if the limits allow not even twice as many."""
    calls_per_second = (options.warmup + passes) / max(seconds, 1e-6)
    longer = min(passes * FACTOR, options.max_passes, int(MAX_SECONDS * calls_per_second) - options.warmup)
    return longer if longer >= 2 * passes else None
