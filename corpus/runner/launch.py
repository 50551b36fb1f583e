"""Runs one case in a scratch folder, under a watcher such as `leakline run`. A server's client runs unwatched."""

from __future__ import annotations

import os
import shlex
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from build import program_of
from case import CORPUS, Case

# The longest case takes a fraction of this on a busy machine.
TIMEOUT_SECONDS = 300
POLL_SECONDS = 0.05
LOOPBACK = "127.0.0.1"


class RunFailed(Exception):
    """The case could not be built or prepared, or did not end well."""


def launch(case: Case, watcher: list[str], cache: Path, length: int | None) -> None:
    with tempfile.TemporaryDirectory(prefix="corpus-") as scratch:
        log = Path(scratch, "errors.log")
        try:
            run_in(Path(scratch), case, watcher, placeholders(case, cache, length), log)
        except subprocess.CalledProcessError as error:
            errors = error.stderr or log.read_bytes()
            last_lines = errors.decode(errors="replace").strip().splitlines()[-20:]
            print(f"{case.name} failed:", *last_lines, sep="\n    ", file=sys.stderr)
            raise RunFailed(f"exit status {error.returncode}") from error
        except (subprocess.TimeoutExpired, OSError) as error:
            raise RunFailed(str(error)) from error


def placeholders(case: Case, cache: Path, length: int | None) -> dict[str, str]:
    return {
        "here": str(CORPUS / case.group),
        "program": str(program_of(case, cache)),
        "python": str(cache / case.python / "bin/python") if case.python else sys.executable,
        "length": str(length),
        "port": str(free_port()) if case.client else "",
    }


def fill(command: str, values: dict[str, str]) -> str:
    for name, value in values.items():
        command = command.replace("{" + name + "}", shlex.quote(value))
    return command


def run_in(scratch: Path, case: Case, watcher: list[str], values: dict[str, str], log: Path) -> None:
    # A numeric library starts a thread for each core, which would make a case depend on the machine.
    environment = {**os.environ, "OMP_NUM_THREADS": "2", "OPENBLAS_NUM_THREADS": "1"}

    def shell(command: str) -> None:
        arguments = ["sh", "-ec", fill(command, values)]
        subprocess.run(arguments, cwd=scratch, check=True, capture_output=True, timeout=TIMEOUT_SECONDS)

    if case.prepare:
        shell(case.prepare)
    command = watcher + shlex.split(fill(case.run, values))
    with log.open("wb") as errors:
        process = subprocess.Popen(
            command,
            cwd=scratch,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=errors,
            start_new_session=True,
        )
    try:
        if case.client:
            wait_for_port(int(values["port"]), process)
            shell(case.client)
            interrupt_child_of(process.pid)
        if process.wait(TIMEOUT_SECONDS) != 0:
            raise subprocess.CalledProcessError(process.returncode, command)
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def interrupt_child_of(watcher_pid: int) -> None:
    """Only the server gets the signal. A watcher might pass on a second one, which cuts an orderly shutdown short."""
    children = Path(f"/proc/{watcher_pid}/task/{watcher_pid}/children").read_text().split()
    if not children:
        raise RunFailed("the server ended before it was stopped")
    os.kill(int(children[0]), signal.SIGINT)


def free_port() -> int:
    with socket.socket() as listener:
        listener.bind((LOOPBACK, 0))
        return int(listener.getsockname()[1])


def wait_for_port(port: int, server: subprocess.Popen[bytes]) -> None:
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while time.monotonic() < deadline:
        if server.poll() is not None:
            raise subprocess.CalledProcessError(server.returncode, server.args)
        with socket.socket() as probe:
            if probe.connect_ex((LOOPBACK, port)) == 0:
                return
        time.sleep(POLL_SECONDS)
    raise subprocess.TimeoutExpired(server.args, TIMEOUT_SECONDS)
