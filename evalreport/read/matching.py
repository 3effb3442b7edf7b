"""Find each row's partner in another table, however large the two are."""

from collections.abc import Mapping, Sequence

import polars as pl

from evalreport.engine import Rows
from evalreport.read.view import View
from evalreport.read.workspace import ROW, Workspace

FIRST = "first"
_SAMPLE_A_PARTITION = 64


def with_first(part: pl.LazyFrame, keys: Sequence[str]) -> pl.LazyFrame:
    """With `FIRST`, the index within the partition of the first row that has the same keys."""
    return part.with_row_index(FIRST).with_columns(pl.col(FIRST).first().over(keys))


def crowded(view: View, keys: Mapping[str, pl.Expr]) -> pl.DataFrame:
    """The keys that would fill half a partition or more, each with the `ROW` of one of its rows.

    A sample finds them. Their rows must never be brought together.
    """
    size = max(view.space.heights)
    step = max(size // _SAMPLE_A_PARTITION, 1)
    sample = view.where(pl.col(ROW).hash() % step == 0).rows(**keys, **{ROW: pl.col(ROW)})
    if sample.partitions == 1:
        return sample.schema.to_frame()
    counts = sample.collect().drop_nulls().group_by(*keys).agg(pl.col(ROW).min(), n=pl.len())
    return counts.filter(pl.col("n") > max(size / step / 2, 1)).drop("n")


def linked(ours: Rows, theirs: Rows, keys: Sequence[str]) -> Rows:
    """Both tables as one, with equal keys in one partition, where theirs come before ours.

    A row is null in the columns of the other table. Its `FIRST` is its partner, if it has one.
    """
    schema = {**theirs.schema, **ours.schema}

    def widened(rows: Rows) -> Rows:
        return rows.select(
            *(pl.col(n) if n in rows else pl.lit(None, t).alias(n) for n, t in schema.items())
        )

    both = widened(theirs).followed_by(widened(ours)).together(*keys)
    return both.map(lambda part: with_first(part, keys)).stored()


def partners(space: Workspace, both: Rows, columns: Sequence[str]) -> dict[str, str]:
    """Add the partners' columns to the workspace, whose rows are those that have a `ROW`."""
    is_ours = pl.col(ROW).is_not_null()
    found = (pl.col(name).gather(pl.col(FIRST).filter(is_ours)) for name in columns)
    return space.add(space.in_place(both.select(pl.col(ROW).filter(is_ours), *found)))


def attached(space: Workspace, keys: Mapping[str, pl.Expr], theirs: Rows) -> dict[str, str]:
    """Add the other columns of a table that has each key once."""
    ours = View(space).rows(**keys, **{ROW: pl.col(ROW)})
    others = [name for name in theirs.columns if name not in keys]
    return partners(space, linked(ours, theirs, list(keys)), others)
