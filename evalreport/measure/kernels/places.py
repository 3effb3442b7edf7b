"""Arrange the rows of a frame by group."""

import numpy as np
import polars as pl

from evalreport.engine.divisions import Division
from evalreport.measure.kernels.sorting import rank_order
from evalreport.measure.kernels.work import SPAN, Ints, ranges, spans


def codes_of(division: Division, rows: pl.DataFrame) -> Ints:
    """Each row's group."""
    if division.column is None:
        return np.broadcast_to(np.uint8(0), rows.height)
    return rows[division.column].to_numpy()


def arrange(division: Division, rows: pl.DataFrame) -> tuple[Ints | None, Ints]:
    """The order that brings each group and its clusters together, and each group's size.

    The order is None where the rows are as good as they stand.
    """
    codes, pieces = codes_of(division, rows), spans(rows.height, max(4 * SPAN, 64 * division.size))
    counts = [np.bincount(codes[s], minlength=division.size) for s in pieces if division.column]
    sizes = np.sum(counts, axis=0) if counts else np.array([rows.height])
    if "cluster" in rows.columns:
        cluster = rows["cluster"].to_numpy()
        return rank_order(codes * (cluster.max() + 1.0) + cluster)[0], sizes
    if division.column is None:
        return None, sizes
    # A counting sort, piece by piece: one over all the rows would miss the cache at every row.
    order, free = np.empty(rows.height, np.int32), sizes.cumsum() - sizes
    for piece, count in zip(pieces, counts, strict=True):
        order[ranges(free, free + count)] = np.argsort(codes[piece], kind="stable") + piece.start
        free += count
    return order, sizes
