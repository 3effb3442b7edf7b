"""What the past of each series says: its usual change, and the naive forecast."""

import polars as pl

from evalreport.engine import Rows, run
from evalreport.errors import InputError
from evalreport.read.matching import linked, partners
from evalreport.read.pairing import differs
from evalreport.read.table import Table
from evalreport.read.view import View
from evalreport.read.workspace import ROW

_SERIES, _STEP, _Y, _SLOT = map(pl.col, ("series", "step", "y", "slot"))
_SHORTEST_RUNS = 4
"""Rows whose runs average less than this are in no useful order."""


def _slot(series: pl.Expr, step: pl.Expr) -> pl.Expr:
    """One number for a step of a series. The series' hashes lie too far apart to meet."""
    return series + step


def summaries(history: Table, series: pl.Expr, step: pl.Expr, y: pl.Expr, lag: int) -> pl.DataFrame:
    """For each `series`, in order: its `last` step, and its mean absolute `change` across the lag.

    Most tables hold each series as one unbroken run of rows. Only the others are brought together.
    """
    columns = {"series": series, "step": step, "y": y}
    found = list(history.rows(**columns).each(lambda part: _of_runs(run(part), lag)))
    whole, rest = [], history
    if all(runs is not None for runs in found):
        runs = pl.concat(runs for runs in found if runs is not None)
        broken = runs.filter(_SERIES.is_duplicated())["series"].unique()
        whole = [runs.filter(~_SERIES.is_in(broken.implode()))]
        if broken.is_empty():
            return whole[0].sort("series")
        rest = history.where(series.is_in(broken.implode()))
    rows = rest.rows(**columns, **{ROW: pl.col(ROW)}).stored()
    if rows.height <= rows.partition_rows < history.height:
        rows = rows.gathered()
    scattered = rows.together("series").map(lambda part: _of_any_order(part, lag)).collect()
    if (row := scattered["clash"].min()) is not None:
        raise InputError(
            f"{history.place(int(str(row)))}: an earlier row of the history has another target for "
            "this series and time; add the column that tells them apart to `series`",
            ("series",),
        )
    return pl.concat([*whole, scattered.drop("clash")]).sort("series")


def _of_runs(rows: pl.DataFrame, lag: int) -> pl.DataFrame | None:
    """The summary of each run of consecutive steps, unless the runs are too many."""
    slot, y = rows.select(_slot(_SERIES, _STEP)).to_series(), rows["y"]
    begins = slot.diff().ne_missing(1)
    if begins.sum() > max(rows.height // _SHORTEST_RUNS, 1):
        return None
    change = pl.when(slot.diff(lag) == lag).then(y.diff(lag).abs())
    changes = rows.lazy().with_columns(run=begins.cum_sum(), change=change).set_sorted("run")
    of_runs = changes.group_by("run", maintain_order=True)
    return run(of_runs.agg(_SERIES.first(), pl.col("change").mean(), last=_STEP.last()).drop("run"))


def _of_any_order(part: pl.LazyFrame, lag: int) -> pl.LazyFrame:
    """A step that is there several times, as for each of some stacked models, counts once."""
    rows = run(part.with_columns(slot=_slot(_SERIES, _STEP)).sort("slot", maintain_order=True))
    again = _SLOT.eq_missing(_SLOT.shift())
    clashes = rows.filter(again & differs(_Y, _Y.shift(), pl.Float64()))
    before = _SLOT.search_sorted(_SLOT - lag)
    change = pl.when(_SLOT.gather(before) == _SLOT - lag).then((_Y - _Y.gather(before)).abs())
    return (
        rows.lazy()
        .filter(~again)
        .with_columns(change=change)
        .group_by("series", maintain_order=True)
        .agg(pl.col("change").mean(), last=_STEP.last())
        .with_columns(clash=pl.lit(clashes[ROW].min(), pl.Int64))
    )


def earlier_targets(
    known: View, series: pl.Expr, step: pl.Expr, y: pl.Expr, wanted: pl.Expr
) -> pl.Expr:
    """For each row, its series' target at the `wanted` step, if the `known` rows agree on one."""
    every = View(known.space)
    first, _ = every.rows(wanted=wanted).extremes(pl.col("wanted"))
    if first is None:
        return pl.lit(None, pl.Float64)
    targets = known.where(step >= first).rows(slot=_slot(series, step), y=y)
    theirs = _agreed(targets).stored()
    # A row that wants nothing gets a slot of its own, so that such rows do not crowd together.
    both = linked(every, {"slot": _slot(series, wanted).fill_null(-1 - pl.col(ROW))}, theirs)
    return pl.col(partners(known.space, both, ["y"])["y"])


def _agreed(targets: Rows) -> Rows:
    def one_each(part: pl.LazyFrame) -> pl.LazyFrame:
        ends = part.group_by("slot", maintain_order=True).agg(_Y.min(), most=_Y.max())
        return ends.filter(~differs(_Y, pl.col("most"), pl.Float64())).drop("most")

    return targets.together("slot").map(one_each)
