#!/usr/bin/env python3
"""Tests and measures a built leakline on a real NVIDIA GPU. It needs nvcc, PyTorch, CuPy and JAX, and no Rust."""

from __future__ import annotations

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
FRAMEWORKS = [sys.executable, str(HERE / "frameworks.py")]
CUPY_THREADS = [sys.executable, str(HERE / "cupy_threads.py")]
Report = dict[str, Any]
Check = Callable[[Report], bool]
Case = tuple[list[str], dict[str, str], Check]


def output(command: list[str], settings: dict[str, str] | None = None) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, capture_output=True, text=True, env={**os.environ, **(settings or {})})


def faults(report: Report, resource: str = "") -> list[Any]:
    found = [finding for finding in report["findings"] if finding["class"] in ("leak", "misuse")]
    return [finding for finding in found if finding["resource"].startswith(resource)]


def leaks(resource: str, size: int | None, where: str, among: str = "") -> Check:
    """One fault among the resources that start with `among`, of this size, and blamed on the program."""

    def check(report: Report) -> bool:
        found = faults(report, among)
        is_named = len(found) == 1 and found[0]["resource"] == resource and where in json.dumps(found[0]["stack"])
        is_sized = is_named and (size is None or abs(found[0]["bytes_per_pass"] - size) <= size / 20)
        return is_sized and found[0]["owner"]["role"] == "program"

    return check


def keeps(resource: str, size: int, line: str) -> Check:
    """As `leaks`, made on the line with this text, and held by the list `kept`."""
    lines = (HERE / "frameworks.py").read_text().splitlines()
    number = next(number for number, text in enumerate(lines, 1) if line in text)
    is_leak = leaks(resource, size, f'"line": {number},', resource)
    return lambda report: is_leak(report) and "kept[…]" in str(faults(report, resource)[0]["held_by"])


def advises(words: str) -> Check:
    return lambda report: words in report["causes"][0]["fix"] and "kept[…]" in str(report["causes"][0]["held_by"])


def is_clean(report: Report) -> bool:
    return report["verdict"] == "clean" and not faults(report)


def counts_as_torch_does(report: Report) -> bool:
    in_use: int = report["devices"][0]["memory"]["pool_in_use"]
    is_held = "kept[…]" in str(faults(report)[0]["held_by"])
    return leaks("cuda_mem", 4096, "frameworks.py", "cuda")(report) and in_use == int(report["stdout"]) and is_held


def has_no_array_left(report: Report) -> bool:
    return is_clean(report) and report["devices"][0]["memory"]["pool_in_use"] == 0


def keeps_to_cap(report: Report) -> bool:
    finished, deepest = map(int, report["stdout"].split())
    return finished == 2000 and deepest <= 8 and "cuda_event" not in str(report["findings"])


def keeps_to_budget(report: Report) -> bool:
    """16 MiB a tensor under 512 MiB, of which the libraries take some."""
    return 15 <= int(report["stdout"]) <= 32 and "frameworks.py" in str(report["out_of_memory"]["holders"][0])


