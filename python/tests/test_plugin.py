"""The plugin as a user meets it. `scripts/test-wheel` runs these against the installed wheel."""

import pytest

from leakline.pytest_plugin.longer import next_passes
from leakline.pytest_plugin.options import Options

LEAKING = """
    import pytest
    kept = []

    @pytest.mark.leakline
    def test_keeps():
        kept.append(bytearray(100_000))
"""


def test_a_leaking_test_fails_with_the_finding(run):
    result = run(LEAKING)
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["LEAK  9* KiB of host memory each pass", "* 30 passes", "*test_keeps*test_it.py:6*"])


def test_the_configuration_is_honoured(run, pytester):
    pytester.makefile(".toml", leakline="threshold.heap.bytes = '1M'")
    run(LEAKING).assert_outcomes(passed=1)
    pytester.makefile(".toml", leakline="threshold.heap.byts = '1M'")
    result = run(LEAKING)
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["*leakline.toml:1: unknown key `byts`*"])


def test_what_pytest_keeps_is_not_blamed_on_a_healthy_test(run, pytester, tmp_path):
    pytester.makeconftest("def pytest_addoption(parser): parser.addoption('--size', type=int)")
    source = """
        import logging, os, warnings, pytest

        @pytest.fixture
        def data(request):
            return [bytearray(request.config.getoption("size")) for _ in range(500)]

        @pytest.mark.leakline
        def test_noisy(data, capsys, caplog, monkeypatch):
            print("x" * 5000)
            logging.error("y" * 5000)
            warnings.warn("z" * 5000)
            monkeypatch.setenv("COLOUR", "blue")
            cycle = [bytes(data[0])]
            cycle.append(cycle)
            assert len(caplog.records) == 1
    """
    run(source, "--size", "1000").assert_outcomes(passed=1)
    assert not list(tmp_path.glob("leakline-*"))


def test_parameters_and_unittest_classes_are_judged_one_by_one(run):
    source = """
        import unittest, pytest
        pytestmark = pytest.mark.leakline(passes=12, warmup=2)
        kept = []

        @pytest.mark.parametrize("keep", [True, False], ids=["a::b [c]", "d"])
        def test_either(keep):
            block = bytearray(5000)
            if keep:
                kept.append(block)

        class Tidy(unittest.TestCase):
            def tearDown(self):
                kept.clear()

            def test_torn_down(self):
                kept.append(bytearray(5000))

        class Awaits(unittest.IsolatedAsyncioTestCase):
            async def test_in_a_loop_of_its_own(self):
                bytearray(5000)
    """
    result = run(source)
    result.assert_outcomes(failed=1, passed=3)
    result.stdout.fnmatch_lines(["LEAK *", "FAILED *test_either?a::b*"])


def test_a_test_fails_and_skips_as_usual(run):
    source = """
        import pytest
        pytestmark = pytest.mark.leakline
        calls = []

        def test_fails():
            assert 1 + 1 == 3

        def test_skips():
            pytest.skip("no device")

        @pytest.mark.skip
        def test_marked():
            raise SystemExit

        def test_only_once():
            calls.append(1)
            assert len(calls) == 1
    """
    result = run(source)
    result.assert_outcomes(failed=2, skipped=2)
    result.stdout.fnmatch_lines(["E*assert (1 + 1) == 3", "*passes once, but not when repeated*"])


def test_an_id_that_changes_from_run_to_run_is_named(run):
    source = """
        import os, pytest

        @pytest.mark.leakline
        @pytest.mark.parametrize("pid", [os.getpid()])
        def test_own(pid):
            assert pid == os.getpid()
    """
    result = run(source)
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["leakline: a second pytest did not find test_it.py::test_own*must be the same*"])


def test_a_cache_that_warm_up_fills_is_no_leak(run):
    source = """
        import collections, pytest
        recent = collections.deque(maxlen=50)

        @pytest.mark.leakline(warmup=60)
        def test_caches():
            recent.append(bytearray(10_000))
    """
    run(source).assert_outcomes(passed=1)


def test_a_small_list_that_is_pruned_late_passes_in_a_longer_run(run, tmp_path):
    source = """
        import pytest
        recent = []

        @pytest.mark.leakline
        def test_prunes():
            recent.append(bytes(60))
            if len(recent) > 500:
                recent.clear()
    """
    run(source).assert_outcomes(passed=1)
    assert not list(tmp_path.glob("leakline-*"))


def test_a_true_small_leak_fails_at_the_limit_unless_only_serious_ones_count(run, tmp_path):
    source = LEAKING.replace("100_000", "100").replace("mark.leakline", "mark.leakline(max_passes=200)")
    result = run(source)
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["MINOR  *", "* 200 passes"])
    assert len(list(tmp_path.glob("leakline-*"))) == 1
    run(source, "--leakline-check=serious").assert_outcomes(passed=1)
    run(source.replace("max_passes=200", "check='serious'")).assert_outcomes(passed=1)
    run(LEAKING, "--leakline-check=serious").assert_outcomes(failed=1)


def test_a_slow_test_is_not_repeated_for_more_than_a_minute():
    assert [next_passes(Options(), 30, seconds) for seconds in (0.1, 20, 40)] == [300, 110, None]
    assert [next_passes(Options(), passes, 0.1) for passes in (1000, 3000)] == [3000, None]


def test_inconclusive_fails_with_the_reason(run):
    source = """
        import itertools, leakline, pytest
        numbers = itertools.count()

        @pytest.mark.leakline(passes=6)
        def test_never_the_same_phase():
            leakline.phase(str(next(numbers) % 2))
    """
    result = run(source)
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["INCONCLUSIVE *3*"])


@pytest.mark.parametrize(
    "options, message",
    [("pases=9", "unknown option 'pases'"), ("passes=2", "5 or more"), ("check='some'", "'all' or 'serious'")],
)
def test_a_bad_option_is_named(run, options, message):
    result = run(LEAKING.replace("mark.leakline", f"mark.leakline({options})"))
    result.assert_outcomes(errors=1)
    assert message in result.stdout.str()
