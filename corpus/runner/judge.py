"""Gets leakline's report on a case, from a new run or a saved recording, and scores it."""

from __future__ import annotations

import json
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from case import Case
from launch import RunFailed, launch
from score import Difference, Json, Kind, Outcome, compare


@dataclass(frozen=True)
class Judge:
    leakline: Path
    flags: list[str]
    cache: Path
    recordings: Path
    runs_programs: bool

    def recording(self, case: Case) -> Path:
        return self.recordings / f"{case.name}.leakline"

    def outcome(self, case: Case) -> Outcome:
        start = time.monotonic()
        try:
            if self.runs_programs:
                self.record(case)
            differences = compare(case, self.report(case))
        except RunFailed as error:
            differences = [Difference(Kind.FAILED, str(error))]
        return Outcome(case, differences, time.monotonic() - start)

    def record(self, case: Case) -> None:
        watcher = [str(self.leakline), "run", "--no-config", "-o", str(self.recording(case)), *self.flags, "--"]
        try:
            launch(case, watcher, self.cache, case.length)
        except RunFailed:
            # The truth does not describe a run that failed, so its recording must not be judged later.
            self.recording(case).unlink(missing_ok=True)
            raise

    def report(self, case: Case) -> Json:
        command = [str(self.leakline), "report", str(self.recording(case)), "--format", "json"]
        result = subprocess.run(command, cwd=self.recordings, capture_output=True, text=True)
        if result.returncode != 0:
            raise RunFailed(f"leakline report: {result.stderr.strip()}")
        report: Json = json.loads(result.stdout)
        return report