def cases(scenes: str) -> list[Case]:
    def unchanged(*words: str, flags: tuple[str, ...] = ()) -> Case:
        bare = [*FRAMEWORKS, *words]
        return (
            [*flags, *bare],
            {},
            lambda report: not faults(report, "cuda") and report["stdout"] == output(bare).stdout,
        )

    native: list[tuple[str, int, Check]] = [
        ("lose_managed", 100, leaks("cuda_mem", 30000, "lose_managed")),
        ("lose_pitched", 100, leaks("cuda_mem", 51200, "lose_pitched")),
        ("lose_pinned", 100, leaks("cuda_pinned", 20000, "lose_pinned")),
        ("lose_registered", 100, leaks("cuda_registered", 4096, "lose_registered")),
        ("lose_array", 100, leaks("cuda_array", 8192, "lose_array")),
        ("lose_graph", 100, leaks("cuda_graph", 0, "lose_graph")),
        ("lose_mapping", 50, leaks("cuda_mapping", 0, "lose_mapping")),
        ("lose_blas", 30, leaks("cuda_mem", None, "lose_blas")),
        ("lose_fft", 30, leaks("cuda_mem", None, "lose_fft")),
        ("tidy_blas", 30, is_clean),
        ("reset", 12, lambda report: not faults(report, "cuda")),
        ("free_twice", 1, lambda report: [finding["class"] for finding in faults(report)] == ["misuse"]),
    ]
    small, platform = {"XLA_PYTHON_CLIENT_MEM_FRACTION": ".05"}, {"XLA_PYTHON_CLIENT_ALLOCATOR": "platform"}
    in_threads = ["older_thread", "importing_thread", "own_hook"]
    return [
        unchanged("compile", "100"),
        unchanged("graph", "100"),
        unchanged("graph", "100", flags=("--max-in-flight=2",)),
        unchanged("profiler", "30"),
        unchanged("loader", "100"),
        ([*FRAMEWORKS, "keep", "200"], {}, counts_as_torch_does),
        ([*FRAMEWORKS, "keep", "200"], {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"}, counts_as_torch_does),
        ([*FRAMEWORKS, "cupy_thread", "200"], {}, leaks("cuda_mem", 4096, "keep_arrays", "cuda")),
        ([*FRAMEWORKS, "cupy_thread", "200"], {}, lambda report: "kept[…]" in str(faults(report)[0]["held_by"])),
        *(
            (["--device-budget=512M", *FRAMEWORKS, "fill", "100"], {"PYTORCH_CUDA_ALLOC_CONF": way}, keeps_to_budget)
            for way in ("", "expandable_segments:True", "backend:cudaMallocAsync")
        ),
        (["--max-in-flight=8", scenes, "flood", "1"], {}, keeps_to_cap),
        (["--max-in-flight=8", scenes, "gated", "1"], {}, lambda report: "let through" in str(report["notes"])),
        *(([*FRAMEWORKS, "jax", "100"], pool, keeps("cuda_mem", 4000, "jnp.ones(1000)")) for pool in (small, platform)),
        ([*FRAMEWORKS, "jax_donated", "100"], small, lambda r: not faults(r, "cuda_mem") and r["stdout"] == "101.0\n"),
        ([*FRAMEWORKS, "pinned", "200"], {}, keeps("cuda_pinned", 4000, "line: pinned")),
        ([*FRAMEWORKS, "cupy_pinned", "200"], {}, keeps("cuda_pinned", 4096, "line: cupy_pinned")),
        *(([f"--heap={heap}", *FRAMEWORKS, "views", "200"], {}, advises(".clone()")) for heap in ("sampled", "off")),
        (["--heap=off", *FRAMEWORKS, "losses", "200"], {}, advises("loss.item()")),
        ([*FRAMEWORKS, "summed", "1500"], {}, lambda r: "total in train()" in str(faults(r, "heap")[0]["held_by"])),
        ([*FRAMEWORKS, "streams", "30"], {}, lambda report: "cuBLAS workspaces" in str(report["notes"])),
        *(([*CUPY_THREADS, scene, "200"], {}, leaks("cuda_mem", 4096, "keep_arrays", "cuda")) for scene in in_threads),
        ([*CUPY_THREADS, "freed_by_older_thread", "200"], {}, has_no_array_left),
        *(([scenes, scene, str(passes)], {}, check) for scene, passes, check in native),
    ]


def has_the_drivers_size(report: Report) -> bool:
    """The scene prints what the driver says that one such array needs."""
    return leaks("cuda_array", int(report["stdout"]), "objects.cu")(report)


def has_backlog(report: Report) -> bool:
    depths = [finding["peak_depth"] for finding in report["findings"] if finding["class"] == "backlog"]
    return is_clean(report) and len(depths) == 1 and 480 <= depths[0] <= 500


def is_nvidia_smis_gpu(report: Report) -> bool:
    listed = output(["nvidia-smi", "--query-gpu=index,uuid", "--format=csv,noheader"]).stdout.splitlines()
    return "{gpu}, {id}".format(**report["devices"][0]) in listed and faults(report)[0]["device"] == 0


def cases_of_objects(objects: str) -> list[Case]:
    kinds = [
        *((scene, "cuda_graph", 0) for scene in ("conditional", "captured_into", "moved_child")),
        ("host_physical", "cuda_pinned", 2 << 20),
        ("host_pool", "cuda_pinned", 1 << 20),
        ("device_pool", "cuda_mem", 1 << 20),
        ("refused_free", "cuda_mem", 1 << 20),
        ("texture", "cuda_texture", 0),
        ("surface", "cuda_surface", 0),
        ("linker", "cuda_linker", 0),
        ("addresses", "cuda_address_range", 0),
        ("green", "cuda_green_context", 0),
        ("ipc", "cuda_ipc_mem", 0),
    ]
    # The flags, the channels and the format: BC1, BC6H, BC7, UNORM, SNORM, 10-10-10-2, sparse, deferred.
    arrays = "0x491 0x39b 0x49d 0x4c5 0x2c7 0x450 0x400120 0x800120".split()
    budget, cap = "--device-budget=10M", "--max-in-flight=8"
    checks: list[tuple[list[str], Check]] = [
        *(([objects, scene, "40"], is_clean) for scene, _, _ in kinds if scene != "green"),
        # Driver 580 itself keeps 1.5 MiB of host memory for each green context that has been destroyed.
        ([objects, "green", "40"], lambda report: all(fault["owner"]["role"] == "driver" for fault in faults(report))),
        *(([objects, scene, "40", "1"], leaks(resource, size, "objects.cu")) for scene, resource, size in kinds),
        *(([objects, "array", "40", array], has_the_drivers_size) for array in arrays),
        ([objects, "mipmapped", "40"], has_the_drivers_size),
        ([objects, "without_context", "40"], is_nvidia_smis_gpu),
        ([budget, objects, "device_pool", "40", "1"], lambda report: report["stdout"] == "refused 10\n"),
        *(([budget, objects, f"host_{way}", "40", "1"], lambda r: not r["stdout"]) for way in ("pool", "physical")),
        ([objects, "backlog", "500"], has_backlog),
        ([objects, "keeps_up", "2000"], is_clean),
        ([objects, "reset_with_probes", "12"], lambda report: not faults(report, "cuda")),
        *(([cap, objects, "transfers", "1", str(kind)], lambda r: int(r["stdout"]) <= 8) for kind in range(6)),
        *(([objects, "transfers", "1", str(kind)], lambda r: int(r["stdout"]) > 100) for kind in range(6)),
    ]
    return [(command, {}, check) for command, check in checks]


def test(leakline: str, scenes: str, objects: str) -> bool:
    def passes(case: Case) -> bool:
        command, settings, check = case
        with tempfile.NamedTemporaryFile() as recording:
            done = output([leakline, "run", "-o", recording.name, *command], settings)
            report = json.loads(output([leakline, "report", recording.name, "--format", "json"]).stdout)
        try:
            passed = done.returncode == 0 and check({**report, "stdout": done.stdout})
        except (LookupError, TypeError, ValueError):
            passed = False
        print("ok    " if passed else "FAILED", *command[-3:], *settings, "" if passed else done.stderr, flush=True)
        return passed

    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(passes, cases(scenes) + cases_of_objects(objects)))
    # This one fills the device, so it runs alone.
    results.append(passes(([scenes, "run_out", "100"], {}, lambda r: "run_out" in str(r["out_of_memory"]["holders"]))))
    print(f"{sum(results)} passed, {len(results) - sum(results)} failed")
    return all(results)


def bench(leakline: str, scenes: str) -> None:
    """Prints the wall time of the loop alone: the median of three runs that take turns, and one of the sanitizer."""
    watch = [leakline, "run", "-o", os.devnull]
    tools = {"bare": [], "--heap off": [*watch, "--heap", "off"], "leakline": watch}
    print(output(["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]).stdout.strip())
    for name, command in [("a launch", [scenes, "time_launches", "1"]), ("a step", [*FRAMEWORKS, "time", "2000"])]:

        def seconds(front: list[str], command: list[str] = command) -> float:
            return float(output(front + command).stdout.split("seconds")[1].split()[0])

        rounds = [{tool: seconds(front) for tool, front in tools.items()} for _ in range(3)]
        times = {tool: statistics.median(one[tool] for one in rounds) for tool in tools}
        times["compute-sanitizer"] = seconds(["compute-sanitizer", "--leak-check", "full"])
        print(
            name,
            *(f"{tool} {time * 1e6:.2f} us ({time / times['bare']:.2f}x)" for tool, time in times.items()),
            sep="; ",
        )


def build(name: str, folder: str) -> str:
    program, libraries = f"{folder}/{name}", ["-lcuda", "-lcublas", "-lcufft"]
    subprocess.run(["nvcc", "-g", "-O2", "-arch=native", f"{HERE}/{name}.cu", "-o", program, *libraries], check=True)
    return program


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("leakline", type=os.path.abspath)
    parser.add_argument("--only", choices=["test", "bench"])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        scenes, objects = (build(name, folder) for name in ("scenes", "objects"))
        passed = arguments.only == "bench" or test(arguments.leakline, scenes, objects)
        if arguments.only != "test":
            bench(arguments.leakline, scenes)
    sys.exit(not passed)


if __name__ == "__main__":
    main()
