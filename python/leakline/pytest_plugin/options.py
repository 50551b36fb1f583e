"""The arguments of the marker."""

from __future__ import annotations

from dataclasses import asdict, dataclass

import pytest

MIN_PASSES = 5
CHECKS = ("all", "serious")


@dataclass(frozen=True)
class Options:
    """How one test is repeated."""

    passes: int = 30
    warmup: int = 10
    heap: str = "auto"
    check: str = "all"
    max_passes: int = 3000

    @classmethod
    def defaults(cls) -> str:
        """The options as they are written in a marker."""
        return ", ".join(f"{name}={value!r}" for name, value in asdict(cls()).items())

    @classmethod
    def of(cls, item: pytest.Item) -> Options | None:
        """The test's options, or None if it is not marked. A function's beat its class's, and those its module's."""
        markers = list(item.iter_markers("leakline"))
        if not markers:
            return None
        given = {name: value for marker in reversed(markers) for name, value in marker.kwargs.items()}
        unknown = [arg for marker in markers for arg in marker.args] + sorted(given.keys() - asdict(cls()).keys())
        if unknown:
            pytest.fail(f"leakline: unknown option {unknown[0]!r}; the marker takes {cls.defaults()}", pytrace=False)
        options = cls(**{"check": item.config.getoption("leakline_check"), **given})
        if options.check not in CHECKS:
            pytest.fail(f"leakline: check={options.check!r} must be 'all' or 'serious'", pytrace=False)
        for name, least in [("passes", MIN_PASSES), ("warmup", 0), ("max_passes", 0)]:
            value = getattr(options, name)
            if type(value) is not int or value < least:
                pytest.fail(f"leakline: {name}={value!r} must be a whole number, {least} or more", pytrace=False)
        return options
