"""Estimate the ranking metrics: sort a batch's scores, reduce them to steps, run the formulas."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evalreport.measure.batches import Batch, Fit
from evalreport.measure.delta import Extra
from evalreport.measure.plan import Plan
from evalreport.measure.work import Floats, Ints, aggregate, gather, run, run_starts, sort_order
from evalreport.metrics import Metric, ranking
from evalreport.metrics.declare import bind, parameters

_KS_OPTIMISM = 0.5
"""The largest gap is found by search, so it overshoots by about this times n^(-2/3)."""


def estimate_ranks(batch: Batch, rows: pl.DataFrame, metrics: Sequence[Metric], plan: Plan) -> Fit:
    return rank(batch, batch.take(rows["score"]), batch.y, batch.w, metrics, plan.intervals)


def rank(
    batch: Batch,
    score: NDArray[Any],
    is_event: NDArray[np.bool_],
    w: Floats | None,
    metrics: Sequence[Metric],
    intervals: bool,
) -> Fit:
    """The totals that the metrics need and, with intervals, each row's influence on them."""
    influential = [metric for metric in metrics if intervals and metric.influence]
    steps, slots = _steps(batch, score, is_event, w, bool(influential))
    names = {name for metric in metrics for name in metric.totals}
    names |= {n for m in influential if m.influence for n in parameters(m.influence.formula)}
    declared = {name: total for name, total in ranking.TOTALS.items() if name in names}
    terms = steps.lazy().with_columns(**{name: bind(t.term) for name, t in declared.items()})
    hows = {name: total.how for name, total in declared.items()}
    grouped = run(aggregate(terms, "group", hows | {"positives": "max", "negatives": "max"}))
    totals = {column.name: column.to_numpy() for column in grouped.drop("group")}
    totals["weight_squares"] = batch.sizes.astype(np.float64) if w is None else batch.total(w * w)
    fit = Fit(totals)
    if slots is None:
        return fit
    events, others = batch.effective(is_event), batch.effective(~is_event)
    influence = _Influences(steps, totals, slots, _small_sample(events), _small_sample(others))
    for metric in influential:
        fit.influences[metric.key] = influence.of(metric)
        totals[Extra.TRIALS.of(metric)] = np.minimum(events, others)
        if metric is ranking.KS:
            pairs = np.maximum(events * others / (events + others), 1)
            totals[Extra.OPTIMISM.of(metric)] = _KS_OPTIMISM * pairs ** (-2 / 3)
    return fit


def _small_sample(count: Floats) -> Floats:
    """DeLong's variance divides each class's squares by one less than its count."""
    return np.sqrt(count / np.where(count > 1, count - 1, 1))


@dataclass(frozen=True)
class _Side:
    """The events or the non-events: their sorted keys, and if needed their rows and weights."""

    keys: NDArray[Any]
    rows: Ints | None
    w: Floats | None

    def weigh(self, edges: Ints) -> Floats:
        """The weight between each edge and the next, or the end."""
        counts = np.diff(edges, append=len(self.keys))
        if self.w is None:
            return counts.astype(np.float64)
        return np.where(counts > 0, np.add.reduceat(np.append(self.w, 0.0), edges), 0.0)


def _side(keys: NDArray[Any], chosen: NDArray[np.bool_], w: Floats | None, track: bool) -> _Side:
    keys = np.negative(keys.compress(chosen))
    if w is None and not track:
        keys.sort()
        return _Side(keys, None, None)
    order, keys = sort_order(keys)
    rows = gather(np.arange(len(chosen), dtype=np.int32).compress(chosen), order)
    return _Side(keys, rows, None if w is None else gather(w, rows))


def _keys(batch: Batch, score: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Numbers that fall with the group and rise with the score, and one past each group's end."""
    if batch.single:
        return score, np.array([np.inf], score.dtype)
    order, ordered = sort_order(score)
    starts = run_starts(ordered)
    keys = np.empty(len(score))
    keys[order] = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(score)))
    room = len(starts) + 1.0
    return keys - room * batch.group, np.arange(len(batch.places)) * room + 1


