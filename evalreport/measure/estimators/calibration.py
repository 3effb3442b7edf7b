"""Estimate the expected calibration error."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import polars as pl

from evalreport.engine import Rows
from evalreport.measure.estimators.delta import Extra
from evalreport.measure.kernels.batches import Batch, Fit
from evalreport.measure.kernels.work import Floats, by_span, run
from evalreport.measure.plan import Plan
from evalreport.metrics import Metric, binary


def forecast(rows: Rows) -> tuple[pl.Expr, pl.Expr]:
    """What happened and its stated probability: the event, or that the top class is right."""
    if "top" in rows:
        return pl.col("top") == pl.col("y"), pl.col("top_p")
    return pl.col("y"), pl.col("p")


def old_forecast(rows: pl.DataFrame) -> tuple[pl.Series, pl.Series]:
    """What happened and its stated probability: the event, or that the top class is right."""
    if "top" in rows.columns:
        return rows["top"] == rows["y"], rows["top_p"]
    return rows["y"], rows["p"]


def estimate_bins(batch: Batch, rows: pl.DataFrame, metrics: Sequence[Metric], plan: Plan) -> Fit:
    hits, stated = old_forecast(rows)
    hit, p = batch.y if hits.name == "y" else batch.take(hits), batch.take(stated)
    width = binary.CALIBRATION_BINS
    bins = run(pl.LazyFrame({"p": p}).select(binary.calibration_bin(pl.col("p"))))["p"].to_numpy()
    cell = bins if batch.single else batch.group * width + bins
    cells = len(batch.places) * width

    def error(span: slice) -> Floats:
        return np.asarray(np.subtract(hit[span], p[span], dtype=np.float64))

    def error_in(band: int, span: slice) -> Floats:
        return np.where(bins[span] == band, error(span), 0.0)

    def sums(span: slice) -> list[Floats]:
        weighted = of_unit = error(span)
        if batch.w is not None and batch.unit_w is not None:
            weighted, of_unit = weighted * batch.w[span], weighted * batch.unit_w[span]
        at = cell[span].astype(np.intp)
        return [np.bincount(at, terms, cells) for terms in (weighted, of_unit * of_unit)]

    gaps, noise = np.sum(by_span(len(batch), sums), axis=0)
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
