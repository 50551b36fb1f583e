"""Draws the parts that hold memory and do not leak. Each reaches its bound early enough to be seen to stop."""

from __future__ import annotations

from random import Random

from .part import KIB, MIB, PAGE, Part, spread

MOST_HELD_BYTES = 24 * MIB
# With this many draws for each key, under a thousandth of a cache's keys are still missing at the end.
DRAWS_TO_FILL = 8
# With this many, a twentieth are missing. The cache is clearly slowing, and has not stopped.
DRAWS_TO_SLOW = 3
MOST_HANDLES = 40

IN_LOOP = [
    "keyed_cache",
    "slowing_cache",
    "lru",
    "ring",
    "pool",
    "high_water",
    "batch",
    "warm_up",
    "lazy_table",
    "working_set",
    "page_ring",
    "descriptor_pool",
    "joined_thread",
    "mapped_file",
]
# These differ from another part only in their sizes, or in when they are called.
SHARED_CODE = {"slowing_cache": "keyed_cache", "warm_up": "held", "lazy_table": "load_records"}


def draw_in_loop(random: Random, template: str, function: str, passes: int) -> Part:
    count = draw_count(random, template, passes)
    size = spread(random, 32, min(256 * KIB, MOST_HELD_BYTES // count))
    condition = None
    if template == "warm_up":
        condition = f"step < {count}"
    elif template == "lazy_table":
        condition = f"step == {random.randrange(passes * 2 // 3)}"
    elif template in ("joined_thread", "mapped_file"):
        condition = f"step % {passes // 200 + 1} == 0"
    elif template == "page_ring":
        size = (size // PAGE + 1) * PAGE
    elif template == "high_water":
        size = spread(random, 4 * KIB, 4 * MIB)
    values = {"count": count, "size": size}
    code = SHARED_CODE.get(template, template)
    return Part(code, function, values, condition, label=template, undecidable=template == "slowing_cache")


def draw_count(random: Random, template: str, passes: int) -> int:
    """How many objects the part holds at most."""
    if template == "slowing_cache":
        return passes // DRAWS_TO_SLOW
    most = {
        "keyed_cache": passes // DRAWS_TO_FILL,
        "batch": passes // 5,
        "warm_up": passes // 4,
        "pool": min(32, passes // DRAWS_TO_FILL),
        "descriptor_pool": min(MOST_HANDLES, passes // 3),
    }.get(template, passes // 3)
    return random.randint(max(2, most // 4), most)


def draw_set_up(random: Random, function: str) -> Part:
    count = spread(random, 50, 12_000)
    size = spread(random, 32, MOST_HELD_BYTES // count)
    return Part(random.choice(["load_records", "load_array", "load_block"]), function, {"count": count, "size": size})


def draw_noise(random: Random, function: str) -> Part:
    values = {"count": spread(random, 1, 12), "size": spread(random, 32, 32 * KIB)}
    if random.random() < 0.3:
        return Part("scratch", function, values, f"step % {random.randint(2, 9)} == 0")
    return Part(random.choice(["scratch", "varied_scratch"]), function, values)


def draw_summary(random: Random, function: str) -> Part:
    return Part("summary", function, {"count": spread(random, 20, 3000)})
