import pytest

pytest_plugins = ["pytester"]


@pytest.fixture
def run(pytester, monkeypatch, tmp_path):
    """Runs a new pytest on the source of a test file. Its temporary files go to `tmp_path`."""
    monkeypatch.setenv("TMPDIR", str(tmp_path))

    def run(source, *arguments):
        pytester.makepyfile(test_it=source)
        return pytester.runpytest_subprocess("--strict-markers", *arguments)

    return run
