"""The command line."""

from __future__ import annotations

import argparse
import os
from pathlib import Path

from case import PROJECT

DEFAULT_COUNT = 90


def absolute(path: str) -> Path:
    return Path(path).resolve()


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/corpus", description="Measures the verdict on known programs.")
    add = parser.add_argument
    cache = os.environ.get("LEAKLINE_CORPUS_CACHE", str(PROJECT / "target/corpus"))
    add("names", nargs="*", help="a group (made, generated, real, gpu), or a part of a case's name")
    add("--quick", action="store_true", help="only the part that CI runs")
    add("--held-out", action="store_true", help="also the third that is kept aside, as a separate total")
    add("--leakline", type=absolute, metavar="PATH", help="the binary to measure, in place of a new release build")
    add("--flags", default="", help="options for `leakline run`, as in --flags='--heap off'")
    add("--jobs", type=int, default=1, help="how many cases run at a time")
    add("--seed", type=int, default=1, help="which programs are generated")
    add("--count", type=int, default=DEFAULT_COUNT, help="how many programs are generated in each language")
    add("--cache", type=absolute, default=cache, metavar="DIR", help="where programs are built and installed")
    add("--verbose", action="store_true", help="print a line for every case, even a held-out one")
    add("--update-known", action="store_true", help="write this run's faults to known-wrong.txt")
    mode = parser.add_mutually_exclusive_group().add_argument
    mode("--keep", type=absolute, metavar="DIR", help="save the recordings")
    mode("--recordings", type=absolute, metavar="DIR", help="judge saved recordings, and run no program")
    mode("--lengths", action="store_true", help="check the truths: peak memory at two lengths, without leakline")
    mode("--peer", action="store_true", help="what LeakSanitizer says of the same cases, without leakline")
    mode("--list", action="store_true", help="print each case's truth, and run nothing")
    return parser.parse_args()
