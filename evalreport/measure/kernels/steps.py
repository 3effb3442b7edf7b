"""Reduce a batch's scores to the steps that `metrics.ranking` describes."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evalreport.measure.kernels.batches import Batch
from evalreport.measure.kernels.sorting import Flags, rank_order
from evalreport.measure.kernels.work import (
    SPAN,
    Floats,
    Ints,
    by_span,
    gather,
    ranges,
    totals_before,
)

_KEPT = 1 << 21
"""Fewer steps than this are expanded to their five columns once, and more on each use."""


@dataclass(frozen=True)
class Steps:
    """Each group ends in a step with no events, which holds the non-events below its last event.

    `starts` is each group's first step, and `beside` the weight of non-events tied with a step.
    Of n steps, a non-event between step j and the one above has the slot 2j, and an event at step
    j has 2j + 1. The tied non-events of the i-th step that has any have the slot 2n + i.
    """

    starts: Ints
    events: Floats
    beside: Floats
    tp_above: Floats
    fp_above: Floats
    slots: Ints | None

    def __len__(self) -> int:
        return len(self.events)

    @property
    def sizes(self) -> dict[str, Floats]:
        last = np.append(self.starts[1:], len(self)) - 1
        return {"positives": self.tp_above[last] * 1.0, "negatives": self.fp_above[last] * 1.0}

    def table(self, span: slice, totals: Mapping[str, Floats]) -> pl.LazyFrame:
        """A span of the steps, each beside the totals of its group."""
        steps = (self._expanded[span] if len(self) < _KEPT else self._expand(span)).lazy()
        if len(self.starts) == 1:
            return steps.with_columns(**{n: pl.lit(float(own[0])) for n, own in totals.items()})
        lengths = np.diff(self.starts, append=len(self))
        return steps.with_columns(
            pl.Series(n, own.repeat(lengths)[span]) for n, own in totals.items()
        )

    @cached_property
    def _expanded(self) -> pl.DataFrame:
        return self._expand(slice(None))

    def _expand(self, span: slice) -> pl.DataFrame:
        events, tp_above, fp_above = (
            np.asarray(values[span], np.float64)
            for values in (self.events, self.tp_above, self.fp_above)
        )
        columns = {"events": events, "tp_above": tp_above, "fp_above": fp_above}
        return pl.DataFrame(columns | {"tp": tp_above + events, "fp": fp_above + self.beside[span]})


def find_steps(
    batch: Batch, score: NDArray[Any], is_event: Flags, w: Floats | None, track: bool
) -> Steps:
    """With `track`, each row's slot is recorded too."""
    order, tied = _from_the_top(batch, score)
    at = np.flatnonzero(gather(is_event, order)).astype(order.dtype)
    edges, counts, closing = _runs(at, tied, batch.starts + batch.sizes)
    del tied
    lengths = np.diff(edges)
    events, between, beside = counts, lengths[::2], lengths[1::2] - counts
    level = np.flatnonzero(beside)
    if w is not None:
        w = gather(w, order)
        events = _run_sums(w[at], counts)
        w[at] = 0
        between, beside = _run_sums(w, lengths).reshape(-1, 2).T
    starts = np.concatenate([[0], closing[:-1] + 1])
    above = totals_before(events, starts), totals_before(between + beside, starts) + between
    del lengths, between, counts
    if w is None:
        # The counts at a step are mostly 0 or 1, and are held while memory is scarcest.
        events, beside = (n.astype(np.min_scalar_type(n.max())) for n in (events, beside))
    slots = _slots(order, at, edges, closing, level) if track else None
    return Steps(starts, events, beside, *above, slots)


def _from_the_top(batch: Batch, score: NDArray[Any]) -> tuple[Ints, Flags]:
    """The rows by group and then by falling score, and which are tied with the row before."""
    order, tied = rank_order(score, descending=True)
    if batch.single:
        return order, tied
    group = batch.group.astype(np.min_scalar_type(len(batch.places)))
    by_group = np.argsort(group[order], kind="stable")
    level = np.cumsum(~tied, dtype=np.int32)[by_group]
    tied = np.diff(level, prepend=0) == 0
    tied[batch.starts] = False
    return order[by_group], tied


def _runs(at: Ints, tied: Flags, stops: Ints) -> tuple[Ints, Ints, Ints]:
    """Each step's two runs of the sorted rows: those between it and the step above, and its own.

    `at` is where the events are. Returns the edges of the runs, each step's number of events, and
    which steps close a group.
    """
    begin, end, counts = at, at + 1, np.ones(len(at), at.dtype)
    if tied.any():
        turns = np.flatnonzero(np.diff(tied, append=False)).astype(at.dtype)
        low, high = turns[::2], turns[1::2] + 1
        first, last = np.searchsorted(at, low), np.searchsorted(at, high)
        low, high, first, last = (values[last > first] for values in (low, high, first, last))
        begin = at.copy()
        begin[first], end[first], counts[first] = low, high, last - first
        kept = np.ones(len(at), np.bool_)
        kept[ranges(first + 1, last)] = False
        begin, end, counts = begin[kept], end[kept], counts[kept]
    closing = np.searchsorted(begin, stops.astype(at.dtype))
    edges = np.zeros(2 * (len(begin) + len(stops)) + 1, at.dtype)
    edges[1::2], edges[2::2] = np.insert(begin, closing, stops), np.insert(end, closing, stops)
    return edges, np.insert(counts, closing, 0), closing + np.arange(len(stops))


def _run_sums(values: Floats, lengths: Ints) -> Floats:
    sums = np.add.reduceat(np.append(values, 0.0), lengths.cumsum() - lengths)
    return np.where(lengths > 0, sums, 0.0)


def _slots(order: Ints, at: Ints, edges: Ints, closing: Ints, level: Ints) -> Ints:
    """A row's slot is the number of its run, unless it is a non-event tied with events."""
    begins = np.zeros(len(order) + 1, np.uint8)
    begins[np.delete(edges[2::2], closing)] = 1
    begins[np.delete(edges[1::2], closing)] += 1
    begins[edges[2 * closing + 1]] += 2
    slots = np.empty(len(order), order.dtype)
    renamed = None
    if len(level):
        renamed = np.arange(len(edges) - 1, dtype=order.dtype)
        renamed[2 * level + 1] = len(renamed) + np.arange(len(level))
    before = np.cumsum(
        [0, *by_span(len(order), lambda span: int(begins[span].sum(dtype=np.uint32)))]
    )

    def record(span: slice) -> None:
        runs = begins[span].astype(order.dtype).cumsum(dtype=order.dtype)
        runs += int(before[span.start // SPAN])
        if renamed is not None:
            own = at[slice(*np.searchsorted(at, np.array([span.start, span.stop], at.dtype)))]
            of_events, runs = runs[own - span.start], renamed.take(runs)
            runs[own - span.start] = of_events
        slots[order[span].astype(np.intp)] = runs

    by_span(len(order), record)
    return slots
