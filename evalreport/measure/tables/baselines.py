"""What a model that knows nothing would score on the same rows."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from evalreport.engine import in_memory
from evalreport.engine.divisions import WHOLE, Division
from evalreport.measure.estimates import estimate
from evalreport.measure.inference.differences import differences
from evalreport.measure.kernels.cells import add_up
from evalreport.measure.kernels.work import DESIGN, Floats, columns_of
from evalreport.measure.pairing import same_cases
from evalreport.measure.plan import Plan
from evalreport.measure.subjects import Subject, summarised
from evalreport.metrics.multiclass import uniform_rase


def baselines(subjects: Sequence[Subject], paired: bool, plan: Plan) -> Iterator[dict[str, Any]]:
    """Rows of the `baselines` table.

    The constant model is compared case by case on its errors, and on the first loss that is wanted.
    """
    planned = {metric.key for metric in plan.metrics}
    naive = [key for key in plan.task.naive if key in planned]
    errors = [key for key in naive if key == "misclassification_rate"]
    tested = plan.only(*[key for key in naive if key not in errors][:1], *errors)
    shown = plan.only(*(key for key in (*naive, "brier", "accuracy") if key in planned))
    waiting = list(subjects)
    while waiting:
        first = waiting[0]
        alike = [s for s in waiting if s is first or (paired and same_cases(first, s))]
        waiting = [s for s in waiting if all(s is not other for other in alike)]
        rows, kinds, known = _CONSTANT_MODELS[plan.task.name](first.frame, plan.k)
        [values] = estimate([Subject("", in_memory(kinds))], replace(shown, intervals=False))
        known |= {(e.metric.key, "constant"): e.value[0] for e in values}
        base, *found = estimate([Subject("", in_memory(rows)), *alike], tested)
        for subject, own in zip(alike, found, strict=True):
            gaps = {gap.metric.key: gap for gap in differences(own, base, True, plan.level)}
            for (key, baseline), value in known.items():
                row = {"model": subject.name, "metric": key, "baseline": baseline, "value": value}
                if key in gaps and baseline == "constant":
                    row |= {name: getattr(gaps[key], name)[0] for name in _TEST}
                if key in planned:
                    yield row


_TEST = ("difference", "low", "high", "p_value")

Constant = tuple[pl.DataFrame, pl.DataFrame, dict[tuple[str, str], float]]
"""The constant model's rows, the fewest weighted rows that score the same, and plain baselines."""


def _shared(rows: pl.DataFrame) -> pl.DataFrame:
    return columns_of(rows, ["y", *DESIGN])


def _mean(rows: pl.DataFrame) -> float:
    sums = add_up(rows, [WHOLE], {"total": (pl.col("y"), "sum"), "weight": (pl.lit(True), "sum")})
    return float(sums["total"][0] / sums["weight"][0])


def _base_rate(rows: pl.DataFrame, k: int) -> Constant:
    rate = _mean(rows)
    known = {
        ("auc", "constant"): 0.5,
        ("average_precision", "constant"): rate,
        ("balanced_accuracy", "constant"): 0.5,
        ("kappa", "constant"): 0.0,
        ("gini", "constant"): 0.0,
        ("rase", "uniform"): uniform_rase(k),
    }
    kinds = pl.DataFrame({"y": [True, False], "w": [rate, 1 - rate]})
    said = {"p": rate, "prediction": rate > 0.5}
    return _shared(rows).with_columns(**said), kinds.with_columns(**said), known


def _class_frequencies(rows: pl.DataFrame, k: int) -> Constant:
    sizes: Floats = add_up(rows, [Division("y", k, 0)], {"size": (pl.lit(True), "sum")})["size"]
    each_class = pl.DataFrame({"y": pl.Series(np.arange(k), dtype=rows["y"].dtype)}).with_columns(
        **{f"p{j}": share for j, share in enumerate(sizes / sizes.sum())}
    )
    kinds = summarised(in_memory(each_class), k).collect().with_columns(w=sizes)
    said = kinds[["prediction", "p_true", "distance"]]
    known = {
        ("auc_ovr_macro", "constant"): 0.5,
        ("balanced_accuracy", "constant"): 1 / np.count_nonzero(sizes),
        ("rase", "uniform"): uniform_rase(k),
    }
    return _shared(rows).hstack(said[rows["y"]]), kinds, known


def _target_mean(rows: pl.DataFrame, k: int) -> Constant:
    known = {("r2", "constant"): 0.0, ("rse", "constant"): 1.0, ("bias", "constant"): 0.0}
    said = _shared(rows).with_columns(prediction=_mean(rows))
    return said, said, known


_CONSTANT_MODELS = {
    "binary": _base_rate,
    "multiclass": _class_frequencies,
    "regression": _target_mean,
}
