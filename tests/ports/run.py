"""Runs leakline on programs whose truth is known, on Windows or on aarch64. README.md says how."""

import argparse
import os
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import build
import commands
import watch
from machine import Machine

HERE = Path(__file__).resolve().parent
# It says what is wrong, if anything.
Check = Callable[[Machine], Iterator[str]]


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("leakline", type=Path)
    parser.add_argument("words", nargs="*", help="run only the cases whose names have one of these")
    parser.add_argument("--python", default="python3", help="the interpreter to watch, which must have numpy")
    parser.add_argument("--wine", type=Path, help="the prefix, if Windows' programs are to be run with scripts/wine")
    parser.add_argument("--headers", type=Path, default=Path("/usr/include"), help="for Windows: the folder above CL")
    parser.add_argument("--peer", type=Path, help="a leakline for this machine, to read the recordings too")
    parser.add_argument("--wheel", type=Path, help="for Windows: a wheel to install and try")
    parser.add_argument("--keep", type=Path, help="a folder for the programs and recordings, which then stay")
    return parser.parse_intermixed_args()


def all_checks(is_windows: bool, wheel: Path | None) -> dict[str, Check]:
    checks: dict[str, Check] = {check.__name__: check for check in commands.OF_BOTH}
    if is_windows:
        checks["refusals"] = commands.refusals_on_windows
    if wheel:
        checks["wheel"] = partial(commands.wheel_on_windows, wheel.resolve())
    for file in ["both.toml", "windows.toml"] if is_windows else ["both.toml"]:
        cases = tomllib.loads((HERE / "cases" / file).read_text("utf-8"))["case"]
        checks.update({case["name"]: partial(watch.faults, case) for case in cases})
    return checks


def faults(machine: Machine, check: Check) -> list[str]:
    found = []
    try:
        for fault in check(machine):
            found.append(fault)
    except (subprocess.TimeoutExpired, OSError) as error:
        found.append(str(error))
    return found


def main() -> int:
    given = arguments()
    is_windows = given.leakline.suffix == ".exe"
    checks = all_checks(is_windows, given.wheel)
    chosen = {name: checks[name] for name in checks if not given.words or any(word in name for word in given.words)}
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
            for name, found in zip(chosen, pool.map(partial(faults, machine), chosen.values()), strict=True):
                print(f"{'FAILED' if found else 'ok':7}{name}", *found, sep="\n", flush=True)
                failures += bool(found)
    print(f"{len(chosen) - failures} of {len(chosen)} passed")
    return int(failures > 0 or not chosen)


if __name__ == "__main__":
    sys.exit(main())
