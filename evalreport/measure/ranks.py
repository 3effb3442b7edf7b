"""Estimate the ranking metrics: run their declarations over a batch's steps."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evalreport.measure.batches import ALONE, Batch, Fit, Influences
from evalreport.measure.delta import Extra
from evalreport.measure.plan import Plan
from evalreport.measure.sorting import Flags
from evalreport.measure.steps import Steps, find_steps, within
from evalreport.measure.work import Floats, Ints, combine, run, spans
from evalreport.metrics import Metric, ranking
from evalreport.metrics.declare import bind, parameters

_KS_OPTIMISM = 0.5
"""The largest gap is found by search, so it overshoots by about this times n^(-2/3)."""
_STEPS_AT_ONCE = 1 << 18

_Formula = Callable[..., Any]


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
    formulas = tuple(dict.fromkeys(influence.formula for influence in declared.values()))
    steps = find_steps(batch, score, is_event, w, bool(formulas))
    last = np.append(steps.starts[1:], steps.table.height) - 1
    totals = {
        "positives": steps.table["tp"].to_numpy()[last],
        "negatives": steps.table["fp"].to_numpy()[last],
    }
    names = {name for metric in metrics for name in metric.totals}
    names |= {name for formula in formulas for name in parameters(formula)}
    hows = {name: total.how for name, total in ranking.TOTALS.items() if name in names}
    table = _with_totals(steps.table, totals)
    totals |= combine(table, _terms(tuple(hows), batch.single), hows, steps.starts)
    totals["weight_squares"] = batch.sizes.astype(np.float64) if w is None else batch.total(w * w)
    if steps.slots is None:
        return Fit(totals)
    events, others = batch.effective(is_event), batch.effective(~is_event)
    factors = {"event_factor": _small_sample(events), "other_factor": _small_sample(others)}
    # Many unweighted rows need no more digits than this, and it halves the memory that is read.
    kind = np.float32 if w is None and batch.single and len(batch) >= ALONE else np.float64
    by_slot = _by_slot(_with_totals(steps.table, totals | factors), steps, formulas, kind)
    columns = {m.key: (formulas.index(i.formula), i.factor) for m, i in declared.items()}
    totals |= {Extra.TRIALS.of(metric): np.minimum(events, others) for metric in declared}
    return Fit(totals, together=Influences(columns, partial(_look_up, by_slot, steps.slots)))


def _small_sample(count: Floats) -> Floats:
    """DeLong's variance divides each class's squares by one less than its count."""
    return np.sqrt(count / np.where(count > 1, count - 1, 1))


def _with_totals(steps: pl.DataFrame, totals: dict[str, Floats]) -> pl.DataFrame:
    """The steps, each beside the totals of its group."""
    if "group" in steps.columns:
        return steps.hstack(pl.DataFrame(totals)[steps["group"]])
    return steps.with_columns(**{name: pl.lit(values[0]) for name, values in totals.items()})


def _column(single: bool, name: str) -> pl.Expr:
    """In a single group a total is one number, and so is whatever is worked out from totals."""
    return pl.col(name).first() if single and name not in ranking.STEP_COLUMNS else pl.col(name)


@cache
def _terms(names: tuple[str, ...], single: bool) -> list[pl.Expr]:
    return [bind(ranking.TOTALS[n].term, partial(_column, single)).alias(n) for n in names]


@cache
def _influence_columns(formula: _Formula, single: bool) -> tuple[list[pl.Expr], list[pl.Expr]]:
    """The columns that need a group's steps together, and the influences from them."""
    windows: list[pl.Expr] = []

    def window(over: Callable[[pl.Expr], pl.Expr], column: pl.Expr) -> pl.Expr:
        name = f"{formula.__name__}{len(windows)}"
        windows.append(within(single)(over(column)).alias(name))
        return pl.col(name)

    def largest(column: pl.Expr) -> pl.Expr:
        found = window(pl.Expr.max, column)
        return found.first() if single else found

    helpers = {
        "onward": partial(window, partial(pl.Expr.cum_sum, reverse=True)),
        "largest": largest,
    }
    event, tied, between = bind(formula, lambda name: helpers.get(name) or _column(single, name))
    of_event, of_other = (_column(single, name) for name in ("event_factor", "other_factor"))
    return windows, [between * of_other, event * of_event, tied * of_other]


def _by_slot(table: pl.DataFrame, steps: Steps, formulas: Sequence[_Formula], kind: Any) -> Floats:
    """Each formula's influence for each slot. A slot's are side by side, to be fetched together."""
    plans = [_influence_columns(formula, "group" not in table.columns) for formula in formulas]
    table, count = run(table.lazy().with_columns(w for own, _ in plans for w in own)), table.height
    # NumPy fetches rows of a power of two bytes fastest.
    by_slot = np.zeros((2 * count + len(steps.level), 1 << (len(plans) - 1).bit_length()), kind)

    def fill(part: pl.DataFrame, kinds: slice, slots: Floats) -> None:
        wanted = [own[kinds] for _, own in plans]
        named = {f"{i}:{j}": column for i, own in enumerate(wanted) for j, column in enumerate(own)}
        found = [column.to_numpy() for column in run(part.lazy().select(**named))]
        slots = slots.reshape(part.height, len(wanted[0]), -1)
        for span in spans(part.height, 8192):
            for (i, j), column in zip(np.ndindex(len(plans), len(wanted[0])), found, strict=True):
                slots[span, j, i] = column[span]

    for span in spans(count, _STEPS_AT_ONCE):
        fill(table[span], slice(2), by_slot[2 * span.start : 2 * span.stop])
    if len(steps.level):
        fill(table[steps.level], slice(2, 3), by_slot[2 * count :])
    return by_slot


def _look_up(by_slot: Floats, slots: Ints, span: slice) -> Floats:
    return by_slot.take(slots[span], axis=0, mode="wrap")
