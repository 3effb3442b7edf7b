"""The numbers behind the figures. Their size does not grow with the rows."""

from collections.abc import Callable, Iterator

import polars as pl

from evalreport.measure.exhibits import binary, multiclass, regression
from evalreport.measure.exhibits.request import Request

__all__ = ["EXHIBITS", "Request"]

EXHIBITS: dict[str, Callable[[Request], Iterator[tuple[str, pl.DataFrame]]]] = {
    "binary": binary.exhibits,
    "multiclass": multiclass.exhibits,
    "regression": regression.exhibits,
}
"""For each task: one model's parts of the results' tables, by table name."""
