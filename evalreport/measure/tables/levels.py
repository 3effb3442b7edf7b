"""What a model predicts on average, against what is observed: overall, and for each class."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from evalreport.engine import in_memory
from evalreport.measure.estimates import Estimate, estimate
from evalreport.measure.estimators.calibration import old_forecast
from evalreport.measure.kernels.work import columns_of, parallel, weights_of
from evalreport.measure.plan import Plan
from evalreport.measure.subjects import Subject
from evalreport.metrics import TASKS

_OF_A_REGRESSION = ("bias", "observed_expected", "rmse", "rse")
_SUSPECT_Z = 2.5
_MOST_SUSPECTS = 5


def levels(
    subject: Subject, estimates: Mapping[str, Estimate], classes: Sequence[str], plan: Plan
) -> Iterator[dict[str, Any]]:
    """Rows of the `levels` table."""
    if plan.task.name == "regression":
        yield _of_amounts(estimates)
    elif not subject.has("probability"):
        return
    elif plan.task.name == "binary":
        yield _of_rate(subject.frame, "y", "p", plan, estimates.get("observed_expected"))
    else:
        hit, stated = old_forecast(subject.frame)
        yield _of_rate(subject.frame.with_columns(hit=hit), "hit", stated.name, plan)
        yield from _of_classes(subject.frame, classes, plan)


def _means(ratio: Estimate) -> dict[str, float]:
    assert ratio.weight is not None
    totals = {"predicted": ratio.totals["expected"], "observed": ratio.totals["observed"]}
    return {name: total[0] / ratio.weight[0] for name, total in totals.items()} | {
        "n": int(ratio.n[0])
    }


def _of_amounts(estimates: Mapping[str, Estimate]) -> dict[str, Any]:
    bias, ratio, error, rse = (estimates[key] for key in _OF_A_REGRESSION)
    assert rse.weight is not None
    with np.errstate(all="ignore"):
        means = _means(ratio)
        return means | {
            "ratio": ratio.value[0],
            "low": means["predicted"] - bias.high[0],
            "high": means["predicted"] - bias.low[0],
            "p_value": None if bias.p_ideal is None else bias.p_ideal[0],
            "error": error.value[0],
            "spread": np.sqrt(rse.totals["spread"][0] / rse.weight[0]),
        }


def _of_rate(
    rows: pl.DataFrame, y: str, p: str, plan: Plan, ratio: Estimate | None = None
) -> dict[str, Any]:
    if ratio is None:
        ties = ["w", "f", "cluster", "repeat", "day", *(d.column or "w" for d in plan.divisions)]
        as_binary = Subject("", in_memory(columns_of(rows, ties, y=rows[y], p=rows[p])))
        [[ratio]] = estimate(
            [as_binary], replace(plan, task=TASKS["binary"]).only("observed_expected")
        )
    means = _means(ratio)
    return means | {
        "ratio": ratio.value[0],
        "low": ratio.low[0] * means["predicted"],
        "high": np.minimum(ratio.high[0] * means["predicted"], 1),
        "p_value": None if ratio.p_ideal is None else ratio.p_ideal[0],
    }


def _of_classes(rows: pl.DataFrame, classes: Sequence[str], plan: Plan) -> Iterator[dict[str, Any]]:
    """Every class's means. Only those that look off, taking the rows as independent, are tested."""
    w, frequency = weights_of(rows), rows["f"].to_numpy() if "f" in rows.columns else 1.0
    squares = None if w is None else w * w / frequency

    def sums(j: int) -> tuple[float, float]:
        p = rows[f"p{j}"].to_numpy().astype(np.float64, copy=False)
        variance = p * (1 - p)
        return (
            (p.sum(), variance.sum()) if w is None else ((p * w).sum(), (variance * squares).sum())
        )

    expected, variance = np.array(list(parallel(sums, range(len(classes))))).T
    observed = np.bincount(rows["y"].to_numpy(), w, len(classes))
    with np.errstate(all="ignore"):
        z = np.nan_to_num(np.abs(observed - expected) / np.sqrt(variance))
    suspects = [j for j in np.argsort(-z, kind="stable")[:_MOST_SUSPECTS] if z[j] > _SUSPECT_Z]
    for j, name in enumerate(classes):
        means = {
            "predicted": expected[j] / observed.sum(),
            "observed": observed[j] / observed.sum(),
        }
        if j in suspects and plan.intervals:
            means = _of_rate(rows.with_columns(hit=pl.col("y") == j), "hit", f"p{j}", plan)
        yield means | {"class": name}
