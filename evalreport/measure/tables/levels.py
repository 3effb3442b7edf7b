"""What a model predicts on average, against what is observed: overall, and for each class."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from evalreport.engine import Rows
from evalreport.engine.divisions import Division, Floats
from evalreport.engine.totals import weights_in
from evalreport.measure.estimates import Estimate, estimate
from evalreport.measure.estimators.calibration import forecast
from evalreport.measure.plan import Plan
from evalreport.measure.subjects import DESIGN, Subject
from evalreport.task import usual_task

_SUSPECT_Z = 2.5
_MOST_SUSPECTS = 5


def of_forecast(rows: Rows, plan: Plan) -> dict[str, Any]:
    """The probability of the event or the top class, against how often that occurs."""
    return of_rate(_ratio(rows, *forecast(rows), plan))


def of_rate(ratio: Estimate) -> dict[str, Any]:
    """From observed over expected."""
    predicted = ratio.totals["expected"][0] / ratio.weight[0]
    return {
        "n": int(ratio.n[0]),
        "predicted": predicted,
        "observed": ratio.totals["observed"][0] / ratio.weight[0],
        "ratio": ratio.value[0],
        "low": ratio.low[0] * predicted,
        "high": np.minimum(ratio.high[0] * predicted, 1),
        "p_value": ratio.p_ideal[0],
    }


@np.errstate(all="ignore")
def of_amounts(estimates: Mapping[str, Estimate]) -> dict[str, Any]:
    """An amount takes its interval and test from the bias."""
    means, bias, rse = of_rate(estimates["observed_expected"]), estimates["bias"], estimates["rse"]
    return means | {
        "low": means["predicted"] - bias.high[0],
        "high": means["predicted"] - bias.low[0],
        "p_value": bias.p_ideal[0],
        "error": estimates["rmse"].value[0],
        "spread": np.sqrt(rse.totals["spread"][0] / rse.weight[0]),
    }


def _ratio(rows: Rows, hit: pl.Expr, stated: pl.Expr, plan: Plan) -> Estimate:
    """Observed over expected hits, as if they were events."""
    as_events = Subject("", rows.only(DESIGN, y=hit, p=stated))
    for_events = replace(plan, task=usual_task("event"))
    [[ratio]] = estimate([as_events], for_events.only("observed_expected"))
    return ratio


def _column_sums(rows: Rows, columns: pl.Expr) -> Floats:
    return np.array(rows.summary(lambda part: part.select(columns.sum()), pl.LazyFrame.sum).row(0))


def of_classes(rows: Rows, classes: Sequence[str], plan: Plan) -> Iterator[dict[str, Any]]:
    """Every class's means. Only those that look off, taking the rows as independent, are tested."""
    observed = weights_in(rows, Division("y", plan.k))
    w, f = (pl.col(name) if name in rows else pl.lit(1.0) for name in ("w", "f"))
    p = pl.col([f"p{j}" for j in range(plan.k)]).cast(pl.Float64)
    expected, variance = _column_sums(rows, p * w), _column_sums(rows, p * (1 - p) * (w * w / f))
    with np.errstate(all="ignore"):
        z = np.nan_to_num(np.abs(observed - expected) / np.sqrt(variance))
    suspects = [j for j in np.argsort(-z, kind="stable")[:_MOST_SUSPECTS] if z[j] > _SUSPECT_Z]
    weight = observed.sum()
    for j, name in enumerate(classes):
        means = {"predicted": expected[j] / weight, "observed": observed[j] / weight}
        if j in suspects and plan.intervals:
            means = of_rate(_ratio(rows, pl.col("y") == j, pl.col(f"p{j}"), plan))
        yield means | {"class": name}
