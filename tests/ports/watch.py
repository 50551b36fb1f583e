"""Runs one case of the files in `cases`, and says what is wrong."""

import json
import shlex
import subprocess
from collections.abc import Iterator

import truth
from machine import Machine, Outcome


def faults(case: truth.Table, machine: Machine) -> Iterator[str]:
    def run(*command: str) -> Outcome:
        parent = [str(machine.folder / "parent_windows.exe"), case["parent"]] if "parent" in case else []
        return machine.run(*parent, *command, variables=case.get("env"), stdin="\n" * case.get("stdin_lines", 0))

    name, *arguments = shlex.split(case["run"])
    program, recording = machine.program(name), f"{case['name']}.leakline"
    leakline = [machine.native(machine.leakline), "run", *case.get("flags", []), "-o", recording]
    watched = run(*leakline, "--", program, *arguments)
    status, output = case.get("status", 0), case.get("stdout", watched.stdout)
    if case.get("is_as_bare"):
        # Windows does not look for a program in the folder that it is to be started in.
        bare = run(program if machine.runner else str(machine.folder / program), *arguments)
        status, output = bare.returncode, bare.stdout
    found = []
    if (watched.returncode, watched.stdout) != (status, output):
        found.append(f"it gave {watched.returncode} and {watched.stdout!r}, not {status} and {output!r}")
    found += [f"the report lacks {words!r}" for words in case.get("says", []) if words not in watched.stderr]
    if "verdict" in case:
        as_json = ["report", recording, "--format", "json"]
        reported = machine.run_leakline(*as_json)
        report = json.loads(reported.stdout or "null")
        found += truth.differences(case, report) if report else [f"there is no report: {reported}"]
        if machine.peer:
            of_peer = subprocess.run([machine.peer, *as_json], cwd=machine.folder, capture_output=True).stdout
            if json.loads(of_peer or "null") != report:
                found.append("the other system's leakline reads the recording differently")
    yield from found
    if found:
        yield watched.stderr
