"""Runs commands on the system that is tested."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

TIME_LIMIT_S = 300
Outcome = subprocess.CompletedProcess[str]


@dataclass
class Machine:
    leakline: Path
    python: str
    is_windows: bool
    # What is put in front of each command, such as Wine.
    runner: list[str]
    # A leakline for another system, which must read each recording as this one does.
    peer: Path | None
    # It has the programs, and is the current folder of each command.
    folder: Path

    def run(self, *command: str, variables: dict[str, str] | None = None, stdin: str = "") -> Outcome:
        return subprocess.run(
            [*self.runner, *command],
            input=stdin,
            cwd=self.folder,
            env={**os.environ, "OPENBLAS_NUM_THREADS": "1", **(variables or {})},
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=TIME_LIMIT_S,
        )

    def run_leakline(self, *arguments: str) -> Outcome:
        return self.run(self.native(self.leakline), *arguments)

    def native(self, path: Path | str) -> str:
        """Wine has the root of this machine as a drive."""
        return f"Z:{path}".replace("/", "\\") if self.runner else str(path)

    def program(self, name: str) -> str:
        if name == "python":
            return self.native(self.python)
        return f".\\{name}.exe" if self.is_windows else f"./{name}"
