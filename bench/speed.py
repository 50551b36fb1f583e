"""What watching costs, beside the peers."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from measure import HERE, ROUNDS, Command, capped, compile_c, medians, wall_seconds

PAIRS = 5_000_000
KERNELS = 100_000
REQUESTS = 200_000
THREADS = 10_000
FRAMES = 300
# Khronos's validation layer, with all its checks off but those of the objects' lifetimes.
OTHER_CHECKS = ("CORE_CHECKS", "THREAD_SAFETY", "API_PARAMETERS", "UNIQUE_HANDLES", "SHADERS")
OBJECT_TRACKER = [
    "env",
    "VK_INSTANCE_LAYERS=VK_LAYER_KHRONOS_validation",
    "VK_LAYER_DISABLES=" + ":".join(f"VK_VALIDATION_FEATURE_DISABLE_{check}_EXT" for check in OTHER_CHECKS),
]


def under_each(leakline: str, bare: Command, for_peers: Command | None = None) -> dict[str, Command]:
    """`for_peers` goes in front of the tools that see nothing but malloc."""
    front = for_peers or []
    lsan = subprocess.check_output(["cc", "-print-file-name=liblsan.so"], text=True).strip()
    peers = {
        "heaptrack": [*front, "heaptrack", *bare],
        "LeakSanitizer": [*front, "env", f"LD_PRELOAD={lsan}", "LSAN_OPTIONS=exitcode=0", *bare],
        "valgrind": [*front, "valgrind", "--leak-check=full", *bare],
    }
    own = {"leakline": [leakline, "run", *bare], "sampled": [leakline, "run", "--heap", "sampled", *bare]}
    return {"bare": bare, **own, **({} if "BENCH_ALONE" in os.environ else peers)}


def ratios(times: dict[str, float]) -> str:
    return ", ".join(f"{name} {seconds:.2f} s ({seconds / times['bare']:.2f}x)" for name, seconds in times.items())


def malloc_pairs(leakline: str, folder: Path) -> None:
    program = compile_c("pairs", folder)
    for threads, when in ((1, "now"), (2, "now"), (1, "later")):
        times = medians(under_each(leakline, [program, str(threads), str(PAIRS // threads), when]))
        each = ", ".join(f"{name} {seconds / PAIRS * 1e9:.0f} ns" for name, seconds in times.items())
        print(f"malloc and free {when}, {threads} thread(s): {each}")
        if "heaptrack" in times:
            share = (times["leakline"] - times["bare"]) / (times["heaptrack"] - times["bare"])
            print(f"  leakline adds {share:.3f} of what heaptrack adds")


def python_json(leakline: str, _folder: Path) -> None:
    script = str(HERE / "round_trips.py")
    commands = under_each(leakline, [sys.executable, script], ["env", "PYTHONMALLOC=malloc"])
    if "heaptrack" in commands:
        memray = ["-m", "memray", "run", "--native", "--trace-python-allocators", "-q", "-o", "out"]
        commands["memray"] = [sys.executable, *memray, script]
    # A run is short, and so is more at the mercy of the machine.
    times = medians(commands, rounds=5 * ROUNDS)
    print(f"JSON round trips in Python {sys.version.split()[0]}: {ratios(times)}")


def kernels(leakline: str, folder: Path) -> None:
    bare = [compile_c("kernels", folder, "-lOpenCL"), "wait", str(KERNELS)]
    # The first run compiles the kernel, and the driver keeps that.
    wall_seconds(bare)
    print(f"{KERNELS:,} kernels with events: {ratios(medians(under_each(leakline, bare)))}")


def frame_seconds(command: Command) -> float:
    """The median time of a frame, as the program prints it."""
    with tempfile.TemporaryDirectory() as scratch:
        return float(subprocess.check_output(command, cwd=scratch, text=True, stderr=subprocess.DEVNULL).split()[-1])


def frames(leakline: str, folder: Path) -> None:
    for stage in ("vert", "frag"):
        header = ["--vn", f"{stage}_code", "-o", str(folder / f"{stage}.h")]
        subprocess.run(["glslangValidator", "--quiet", "-V", *header, str(HERE / f"frames.{stage}")], check=True)
    programs = {
        "Vulkan": compile_c("frames_vulkan", folder, f"-I{folder}", "-lvulkan"),
        "OpenGL": compile_c("frames_opengl", folder, "-lEGL", "-lOpenGL"),
    }
    for api, program in programs.items():
        bare = [program, str(FRAMES)]
        commands = {"bare": bare, "leakline": [leakline, "run", *bare]}
        commands["sampled"] = [leakline, "run", "--heap", "sampled", *bare]
        if api == "Vulkan" and "BENCH_ALONE" not in os.environ:
            commands["object tracker"] = capped([*OBJECT_TRACKER, *bare])
        times = medians(commands, frame_seconds)
        each = (f"{name} {seconds * 1e3:.2f} ms ({seconds / times['bare']:.2f}x)" for name, seconds in times.items())
        print(f"a frame of 1,000 draw calls in {api}: {', '.join(each)}")


def connections(leakline: str, folder: Path) -> None:
    program = compile_c("connections", folder)
    for scene, count in (("serve", REQUESTS), ("threads", THREADS)):
        bare = [program, scene, str(count)]
        times = medians({"bare": bare, "leakline": [leakline, "run", *bare]})
        print(f"{scene}: " + ", ".join(f"{name} {seconds / count * 1e6:.1f} us" for name, seconds in times.items()))


def time_to_report(leakline: str, folder: Path) -> None:
    bare = [compile_c("kernels", folder, "-lOpenCL"), "wait", "200"]
    wall_seconds(bare)
    times = medians({"bare": bare, "leakline": [leakline, "run", *bare]}, wall_seconds)
    print(f"start to report: {times['leakline']:.2f} s, and {times['bare']:.2f} s bare")
    recording = str(folder / "sites.leakline")
    wall_seconds([leakline, "run", "-o", recording, compile_c("sites", folder), "50000", "100"])
    seconds = medians({"report": [leakline, "report", recording]}, wall_seconds)["report"]
    print(f"the text report of 50,000 sites, each hit in each of 100 passes: {seconds:.2f} s")
