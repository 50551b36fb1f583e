"""Runs the first release's own programs under that release and under today's, and compares what other programs rely on.

Usage: compare.py OLD_TREE OLD_BINARY NEW_BINARY. scripts/test-promises makes all three.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

TREE, OLD, NEW = map(os.path.abspath, sys.argv[1:])
PROGRAMS = f"{TREE}/tests/programs"
BUILD = f"""
    c++ -O2 -g -pthread {PROGRAMS}/host.cpp -o host; c++ -O2 -g -pthread {PROGRAMS}/holders.cpp -o holders
    cc -O2 -g -pthread {PROGRAMS}/opencl.c -o opencl -lOpenCL; cc -O2 -g {PROGRAMS}/serving.c -o serving -lOpenCL
    cc -O2 -g -pthread -I{TREE}/include {PROGRAMS}/marked.c -o marked
"""
SCENES = {
    "./host": "drip nothing drip_in_threads grow_a_mapping unmap_the_middle hand_over",
    "./holders": "global_list global_array global_tree static_vector thread_local_list cycle lost",
    "./opencl": "balanced lose_buffer lose_image lose_view lose_shared lose_mapping lose_event lose_kernel lose_sampler "
    "lose_queue lose_two_things retain_once_more",
    "./marked": "idle drip ignored phases pool_leak pool_misuse",
    f"{sys.executable} {PROGRAMS}/scenes.py": "keep_floats bounded",
    f"{sys.executable} {PROGRAMS}/holders.py": "module",
}
RUNS = [f"{program} {scene} 200" for program, scenes in SCENES.items() for scene in scenes.split()]
RUNS += ["./host nothing 0", "sh -c 'exit 3'", "sh -c 'kill -9 $$'", "./missing", "./opencl run_out 30"]
RUNS += [
    "--heap sampled ./opencl lose_buffer 200",
    "--heap off ./opencl lose_buffer 200",
    "--heap exact ./host drip 200",
]
RUNS += ["--device-budget 1M ./opencl lose_buffer 200", "--max-in-flight 8 ./opencl never_wait 400"]
RUNS += ["--for 2s --host-limit 4G ./serving"]
MARKED_SCRIPT = "import leakline\nkept = []\nfor _ in leakline.passes(range(7)):\n    kept.append(bytes(5000))"

broken = []


def shell(command):
    return subprocess.run(command, shell=True, text=True, errors="replace", capture_output=True)


def expect(what, old, new):
    if old != new:
        broken.append(what)
        print(f"BROKEN {what}: it was {old}, and is {new}")


def fields(value, path=""):
    """The path and the type of each value, but for those that lie in a `null` or an empty list."""
    if isinstance(value, dict):
        return {field for key, item in value.items() for field in fields(item, f"{path}.{key}")}
    if isinstance(value, list):
        return {field for item in value for field in fields(item, f"{path}[]")} | {(path, list)}
    return {(path, type(None) if value is None else float if type(value) is int else type(value))}


def lost_fields(old, new):
    """Those of the old fields that a new report has with another type, or lacks although it has their parent."""
    old, new = fields(old), fields(new)
    paths = {path for path, _ in new}
    nulls = {path for path, kind in new if kind is type(None)}

    def is_lost(path, kind):
        parent = path.rpartition(".")[0]
        if path in paths or any(other.startswith(path) for other in paths):
            return kind is not type(None) and path not in nulls and (path, kind) not in new
        return not path.endswith("[]") and any(other.rpartition(".")[0] == parent for other in paths - nulls)

    return sorted(path for path, kind in old if is_lost(path, kind))


def alarms(report):
    return sorted(finding["id"] for finding in report["findings"] if finding["class"] in ("leak", "misuse"))


def report(binary, words):
    return json.loads(shell(f"{binary} {words} --format json").stdout)


def compare_flags():
    for command in ["", "run", "report", "diff", "top", "demo", "doctor"]:
        old, new = (
            set(re.findall(r"(?<![\w-])--?\w[\w-]*", shell(f"{b} {command} --help").stdout)) for b in (OLD, NEW)
        )
        expect(f"flags of `{command}`", old, old & new)


def compare_run(words):
    statuses = [
        shell(f"{binary} run --check -o {name} {words}").returncode for binary, name in [(OLD, "a"), (NEW, "b")]
    ]
    expect(f"status of {words}", *statuses)
    if statuses[0] == 127:
        return
    old = report(OLD, "report --all a")
    for name, what in [("a", "its old recording"), ("b", "a new run")]:
        new = report(NEW, f"report --all {name}")
        expect(f"{words}, {what}: verdict and ids", (old["verdict"], alarms(old)), (new["verdict"], alarms(new)))
        expect(f"{words}, {what}: fields that are gone", [], lost_fields(old, new))
    if statuses[0] == 23:
        Path("rules.toml").write_text("".join(f'[[suppress]]\nid = "{id}"\nreason = "known"\n' for id in alarms(old)))
        expect(f"{words}, suppressed by id", 0, shell(f"{NEW} run --check --config rules.toml -o c {words}").returncode)


def compare_files():
    for name, scene in [("tidy", "balanced"), ("leaky", "lose_buffer")]:
        shell(f"{OLD} run -o {name} ./opencl {scene} 50")
    manual = Path(f"{TREE}/docs/ci.md").read_text()
    Path("manual.toml").write_text(re.search(r"```toml\n(.*?)```", manual, re.S)[1])
    Path("excusing.toml").write_text('[threshold.cl_mem]\nbytes = "1.5 gb"\n')
    Path("by_name.toml").write_text('[[suppress]]\nowner = "open*"\nfunction = "lose_buffer"\nreason = "known"\n')
    Path("wrong.toml").write_text("[threshold.nothing]\nbytes = 1\n")
    commands = [f"run --check --config {rules} -o c ./opencl lose_buffer 50" for rules in Path().glob("*.toml")]
    commands += ["diff tidy leaky --check", "diff leaky tidy --check", "report missing", "run --nonsense", "top leaky"]
    for form in ["text", "json", "html", "markdown", "pprof", "sarif"]:
        commands += [f"report leaky --redact --format {form} -o out", f"diff tidy leaky --format {form} -o out"]
    for words in [*commands, "demo", "doctor"]:
        expect(f"status of {words}", *(shell(f"{binary} {words}").returncode for binary in (OLD, NEW)))
    for words in ["diff tidy leaky", "report tidy leaky"]:
        expect(f"{words}: fields that are gone", [], lost_fields(report(OLD, words), report(NEW, words)))
    Path("marked.py").write_text(MARKED_SCRIPT)
    shell(f"PYTHONPATH={TREE}/python {NEW} run -o c {sys.executable} marked.py")
    expect("passes that the old Python module marks", 7, report(NEW, "report c")["passes"])


def metrics(binary):
    """Each metric's name with each of its labels, once a leak has a rate by the second."""
    command = [binary, "run", "-o", "served", "--metrics", "0", "--for", "1m", "./serving"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        address = re.search(r"127\.0\.0\.1:\d+", server.stderr.readline())[0]
        text = ""
        while "\nleakline_memory_full_in_seconds" not in text:
            time.sleep(0.5)
            text = urllib.request.urlopen(f"http://{address}/metrics").read().decode()
        server.terminate()
        server.communicate()
    series = re.findall(r"^(leakline_\w+)(.*)", text, re.M)
    return {(name, label) for name, rest in series for label in ["", *re.findall(r'(\w+)="', rest)]}


with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    os.environ.update(OCL_ICD_VENDORS="pocl.icd", XDG_CACHE_HOME=f"{folder}/cache")
    subprocess.run(["sh", "-ec", BUILD], check=True)
    compare_flags()
    for words in RUNS:
        compare_run(words)
    compare_files()
    old_metrics = metrics(OLD)
    expect("metrics", old_metrics, old_metrics & metrics(NEW))
print(f"{len(RUNS)} runs and {len(old_metrics)} metrics and labels were compared; {len(broken)} promises are broken.")
sys.exit(bool(broken))
