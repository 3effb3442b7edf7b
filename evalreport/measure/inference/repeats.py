"""Repeats of a cross-validation score the same cases again, and so add none."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from evalreport.engine import Rows
from evalreport.engine.divisions import Division, Floats
from evalreport.engine.totals import Sums, add_up


def copies(rows: Rows, divisions: Sequence[Division]) -> Floats:
    """For each place, how many times it holds each of its cases: its size over one repeat's."""
    places = sum(division.size for division in divisions)
    if "repeat" not in rows:
        return np.ones(places)
    _, last = rows.extremes(pl.col("repeat"))
    sizes = add_up(rows, divisions, Sums({}), Division("repeat", (last or 0) + 1))["n"]
    largest = sizes.max(axis=1)
    return np.asarray(np.divide(sizes.sum(axis=1), largest, np.ones(places), where=largest > 0))
