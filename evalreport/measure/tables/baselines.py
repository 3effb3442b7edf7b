"""What a model that knows nothing would score on the same rows."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from evalreport.engine import Rows, in_memory
from evalreport.engine.divisions import Division
from evalreport.engine.totals import WEIGHT, Sums, add_up, mean_of
from evalreport.measure.estimates import estimate
from evalreport.measure.inference.differences import differences
from evalreport.measure.pairing import same_cases
from evalreport.measure.plan import Plan
from evalreport.measure.subjects import DESIGN, Subject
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
        outcomes = first.rows.only(["y", *DESIGN])
        rows, kinds, known = _CONSTANT_MODELS[plan.task.name](outcomes, plan.k)
        [values] = estimate([Subject("", kinds)], replace(shown, intervals=False))
        known |= {(e.metric.key, "constant"): e.value[0] for e in values}
        base, *found = estimate([Subject("", rows), *alike], tested)
        for subject, own in zip(alike, found, strict=True):
            gaps = {gap.metric.key: gap for gap in differences(own, base, True, plan.level)}
            for (key, baseline), value in known.items():
                row = {"model": subject.name, "metric": key, "baseline": baseline, "value": value}
                if key in gaps and baseline == "constant":
                    row |= {name: getattr(gaps[key], name)[0] for name in _TEST}
                if key in planned:
                    yield row


_TEST = ("difference", "low", "high", "p_value")

Constant = tuple[Rows, Rows, dict[tuple[str, str], float]]
"""The constant model's rows, the fewest weighted rows that score the same, and plain baselines."""


def _base_rate(rows: Rows, k: int) -> Constant:
    rate = mean_of(rows, pl.col("y"))
    known = {
        ("auc", "constant"): 0.5,
        ("average_precision", "constant"): rate,
        ("balanced_accuracy", "constant"): 0.5,
        ("kappa", "constant"): 0.0,
        ("gini", "constant"): 0.0,
        ("rase", "uniform"): uniform_rase(k),
    }
    kinds = pl.DataFrame({"y": [True, False], "w": [rate, 1 - rate]})
    said = {"p": pl.lit(rate), "prediction": pl.lit(rate > 0.5)}
    return rows.with_columns(**said), in_memory(kinds.with_columns(**said)), known


def _class_frequencies(rows: Rows, k: int) -> Constant:
    sizes = add_up(rows, [Division("y", k)], Sums({"weight": WEIGHT}))["weight"]
    shares, y = sizes / sizes.sum(), pl.col("y")
    # From the shares to certainty of each class. This spares a table of k classes by k.
    distances = (1 - shares) ** 2 + ((shares**2).sum() - shares**2)
    said = {
        "prediction": pl.lit(int(shares.argmax()), rows.schema["y"]),
        "p_true": pl.lit(pl.Series(shares)).gather(y),
        "distance": pl.lit(pl.Series(distances)).gather(y),
    }
    kinds = pl.DataFrame({"y": pl.Series(np.arange(k), dtype=rows.schema["y"]), "w": sizes})
    known = {
        ("auc_ovr_macro", "constant"): 0.5,
        ("balanced_accuracy", "constant"): 1 / np.count_nonzero(sizes),
        ("rase", "uniform"): uniform_rase(k),
    }
    return rows.with_columns(**said), in_memory(kinds.with_columns(**said)), known


def _target_mean(rows: Rows, k: int) -> Constant:
    known = {("r2", "constant"): 0.0, ("rse", "constant"): 1.0, ("bias", "constant"): 0.0}
    said = rows.with_columns(prediction=pl.lit(mean_of(rows, pl.col("y"))))
    return said, said, known


_CONSTANT_MODELS = {
    "binary": _base_rate,
    "multiclass": _class_frequencies,
    "regression": _target_mean,
}
