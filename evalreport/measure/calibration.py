"""Estimate the calibration metrics: the binned error, and the logistic recalibration."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evalreport.measure.batches import Batch, Fit
from evalreport.measure.delta import Extra
from evalreport.measure.plan import Plan
from evalreport.measure.work import SPAN, Floats, spans
from evalreport.metrics import Metric, binary
from evalreport.metrics.declare import EPSILON

_WARM_START = 100_000
"""A fit of more rows starts from that of every eleventh, and so needs only two steps."""


def forecast(rows: pl.DataFrame) -> tuple[pl.Series, pl.Series]:
    """What happened and its stated probability: the event, or that the top class is right."""
    if "top" in rows.columns:
        return rows["top"] == rows["y"], rows["top_p"]
    return rows["y"], rows["p"]


def estimate_bins(batch: Batch, rows: pl.DataFrame, metrics: Sequence[Metric], plan: Plan) -> Fit:
    hits, stated = forecast(rows)
    hit, p = batch.y if hits.name == "y" else batch.take(hits), batch.take(stated)
    width = binary.CALIBRATION_BINS
    bins = pl.DataFrame({"p": p}).select(binary.calibration_bin(pl.col("p")))["p"].to_numpy()
    cell = bins if batch.single else batch.group * width + bins
    gaps, noise = np.zeros((2, len(batch.places) * width))

    def error(span: slice) -> Floats:
        return np.asarray(np.subtract(hit[span], p[span], dtype=np.float64))

    def error_in(band: int, span: slice) -> Floats:
        return np.where(bins[span] == band, error(span), 0.0)

    for span in batch.spans:
        weighted = error(span) if batch.w is None else error(span) * batch.w[span]
        at = cell[span].astype(np.intp)
        gaps += np.bincount(at, weighted, len(gaps))
        if plan.intervals:
            noise += np.bincount(at, weighted * weighted, len(gaps))
    gap = np.abs(gaps).reshape(-1, width).sum(axis=1)
    fit = Fit({"gap": gap, "weight": batch.weight})
    if plan.intervals:
        [metric] = metrics
        signs, mean = np.sign(gaps) / batch.weight.repeat(width), gap / batch.weight**2
        fit.influences[metric.key] = lambda span: (
            signs.take(cell[span]) * error(span) - batch.spread_out(mean, span)
        )
        if batch.unit_starts is not None:
            by_bin = [batch.variance(partial(error_in, j)) for j in range(width)]
            noise = np.column_stack(by_bin)
        weight = batch.weight[:, None]
        parts = gaps.reshape(-1, width) / weight, noise.reshape(-1, width) / weight**2
        fit.totals[Extra.GAPS.of(metric)] = np.stack(parts, axis=1)
    return fit


def estimate_fit(batch: Batch, rows: pl.DataFrame, metrics: Sequence[Metric], plan: Plan) -> Fit:
    p = batch.take(rows["p"])
    logit = np.empty(len(p))
    for span in batch.spans:
        clipped = p[span].astype(np.float64).clip(EPSILON, 1 - EPSILON)
        logit[span] = np.log(clipped / (1 - clipped))
    fit = Fit({})
    trials = np.minimum(batch.effective(batch.y), batch.effective(~batch.y))
    for metric in metrics:
        free = metric is binary.SLOPE
        found = np.array(
            [
                _logistic(logit[own], batch.y[own], None if batch.w is None else batch.w[own], free)
                for own in map(slice, batch.starts, batch.starts + batch.sizes)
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


def _logistic(x: Floats, y: NDArray[Any], w: Floats | None, free: bool) -> Floats:
    """Fit y on a + b x by Newton's method, with b held at 1 unless it is `free`.

    Returns a, b, and the row of the inverse information that belongs to the last free one. All are
    NaN where the likelihood has no maximum.
    """
    failed = np.full(4, np.nan)
    start = np.array([0.0, 0.0 if free else 1.0])
    rough = failed
    if len(x) > _WARM_START:
        rough = _logistic(x[::11], y[::11], None if w is None else w[::11], free)
    if np.isfinite(rough).all():
        start = rough[:2]
    elif (
        y.all()
        or not y.any()
        or (free and (x[y].min() >= x[~y].max() or x[y].max() <= x[~y].min()))
    ):
        return failed
    # The error after a step is about that step squared, which is far inside the sampling error.
    tolerance = min(1e-10 * len(x), 3e-4) + 1e-8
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
    sums = np.zeros(5)
    for span in spans(len(x), SPAN // 4):
        part = x[span]
        fitted = _expit(at[0] + at[1] * part)
        error, curve = y[span] - fitted, fitted * (1 - fitted)
        if w is not None:
            error, curve = error * w[span], curve * w[span]
        tilted = curve * part
        dots = [np.einsum("i,i", values, part) for values in (error, tilted)]
        sums += [error.sum(), dots[0], curve.sum(), tilted.sum(), dots[1]]
    return sums[:2], sums[[2, 3, 3, 4]].reshape(2, 2)
