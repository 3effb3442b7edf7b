"""Estimate the median absolute error."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from evalreport.measure.kernels.batches import Batch, Fit
from evalreport.measure.kernels.tally import Ordered
from evalreport.measure.kernels.work import run
from evalreport.measure.plan import Plan
from evalreport.metrics import Metric, regression


def estimate_median(batch: Batch, rows: pl.DataFrame, metrics: Sequence[Metric], plan: Plan) -> Fit:
    errors = batch.take((rows["prediction"] - rows["y"]).abs())
    table = pl.LazyFrame({"error": errors} | ({} if batch.w is None else {"w": batch.w}))
    median = regression.median(pl.col("error"), None if batch.w is None else pl.col("w"))
    if batch.single:
        table = table.select(median)
    else:
        table = table.group_by(pl.Series("group", batch.group), maintain_order=True).agg(median)
    medians = run(table)["error"].to_numpy()
    fit = Fit({"median_error": medians})
    if plan.intervals:
        # One over the density at the median, from two quantiles at Hall and Sheather's distance.
        reach = np.minimum(0.97 * batch.effective(errors >= 0) ** (-1 / 3), 0.4)
        sparsity = np.empty(len(medians))
        for i, own in enumerate(map(slice, batch.starts, batch.starts + batch.sizes)):
            ordered = Ordered.of(errors[own], None if batch.w is None else batch.w[own])
            low, high = ordered.quantiles(0.5 + np.array([-1, 1]) * reach[i])
            sparsity[i] = (high - low) / (2 * reach[i]) / batch.weight[i]
        fit.influences[metrics[0].key] = lambda span: (
            np.sign(errors[span] - batch.spread_out(medians, span))
            * batch.spread_out(sparsity / 2, span)
        )
    return fit
