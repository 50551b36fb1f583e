"""Runs the benchmarks. docs/benchmarks.md has their method."""

from __future__ import annotations

import argparse
import ctypes
import os
import tempfile
from collections.abc import Callable
from pathlib import Path

import attach
import jobs
import programs
import ranks
import scale
import speed

PR_SET_CHILD_SUBREAPER = 36
BENCHMARKS: dict[str, Callable[[str, Path], None]] = {
    "malloc": speed.malloc_pairs,
    "python": speed.python_json,
    "sqlite": programs.sqlite,
    "pandas": programs.pandas,
    "compiler": programs.compiler,
    "opencl": speed.kernels,
    "frames": speed.frames,
    "connections": speed.connections,
    "loader": jobs.loader,
    "jit": jobs.compiler,
    "report": speed.time_to_report,
    "sampled": scale.sampled_leak,
    "backlog": scale.backlog,
    "length": scale.longer_run,
    "blocks": scale.many_blocks,
    "crowds": scale.ten_times_as_many,
    "ranks": ranks.merge_ranks,
    "attach": attach.many_rounds,
    "unwatched": attach.unwatched,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("leakline", type=os.path.abspath)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(BENCHMARKS)}; all by default")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(BENCHMARKS):
        parser.error(f"no such benchmark: {', '.join(unknown)}")
    # Orphans, such as heaptrack's compressor, then become children whose time is counted.
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    os.environ.setdefault("OCL_ICD_VENDORS", "pocl.icd")
    with tempfile.TemporaryDirectory() as folder:
        for name in arguments.names or BENCHMARKS:
            BENCHMARKS[name](arguments.leakline, Path(folder))


if __name__ == "__main__":
    main()
