"""Where a figure stands against a baseline."""

from math import isclose, sqrt
from typing import Literal

import polars as pl

from evalreport.judge.statements import critical
from evalreport.metrics import Metric
from evalreport.results import Results, Severity
from evalreport.results.results import Row

Standing = Literal["better", "ahead", "behind", "worse"]

SEVERITY: dict[Standing, Severity] = {
    "better": "good",
    "ahead": "note",
    "behind": "warning",
    "worse": "problem",
}


def standing_of(results: Results, metric: Metric, row: Row, key: str, bar: float) -> Standing:
    """`better` or `worse` than the bar where the interval shows it; else `ahead` or `behind`.

    Without intervals the value alone decides. Equal to the bar is `behind`.
    """
    sign = 1 if metric.better == "higher" else -1
    ahead = sign * (row[key] - bar) > 0 and not isclose(row[key], bar, rel_tol=1e-9)
    if results.study.confidence_level is None:
        return "better" if ahead else "behind"
    if row["low"] is not None and not row["low"] - 1e-12 <= bar <= row["high"] + 1e-12:
        return "better" if ahead else "worse"
    return "ahead" if ahead else "behind"


def overall_auc(results: Results, model: str) -> Row | None:
    return results.overall(model, "auc") or results.overall(model, "auc_ovr_macro")


def unshared_by_folds(results: Results, pooled: Row) -> float | None:
    """The folds' mean AUC, if they do not share the pooled one's side of 0.5.

    Each fold's scores come from another fit, and pooling them also ranks one fit against another.
    """
    if results.study.fold is None:
        return None
    folds = results.metrics.filter(
        pl.col("class").is_null(),
        model=pooled["model"],
        metric=pooled["metric"],
        by=results.study.fold,
    ).drop_nulls("value")
    if folds.height < 2:
        return None
    mean = float(folds["value"].sum()) / folds.height
    se = sqrt(float((folds["se"] ** 2).sum()) * results.study.repeats) / folds.height
    if pooled["value"] < 0.5 - 1e-9:
        shared = mean + critical(0.05) * se < 0.5 - 1e-9
        return None if shared or mean <= pooled["value"] else mean
    return mean if pooled["value"] > 0.5 + 1e-9 >= mean else None
