"""Writes the pieces of a program in C or in Python, from the sections of the files in corpus/generated."""

from __future__ import annotations

import functools
import re
from dataclasses import dataclass
from string import Template

from case import CORPUS

from .part import Part

SECTION_HEADING = re.compile(r"^== (\w+)\n", re.MULTILINE)


@dataclass(frozen=True)
class Language:
    name: str
    suffix: str
    run: str
    call_format: str
    guarded_call_format: str
    block_overhead: int
    """The most bytes that are spent on a kept block beside its contents."""

    def section(self, name: str, **values: object) -> str:
        return Template(sections(self.name)[name]).substitute(values)

    def define(self, part: Part) -> str:
        return self.section(part.template, f=part.function, **part.values)

    def calls(self, parts: list[Part]) -> str:
        lines = []
        for part in parts:
            line_format = self.guarded_call_format if part.condition else self.call_format
            lines.append(line_format.format(function=part.function, condition=part.condition))
        return "\n".join(lines)


@functools.cache
def sections(language: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for path in (CORPUS / "generated" / language).iterdir():
        _, *pieces = SECTION_HEADING.split(path.read_text())
        found.update(zip(pieces[::2], pieces[1::2]))
    return found


C = Language("c", ".c", "{program}", "    {function}(step);", "    if ({condition}) {function}(step);", 0)
PYTHON = Language(
    "python", ".py", "{python} {program}", "    {function}(step)", "    if {condition}: {function}(step)", 120
)
