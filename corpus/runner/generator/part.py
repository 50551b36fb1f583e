"""What the drawing of a part yields, and helpers for drawing one."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from random import Random

from case import Leak

KIB = 1024
MIB = 1024 * KIB
PAGE = 4 * KIB


@dataclass(frozen=True)
class Part:
    """One function of a program. It takes the number of the pass, which is called `step`."""

    template: str
    function: str
    values: dict[str, int] = field(default_factory=dict)
    condition: str | None = None
    """On which passes it is called, as an expression that means the same in C and in Python."""
    label: str = ""
    """What it is, where the name of the template does not say enough."""
    leak: Leak | None = None
    undecidable: bool = False


def spread(random: Random, low: int, high: int) -> int:
    """Draws a number so that each order of magnitude is as likely as the next."""
    return round(math.exp(random.uniform(math.log(low), math.log(max(low, high)))))
