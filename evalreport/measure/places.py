"""Places: the whole table and every group, numbered in one sequence."""

from collections.abc import Sequence

import polars as pl

from evalreport.cases import Grouping
from evalreport.engine.divisions import WHOLE, Division, renumbered


def divisions_of(groupings: Sequence[Grouping]) -> tuple[Division, ...]:
    """The whole table, then each grouping."""
    return renumbered([WHOLE, *(Division(g.column, len(g.labels)) for g in groupings)])


def place_names(groupings: Sequence[Grouping]) -> pl.DataFrame:
    """`by` and `group`, one row for each place."""
    return pl.DataFrame(
        {
            "by": [None, *(g.name for g in groupings for _ in g.labels)],
            "group": [None, *(label for g in groupings for label in g.labels)],
        },
        schema={"by": pl.String, "group": pl.String},
    )
