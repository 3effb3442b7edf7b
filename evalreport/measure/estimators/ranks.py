"""Estimate the ranking metrics: run their declarations over a batch's steps."""

from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evalreport.measure.estimators.delta import Extra
from evalreport.measure.estimators.influences import by_slot, combine, step_column
from evalreport.measure.kernels.batches import ALONE, Batch, Fit, Influences
from evalreport.measure.kernels.sorting import Flags
from evalreport.measure.kernels.steps import find_steps
from evalreport.measure.kernels.work import Floats, Ints
from evalreport.measure.plan import Plan
from evalreport.metrics import Metric, ranking
from evalreport.metrics.declare import bind, parameters

_KS_OPTIMISM = 0.5
"""The largest gap is found by search, so it overshoots by about this times n^(-2/3)."""


def estimate_ranks(batch: Batch, rows: pl.DataFrame, metrics: Sequence[Metric], plan: Plan) -> Fit:
    fit = rank(batch, batch.take(rows["score"]), batch.y, batch.w, metrics, plan.intervals)
    if plan.intervals and ranking.KS in metrics:
        events, others = batch.effective(batch.y), batch.effective(~batch.y)
        pairs = np.maximum(events * others / (events + others), 1)
        fit.totals[Extra.OPTIMISM.of(ranking.KS)] = _KS_OPTIMISM * pairs ** (-2 / 3)
        # The critical value of Kolmogorov and Smirnov's test.
        fit.totals[Extra.CHANCE.of(ranking.KS)] = np.sqrt(np.log(2 / (1 - plan.level)) / 2 / pairs)
    return fit


def rank(
    batch: Batch,
    score: NDArray[Any],
    is_event: Flags,
    w: Floats | None,
    metrics: Sequence[Metric],
    intervals: bool,
) -> Fit:
    """The totals that the metrics need and, with intervals, each row's influence on them."""
    declared = {m: m.influence for m in metrics if intervals and m.influence}
    steps = find_steps(batch, score, is_event, w, bool(declared))
    if not steps.beside.any():
        declared = {metric: own.untied or own for metric, own in declared.items()}
    formulas = tuple(dict.fromkeys(influence.formula for influence in declared.values()))
    names = {name for metric in metrics for name in metric.totals}
    names |= {name for formula in formulas for name in parameters(formula)}
    totals = steps.sizes | combine(steps, steps.sizes, _terms(frozenset(names), batch.single))
    totals["weight_squares"] = (
        batch.weight if batch.unit_w is None else batch.total(batch.unit_w**2)
    )
    if steps.slots is None:
        return Fit(totals)
    events, others = batch.effective(is_event), batch.effective(~is_event)
    factors = {"event_factor": _small_sample(events), "other_factor": _small_sample(others)}
    # Many unweighted rows need no more digits than this, and it halves the memory that is read.
    kind = np.float32 if w is None and batch.single and len(batch) >= ALONE else np.float64
    table = by_slot(steps, totals | factors, formulas, kind)
    columns = {m.key: (formulas.index(i.formula), i.factor) for m, i in declared.items()}
    totals |= {Extra.TRIALS.of(metric): np.minimum(events, others) for metric in declared}
    return Fit(totals, together=Influences(columns, partial(_look_up, table, steps.slots)))


def _small_sample(count: Floats) -> Floats:
    """DeLong's variance divides each class's squares by one less than its count."""
    return np.sqrt(count / np.where(count > 1, count - 1, 1))


@cache
def _terms(names: frozenset[str], single: bool) -> dict[str, tuple[pl.Expr, str]]:
    return {
        name: (bind(total.term, partial(step_column, single)), total.how)
        for name, total in ranking.TOTALS.items()
        if name in names
    }


def _look_up(table: Floats, slots: Ints, span: slice) -> Floats:
    return table.take(slots[span], axis=0, mode="wrap")
