"""Estimate the expected calibration error."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from evalreport.engine import Rows
from evalreport.engine.divisions import Division, cell_of
from evalreport.engine.totals import Stages, Sums, add_up, product_name
from evalreport.measure.estimators.delta import CANCELLED, Extra
from evalreport.measure.estimators.fit import Fit, Influences, Sample
from evalreport.measure.subjects import Subject
from evalreport.metrics import Metric, binary

_BINS = Division("calibration_bin", binary.CALIBRATION_BINS)


def forecast(rows: Rows) -> tuple[pl.Expr, pl.Expr]:
    """What happened and its stated probability: the event, or that the top class is right."""
    if "top" in rows:
        return pl.col("top") == pl.col("y"), pl.col("top_p")
    return pl.col("y"), pl.col("p")


def estimate_bins(subject: Subject, metrics: Sequence[Metric], sample: Sample) -> Fit:
    hit, stated = forecast(subject.rows)
    inputs = {"error": binary.error(hit, stated), "calibration_bin": binary.calibration_bin(stated)}
    squares = [("error", "error")] if sample.plan.intervals else []
    table = subject.rows.with_columns(**inputs)
    sums = add_up(
        table, sample.divisions, Sums({"error": (pl.col("error"), "sum")}, squares), _BINS
    )
    gaps, weight = sums["error"], sample.weight
    totals = {"gap": np.abs(gaps).sum(axis=1), "weight": weight}
    if not sample.plan.intervals:
        return Fit(totals)
    [metric] = metrics
    noise = sums[product_name("error", "error")] / weight[:, None] ** 2
    totals[Extra.GAPS.of(metric)] = np.stack([gaps / weight[:, None], noise], axis=1)
    # A gap that is only rounding has no side.
    signs = np.where(np.abs(gaps) > CANCELLED * weight[:, None], np.sign(gaps), 0) / weight[:, None]
    mean = totals["gap"] / weight**2
    lines = pl.DataFrame({"sign": signs.ravel(), "mean": mean.repeat(_BINS.size)}).to_struct()

    def derive(division: Division) -> Stages:
        own = lines.slice(division.first * _BINS.size, division.size * _BINS.size)
        line = pl.col("line").struct
        return [
            {"line": pl.lit(own).gather(cell_of([division, _BINS]))},
            {metric.key: line.field("sign") * pl.col("error") - line.field("mean")},
        ]

    return Fit(totals, Influences(inputs, derive, {metric.key: (metric.key, 1.0)}))
