"""A case is a program, the way to run it, and the truth about it."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from pathlib import Path

CORPUS = Path(__file__).resolve().parent.parent
PROJECT = CORPUS.parent

# A rate may be off by this share, which covers headers of objects and the container that holds them.
DEFAULT_SLACK = 0.15
# One case in this many is kept aside.
HELD_OUT_ONE_IN = 3


@dataclass(frozen=True)
class Range:
    """The values that count as right, both ends included."""

    low: float
    high: float

    @staticmethod
    def around(value: float, slack: float = DEFAULT_SLACK) -> Range:
        return Range(value * (1 - slack), value * (1 + slack))

    def times(self, factor: float) -> Range:
        return Range(self.low * factor, self.high * factor)

    def __contains__(self, value: float) -> bool:
        return self.low <= value <= self.high

    def __str__(self) -> str:
        return f"{self.low:.6g} to {self.high:.6g}"


@dataclass(frozen=True)
class Leak:
    """A leak that must be reported. The rates are summed over the findings that match it."""

    function: str
    """A part of the name of a function on the finding's stack. The empty name matches every stack."""
    resource: str | None = None
    bytes_per_pass: Range | None = None
    objects_per_pass: Range | None = None


@dataclass(frozen=True)
class Case:
    name: str
    group: str
    run: str
    """The command, with the placeholders that the manual lists."""
    leaks: tuple[Leak, ...] = ()
    passes: int | None = None
    undecidable: bool = False
    """One run can't settle the question, so that "inconclusive" is right too."""
    side_effects: bool = False
    """The leak keeps memory that other functions made, so that further findings are no false alarm."""
    length: int | None = None
    source: str | None = None
    """The program's file. It is compiled unless it is Python."""
    text: str | None = None
    """What a generator wrote for that file."""
    flags: str = ""
    prepare: str | None = None
    client: str | None = None
    packages: tuple[str, ...] = ()
    python: str | None = None
    quick: bool = False
    about: str = ""

    @property
    def held_out(self) -> bool:
        digest = hashlib.sha256(self.name.encode()).digest()
        return int.from_bytes(digest[:4], "big") % HELD_OUT_ONE_IN == 0

    @property
    def uses_real_software(self) -> bool:
        """Other people's code may well have a minor leak, so reporting one there is not held against the verdict."""
        return self.group in ("real", "gpu")
