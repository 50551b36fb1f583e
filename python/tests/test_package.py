"""The module and the binary, as the wheel installs them."""

import subprocess
import sys
from pathlib import Path

import leakline


def run(folder, *words):
    return subprocess.run([sys.executable, "-m", "leakline", *words], cwd=folder, capture_output=True, text=True)


def test_the_wheel_holds_the_header_and_the_type_marker():
    assert "leakline_pass" in Path(leakline.get_include(), "leakline.h").read_text()
    assert Path(leakline.__file__).with_name("py.typed").exists()


def test_marks_do_nothing_outside_leakline():
    @leakline.ignore()
    def double(number):
        return 2 * number

    leakline.phase("doubling")
    assert [double(number) for number in leakline.passes(range(3))] == [0, 2, 4]
    assert not leakline.watching()


def test_a_few_marked_passes_show_a_leak_and_not_what_is_ignored(tmp_path):
    script = """
import leakline
assert leakline.watching()
kept = []
leakline.phase("work")
for _ in leakline.passes(range(8)):
    kept.append(bytearray(100 << 10))
    with leakline.ignore():
        kept.append(bytearray(900 << 10))
"""
    result = run(tmp_path, "run", "--check", "--", sys.executable, "-c", script)
    assert result.returncode == 23, result.stderr
    assert "LEAK  100 KiB of host memory each pass\n      8 passes" in result.stderr
