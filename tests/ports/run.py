"""Runs leakline on programs whose truth is known, on Windows or on aarch64. README.md says how."""

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import build
import truth

HERE = Path(__file__).resolve().parent
TIME_LIMIT_S = 100


@dataclass
class Machine:
    leakline: Path
    python: str
    is_windows: bool
    # What is put in front of each command, such as Wine.
    runner: list[str]
    # A leakline for another system, which must read each recording as this one does.
    peer: Path | None
    folder: Path

    def run(self, command: list[str], case: truth.Table) -> subprocess.CompletedProcess[str]:
        environment = {**os.environ, "OPENBLAS_NUM_THREADS": "1", **case.get("env", {})}
        parent = [str(self.folder / "parent_windows.exe"), case["parent"]] if "parent" in case else []
        return subprocess.run(
            [*self.runner, *parent, *command],
            input="\n" * case.get("stdin_lines", 0),
            cwd=self.folder,
            env=environment,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=TIME_LIMIT_S,
        )

    def native(self, path: Path | str) -> str:
        """Wine has the root of this machine as a drive."""
        return f"Z:{path}".replace("/", "\\") if self.runner else str(path)

    def faults(self, case: truth.Table) -> list[str]:
        try:
            return list(self.try_case(case))
        except subprocess.TimeoutExpired:
            return [f"it had not ended after {TIME_LIMIT_S} s"]

    def try_case(self, case: truth.Table) -> Iterator[str]:
        name, *arguments = shlex.split(case["run"])
        local = f".\\{name}.exe" if self.is_windows else f"./{name}"
        command = [self.native(self.python) if name == "python" else local, *arguments]
        leakline, recording = self.native(self.leakline), f"{case['name']}.leakline"
        watched = self.run([leakline, "run", *case.get("flags", []), "-o", recording, "--", *command], case)
        status, output = case.get("status", 0), case.get("stdout", watched.stdout)
        if case.get("is_as_bare"):
            bare = self.run(command if self.runner else [str(self.folder / local), *arguments], case)
            status, output = bare.returncode, bare.stdout
        found = []
        if (watched.returncode, watched.stdout) != (status, output):
            found.append(f"it gave {watched.returncode} and {watched.stdout!r}, not {status} and {output!r}")
        found += [f"the report lacks {words!r}" for words in case.get("says", []) if words not in watched.stderr]
        if "verdict" in case:
            report = json.loads(self.run([leakline, "report", recording, "--format", "json"], {}).stdout or "null")
            found += truth.differences(case, report) if report else ["there is no report"]
            found += self.differences_from_peer(recording, report)
        yield from found
        if found:
            yield watched.stderr

    def differences_from_peer(self, recording: str, report: truth.Table) -> Iterator[str]:
        if self.peer:
            command = [str(self.peer), "report", recording, "--format", "json"]
            if json.loads(subprocess.run(command, cwd=self.folder, capture_output=True).stdout or "null") != report:
                yield "the other system's leakline reads the recording differently"


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("leakline", type=Path)
    parser.add_argument("words", nargs="*", help="run only the cases whose names have one of these")
    parser.add_argument("--python", default="python3", help="the interpreter to watch, which must have numpy")
    parser.add_argument("--wine", type=Path, help="the prefix, if Windows' programs are to be run with scripts/wine")
    parser.add_argument("--headers", type=Path, default=Path("/usr/include"), help="for Windows: the folder above CL")
    parser.add_argument("--peer", type=Path, help="a leakline for this machine, to read the recordings too")
    parser.add_argument("--keep", type=Path, help="a folder for the programs and recordings, which then stay")
    return parser.parse_intermixed_args()


def main() -> int:
    given = arguments()
    is_windows = given.leakline.suffix == ".exe"
    files = ["both.toml", "windows.toml"] if is_windows else ["both.toml"]
    cases = [case for file in files for case in tomllib.loads((HERE / "cases" / file).read_text("utf-8"))["case"]]
    cases = [case for case in cases if not given.words or any(word in case["name"] for word in given.words)]
    with tempfile.TemporaryDirectory() as scratch:
        # Every path has a space in it, and letters that no one code page has.
        folder = (given.keep or Path(scratch)).resolve() / "мои 程序"
        folder.mkdir(parents=True, exist_ok=True)
        if is_windows:
            windows = given.wine / "drive_c/windows" if given.wine else Path(os.environ["SYSTEMROOT"])
            build.for_windows(folder, windows.resolve() / "system32", given.headers.resolve())
        else:
            build.for_linux(folder)
        runner = [str(HERE.parents[1] / "scripts/wine")] if given.wine else []
        peer = given.peer and given.peer.resolve()
        machine = Machine(given.leakline.resolve(), given.python, is_windows, runner, peer, folder)
        failures = 0
        with ThreadPoolExecutor(2) as pool:
            for case, faults in zip(cases, pool.map(machine.faults, cases), strict=True):
                print("FAILED" if faults else "ok    ", case["name"], *faults, sep="\n" if faults else " ", flush=True)
                failures += bool(faults)
    print(f"{len(cases) - failures} of {len(cases)} passed")
    return int(failures > 0 or not cases)


if __name__ == "__main__":
    sys.exit(main())
