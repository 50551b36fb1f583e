"""Compares a JSON report with a case's truth."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum
from typing import Any

from case import Case, Leak, Range

Json = dict[str, Any]

# From this rate on, the contract does not let a leak be minor.
SERIOUS_BYTES_PER_PASS = 1024
# A count of passes may be off by this share, and by a few passes more that were taken for warm-up.
PASSES_SLACK = 0.05
WARM_UP_PASSES = 2


class Kind(Enum):
    """How a report can differ from the truth. The values head the table's rows and stand in the known-wrong list."""

    MISS = "miss"
    CALLED_MINOR = "called-minor"
    WRONG_PLACE = "wrong-place"
    INCONCLUSIVE_LEAKING = "inconclusive-leaking"
    INCONCLUSIVE_HEALTHY = "inconclusive-healthy"
    SERIOUS_ALARM = "false-alarm-serious"
    MINOR_ALARM = "false-alarm-minor"
    WRONG_RATE = "wrong-rate"
    WRONG_PASSES = "wrong-passes"
    FAILED = "failed-to-run"
    ALLOWED_MINOR = "allowed-minor"
    ALLOWED_INCONCLUSIVE = "allowed-inconclusive"

    @property
    def is_wrong(self) -> bool:
        return self not in (Kind.ALLOWED_MINOR, Kind.ALLOWED_INCONCLUSIVE)


@dataclass(frozen=True)
class Difference:
    kind: Kind
    detail: str


@dataclass(frozen=True)
class Outcome:
    case: Case
    differences: list[Difference]
    seconds: float

    @property
    def kinds(self) -> set[Kind]:
        return {difference.kind for difference in self.differences}

    @property
    def faults(self) -> set[Kind]:
        return {kind for kind in self.kinds if kind.is_wrong}


def compare(case: Case, report: Json) -> list[Difference]:
    if report["verdict"] == "inconclusive":
        return [undecided(case, report)]
    if report["verdict"] == "clean" and case.leaks:
        return [Difference(Kind.MISS, ", ".join(leak.function or "the leak" for leak in case.leaks))]

    findings = [finding for finding in report["findings"] if finding["class"] == "leak"]
    differences = []
    for leak in case.leaks:
        differences += compare_leak(leak, findings)
    strays = [finding for finding in findings if not any(made_in(leak.function, finding) for leak in case.leaks)]
    if case.leaks and case.uses_real_software:
        # The list that holds a leak, and its objects' headers, are made elsewhere and share the severity of its cause.
        strays = [finding for finding in strays if not is_small_heap_leak(finding)]
    if strays and not case.side_effects:
        differences.append(false_alarm(case, strays))
    if case.passes is not None and not passes_agree(case.passes, report["passes"]):
        differences.append(Difference(Kind.WRONG_PASSES, f"{report['passes']}, not {case.passes}"))
    return differences


def undecided(case: Case, report: Json) -> Difference:
    why = next((doubt["why"] for doubt in report["doubts"]), "no reason is given")
    if case.undecidable:
        return Difference(Kind.ALLOWED_INCONCLUSIVE, why)
    return Difference(Kind.INCONCLUSIVE_LEAKING if case.leaks else Kind.INCONCLUSIVE_HEALTHY, why)


def compare_leak(leak: Leak, findings: list[Json]) -> list[Difference]:
    matching = [
        finding
        for finding in findings
        if made_in(leak.function, finding) and leak.resource in (None, finding["resource"])
    ]
    if not matching:
        return [Difference(Kind.WRONG_PLACE, f"no {leak.resource or 'leak'} in {leak.function}")]

    differences = []
    must_be_serious = leak.bytes_per_pass is not None and leak.bytes_per_pass.low >= SERIOUS_BYTES_PER_PASS
    if must_be_serious and all(is_minor(finding) for finding in matching):
        differences.append(Difference(Kind.CALLED_MINOR, leak.function))
    for field, truth in (("bytes_per_pass", leak.bytes_per_pass), ("objects_per_pass", leak.objects_per_pass)):
        rate = sum(finding[field] or 0 for finding in matching)
        if truth is not None and rate not in truth:
            differences.append(Difference(Kind.WRONG_RATE, f"{leak.function} has {field} {rate:.6g}, not {truth}"))
    return differences


def false_alarm(case: Case, strays: list[Json]) -> Difference:
    serious = [finding for finding in strays if not is_minor(finding)]
    if serious:
        return Difference(Kind.SERIOUS_ALARM, describe(serious[0]))
    return Difference(Kind.ALLOWED_MINOR if case.uses_real_software else Kind.MINOR_ALARM, describe(strays[0]))


def passes_agree(truth: int, reported: int | None) -> bool:
    near = Range.around(truth, PASSES_SLACK)
    return reported is not None and reported in Range(near.low - WARM_UP_PASSES, near.high + WARM_UP_PASSES)


def made_in(function: str, finding: Json) -> bool:
    return not function or any(function in (frame["function"] or "") for frame in finding["stack"])


def is_minor(finding: Json) -> bool:
    return bool(finding.get("severity") == "minor")


def is_small_heap_leak(finding: Json) -> bool:
    return bool(finding["resource"] == "heap" and (finding["bytes_per_pass"] or 0) < SERIOUS_BYTES_PER_PASS)


def describe(finding: Json) -> str:
    own_frames = [frame for frame in finding["stack"] if not frame["plumbing"]] or finding["stack"]
    place = next((frame["function"] or frame["module"] for frame in own_frames), "an unknown place")
    return f"{finding['resource']}, {finding['bytes_per_pass'] or 0:.0f} B a pass in {place}"
