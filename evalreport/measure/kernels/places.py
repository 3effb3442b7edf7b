"""Places: the whole table and every group, numbered in one sequence."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from evalreport.cases import Grouping
from evalreport.measure.kernels.sorting import rank_order
from evalreport.measure.kernels.work import SPAN, Ints, ranges, spans


@dataclass(frozen=True)
class Division:
    """A grouping, or the whole table when `column` is None. Its places start at `first`."""

    column: str | None
    size: int
    first: int

    @property
    def places(self) -> Ints:
        return np.arange(self.first, self.first + self.size)

    def codes(self, rows: pl.DataFrame) -> Ints:
        """Each row's group."""
        if self.column is None:
            return np.broadcast_to(np.uint8(0), rows.height)
        return rows[self.column].to_numpy()

    def arrange(self, rows: pl.DataFrame) -> tuple[Ints | None, Ints]:
        """The order that brings each group and its clusters together, and each group's size.

        The order is None where the rows are as good as they stand.
        """
        codes, pieces = self.codes(rows), spans(rows.height, max(4 * SPAN, 64 * self.size))
        counts = [np.bincount(codes[s], minlength=self.size) for s in pieces if self.column]
        sizes = np.sum(counts, axis=0) if counts else np.array([rows.height])
        if "cluster" in rows.columns:
            cluster = rows["cluster"].to_numpy()
            return rank_order(codes * (cluster.max() + 1.0) + cluster)[0], sizes
        if self.column is None:
            return None, sizes
        # A counting sort, piece by piece: one over all the rows would miss the cache at every row.
        order, free = np.empty(rows.height, np.int32), sizes.cumsum() - sizes
        for piece, count in zip(pieces, counts, strict=True):
            order[ranges(free, free + count)] = (
                np.argsort(codes[piece], kind="stable") + piece.start
            )
            free += count
        return order, sizes


WHOLE = Division(None, 1, 0)


def divisions_of(groupings: Sequence[Grouping]) -> tuple[Division, ...]:
    """The whole table, then each grouping."""
    found = [WHOLE]
    for grouping in groupings:
        first = found[-1].first + found[-1].size
        found.append(Division(grouping.column, len(grouping.labels), first))
    return tuple(found)


def place_names(groupings: Sequence[Grouping]) -> pl.DataFrame:
    """`by` and `group`, one row for each place."""
    return pl.DataFrame(
        {
            "by": [None, *(g.name for g in groupings for _ in g.labels)],
            "group": [None, *(label for g in groupings for label in g.labels)],
        },
        schema={"by": pl.String, "group": pl.String},
    )
