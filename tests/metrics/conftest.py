import pytest


@pytest.fixture(autouse=True, params=["whole", "in spilled pieces"])
def _on_each_engine(request, partitioned):
    """Every oracle and invariant holds however the rows are cut up, and wherever they are kept."""
    if request.param != "whole":
        partitioned(request.module.PARTITION_ROWS, spill=True)
