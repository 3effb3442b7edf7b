"""Estimate the calibration slope and intercept, by logistic regression on the logit."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evalreport.measure.estimators.delta import Extra
from evalreport.measure.kernels.batches import Batch, Fit
from evalreport.measure.kernels.work import SPAN, Floats, by_span
from evalreport.measure.plan import Plan
from evalreport.metrics import Metric, binary
from evalreport.metrics.declare import EPSILON

_WARM_START = 100_000
"""A fit of more rows starts from that of their rounded logits, and so needs a single step."""
_PER_UNIT = 256
_REACH = 37 * _PER_UNIT


def estimate_fit(batch: Batch, rows: pl.DataFrame, metrics: Sequence[Metric], plan: Plan) -> Fit:
    p = batch.take(rows["p"])
    logit = np.empty(len(p))

    def transform(span: slice) -> None:
        clipped = p[span].astype(np.float64).clip(EPSILON, 1 - EPSILON)
        logit[span] = np.log(clipped / (1 - clipped))

    by_span(len(p), transform)
    fit = Fit({})
    trials = np.minimum(batch.effective(batch.y), batch.effective(~batch.y))
    groups = [
        (logit[own], batch.y[own], None if batch.w is None else batch.w[own])
        for own in map(slice, batch.starts, batch.starts + batch.sizes)
    ]
    rounded = [_rounded(*group) if len(group[0]) > _WARM_START else None for group in groups]
    for metric in metrics:
        free = metric is binary.SLOPE
        found = np.array(
            [
                _logistic(*group, free, None if rough is None else _logistic(*rough, free)[:2])
                for group, rough in zip(groups, rounded, strict=True)
            ]
        ).T
        fit.totals[metric.totals[0]] = found[int(free)]
        if plan.intervals:
            fit.influences[metric.key] = partial(_influence, batch, logit, found)
            fit.totals[Extra.TRIALS.of(metric)] = trials
    return fit


def _influence(batch: Batch, logit: Floats, found: Floats, span: slice) -> Floats:
    a, b, by_a, by_b = (batch.spread_out(values, span) for values in found)
    # Single precision is three times as quick, and a standard error needs no more.
    fitted = _expit((a + b * logit[span]).astype(np.float32))
    return np.asarray((batch.y[span] - fitted) * (by_a + by_b * logit[span]))


def _expit(x: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(-x)))


def _rounded(x: Floats, y: NDArray[Any], w: Floats | None) -> tuple[Floats, NDArray[Any], Floats]:
    """The rows gathered by outcome and rounded logit."""

    def weigh(span: slice) -> Floats:
        cell = 2 * (x[span] * _PER_UNIT + _REACH).astype(np.intp) + y[span]
        return np.bincount(cell, None if w is None else w[span], 4 * _REACH)

    weights = sum(by_span(len(x), weigh, 4 * SPAN), np.zeros(4 * _REACH))
    cell = np.flatnonzero(weights)
    return (cell // 2 + 0.5 - _REACH) / _PER_UNIT, cell % 2 == 1, weights[cell]


def _logistic(
    x: Floats, y: NDArray[Any], w: Floats | None, free: bool, rough: Floats | None = None
) -> Floats:
    """Fit y on a + b x by Newton's method, with b held at 1 unless it is `free`.

    Returns a, b, and the row of the inverse information that belongs to the last free one. All are
    NaN where the likelihood has no maximum.
    """
    failed = np.full(4, np.nan)
    start = np.array([0.0, 0.0 if free else 1.0])
    if rough is not None and np.isfinite(rough).all():
        start = rough
    elif (
        y.all()
        or not y.any()
        or (free and (x[y].min() >= x[~y].max() or x[y].max() <= x[~y].min()))
    ):
        return failed
    # The error after a step is about that step squared, which is far inside the sampling error.
    tolerance = min(1e-9 * len(x), 1e-4) + 1e-8
    size = 2 if free else 1
    at, step, promised = start, np.zeros(2), 0.0
    for _ in range(200):
        score, information = _derivatives(x, y, w, at + step)
        if score @ step < -promised / 2:
            step = step / 2
            continue
        at = at + step
        inverse = np.zeros((2, 2))
        try:
            inverse[:size, :size] = np.linalg.inv(information[:size, :size])
        except np.linalg.LinAlgError:
            return failed
        step = inverse @ score
        if np.abs(step).max() < tolerance * (1 + np.abs(at).max()):
            return np.concatenate([at + step, inverse[size - 1]])
        step = step / max(1, np.abs(step).max() / (4 + np.abs(at).max()))
        promised = float(score @ step)
    return failed


def _derivatives(x: Floats, y: NDArray[Any], w: Floats | None, at: Floats) -> tuple[Floats, Floats]:
    def terms(span: slice) -> list[float]:
        part = x[span]
        fitted = _expit(at[0] + at[1] * part)
        error, curve = y[span] - fitted, fitted * (1 - fitted)
        if w is not None:
            error, curve = error * w[span], curve * w[span]
        tilted = curve * part
        dots = [np.einsum("i,i", values, part) for values in (error, tilted)]
        return [error.sum(), dots[0], curve.sum(), tilted.sum(), dots[1]]

    sums = np.sum(by_span(len(x), terms, SPAN // 4), axis=0)
    return sums[:2], sums[[2, 3, 3, 4]].reshape(2, 2)