def _steps(
    batch: Batch, score: NDArray[Any], is_event: NDArray[np.bool_], w: Floats | None, track: bool
) -> tuple[pl.DataFrame, Ints | None]:
    """The steps table that `metrics.ranking` describes and, if tracked, each row's slot in it.

    Each group ends in a step with no events, which holds the non-events below its last event. Of n
    steps, an event at step j has slot j, a non-event just above it n + j, and a tied one 2n + j.
    """
    keys, ends = _keys(batch, score)
    events, others = _side(keys, is_event, w, track), _side(keys, ~is_event, w, track)
    first_event = run_starts(events.keys)
    level = events.keys[first_event]
    closing = np.searchsorted(level, ends)
    level = np.insert(level, closing, ends)
    first_event = np.insert(first_event, closing, np.searchsorted(events.keys, ends))
    # Among the non-events, each step begins a run between it and the step above, then a tied run.
    edges = np.zeros(2 * len(level) + 1, np.int64)
    edges[1::2] = edges[2::2] = above = np.searchsorted(others.keys, level)
    if len(others.keys):
        tied = np.flatnonzero(others.keys.take(above, mode="clip") == level)
        edges[2 * tied + 2] = np.searchsorted(others.keys, level[tied], "right")
    runs = others.weigh(edges[:-1])
    group = np.repeat(np.arange(len(ends), dtype=np.uint32), np.diff(closing, prepend=0) + 1)
    masses = {"events": events.weigh(first_event), "between": runs[::2], "level": runs[1::2]}
    steps = run(_accumulate(pl.LazyFrame({"group": group, **masses}), batch.single))
    if not track:
        return steps, None
    slots = np.empty(len(score), np.int32)
    number = np.arange(len(level), dtype=np.int32)
    slots[events.rows] = np.repeat(number, np.diff(first_event, append=len(events.keys)))
    both = np.column_stack([number + len(level), number + 2 * len(level)]).ravel()
    slots[others.rows] = np.repeat(both, np.diff(edges))
    return steps, slots


def _within(single: bool) -> Callable[[pl.Expr], pl.Expr]:
    return (lambda column: column) if single else (lambda column: column.over("group"))


def _accumulate(masses: pl.LazyFrame, single: bool) -> pl.LazyFrame:
    within = _within(single)
    tp, fp = pl.col("tp"), pl.col("fp")
    return (
        masses.set_sorted("group")
        .with_columns(
            tp=within(pl.col("events").cum_sum()),
            fp=within((pl.col("between") + pl.col("level")).cum_sum()),
        )
        .select(
            "group",
            "events",
            tp,
            fp,
            tp_above=within(tp.shift(fill_value=0)),
            fp_above=fp - pl.col("level"),
            positives=within(tp.last()),
            negatives=within(fp.last()),
        )
    )


@cache
def _influence_columns(formula: Callable[..., Any], single: bool) -> tuple[pl.Expr, ...]:
    within = _within(single)
    windows = {
        "onward": lambda column: within(column.cum_sum(reverse=True)),
        "largest": lambda column: within(column.max()),
    }
    event, tied, between = bind(formula, lambda name: windows.get(name) or pl.col(name))
    return (
        (event * pl.col("event_factor")).alias("event"),
        (between * pl.col("other_factor")).alias("between"),
        (tied * pl.col("other_factor")).alias("tied"),
    )


class _Influences:
    """Each metric's influence by slot, worked out once for the metrics that share it."""

    def __init__(
        self,
        steps: pl.DataFrame,
        totals: dict[str, Floats],
        slots: Ints,
        event_factor: Floats,
        other_factor: Floats,
    ) -> None:
        per_group = totals | {"event_factor": event_factor, "other_factor": other_factor}
        self.single, self.slots = len(event_factor) == 1, slots
        self.steps = steps.with_columns(
            **{
                name: pl.lit(values[0]) if self.single else pl.Series(values).gather(steps["group"])
                for name, values in per_group.items()
            }
        )
        self.kinds = 3 if slots.max() >= 2 * steps.height else 2
        self.tables: dict[Callable[..., Any], Floats] = {}

    def of(self, metric: Metric) -> Callable[[slice], Floats]:
        assert metric.influence
        formula = metric.influence.formula
        if formula not in self.tables:
            columns = _influence_columns(formula, self.single)[: self.kinds]
            found = run(self.steps.lazy().select(columns))
            self.tables[formula] = found.to_numpy(order="fortran").ravel("F")
        return partial(_look_up, self.tables[formula], self.slots, metric.influence.factor)


def _look_up(table: Floats, slots: Ints, factor: float, span: slice) -> Floats:
    found = table.take(slots[span], mode="wrap")
    return found if factor == 1 else found * factor
