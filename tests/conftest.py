"""Ways to run a test on many partitions, so that the merging is what gets tested."""

import pytest

from evalreport.engine import budget, local


def pytest_addoption(parser):
    parser.addoption("--partition-rows", type=int, help="run every test on partitions this small")
    parser.addoption("--spill", action="store_true", help="run every test with its rows on disk")


@pytest.fixture
def partitioned(monkeypatch):
    """A call after which partitions have at most so many rows, and are on disk with `spill`."""

    def cut(rows=None, spill=False):
        if rows:
            monkeypatch.setattr(local, "PARTITION_ROWS", rows)
        if spill:
            monkeypatch.setattr(budget.Budget, "may_keep", lambda self, size: False)

    return cut


@pytest.fixture(autouse=True)
def _as_asked(request, partitioned):
    partitioned(request.config.getoption("--partition-rows"), request.config.getoption("--spill"))
