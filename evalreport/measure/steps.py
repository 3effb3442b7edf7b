"""Reduce a batch's scores to the steps table that `metrics.ranking` describes."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evalreport.measure.batches import Batch
from evalreport.measure.sorting import Flags, rank_order
from evalreport.measure.work import SPAN, Floats, Ints, gather, run, spans


@dataclass(frozen=True)
class Steps:
    """Each group ends in a step with no events, which holds the non-events below its last event.

    `starts` is each group's first step. Of n steps, a non-event between step j and the one above
    has the slot 2j, and an event at step j has 2j + 1. The steps in `level` have non-events tied with
    them, and those of the i-th have the slot 2n + i.
    """

    table: pl.DataFrame
    starts: Ints
    level: Ints
    slots: Ints | None


def find_steps(
    batch: Batch, score: NDArray[Any], is_event: Flags, w: Floats | None, track: bool
) -> Steps:
    """With `track`, each row's slot is recorded too."""
    order, tied = _from_the_top(batch, score)
    event = gather(is_event, order)
    at = np.flatnonzero(event).astype(order.dtype)
    begin, end, first = _runs_of(at, tied)
    # Each step takes two runs of the sorted rows: those between it and the step above, and its own.
    stops = batch.starts + batch.sizes
    closing = np.searchsorted(begin, stops)
    edges = np.zeros(2 * (len(begin) + len(stops)) + 1, order.dtype)
    edges[1::2], edges[2::2] = np.insert(begin, closing, stops), np.insert(end, closing, stops)
    lengths = np.diff(edges)
    counts = np.insert(np.diff(first, append=np.array(len(at), first.dtype)), closing, 0)
    level = np.flatnonzero(lengths[1::2] != counts)
    events, between, beside = counts, lengths[::2], lengths[1::2] - counts
    if w is not None:
        w = gather(w, order)
        events = _run_sums(w[at], counts)
        w[at] = 0
        between, beside = _run_sums(w, lengths).reshape(-1, 2).T
    starts = np.concatenate([[0], closing[:-1] + np.arange(1, len(stops))])
    masses = {"events": events, "others": between + beside, "beside": beside}
    if not batch.single:
        masses["group"] = np.repeat(np.arange(len(stops)), np.diff(starts, append=len(counts)))
    table = pl.LazyFrame(masses).cast(pl.Float64) if batch.single else _sorted_by_group(masses)
    for columns in _running_totals(batch.single):
        table = table.with_columns(columns)
    slots = (
        _slots(order, at, edges, np.append(starts[1:], len(counts)) - 1, level) if track else None
    )
    return Steps(run(table.drop("others", "beside")), starts, level, slots)


def _sorted_by_group(masses: dict[str, Floats]) -> pl.LazyFrame:
    table = pl.LazyFrame(masses).with_columns(pl.exclude("group").cast(pl.Float64))
    return table.set_sorted("group")


def _from_the_top(batch: Batch, score: NDArray[Any]) -> tuple[Ints, Flags]:
    """The rows by group and then by falling score, and which are tied with the row before."""
    order, tied = rank_order(score, descending=True)
    if batch.single:
        return order, tied
    by_group, _ = rank_order(batch.group[order])
    level = np.cumsum(~tied)[by_group]
    tied = np.diff(level, prepend=0) == 0
    tied[batch.starts] = False
    return order[by_group], tied


def _runs_of(at: Ints, tied: Flags) -> tuple[Ints, Ints, Ints]:
    """The runs of equal scores that hold any position in `at`: start, end, and its first entry."""
    turns = np.flatnonzero(np.diff(tied, append=False)).astype(at.dtype)
    starts, stops = turns[::2], turns[1::2] + 1
    first, last = np.searchsorted(at, starts), np.searchsorted(at, stops)
    held = last > first
    begin, end = at.copy(), at + 1
    begin[first[held]], end[first[held]] = starts[held], stops[held]
    later = np.zeros(len(at) + 1, np.int8)
    later[first[held] + 1] = 1
    later[last[held]] -= 1
    kept = np.flatnonzero(later.cumsum(dtype=np.int8)[:-1] == 0).astype(at.dtype)
    return begin[kept], end[kept], kept


def _run_sums(values: Floats, lengths: Ints) -> Floats:
    sums = np.add.reduceat(np.append(values, 0.0), lengths.cumsum() - lengths)
    return np.where(lengths > 0, sums, 0.0)


def _slots(order: Ints, at: Ints, edges: Ints, closing: Ints, level: Ints) -> Ints:
    """A row's slot is the number of its run, unless it is a non-event tied with events."""
    in_order = np.zeros(len(order) + 1, order.dtype)
    for ends in (edges[1::2], edges[2::2]):
        in_order[np.delete(ends, closing)] += 1
    in_order[edges[2 * closing + 1]] += 2
    in_order = in_order.cumsum(out=in_order)[:-1]
    if len(level):
        starts, stops = edges[2 * level + 1], edges[2 * level + 2]
        lengths, of_events = stops - starts, in_order[at]
        rows = np.arange(lengths.sum()) + np.repeat(stops - lengths.cumsum(), lengths)
        in_order[rows] = np.repeat(len(edges) - 1 + np.arange(len(level)), lengths)
        in_order[at] = of_events
    slots = np.empty_like(in_order)
    for span in spans(len(order), SPAN):
        slots.put(order[span], in_order[span], mode="wrap")
    return slots


def within(single: bool) -> Callable[[pl.Expr], pl.Expr]:
    """Apply a running total or an aggregate to each group of a steps table."""
    return (lambda column: column) if single else (lambda column: column.over("group"))


@cache
def _running_totals(single: bool) -> tuple[list[pl.Expr], ...]:
    each, tp, fp = within(single), pl.col("tp"), pl.col("fp")
    return (
        [
            each(pl.col("events").cum_sum()).alias("tp"),
            each(pl.col("others").cum_sum()).alias("fp"),
        ],
        [each(tp.shift(fill_value=0)).alias("tp_above"), (fp - pl.col("beside")).alias("fp_above")],
    )
