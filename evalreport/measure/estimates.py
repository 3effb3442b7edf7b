"""Measure some models of the same rows: every metric at every place, with its interval."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import polars as pl

from evalreport.measure.delta import Extra
from evalreport.measure.fits import Part, estimate_fits
from evalreport.measure.intervals import NO_SPREAD, TOO_FEW, Sampling, interval
from evalreport.measure.plan import Plan
from evalreport.measure.subjects import Subject
from evalreport.measure.sums import estimate_sums
from evalreport.measure.work import Floats, Ints
from evalreport.metrics import Metric

_OUT_OF_RANGE = "the numbers are too large or too small to compute this"


@dataclass(frozen=True)
class Estimate:
    """One metric of one model, at some places. NaN stands for no value.

    `paired` is the variance of the difference from the first model of the set.
    """

    metric: Metric
    places: Ints
    classes: Ints | None
    n: Floats
    value: Floats
    note: pl.Series
    se: Floats
    low: Floats
    high: Floats
    noise: Sampling | None = None
    paired: Floats | None = None


def estimate(subjects: Sequence[Subject], plan: Plan) -> list[list[Estimate]]:
    """For each model, its estimates in the plan's order. All must hold the same cases."""
    summed = tuple(metric for metric in plan.metrics if metric.basis == "sums")
    all_sums, all_fits = estimate_sums(subjects, summed, plan), estimate_fits(subjects, plan)
    clustered = "cluster" in subjects[0].rows.columns
    found = []
    for subject, sums, fits in zip(subjects, all_sums, all_fits, strict=True):
        filled = np.flatnonzero(sums["n"])
        columns = {name: values[filled] for name, values in sums.items()}
        parts = [Part(subject.able(summed), columns | {"place": filled.astype(np.float64)}), *fits]
        done = {e.metric: e for part in parts for e in _evaluate(part, sums, clustered, plan)}
        found.append(
            [
                done.get(metric) or _undefined(metric, subject, sums["n"], plan)
                for metric in plan.metrics + plan.per_class
            ]
        )
    return found


@cache
def _columns(metric: Metric) -> tuple[pl.Expr, pl.Expr]:
    value = metric.expression()
    note = metric.note().fill_null(pl.when(value.is_null()).then(pl.lit(_OUT_OF_RANGE)))
    return value.alias(metric.key), note.alias(f"{metric.key}:note")


def _evaluate(
    part: Part, sums: dict[str, Floats], clustered: bool, plan: Plan
) -> Iterator[Estimate]:
    if not part.metrics:
        return
    columns = part.columns
    totals = pl.DataFrame({name: columns[name] for m in part.metrics for name in m.totals})
    table = totals.select(column for metric in part.metrics for column in _columns(metric))
    places = columns["place"].astype(np.int64)
    classes = columns["class"].astype(np.int64) if "class" in columns else None
    n, nothing = sums["n"][places], np.full(len(places), np.nan)
    for metric in part.metrics:
        value, note = table[metric.key].to_numpy(), table[f"{metric.key}:note"]
        found = Estimate(metric, places, classes, n, value, note, nothing, nothing, nothing)
        if Extra.VARIANCE.of(metric) in columns:
            units = sums["units"][places]
            trials = columns.get(Extra.TRIALS.of(metric), units)
            noise = Sampling(columns[Extra.VARIANCE.of(metric)], units, trials, clustered)
            with np.errstate(all="ignore"):
                se, low, high = interval(metric, value, noise, columns, plan.level)
            bare = ~(np.isfinite(low) & np.isfinite(high))
            found = replace(
                found,
                note=_explained(note, bare & np.isfinite(value), noise),
                se=se,
                low=np.where(bare, np.nan, low),
                high=np.where(bare, np.nan, high),
                noise=noise,
                paired=columns.get(Extra.PAIRED.of(metric)),
            )
        yield found


def _explained(note: pl.Series, bare: np.ndarray, noise: Sampling) -> pl.Series:
    """The notes, with the reason added wherever a value has no interval."""
    if not bare.any():
        return note
    why = pl.Series([None, TOO_FEW, NO_SPREAD]).gather(bare * (1 + noise.enough))
    return (note + "; " + why).fill_null(note).fill_null(why)


def _undefined(metric: Metric, subject: Subject, n: Floats, plan: Plan) -> Estimate:
    """A metric that the model's outputs cannot give."""
    places = np.flatnonzero(n[: sum(d.size for d in plan.divisions_for(metric))])
    classes = None
    if metric in plan.per_class:
        places = places[places < plan.reports_classes_at(metric)]
        places, classes = places.repeat(plan.k), np.tile(np.arange(plan.k), len(places))
    nothing = np.full(len(places), np.nan)
    note = pl.Series([subject.lacks[metric.needs]]).new_from_index(0, len(places))
    return Estimate(metric, places, classes, n[places], nothing, note, nothing, nothing, nothing)
