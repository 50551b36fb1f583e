"""Words the outcomes: one line for a case, and a table of totals with a column for each group."""

from __future__ import annotations

from score import Kind, Outcome

DETAIL_WIDTH = 110
LABEL_WIDTH = 22
COLUMN_WIDTH = 11


def line(label: str, outcome: Outcome) -> str:
    details = [f"{difference.kind.value}: {difference.detail[:DETAIL_WIDTH]}" for difference in outcome.differences]
    about = f" [{outcome.case.about}]" if outcome.case.about else ""
    return f"{label:<6}{outcome.case.name} ({outcome.seconds:.1f} s){about}  {'; '.join(details)}".rstrip()


def totals(title: str, outcomes: list[Outcome]) -> str:
    columns: dict[str, list[Outcome]] = {}
    for outcome in outcomes:
        columns.setdefault(outcome.case.group, []).append(outcome)
    columns["all"] = outcomes

    counts = [count(column) for column in columns.values()]
    rows = [title.ljust(LABEL_WIDTH) + "".join(name.rjust(COLUMN_WIDTH) for name in columns)]
    for label in counts[0]:
        rows.append(label.ljust(LABEL_WIDTH) + "".join(str(column[label]).rjust(COLUMN_WIDTH) for column in counts))
    return "\n".join(rows)


def count(outcomes: list[Outcome]) -> dict[str, int]:
    """A case counts once in each row that applies to it."""
    counts = {
        "cases": len(outcomes),
        "of which leaking": sum(bool(outcome.case.leaks) for outcome in outcomes),
        "right": sum(not outcome.faults for outcome in outcomes),
    }
    for kind in Kind:
        counts[kind.value] = sum(kind in outcome.kinds for outcome in outcomes)
    return counts
