"""Places: the whole table and every group, numbered in one sequence."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from evalreport.cases import Grouping
from evalreport.measure.sorting import rank_order
from evalreport.measure.work import Ints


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

    def order(self, rows: pl.DataFrame) -> Ints | None:
        """The order that brings each group, and each cluster within it, together; None if moot."""
        if "cluster" in rows.columns:
            cluster = rows["cluster"].to_numpy()
            return rank_order(self.codes(rows) * (cluster.max() + 1.0) + cluster)[0]
        if self.column is None:
            return None
        return np.argsort(self.codes(rows), kind="stable").astype(np.int32)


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
