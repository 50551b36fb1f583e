"""Chooses cases, has them judged, prints the totals, and fails on a regression."""

from __future__ import annotations

import argparse
import shlex
import signal
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import install
import known
import options
import peer
import table
from case import Case
from catalog import all_cases
from judge import Judge
from lengths import growth_line
from score import Outcome


def main() -> int:
    # A shell's background job ignores SIGINT, and the servers that are stopped with it would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    arguments = options.parse()
    cases = choose(arguments)
    if not cases:
        sys.exit("No case matches. --list shows the cases, and --held-out adds those that are kept aside.")
    if arguments.list:
        for case in cases:
            truth = ", ".join(f"leaks in {leak.function or 'any function'}" for leak in case.leaks) or "healthy"
            print(f"{case.group:<10}{case.name:<28}{truth}  {case.about}".rstrip())
        return 0
    if arguments.lengths:
        check_lengths(cases, arguments.cache)
        return 0
    if arguments.peer:
        cases = skip_aloud(cases, install.obstacle)
        install.install_for(cases, arguments.cache)
        peer.compare(cases, arguments.cache)
        return 0
    with tempfile.TemporaryDirectory(prefix="corpus-") as scratch:
        return measure(cases, arguments, arguments.recordings or arguments.keep or Path(scratch))


def choose(arguments: argparse.Namespace) -> list[Case]:
    cases = all_cases(arguments.seed, arguments.count)
    if arguments.names:
        cases = [case for case in cases if any(word == case.group or word in case.name for word in arguments.names)]
    if arguments.quick:
        cases = [case for case in cases if case.quick]
    return [case for case in cases if arguments.held_out or not case.held_out]


def skip_aloud(cases: list[Case], obstacle: Callable[[Case], str | None]) -> list[Case]:
    for reason, count in Counter(obstacle(case) for case in cases).items():
        if reason:
            print(f"Skipped {count} of the cases: {reason}.")
    return [case for case in cases if obstacle(case) is None]


def check_lengths(cases: list[Case], cache: Path) -> None:
    cases = skip_aloud(cases, lambda case: install.obstacle(case) if case.length else "no length can be given")
    install.install_for(cases, cache)
    install.run_script("install-packages", "time")
    for case in cases:
        print(growth_line(case, cache), flush=True)


def measure(cases: list[Case], arguments: argparse.Namespace, recordings: Path) -> int:
    leakline = arguments.leakline or install.build_leakline()
    if not leakline.is_file():
        sys.exit(f"{leakline} does not exist. Give --leakline the path of a binary.")
    judge = Judge(leakline, shlex.split(arguments.flags), arguments.cache, recordings, not arguments.recordings)
    if judge.runs_programs:
        cases = skip_aloud(cases, install.obstacle)
        install.install_for(cases, arguments.cache)
        recordings.mkdir(parents=True, exist_ok=True)
    else:
        cases = skip_aloud(cases, lambda case: None if judge.recording(case).exists() else "there is no recording")
        if not cases:
            sys.exit(f"{recordings} has no recording of these cases. Make them with --keep, and the same --seed.")

    known_wrong = known.read()
    outcomes = []
    with ThreadPoolExecutor(arguments.jobs) as pool:
        for outcome in pool.map(judge.outcome, cases):
            outcomes.append(outcome)
            if arguments.verbose or (outcome.faults and not outcome.case.held_out):
                print(table.line(label(outcome, known_wrong), outcome), flush=True)

    tuning = [outcome for outcome in outcomes if not outcome.case.held_out]
    held_out = [outcome for outcome in outcomes if outcome.case.held_out]
    for title, part in (("TUNING", tuning), ("HELD OUT", held_out)):
        if part:
            print("\n" + table.totals(title, part))
    if arguments.update_known:
        known.update(known_wrong, tuning)
        return 0
    return conclude(tuning, known_wrong)


def label(outcome: Outcome, known_wrong: known.KnownWrong) -> str:
    if not outcome.faults:
        return "right"
    return "WRONG" if known.is_regression(outcome, known_wrong) else "known"


def conclude(outcomes: list[Outcome], known_wrong: known.KnownWrong) -> int:
    mended = [outcome for outcome in outcomes if not outcome.faults and outcome.case.name in known_wrong]
    regressions = [outcome for outcome in outcomes if known.is_regression(outcome, known_wrong)]
    if mended:
        print(f"\nKnown-wrong cases that are right now: {len(mended)}. --update-known takes them off the list.")
    if regressions:
        print(f"\nCases that are wrong in a way that {known.PATH.name} does not list: {len(regressions)}.")
    return 1 if regressions else 0


if __name__ == "__main__":
    sys.exit(main())
