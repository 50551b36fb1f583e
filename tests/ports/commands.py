"""Checks of leakline's other commands and of its files. Each says what is wrong."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from build import ROOT
from machine import Machine, Outcome


def unless(outcome: Outcome, status: int, *phrases: str) -> Iterator[str]:
    said = outcome.stdout + outcome.stderr
    if outcome.returncode != status or not all(phrase in said for phrase in phrases):
        yield f"{outcome.args} should give {status} and say {phrases}; it gave {outcome.returncode}:\n{said}"


def demo(machine: Machine) -> Iterator[str]:
    yield from unless(machine.run_leakline("demo"), 0, "LEAK", "register_images")


def doctor(machine: Machine) -> Iterator[str]:
    yield from unless(machine.run_leakline("doctor"), 0, "loads, from", "OpenCL platform")


def diff_top_and_page(machine: Machine) -> Iterator[str]:
    leakline, host = machine.run_leakline, machine.program("host")
    before, after, page = "до 前.leakline", "после 后.leakline", "страница 页.html"
    yield from unless(leakline("run", "--check", "-o", before, host, "frames", "50"), 23, "LEAK")
    yield from unless(leakline("run", "--check", "-o", after, machine.program("device"), "batches", "290"), 0, "CLEAN")
    yield from unless(leakline("diff", "--check", after, before), 23, "frames")
    yield from unless(leakline("top", before), 0, "frames")
    yield from unless(leakline("report", before, "-o", page), 0)
    if "frames" not in (machine.folder / page).read_text("utf-8"):
        yield "the page lacks the leak"


def private_recording(machine: Machine) -> Iterator[str]:
    name = "private.leakline"
    yield from unless(machine.run_leakline("run", "-o", name, machine.program("marked")), 0)
    if os.name == "nt":
        is_private = "(I)" not in machine.run("icacls", name).stdout
    else:
        # Wine turns a file's rights into a mode, in which the owner's group has the owner's.
        is_private = (machine.folder / name).stat().st_mode & (0o007 if machine.runner else 0o077) == 0
    if not is_private:
        yield "other users have rights to it"


def recordings_of_each_format(machine: Machine) -> Iterator[str]:
    for expected in sorted((ROOT / "tests/fixtures").glob("format-*.txt")):
        recording = Path(shutil.copy(expected.with_suffix(".leakline"), machine.folder))
        yield from unless(machine.run_leakline("report", recording.name), 0, expected.read_text("utf-8"))


def refusals_on_windows(machine: Machine) -> Iterator[str]:
    image = bytearray((machine.folder / "host.exe").read_bytes())
    processor = image.index(b"PE\0\0") + 4
    image[processor : processor + 2] = b"\x64\xaa"
    (machine.folder / "foreign.exe").write_bytes(image)
    yield from unless(machine.run_leakline("run", "foreign"), 125, "not an x86-64 program")
    yield from unless(machine.run_leakline("run", "missing"), 127, "missing")
    yield from unless(machine.run_leakline("run", "marked.py"), 126, "put its interpreter")
    yield from unless(machine.run_leakline("attach", "4"), 125, "not possible on Windows")


def wheel_on_windows(wheel: Path, machine: Machine) -> Iterator[str]:
    shutil.rmtree(machine.folder / "venv", ignore_errors=True)
    yield from unless(machine.run(machine.program("python"), "-m", "venv", "--system-site-packages", "venv"), 0)
    python = machine.native(machine.folder / "venv/Scripts/python.exe")
    yield from unless(machine.run(python, "-m", "pip", "install", "--no-index", machine.native(wheel)), 0)
    yield from unless(machine.run(python, "-m", "leakline", "run", "--check", python, "marked.py"), 23, "7 passes")
    yield from unless(machine.run(python, "-m", "pytest", "-q", "marked.py"), 1, "1 failed, 1 passed", "LEAK")
    watching = "import leakline\nwith leakline.watch(): pass"
    yield from unless(machine.run(python, "-c", watching), 1, "WatchError", "Windows")


OF_BOTH = [demo, doctor, diff_top_and_page, private_recording, recordings_of_each_format]
