"""`leakline.watch()`, in a script of its own each time."""

import subprocess
import sys

import pytest

PRELUDE = "import leakline, os, subprocess, sys, time\nkept = []\n"


@pytest.fixture
def script(tmp_path):
    """Runs some source, whose first line is line 3. It must succeed, and leave no temporary file."""
    temporary = tmp_path / "tmp"
    temporary.mkdir()

    def run(source, *before):
        (tmp_path / "job.py").write_text(PRELUDE + source.lstrip("\n"))
        command = ["env", f"TMPDIR={temporary}", *before, sys.executable, "job.py"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stderr
        assert not list(temporary.iterdir())
        return done.stderr

    return run


def test_a_leak_is_given_as_data_and_in_words(script):
    said = script("""
with leakline.watch() as result:
    for _ in leakline.passes(range(20)):
        kept.append(bytearray(100 << 10))
    assert leakline.watching()
assert not leakline.watching()
assert (result.verdict, result.severity, result.data["passes"]) == ("leak", "serious", 20)
[cause] = result.causes
assert abs(cause["bytes_per_pass"] - (100 << 10)) < 1024
assert cause["held_by"]["path"][0]["name"] == "kept[…]"
""")
    assert "`kept` (job.py:5) keeps 100 KiB" in said
    assert "Next:" not in said and "\x1b" not in said


def test_a_tidy_block_is_clean_each_time_and_can_keep_its_recording(script, tmp_path):
    said = script("""
for _ in range(3):
    with leakline.watch(output="tidy.leakline", quiet=True) as result:
        for _ in leakline.passes(range(20)):
            scratch = bytearray(100 << 10)
    assert result.verdict == "clean", result.text
""")
    assert not said
    assert [file.name for file in tmp_path.glob("*.leakline")] == ["tidy.leakline"]


def test_a_block_without_a_loop_is_told_what_it_kept_and_is_not_clean(script):
    script("""
with leakline.watch() as result:
    table = bytearray(30 << 20)
    bytearray(50 << 20)
[finding] = result.kept
assert result.verdict == "inconclusive" and finding["bytes"] >> 20 == 30
assert finding["held_by"]["path"][0]["name"] == "table"
""")


def test_an_exception_goes_on_after_the_report(script):
    script("""
try:
    with leakline.watch() as result:
        raise KeyError("mine")
except KeyError:
    assert result.verdict == "inconclusive" and not leakline.watching()
else:
    sys.exit("it was swallowed")
""")


def test_a_fork_neither_holds_up_the_report_nor_ends_the_watching(script):
    script("""
waiting, released = os.pipe()
with leakline.watch() as result:
    if os.fork() == 0:
        os.close(released)
        os.read(waiting, 1)
        os._exit(0)
    leaver = os.fork()
    if leaver == 0:
        sys.exit()
    os.waitpid(leaver, 0)
    for _ in leakline.passes(range(20)):
        kept.append(bytearray(100 << 10))
assert result.verdict == "leak"
""")


def test_the_block_goes_on_if_leakline_is_killed(script):
    script("""
try:
    with leakline.watch() as result:
        watcher = subprocess.check_output(["pgrep", "-f", f"^[^ ]*leakline attach {os.getpid()} "])
        os.kill(int(watcher), 9)
        total = sum(len(str(number)) for number in range(1_000_000))
except leakline.WatchError as error:
    assert "signal 9" in str(error) and total == 5888890
else:
    sys.exit("there was no error")
""")


REFUSED = """
try:
    with leakline.watch({}):
        sys.exit("the block ran")
except leakline.WatchError as error:
    print("refused:", error, file=sys.stderr)
"""


def test_a_bad_option_is_refused_before_the_block_runs(script):
    assert "refused: " in script(REFUSED.format("heap='most'"))
    assert "job.py" in script(REFUSED.format("output='job.py'"))


def test_a_process_is_watched_only_once_at_a_time(script):
    assert "already" in script(REFUSED.format(""), sys.executable, "-m", "leakline", "run", "--")
    nested = "with leakline.watch() as outer:" + REFUSED.format("").replace("\n", "\n    ")
    assert "already" in script(nested + "assert leakline.watching()\nassert outer.verdict")


def test_code_that_waits_for_all_its_children_finds_only_its_own(script):
    script("""
with leakline.watch():
    child = os.fork() or os._exit(0)
    assert os.wait()[0] == child
    assert not open(f"/proc/self/task/{os.getpid()}/children").read()
""")
