"""`%%leakline`, in a real kernel that is driven as a notebook drives it."""

import subprocess
import sys
from dataclasses import dataclass, field

import pytest
from jupyter_client import KernelManager

TIMEOUT_SECONDS = 120


@dataclass
class Outputs:
    """What a notebook would show under a cell."""

    report: str = ""
    html: str = ""
    printed: str = ""
    results: list = field(default_factory=list)
    error: str = ""


class Kernel:
    def __init__(self, folder, *before):
        self.manager = KernelManager(transport="ipc", ip=str(folder / "kernel"))
        self.manager.kernel_spec.argv = [*before, sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
        self.manager.start_kernel(cwd=folder)
        self.client = self.manager.client()
        self.client.start_channels()
        self.client.wait_for_ready(TIMEOUT_SECONDS)

    def run(self, cell):
        """Runs a cell, and interrupts it if it prints `interrupt me`."""
        outputs = Outputs()

        def take(message):
            kind, content = message["msg_type"], message["content"]
            if kind == "display_data" and "leakline" in content["data"].get("text/html", ""):
                outputs.report, outputs.html = content["data"]["text/plain"], content["data"]["text/html"]
            elif kind == "execute_result":
                outputs.results.append(content["data"]["text/plain"])
            elif kind == "stream":
                outputs.printed += content["text"]
                if "interrupt me" in content["text"]:
                    self.manager.interrupt_kernel()

        reply = self.client.execute_interactive(cell, output_hook=take, timeout=TIMEOUT_SECONDS, stop_on_error=False)
        outputs.error = reply["content"].get("ename", "")
        return outputs

    def close(self):
        self.client.stop_channels()
        self.manager.shutdown_kernel(now=True)


@pytest.fixture
def folder(tmp_path_factory, monkeypatch):
    # The path of a socket must be short.
    folder = tmp_path_factory.mktemp("k")
    monkeypatch.setenv("IPYTHONDIR", str(folder))
    monkeypatch.setenv("JUPYTER_RUNTIME_DIR", str(folder))
    return folder


@pytest.fixture
def run(folder):
    """Runs a cell in a new kernel, whose cell 1 has loaded the extension."""
    kernel = Kernel(folder)
    try:
        assert not kernel.run("%load_ext leakline").error
        yield kernel.run
    finally:
        kernel.close()


def test_a_repeated_cell_gets_its_cause_line_rate_and_holder(run):
    run("history = []\n\ndef step():\n    history.append(bytearray(2 << 20))")
    report = run("%%leakline -r 10\n\nscratch = bytearray(1 << 20)\nstep()").report
    assert report.startswith("LEAK  2 MiB of host memory each pass"), report
    assert "1. `history` " in report and "keeps 2 MiB" in report
    assert "cell 2, line 4:  history.append(bytearray(2 << 20))" in report
    assert "cell 3, line 4:  step()" in report
    assert "held by  history[…]" in report
    assert "line 1" not in report and "ipykernel" not in report
    assert run("len(history)").results == ["10"]


def test_a_loop_in_a_cell_needs_no_repeating(run):
    report = run("%%leakline\nkept = []\nfor i in range(200):\n    kept.append(bytearray(100 << 10))").report
    assert report.startswith("LEAK  100 KiB of host memory each pass"), report
    assert "200 passes of the loop at cell 2, line 4" in report
    assert "held by  kept[…]" in report and "Also," not in report


def test_results_pile_up_in_out_unless_the_remedy_is_followed(run):
    run("class Image:\n    def __init__(self):\n        self.pixels = bytearray(1 << 20)")
    outputs = run("%%leakline --repeat 8\nimage = Image()\nimage")
    assert "`Out` keeps the result of every run" in outputs.report, outputs.report
    assert "held by  Out[…].pixels" in outputs.report and "%reset -f out" in outputs.report
    assert len(outputs.results) == 1
    assert run("list(Out), _ is image").results == ["([3], True)"]
    outputs = run("%%leakline --repeat 8\nimage = Image()\nimage;  # quiet")
    assert outputs.report.startswith("CLEAN") and not outputs.results, outputs.report


@pytest.mark.parametrize(
    ("line", "holder"), [("table = Table()", "table"), ("Table()", "Out"), ("_ = Table()", "_")], ids=str
)
def test_one_run_is_told_what_it_keeps(run, line, holder):
    run("class Table(list):\n    def __init__(self):\n        self.append(bytearray(228 << 20))")
    report = run(f"%%leakline\nbytearray(50 << 20)\n{line}").report
    assert report.startswith("INCONCLUSIVE") and "%%leakline -r" in report, report
    assert f"1. `{holder}" in report and "still holds 228 MiB" in report, report
    assert f"cell 3, line 3:  {line}" in report and "\n2. " not in report


@pytest.mark.parametrize("value", ["[str(i) * 9 for i in range(100_000)]", "json.loads(text)"])
def test_building_a_value_is_no_leak(run, value):
    run("import json\ntext = json.dumps([{'name': str(i)} for i in range(50_000)])")
    report = run(f"%%leakline\nrows = {value}").report
    assert report.startswith("INCONCLUSIVE") and "1. `rows` " in report and "still holds" in report, report


def test_a_variable_that_leads_to_the_shell_is_not_blamed_for_its_results(run):
    run("helpers = [get_ipython()]")
    assert "held by  Out[…]" in run("%%leakline -r 8\nbytearray(1 << 20).join").report


def test_a_result_that_grows_in_a_loop_is_no_small_result(run):
    run(
        "def train():\n    steps = []\n    for i in range(500):\n        steps.append(bytearray(9000))\n    return iter(steps)"
    )
    report = run("%%leakline\ntrain()").report
    assert report.startswith("LEAK") and "held by  Out[…]" in report and "%reset -f out" in report, report


TIDY = {
    "replaces": "%%leakline -r 10\nrows = [str(i) * 50 for i in range(20_000)]\nlen(rows)",
    "prints": "%%leakline -r 30\nprint('x' * 5000)\ndisplay('y' * 5000)",
    "has a small result": "%%leakline -r 10\nrows = [str(i) * 9 for i in range(5000)]\nrows[:100]",
    "makes cycles": "%%leakline -r 10\nring = [bytearray(1 << 20)]\nring.append(ring)",
    "loops": "%%leakline\nfor i in range(500):\n    print(len(bytearray(100_000)))",
}


@pytest.mark.parametrize("cell", TIDY.values(), ids=TIDY)
def test_a_tidy_cell_raises_no_alarm(run, cell):
    report = run(cell).report
    assert report.startswith(("CLEAN", "MINOR")), report


def test_the_kernels_threads_are_no_loop(run):
    chatter = "".join(f"print({number}, flush=True); time.sleep(0.02)\n" for number in range(40))
    report = run(f"%%leakline\nimport time\n{chatter}").report
    assert report.startswith("INCONCLUSIVE") and "passes" not in report, report


def test_an_exception_or_an_interrupt_ends_the_watching_and_goes_on(run):
    outputs = run("%%leakline -r 5\n1 / 0")
    assert outputs.error == "ZeroDivisionError" and outputs.report.startswith("INCONCLUSIVE")
    outputs = run("""%%leakline
import itertools, time
kept = []
for i in itertools.count():
    kept.append(bytearray(10_000))
    time.sleep(0.002)
    if i == 300:
        print("interrupt me", flush=True)
""")
    assert outputs.error == "KeyboardInterrupt" and outputs.report.startswith("LEAK"), outputs.report
    assert run("import leakline; leakline.watching()").results == ["False"]


@pytest.mark.parametrize("options", ["-r 2", "-r many", "--nonsense", "-o 'open", "-o /"])
def test_bad_options_run_nothing(run, options):
    outputs = run(f"%%leakline {options}\nprint('it ran')")
    assert outputs.error == "UsageError" and "it ran" not in outputs.printed


def test_source_is_never_markup_and_a_recording_has_it(run, folder):
    html = run("%%leakline -o cell.leakline\ntable = bytearray(9 << 20)  # </pre><script>alert(1)</script>").html
    assert "&lt;/pre&gt;&lt;script&gt;" in html and "<script" not in html and "<style" not in html
    report = [sys.executable, "-m", "leakline", "report", str(folder / "cell.leakline")]
    for form in ("html", "markdown"):
        page = subprocess.check_output([*report, "--format", form], text=True)
        assert "cell 2, line 2" in page and "bytearray(9" in page
    assert "bytearray(9" not in subprocess.check_output([*report, "--redact"], text=True)


def test_watch_serves_a_cell_that_awaits(run):
    cell = (
        "import asyncio, leakline\nwith leakline.watch():\n    await asyncio.sleep(0)\n    table = bytearray(9 << 20)"
    )
    assert "cell 2, line 4:  table = bytearray(9 << 20)" in run(cell).report
    assert run("%%leakline\nawait asyncio.sleep(0)").error == "UsageError"


def test_ipython_in_a_terminal_has_the_magic_too(folder):
    cells = ["%load_ext leakline", "kept = []", "%%leakline -r 5\nkept.append(bytearray(1 << 20))"]
    typed = f"for cell in {cells!r}: get_ipython().run_cell(cell, store_history=True)"
    shown = subprocess.check_output([sys.executable, "-m", "IPython", "-c", typed], text=True)
    assert "LEAK  1 MiB" in shown and "held by  kept[…]" in shown


def test_a_kernel_that_is_watched_as_a_whole_is_not_blamed(folder):
    leakline, recording = [sys.executable, "-m", "leakline"], str(folder / "kernel.leakline")
    kernel = Kernel(folder, *leakline, "run", "-o", recording, "--")
    try:
        kernel.run("table = bytearray(228 << 20)")
        kernel.client.shutdown()
        kernel.manager.provisioner.process.wait(TIMEOUT_SECONDS)
    finally:
        kernel.close()
    report = subprocess.check_output([*leakline, "report", recording], text=True)
    assert report.startswith("INCONCLUSIVE") and "`table` still holds 228 MiB" in report, report
