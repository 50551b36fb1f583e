"""Names a test in the same way in the user's pytest and in the one that repeats it."""

from __future__ import annotations

import pytest


class CollectedIds:
    """Remembers the id with which each test was collected. Plugins change ids later, as xdist does to add a group."""

    def __init__(self) -> None:
        # A test's hash changes with its id, so the key is its address. Holding the test keeps that from being reused.
        self._collected: dict[int, tuple[pytest.Item, str]] = {}

    @pytest.hookimpl(tryfirst=True)
    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self._collected[id(item)] = (item, item.nodeid)

    def of(self, item: pytest.Item) -> str:
        """The test's first id. One that a plugin added after the collection has only its present id."""
        _, nodeid = self._collected.get(id(item), (item, item.nodeid))
        return nodeid
