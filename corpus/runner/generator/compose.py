"""Puts a program together: set-up, a loop over its parts in some thread or process, and perhaps a summary."""

from __future__ import annotations

from random import Random

from case import Case

from .harmless import IN_LOOP, draw_in_loop, draw_noise, draw_set_up, draw_summary
from .language import PYTHON, C, Language
from .leaks import draw_leak
from .part import KIB, Part, spread

# The loop takes about this long, which is several times the longest set-up or summary.
LOOP_MICROSECONDS = 300_000
QUICK_CASES_PER_LANGUAGE = 24
PLACES = ["in_main", "in_main", "in_main", "in_thread", "in_helper", "in_child"]
# Names are drawn at random, so that they give nothing away. No name is a part of another.
VERBS = ["decode", "update", "gather", "render", "submit", "filter", "resize", "lookup"]
NOUNS = ["frame", "batch", "index", "query", "state", "shard"]


def generated_cases(seed: int, count: int) -> list[Case]:
    return [compose(language, seed, number) for language in (C, PYTHON) for number in range(count)]


def compose(language: Language, seed: int, number: int) -> Case:
    name = f"gen_{language.name}_{seed}_{number:03}"
    random = Random(name)
    names = [f"{verb}_{noun}" for verb in VERBS for noun in NOUNS]
    random.shuffle(names)
    passes = spread(random, 40, 3000)
    leak_count = random.choice([0, 0, 0, 0, 1, 1, 1, 1, 2])
    workers_are_replaced = leak_count == 0 and random.random() < 0.12
    place = "in_replaced_workers" if workers_are_replaced else random.choice(PLACES)

    before = [draw_set_up(random, names.pop()) for _ in range(random.randint(0, 2))]
    after = [draw_summary(random, names.pop()) for _ in range(random.randint(0, 1))]
    planted = [draw_leak(random, names.pop(), passes, language.block_overhead) for _ in range(leak_count)]
    templates = random.sample(IN_LOOP, random.randint(0 if planted else 1, 3))
    planted += [draw_in_loop(random, template, names.pop(), passes) for template in templates]
    if workers_are_replaced:
        planted.append(Part("held", names.pop(), {"size": spread(random, 64, 16 * KIB)}))
    noise = [draw_noise(random, names.pop()) for _ in range(random.randint(0, 3))]
    # Every pass allocates something, or there would be no passes to count.
    noise.append(Part("scratch", names.pop(), {"count": 1, "size": spread(random, 32, 4 * KIB)}))
    in_loop = planted + noise
    random.shuffle(in_loop)

    frame = {
        "before": language.calls(before),
        "each_pass": language.calls(in_loop),
        "after": language.calls(after),
        "passes": passes,
        "workers": random.randint(10, 14),
        "microseconds": LOOP_MICROSECONDS // passes,
        "spend": random.choice(["compute", "wait_for_device", "wait_for_device"]),
    }
    pieces = [language.section("prelude"), *map(language.define, before + in_loop + after)]
    pieces += [language.section(section, **frame) for section in ("one_pass", place, "main")]
    words = [part.label or part.template for part in before + planted + after]
    return Case(
        name=name,
        group="generated",
        run=language.run,
        source=name + language.suffix,
        text="".join(pieces),
        flags=random.choice(["-O0", "-O1", "-O2"]),
        leaks=tuple(part.leak for part in planted if part.leak),
        passes=None if workers_are_replaced else passes,
        undecidable=leak_count == 0 and any(part.undecidable for part in planted),
        # A Python thread allocates its frames before it runs any function of the program.
        side_effects=language is PYTHON and any(part.template == "thread" for part in planted),
        quick=number < QUICK_CASES_PER_LANGUAGE,
        about=", ".join([place, *words]),
    )
