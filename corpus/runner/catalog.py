"""Lists the cases: those in each group's TOML files, and those that the generator draws."""

from __future__ import annotations

from typing import Any

import tomllib

from case import CORPUS, DEFAULT_SLACK, Case, Leak, Range
from generator.compose import generated_cases


def all_cases(seed: int, count: int) -> list[Case]:
    return listed_cases("made") + generated_cases(seed, count) + listed_cases("real") + listed_cases("gpu")


def listed_cases(group: str) -> list[Case]:
    cases = []
    for path in sorted((CORPUS / group).glob("*.toml")):
        tables = tomllib.loads(path.read_text())
        defaults = tables.pop("defaults", {})
        for name, table in tables.items():
            cases.append(read_case(name, group, {**defaults, **table}))
    return cases


def read_case(name: str, group: str, table: dict[str, Any]) -> Case:
    leaks = tuple(read_leak(**leak) for leak in table.pop("leaks", []))
    packages = tuple(table.pop("packages", []))
    if table.get("passes") == "length":
        table["passes"] = table["length"]
    return Case(name=name, group=group, leaks=leaks, packages=packages, **table)


def read_leak(
    function: str,
    resource: str | None = None,
    bytes_per_pass: float | list[float] | None = None,
    objects_per_pass: float | list[float] | None = None,
) -> Leak:
    return Leak(function, resource, read_range(bytes_per_pass), read_range(objects_per_pass))


def read_range(value: float | list[float] | None) -> Range | None:
    if value is None:
        return None
    if isinstance(value, list):
        return Range(*value)
    return Range.around(value, DEFAULT_SLACK)
