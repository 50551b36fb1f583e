"""Compares a report with the truth of a case."""

import json
from collections.abc import Iterator
from typing import Any

Table = dict[str, Any]


def has_frame(stack: list[Table], text: str, line: int | None = None) -> bool:
    named = (frame for frame in stack if text in f"{frame.get('function')} {frame.get('file')}")
    return any(line in (None, frame.get("line")) for frame in named)


def matches(finding: Table, wanted: Table) -> bool:
    owner, holder = finding.get("owner") or {}, finding.get("held_by") or {}
    retains = [frame for retain in finding.get("retains") or [] for frame in retain["stack"]]
    exact = {"resource": finding.get("resource"), "role": owner.get("role"), "held": holder.get("kind")}
    return (
        finding["class"] == wanted.get("class", "leak")
        and all(wanted.get(key, value) == value for key, value in exact.items())
        and wanted.get("owner", "") in str(owner.get("module"))
        and wanted.get("held_at", "") in json.dumps(holder)
        and ("frame" not in wanted or has_frame(finding["stack"], wanted["frame"], wanted.get("line")))
        and ("retained_at" not in wanted or has_frame(retains, wanted["retained_at"]))
        and ("balanced_at" not in wanted or not has_frame(retains, wanted["balanced_at"]))
    )


def differences(case: Table, report: Table) -> Iterator[str]:
    allowed = case["verdict"] if isinstance(case["verdict"], list) else [case["verdict"]]
    if report["verdict"] not in allowed:
        yield f"the verdict is {report['verdict']}"
    if "passes" in case and abs((report.get("passes") or 0) - case["passes"]) > max(2, case["passes"] / 50):
        yield f"there are {report.get('passes')} passes"
    for wanted in case.get("finding", []):
        found = [finding for finding in report["findings"] if matches(finding, wanted)]
        if not found:
            yield f"no finding is like {wanted}"
        for key in ("bytes_per_pass", "objects_per_pass"):
            total = sum(finding.get(key) or 0 for finding in found)
            if found and key in wanted and abs(total - wanted[key]) > wanted.get("slack", 0.1) * wanted[key]:
                yield f"{key} is {total:.5g}"
    expected = case.get("finding", []) + case.get("also", [])
    for finding in report["findings"]:
        is_excused = case.get("minor") and finding.get("severity") == "minor"
        if (
            finding["class"] in ("leak", "misuse")
            and not is_excused
            and not any(matches(finding, one) for one in expected)
        ):
            yield f"there is a false alarm: a {finding['class']} of {finding.get('resource')}"
