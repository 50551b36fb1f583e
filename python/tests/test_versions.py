"""What differs between versions of pytest and of its plugins. `scripts/test-wheel` runs these with each version."""

import importlib.util

import pytest

has_subtests = pytest.version_tuple >= (9,) or importlib.util.find_spec("pytest_subtests") is not None
needs_subtests = pytest.mark.skipif(not has_subtests, reason="it takes pytest 9 or pytest-subtests")


def test_only_the_leaking_and_the_broken_test_fail(run):
    source = """
        import logging, pytest
        kept = []

        def test_unmarked():
            assert not kept

        @pytest.mark.leakline(max_passes=0)
        def test_clean(caplog, record_property):
            logging.error("y" * 5000)
            record_property("size", "z" * len(caplog.text))
            assert len(caplog.get_records("call")) == 1

        @pytest.mark.leakline
        def test_keeps():
            kept.append(bytearray(100_000))

        @pytest.mark.leakline
        def test_broken():
            assert 1 + 1 == 3
    """
    result = run(source, "-W", "error::pytest.PytestWarning")
    result.assert_outcomes(passed=2, failed=2, warnings=0)
    result.stdout.fnmatch_lines(["*_ test_keeps _*", "LEAK  9* KiB *", "*_ test_broken _*", "E*assert (1 + 1) == 3"])


def test_the_tests_of_an_xdist_group_are_judged_one_by_one(run):
    source = """
        import pytest
        kept = []

        @pytest.mark.leakline
        @pytest.mark.xdist_group("gpu0")
        @pytest.mark.parametrize("keep", [False, True], ids=["a", "a@gpu0"])
        def test_either(keep):
            block = bytearray(100_000)
            if keep:
                kept.append(block)
    """
    result = run(source, "-n", "1", "--dist", "loadgroup")
    result.assert_outcomes(passed=1, failed=1)
    result.stdout.fnmatch_lines(["LEAK  9* KiB *", "FAILED *test_either?a@gpu0?*"])


@needs_subtests
def test_the_reports_of_subtests_are_no_leak_and_hide_none(run, pytester):
    pytester.makeconftest("reports = []\ndef pytest_runtest_logreport(report): reports.append(report)")
    source = """
        import unittest, pytest
        pytestmark = pytest.mark.leakline(max_passes=0)
        kept = []

        def test_clean(subtests):
            with subtests.test(part=1):
                print("x" * 5000)
            with subtests.test(part=2):
                pytest.skip("no device")

        class Clean(unittest.TestCase):
            def test_parts(self):
                with self.subTest(part=1):
                    self.assertFalse(kept)

        def test_keeps(subtests):
            with subtests.test(part=1):
                kept.append(bytearray(100_000))
    """
    result = run(source)
    assert result.parseoutcomes()["failed"] == 1
    result.stdout.fnmatch_lines(["LEAK  9* KiB *", "FAILED *test_keeps*"])


@needs_subtests
def test_a_subtest_that_fails_is_not_taken_for_a_leak_or_for_clean(run):
    source = """
        import pytest
        pytestmark = pytest.mark.leakline
        calls = []

        def test_always(subtests):
            with subtests.test():
                assert 1 + 1 == 3

        def test_later(subtests):
            calls.append(1)
            with subtests.test():
                assert len(calls) != 2
    """
    said = run(source).stdout.str()
    assert "assert (1 + 1) == 3" in said and "assert 2 != 2" in said and "LEAK  " not in said
    assert "test_always - Failed" not in said
    assert said.count("\nleakline: the test passes once, but not when repeated") == 1
