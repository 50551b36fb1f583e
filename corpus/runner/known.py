"""The list of cases that the verdict is known to get wrong. Any other fault is a regression."""

from __future__ import annotations

from case import CORPUS
from score import Kind, Outcome

PATH = CORPUS / "known-wrong.txt"
HEADER = "# Each line has a case and the faults that it may show. `scripts/corpus --update-known` rewrites this list.\n"

KnownWrong = dict[str, set[Kind]]


def read() -> KnownWrong:
    known = {}
    for line in PATH.read_text().splitlines():
        words = line.partition("#")[0].split()
        if words:
            known[words[0]] = {Kind(word) for word in words[1:]}
    return known


def is_regression(outcome: Outcome, known: KnownWrong) -> bool:
    return not outcome.faults <= known.get(outcome.case.name, set())


def update(known: KnownWrong, outcomes: list[Outcome]) -> None:
    """Replaces the lines of the cases that ran, and keeps the others."""
    merged = {**known, **{outcome.case.name: outcome.faults for outcome in outcomes}}
    lines = []
    for name, faults in sorted(merged.items()):
        if faults:
            lines.append(" ".join([name, *sorted(fault.value for fault in faults)]) + "\n")
    PATH.write_text(HEADER + "".join(lines))
