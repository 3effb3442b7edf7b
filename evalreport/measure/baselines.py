"""What a model that knows nothing would score on the same rows."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from evalreport.measure.cells import add_up
from evalreport.measure.differences import differences
from evalreport.measure.estimates import estimate
from evalreport.measure.pairing import same_cases
from evalreport.measure.places import WHOLE, Division
from evalreport.measure.plan import Plan
from evalreport.measure.subjects import Subject, summarised
from evalreport.measure.work import Floats, columns_of
from evalreport.metrics.multiclass import uniform_rase

_TWINS = ("brier", "accuracy")
"""Metrics that come from the same sums as those that the findings use."""


def baselines(subjects: Sequence[Subject], paired: bool, plan: Plan) -> Iterator[dict[str, Any]]:
    """Rows of the `baselines` table. The constant model is compared case by case."""
    planned = {metric.key for metric in plan.metrics}
    naive = plan.only(*(key for key in (*plan.task.naive, *_TWINS) if key in planned))
    waiting = list(subjects)
    while waiting:
        first = waiting[0]
        alike = [s for s in waiting if s is first or (paired and same_cases(first, s))]
        waiting = [s for s in waiting if all(s is not other for other in alike)]
        constant, known = _CONSTANT_MODELS[plan.task.name](first.rows, plan.k)
        base, *found = estimate([Subject("", constant), *alike], naive)
        for subject, own in zip(alike, found, strict=True):
            for b, gap in zip(base, differences(own, base, True, plan.level), strict=True):
                numbers = {k: getattr(gap, k)[0] for k in ("difference", "low", "high", "p_value")}
                row = {"model": subject.name, "metric": b.metric.key, "baseline": "constant"}
                yield row | {"value": b.value[0], **numbers}
            for (key, baseline), value in known.items():
                if key in planned:
                    yield {
                        "model": subject.name,
                        "metric": key,
                        "baseline": baseline,
                        "value": value,
                    }


Known = dict[tuple[str, str], float]


def _shared(rows: pl.DataFrame) -> pl.DataFrame:
    return columns_of(rows, ["y", "w", "cluster"])


def _mean(rows: pl.DataFrame) -> float:
    sums = add_up(rows, [WHOLE], {"total": (pl.col("y"), "sum"), "weight": (pl.lit(True), "sum")})
    return float(sums["total"][0] / sums["weight"][0])


def _base_rate(rows: pl.DataFrame, k: int) -> tuple[pl.DataFrame, Known]:
    rate = _mean(rows)
    known = {
        ("auc", "constant"): 0.5,
        ("average_precision", "constant"): rate,
        ("balanced_accuracy", "constant"): 0.5,
        ("kappa", "constant"): 0.0,
        ("gini", "constant"): 0.0,
        ("rase", "uniform"): uniform_rase(k),
    }
    return _shared(rows).with_columns(p=rate, prediction=rate > 0.5), known


def _class_frequencies(rows: pl.DataFrame, k: int) -> tuple[pl.DataFrame, Known]:
    sizes: Floats = add_up(rows, [Division("y", k, 0)], {"size": (pl.lit(True), "sum")})["size"]
    each_class = pl.DataFrame({"y": pl.Series(np.arange(k), dtype=rows["y"].dtype)}).with_columns(
        **{f"p{j}": share for j, share in enumerate(sizes / sizes.sum())}
    )
    said = summarised(each_class, k)[["prediction", "p_true", "distance"]]
    known = {
        ("auc_ovr_macro", "constant"): 0.5,
        ("balanced_accuracy", "constant"): 1 / np.count_nonzero(sizes),
        ("rase", "uniform"): uniform_rase(k),
    }
    return _shared(rows).hstack(said[rows["y"]]), known


def _target_mean(rows: pl.DataFrame, k: int) -> tuple[pl.DataFrame, Known]:
    known = {("r2", "constant"): 0.0, ("rse", "constant"): 1.0, ("bias", "constant"): 0.0}
    return _shared(rows).with_columns(prediction=_mean(rows)), known


_CONSTANT_MODELS = {
    "binary": _base_rate,
    "multiclass": _class_frequencies,
    "regression": _target_mean,
}
