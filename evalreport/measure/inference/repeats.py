"""Repeats of a cross-validation score the same cases again, and so add none."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from evalreport.engine import Rows
from evalreport.engine.divisions import Division
from evalreport.engine.totals import Sums, add_up
from evalreport.measure.kernels.places import codes_of
from evalreport.measure.kernels.work import Floats, frequencies_of


def copies(rows: Rows, divisions: Sequence[Division]) -> Floats:
    """For each place, how many times it holds each of its cases: its size over one repeat's."""
    places = sum(division.size for division in divisions)
    if "repeat" not in rows:
        return np.ones(places)
    last = rows.select(pl.col("repeat").max()).collect()["repeat"].drop_nulls()
    sizes = add_up(rows, divisions, Sums({}), Division("repeat", max(last, default=0) + 1))["n"]
    largest = sizes.max(axis=1)
    return np.asarray(np.divide(sizes.sum(axis=1), largest, np.ones(places), where=largest > 0))


def old_copies(rows: pl.DataFrame, divisions: Sequence[Division]) -> Floats:
    """For each place, how many times it holds each of its cases: its size over one repeat's."""
    if "repeat" not in rows.columns or rows.is_empty():
        return np.ones(sum(division.size for division in divisions))
    repeat = rows["repeat"].to_numpy()
    count, found = int(repeat.max()) + 1, []
    for division in divisions:
        cell = codes_of(division, rows).astype(np.intp) * count + repeat
        sizes = np.bincount(cell, frequencies_of(rows), division.size * count).reshape(-1, count)
        largest = sizes.max(axis=1)
        found.append(np.divide(sizes.sum(1), largest, np.ones(division.size), where=largest > 0))
    return np.concatenate(found)
