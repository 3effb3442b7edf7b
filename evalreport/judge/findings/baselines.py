"""Where a figure stands against a baseline."""

from dataclasses import dataclass
from math import inf, isclose, sqrt
from typing import Literal

import polars as pl

from evalreport.judge.statements import critical, rows_of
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
SIZEABLE = 200
_ALL_BUT_CONSTANT = 0.05
"""Leaving one case out moves a constant model's probability by less than this."""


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


def constant_rows(results: Results, model: str) -> dict[str, Row]:
    """What the constant model scores on this model's rows, by metric."""
    rows = rows_of(results, "baselines", model=model, baseline="constant")
    return {row["metric"]: row for row in rows}


def overall_auc(results: Results, model: str) -> Row | None:
    return results.overall(model, results.task.auc)


@dataclass(frozen=True)
class WithinFolds:
    """The folds' mean AUC and where it stands against chance. Folds of one case each have none."""

    mean: float | None
    standing: Standing


def unshared_by_folds(results: Results, pooled: Row) -> WithinFolds | None:
    """What the folds show, if they do not share the pooled AUC's side of 0.5.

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
    below = pooled["value"] < 0.5 - 1e-9
    if folds.height < 2:
        bands = results.table("bands", model=pooled["model"])
        spread = max(bands["highest"], default=inf) - min(bands["lowest"], default=0)
        return WithinFolds(None, "behind") if below and spread <= _ALL_BUT_CONSTANT else None
    mean = float(folds["value"].sum()) / folds.height
    se = sqrt(float((folds["se"] ** 2).sum()) * results.study.repeats) / folds.height
    reach = critical(0.05) * se + 1e-9
    if below and mean > pooled["value"] and mean + reach > 0.5:
        shown = folds["se"].count() == folds.height and mean - reach > 0.5
        return WithinFolds(mean, "better" if shown else "ahead" if mean > 0.5 + 1e-9 else "behind")
    return WithinFolds(mean, "behind") if pooled["value"] > 0.5 + 1e-9 >= mean else None


def has_few_events(results: Results, model: str) -> bool:
    """Whether a sizeable table holds too few of its rarer class to show skill, or its lack."""
    size = results.table("groups", model=model, by=None).row(0, named=True)
    return bool(size["too_small"] and size["n"] >= SIZEABLE)
