"""What watching costs in CPU time on everyday programs that allocate much, beside the peers."""

from __future__ import annotations

import os
import shlex
import subprocess
from pathlib import Path

from measure import HERE, Command, capped, medians, wall_seconds
from speed import ratios

ROWS = 60_000
NAMES = 997


def compare(leakline: str, what: str, bare: Command, for_peer: Command | None) -> None:
    """`for_peer` goes in front of heaptrack. With None, that is left out."""
    commands = {"bare": bare, "leakline": [leakline, "run", *bare]}
    commands["sampled"] = [leakline, "run", "--heap", "sampled", *bare]
    if for_peer is not None and "BENCH_ALONE" not in os.environ:
        commands["heaptrack"] = capped([*for_peer, "heaptrack", *bare])
    # The first run reads the libraries from the disk.
    wall_seconds(bare)
    print(f"{what}: {ratios(medians(commands))}")


def sqlite(leakline: str, folder: Path) -> None:
    lines = ["create table t(id integer primary key, name text, score real); create index i on t(name); begin;"]
    for row in range(ROWS):
        name = f"'name {row % NAMES}'"
        lines.append(f"insert into t values({row}, {name}, {row} * 0.5);")
        if row % 3 == 0:
            lines.append(f"select count(*), max(score) from t where name = {name} and id > {row - 5000};")
    script = folder / "rows.sql"
    script.write_text("\n".join([*lines, "commit;"]))
    compare(leakline, "sqlite", ["sqlite3", ":memory:", f".read '{script}'"], [])


def pandas(leakline: str, _folder: Path) -> None:
    install = [str(HERE.parent / "scripts/python-tools"), str(HERE / "tables.txt"), "bench-tables"]
    python = subprocess.check_output(install, text=True).strip() + "/python"
    # Idle threads of BLAS spin, which would count as work of the bare program.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    compare(leakline, "pandas", [python, str(HERE / "tables.py")], ["env", "PYTHONMALLOC=malloc"])


def compiler(leakline: str, _folder: Path) -> None:
    # This runs the compiler proper by itself. heaptrack needs more memory for it than a peer gets.
    driver = ["g++", "-std=c++17", "-O1", "-S", str(HERE / "templates.cpp"), "-o", "out.s", "-###"]
    listing = subprocess.run(driver, check=True, text=True, capture_output=True).stderr
    command = next(shlex.split(line) for line in listing.splitlines() if "cc1plus" in line)
    compare(leakline, "a C++ compiler", command, None)
