"""Bring rows with the same keys together, however many there are of one key."""

from collections.abc import Mapping, Sequence

import polars as pl

from evalreport.engine import Rows, run
from evalreport.engine.sorting import sorted_by_code
from evalreport.read.view import View
from evalreport.read.workspace import ROW, Workspace

Keys = Mapping[str, pl.Expr]

FIRST = "first"
_HASHES = 1 << 42
_SAMPLE_A_PARTITION = 64


def key_hash(keys: Sequence[str]) -> pl.Expr:
    return pl.struct(keys).hash() if keys[1:] else pl.col(keys[0]).hash()


def begins_run(column: str) -> pl.Expr:
    return pl.col(column).ne_missing(pl.col(column).shift())


def first_rows(partition: pl.DataFrame, keys: Sequence[str]) -> pl.Series:
    """For each row, the index of the first one that has the same keys.

    Sorting the keys' hashes takes half as long as a window, which is left for when two collide.
    """
    hashes = partition.select(hash=key_hash(keys) % _HASHES).with_row_index(FIRST)
    ordered = sorted_by_code(hashes, "hash", _HASHES)
    firsts = ordered.select(pl.when(begins_run("hash")).then(FIRST).forward_fill()).to_series()
    first = hashes[FIRST].clone().scatter(ordered[FIRST], firsts)
    if all(partition[key].gather(first).equals(partition[key]) for key in keys):
        return first
    numbered = partition.select(keys).with_row_index(FIRST)
    return numbered.select(pl.col(FIRST).first().over(keys)).to_series()


def crowded(view: View, keys: Keys) -> pl.DataFrame:
    """The keys that would fill half a partition or more, each with the `ROW` of one of its rows.

    A sample finds them. Their rows must never be brought together.
    """
    size = max(view.space.heights)
    step = max(size // _SAMPLE_A_PARTITION, 1)
    sample = view.where(pl.col(ROW).hash() % step == 0).rows(**keys, **{ROW: pl.col(ROW)})
    if sample.partitions == 1:
        return sample.schema.to_frame()
    counts = sample.collect().group_by(*keys).agg(pl.col(ROW).min(), n=pl.len())
    return counts.filter(pl.col("n") > max(size / step / 2, 1)).drop("n")


def linked(view: View, keys: Keys, theirs: Rows, **more: pl.Expr) -> Rows:
    """Their rows and then those of the view, with equal keys in one partition.

    A row is null in the columns of the other table, and the view's have a `ROW`. `FIRST` is the
    index within the partition of a row's partner, or else of the first row that has its keys.
    """
    names, ours = list(keys), view.rows(**keys, **more, **{ROW: pl.col(ROW)})
    schema = {**theirs.schema, **ours.schema}
    theirs, ours = (
        rows.select(
            *(pl.col(n) if n in rows else pl.lit(None, t).alias(n) for n, t in schema.items())
        )
        for rows in (theirs, ours)
    )
    # The rows of a crowded key are spread, and its partner is copied to wherever they are.
    target, copies = key_hash(names), ours.schema.to_frame().lazy()
    if (huge := crowded(view, keys)).height:
        is_huge = target.is_in(huge.select(target).to_series().implode())
        copies, theirs = theirs.filter(is_huge).collect().lazy(), theirs.filter(~is_huge)
        target = pl.when(is_huge).then(pl.col(ROW).hash()).otherwise(target)

    def link(part: pl.LazyFrame) -> pl.LazyFrame:
        if huge.height:
            needed = copies.join(part, names, "semi", nulls_equal=True, maintain_order="left")
            part = pl.concat([needed, part])
        frame = run(part).rechunk()
        return frame.with_columns(first_rows(frame, names)).lazy()

    both = theirs.followed_by(ours)
    return both.shuffled(target % both.partitions, both.partitions).map(link).stored()


def partners(space: Workspace, both: Rows, columns: Sequence[str]) -> dict[str, str]:
    """Add the partners' columns to the workspace, from rows that are `linked` to all of it."""
    is_ours = pl.col(ROW).is_not_null()
    found = (pl.col(name).gather(pl.col(FIRST).filter(is_ours)) for name in columns)
    return space.add(space.in_place(both.select(pl.col(ROW).filter(is_ours), *found)))
