"""Turns a case's source into a program in the cache. A folder is named by what went into it, so it is never stale."""

from __future__ import annotations

import hashlib
import shlex
import subprocess
import threading
from pathlib import Path

from case import CORPUS, Case

COMPILERS = {".c": "cc", ".cpp": "c++"}
# A tail call would take the leaking function off the stack, where the truth expects it.
COMMON_FLAGS = ["-g", "-O1", "-pthread", "-fno-optimize-sibling-calls"]

# Cases that share a source must not build it at the same time.
building = threading.Lock()


def program_of(case: Case, cache: Path) -> Path | None:
    if case.source is None:
        return None
    source = CORPUS / case.group / case.source
    text = case.text or source.read_text()
    headers = "".join(header.read_text() for header in sorted(source.parent.glob("*.h")))
    folder = cache / "programs" / hashlib.sha256((text + headers + case.flags).encode()).hexdigest()[:16]

    with building:
        folder.mkdir(parents=True, exist_ok=True)
        if case.text:
            source = folder / case.source
            source.write_text(case.text)
        if source.suffix == ".py":
            return source
        program = folder / source.stem
        if not program.exists():
            command = [COMPILERS[source.suffix], *COMMON_FLAGS, str(source), "-o", str(program)]
            subprocess.run(command + shlex.split(case.flags), check=True, capture_output=True)
        return program
