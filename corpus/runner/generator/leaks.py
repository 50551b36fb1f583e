"""Draws a planted leak: what is kept, and on which passes."""

from __future__ import annotations

from dataclasses import dataclass
from random import Random

from case import Leak, Range

from .part import KIB, MIB, PAGE, Part, spread

# A leak recurs at least this often, so that a careful person would see it in one run.
FEWEST_EVENTS = 20
# Descriptors and threads stay well under the usual limits of a process.
MOST_HANDLES = 300
MOST_LEAKED_BYTES = 48 * MIB
# A container's capacity is up to twice its contents, and an estimate from its last enlargement may be half of them.
DOUBLING_SLACK = Range(0.5, 2.2)

BLOCKS = ["lost", "held", "held_until_exit", "hidden", "anonymous_mapping"]
CONTAINERS = ["doubling", "two_doubling"]
HANDLES = ["descriptor", "thread", "file_mapping"]
# Blocks are by far the most common leak in practice.
TEMPLATES = [*BLOCKS, "lost", "held", "hidden", *CONTAINERS, "resident_pages", *HANDLES]


@dataclass(frozen=True)
class Rhythm:
    name: str
    condition: str | None
    events: int
    events_per_pass: Range


def draw_leak(random: Random, function: str, passes: int, block_overhead: int) -> Part:
    template = random.choice(TEMPLATES)
    rhythm = draw_rhythm(random, template, passes)
    rate = rhythm.events_per_pass
    largest = MOST_LEAKED_BYTES // rhythm.events
    values = {}

    if template in HANDLES:
        leak = Leak(function, resource=template, objects_per_pass=rate)
    elif template == "resident_pages":
        size = max(1, random.randint(largest // 3, largest) // PAGE) * PAGE
        values = {"size": size, "reserved": size * rhythm.events * random.choice([2, 8])}
        leak = Leak(function, bytes_per_pass=rate.times(size))
    elif template == "anonymous_mapping":
        values = {"size": spread(random, 1, min(32, largest // PAGE)) * PAGE}
        leak = Leak(function, bytes_per_pass=rate.times(values["size"]))
    elif template in CONTAINERS:
        values = {"size": spread(random, 64, min(16 * KIB, largest // 4))}
        appended = rate.times(values["size"] * (2 if template == "two_doubling" else 1))
        slack = DOUBLING_SLACK
        leak = Leak(function, bytes_per_pass=Range(appended.low * slack.low, appended.high * slack.high))
    else:
        size = spread(random, 24, min(256 * KIB, largest))
        # The working set that hides a leak is at most twice as large as all that leaks.
        values = {"size": size, "swing": random.randint(rhythm.events // 2, rhythm.events * 2)}
        leak = Leak(function, bytes_per_pass=Range(rate.low * size, rate.high * (size + block_overhead)))
    return Part(template, function, values, rhythm.condition, f"LEAK {rhythm.name} {template}", leak)


def draw_rhythm(random: Random, template: str, passes: int) -> Rhythm:
    shortest_period = passes // MOST_HANDLES + 1 if template in HANDLES else 1
    longest_period = passes // FEWEST_EVENTS
    names = ["every", "every"] if shortest_period == 1 else []
    if longest_period >= 3:
        names += ["rare", "random"]
    if longest_period >= 7 and shortest_period == 1 and template not in CONTAINERS:
        names.append("late")
    name = random.choice(names)

    if name == "every":
        return Rhythm(name, None, passes, Range.around(1))
    if name == "late":
        start = int(passes * random.uniform(0.4, 0.85))
        # Both the rate since the start and the mean over the run are fair to report.
        mean = Range.around((passes - start) / passes)
        return Rhythm(name, f"step >= {start}", passes - start, Range(mean.low, Range.around(1).high))

    period = spread(random, max(2, shortest_period), min(100, longest_period))
    events = passes // period
    if name == "rare":
        condition = f"step % {period} == {random.randrange(period)}"
        return Rhythm(name, condition, events + 1, Range.around(1 / period))
    schedule = "".join(draw_schedule(random, passes, events))
    return Rhythm(name, f"\"{schedule}\"[step] == '1'", events, Range.around(events / passes, slack=0.35))


def draw_schedule(random: Random, passes: int, events: int) -> list[str]:
    """Draws again if the last tenth has no event, since such a leak would seem to have stopped."""
    schedule = ["1"] * events + ["0"] * (passes - events)
    while True:
        random.shuffle(schedule)
        if "1" in schedule[-passes // 10 :]:
            return schedule
