"""The `leakline` process that watches this one. `crates/session/src/inside.rs` is the other end."""

from __future__ import annotations

import contextlib
import ctypes
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from typing import IO, Any

from . import _marks
from ._binary import find_binary
from ._colours import to_plain
from ._result import WatchError

# The number is fixed by `leakline_attach_v1`.
_ALREADY_WATCHED = 1
# Runs a command as an orphan, and prints its status last. A child would be in the way of code that waits for all children.
_AS_ORPHAN = 'exec 3<&0; ("$@" <&3 3<&-; echo "$?") &'
_STATUS_OF_SIGNALS = 128
# `signal` lacks it on Windows.
_SIGKILL = 9


class Attachment:
    """Watching that has begun."""

    def __init__(self, child: subprocess.Popen[bytes], messages: IO[bytes]) -> None:
        self._child = child
        self._messages = messages
        self.has_ended = False

    def read_line(self) -> bytes:
        """The next line that leakline says. Once it has ended well, that is empty."""
        assert self._child.stdout
        line: bytes = self._child.stdout.readline().removesuffix(b"\n")
        if line and not line.isdigit():
            return line
        self.has_ended = True
        status = int(line) if line else _STATUS_OF_SIGNALS + _SIGKILL
        if status != 0:
            self._messages.seek(0)
            raise _error(self._messages.read(), status if status < _STATUS_OF_SIGNALS else _STATUS_OF_SIGNALS - status)
        return b""

    def finish(self, notes: dict[str, Any]) -> None:
        """Ends the watching, and waits while the holders are searched for and the recording is written."""
        assert self._child.stdin
        # A line says so, and not the end of the input, since a process that was forked meanwhile has this pipe too.
        with contextlib.suppress(BrokenPipeError):
            line = memoryview(json.dumps(notes).encode() + b"\n")
            while line:
                line = line[self._child.stdin.write(line) :]
        self.read_line()


@contextlib.contextmanager
def attached(options: list[str]) -> Iterator[Attachment]:
    """Has this process watched, with these options of `leakline attach`. However it is left, the watching ends."""
    if sys.platform == "win32":
        raise WatchError("a process can't be attached to on Windows; start it with `leakline run`")
    pid = os.getpid()
    # Nobody would read a pipe for the messages meanwhile.
    with tempfile.TemporaryFile() as messages:
        try:
            child = subprocess.Popen(
                ["/bin/sh", "-c", _AS_ORPHAN, "sh", find_binary(), "attach", str(pid), "--from-inside", *options],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=messages,
                env={**os.environ, "NO_COLOR": "1"},
                # A notebook's interrupt, like Ctrl-C, goes to the whole process group.
                start_new_session=True,
            )
        except OSError as error:
            raise WatchError(f"can't start leakline: {error}") from None
        attachment = Attachment(child, messages)
        try:
            child.wait()
            agent = os.fsdecode(attachment.read_line())
            _load(agent, address=attachment.read_line())
            attachment.read_line()
            with _marks.sent_to(agent):
                yield attachment
        finally:
            if os.getpid() == pid and not attachment.has_ended:
                # The agent stops watching once leakline is gone.
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(child.pid, _SIGKILL)
            for pipe in filter(None, (child.stdin, child.stdout)):
                pipe.close()


def _load(agent: str, address: bytes) -> None:
    try:
        # CDLL lets go of the GIL, which the agent needs in order to hook Python's allocator.
        refusal = ctypes.CDLL(agent).leakline_attach_v1(address)
    except OSError as error:
        raise WatchError(f"can't load leakline's agent: {error}") from None
    if refusal == _ALREADY_WATCHED:
        raise WatchError("this process is being watched already")
    if refusal:
        raise WatchError("leakline's agent could not start in this process")


def data_of(recording: str) -> dict[str, Any]:
    """A recording's report, as data."""
    data: dict[str, Any] = json.loads(_report(recording, "--format=json"))
    return data


def text_of(recording: str, *, shows_all: bool) -> str:
    """A recording's report, as text with colour codes."""
    return _report(recording, "--format=text", *(["--all"] if shows_all else [])).rstrip("\n")


def _report(recording: str, *options: str) -> str:
    environment = {name: value for name, value in os.environ.items() if name != "NO_COLOR"}
    run = subprocess.run(
        [find_binary(), "report", *options, "--", recording],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        env={**environment, "CLICOLOR_FORCE": "1"},
    )
    if run.returncode != 0:
        raise _error(run.stderr, run.returncode)
    return run.stdout.decode(errors="replace")


def _error(said: bytes, status: int) -> WatchError:
    message = to_plain(said.decode(errors="replace")).strip()
    if status < 0:
        return WatchError(f"leakline was ended by signal {-status}, so there is no report")
    return WatchError(message.removeprefix("leakline: ") or f"leakline ended early, with status {status}")
