"""The numbers in a column of lists."""

import re
from collections import Counter
from typing import Any

import numpy as np
import polars as pl

from evalreport.starter.evidence import Numbers

LIST = re.compile(r"\s*[\[{(][-+\d.eE,\s\[\]]+[\]})]\s*")


def as_matrix(series: pl.Series) -> Numbers | None:
    """A row for each list, if they are numbers. A list of another length is missing."""
    try:
        rows = [_items(cell) for cell in series]
        sizes = Counter(len(row) for row in rows if row)
        size = max(sizes, key=sizes.__getitem__)
        matrix = np.array([row if len(row) == size else [None] * size for row in rows], float)
    except (TypeError, ValueError, IndexError):
        return None
    return matrix if matrix.ndim == 2 else None


def _items(cell: Any) -> list[Any]:
    if cell is None:
        return []
    if isinstance(cell, str):
        return re.findall(r"[-+\d.][-+\d.eE]*", cell)
    if not isinstance(cell, dict):
        return list(cell)
    if "values" not in cell:
        return list(cell.values())
    if cell.get("indices") is None:
        return list(cell["values"] or ())
    # One of Spark's sparse vectors.
    dense = np.zeros(cell["size"])
    dense[cell["indices"]] = cell["values"]
    return list(dense)
