"""Estimate the median absolute error."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from evalreport.engine.divisions import Division
from evalreport.engine.ordering import Ordering
from evalreport.engine.totals import Stages
from evalreport.measure.estimators.fit import Fit, Influences, Sample
from evalreport.measure.subjects import Subject
from evalreport.metrics import Metric
from evalreport.metrics.ordered import MEDIAN

_ERROR = (pl.col("prediction") - pl.col("y")).abs()


def estimate_median(subject: Subject, metrics: Sequence[Metric], sample: Sample) -> Fit:
    ordering = Ordering.of(subject.rows, _ERROR, sample.groups)
    shares = np.tile(MEDIAN, (len(sample.weight), 1))
    if sample.plan.intervals:
        # Hall and Sheather's distance for two more quantiles, which give the density at the median.
        reach = np.minimum(0.97 * sample.units ** (-1 / 3), 0.4)
        shares = np.column_stack([shares, 0.5 - reach, 0.5 + reach])
    found = np.vstack([ordering.quantiles_by(d, shares[d.places]) for d in sample.divisions])
    medians = found[:, :2].mean(axis=1)
    if not sample.plan.intervals:
        return Fit({"median_error": medians})
    [metric] = metrics
    sparsity = (found[:, 3] - found[:, 2]) / (2 * reach) / sample.weight

    def derive(division: Division) -> Stages:
        side = (pl.col("absolute_error") - division.at_place(medians)).sign()
        return [{metric.key: side * division.at_place(sparsity / 2)}]

    influences = Influences({"absolute_error": _ERROR}, derive, {metric.key: (metric.key, 1.0)})
    return Fit({"median_error": medians}, influences)
