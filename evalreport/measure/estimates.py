"""Measure some models of the same rows: every metric at every place, with its interval."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np
import polars as pl

from evalreport.engine import Rows
from evalreport.engine.divisions import Floats, Ints
from evalreport.measure.estimators.delta import Extra
from evalreport.measure.estimators.families import Part, estimate_families
from evalreport.measure.inference import counts
from evalreport.measure.inference.few_mistakes import unlucky_value, variance_beyond
from evalreport.measure.inference.intervals import (
    MIN_UNITS,
    NO_SPREAD,
    OF_TWO_RATES,
    TOO_FEW,
    TOO_FEW_CLUSTERS,
    Sampling,
    has_lopsided_rate,
    ideal_test,
    interval,
)
from evalreport.measure.inference.repeats import copies
from evalreport.measure.inference.tails import leans, paired_leans
from evalreport.measure.plan import Plan
from evalreport.measure.serial.dependence import Dependence
from evalreport.measure.serial.widening import Widening, widenings
from evalreport.measure.subjects import Subject
from evalreport.metrics import Metric

_OUT_OF_RANGE = "the numbers are too large or too small to compute this"


@dataclass(frozen=True)
class Estimate:
    """One metric of one model, at some places. NaN stands for no value.

    `paired` is the noise in the difference from the first model of the set. `p_ideal` tests
    that the metric has its ideal value, wherever it has one and an interval. `totals` are those
    that the metric's formulas name, and `weight` is each place's total weight. A mean over classes
    has the variance that is `hidden` from `se`, below it and above it: see `small_classes`.
    `lopsided` is the same for a score with hardly any misses.
    """

    metric: Metric
    places: Ints
    classes: Ints | None
    n: Floats
    weight: Floats
    value: Floats
    note: pl.Series
    se: Floats
    low: Floats
    high: Floats
    p_ideal: Floats
    noise: Sampling | None = None
    paired: Sampling | None = None
    totals: Mapping[str, Floats] = field(default_factory=dict)
    hidden: Floats | None = None
    lopsided: Floats | None = None


def estimate(subjects: Sequence[Subject], plan: Plan) -> list[list[Estimate]]:
    """For each model, its estimates in the plan's order. All must hold the same cases."""
    repeated = copies(subjects[0].rows, plan.divisions)
    found = []
    models = zip(
        subjects, estimate_families(subjects, plan), widenings(subjects, plan), strict=True
    )
    for subject, (sums, parts), widening in models:
        sums["copies"] = repeated
        done = {
            e.metric: e
            for part in parts
            for e in _evaluate(part, sums, widening, subject.rows, plan)
        }
        found.append(
            [
                done.get(metric) or _undefined(metric, subject, sums, plan)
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
    part: Part,
    sums: dict[str, Floats],
    widening: tuple[Widening, Widening],
    rows: Rows,
    plan: Plan,
) -> Iterator[Estimate]:
    if not part.metrics:
        return
    columns = part.columns
    totals = pl.DataFrame({name: columns[name] for m in part.metrics for name in m.totals})
    table = totals.select(column for metric in part.metrics for column in _columns(metric))
    places, classes = columns["place"], columns.get("class")
    n, weight = sums["n"][places], sums["weight"][places]
    se = low = high = p_ideal = np.full(len(places), np.nan)
    clustered = "cluster" in rows
    at_places = {name: sums[name][places] for name in ("n", *plan.task.totals) if name in sums}
    for metric in part.metrics:
        value, note = table[metric.key].to_numpy(), table[f"{metric.key}:note"]
        found = Estimate(metric, places, classes, n, weight, value, note, se, low, high, p_ideal)
        found = replace(found, totals={name: columns[name] for name in metric.totals})
        if Extra.VARIANCE.of(metric) in columns:
            units, times = sums["units"][places], sums["copies"][places]
            trials = columns.get(Extra.TRIALS.of(metric), units)
            variance = columns[Extra.VARIANCE.of(metric)]
            noise = Sampling(variance, units / times, trials / times, clustered, copies=times)
            if clustered:
                noise = replace(noise, rows=n / plan.repeats)
            alone, beside = (
                of[metric].at(places) if metric in of else Dependence.none(len(places))
                for of in widening
            )
            with np.errstate(all="ignore"):
                noise = replace(noise, scarce=counts.scarce(metric, at_places, noise, plan))
                paired = _paired_noise(metric, noise, beside, columns)
                found = replace(found, paired=paired)
                found = _with_interval(found, noise.widened(alone), columns, rows, plan)
        yield found


def _paired_noise(
    metric: Metric, noise: Sampling, dependence: Dependence, columns: Mapping[str, Floats]
) -> Sampling | None:
    if (variance := columns.get(Extra.PAIRED.of(metric))) is None:
        return None
    if (skew := columns.get(Extra.PAIRED_SKEW.of(metric))) is not None:
        skew = (skew * np.sqrt(noise.copies)).clip(-1, 1)
        noise = replace(noise, lean=paired_leans(skew, noise.units))
    least = columns.get(Extra.PAIRED_LEAST.of(metric), noise.least)
    return replace(noise, variance=variance, least=least).widened(dependence)


def _with_interval(
    found: Estimate, noise: Sampling, columns: Mapping[str, Floats], rows: Rows, plan: Plan
) -> Estimate:
    metric, value = found.metric, found.value
    if (skew := columns.get(Extra.SKEW.of(metric))) is not None:
        skew, units = (skew * np.sqrt(noise.copies)).clip(-1, 1), noise.units / noise.dependence
        noise = replace(noise, lean=leans(metric, skew, noise.variance, units, columns))
    if metric.basis == "lorenz":
        # Its variance is known only as well as the few largest targets allow.
        noise = replace(noise, most_df=np.minimum(noise.most_df, noise.trials - 1))
    se, low, high = interval(metric, value, noise, columns, plan.level)
    unlucky = unlucky_value(metric, value, columns, noise, plan)
    low, high = np.minimum(low, unlucky), np.maximum(high, unlucky)
    reaches = np.array([value - unlucky, unlucky - value]).clip(0)
    if metric in OF_TWO_RATES:
        reaches = np.where(has_lopsided_rate(columns, noise), [value - low, high - value], 0)
    lopsided = columns.get(Extra.LOPSIDED.of(metric), variance_beyond(se, reaches, plan.level))
    p_ideal = found.p_ideal if metric.ideal is None else ideal_test(metric, value, noise)
    if metric.ideal is not None and metric.compares_totals:
        applies, exact = counts.exact(metric, columns, noise, rows, plan)
        low, high, p_ideal = np.where(applies, exact, [low, high, p_ideal])
        low, high = np.minimum(low, value), np.maximum(high, value)
    bare = ~(np.isfinite(low) & np.isfinite(high) & np.isfinite(value))
    return replace(
        found,
        note=_explained(found.note, bare & np.isfinite(value), noise),
        se=se,
        low=np.where(bare, np.nan, low),
        high=np.where(bare, np.nan, high),
        noise=noise,
        hidden=columns.get(Extra.HIDDEN.of(metric)),
        lopsided=lopsided,
        p_ideal=np.where(bare, np.nan, p_ideal),
    )


def _explained(note: pl.Series, bare: np.ndarray, noise: Sampling) -> pl.Series:
    """The notes, with the reason added wherever a value has no interval."""
    if not bare.any():
        return note
    reasons = {
        None: ~bare,
        TOO_FEW_CLUSTERS: noise.clustered & (noise.units < MIN_UNITS),
        TOO_FEW: ~noise.enough,
        NO_SPREAD: bare,
    }
    why = pl.Series(list(reasons)).gather(np.argmax(list(reasons.values()), axis=0))
    if note.null_count() == len(note):
        return why
    return (note + "; " + why).fill_null(note).fill_null(why)


def _undefined(metric: Metric, subject: Subject, sums: dict[str, Floats], plan: Plan) -> Estimate:
    """A metric that the model's outputs cannot give."""
    places = np.flatnonzero(sums["n"][: sum(d.size for d in plan.divisions_for(metric))])
    classes = None
    if metric in plan.per_class:
        places = places[places < plan.reports_classes_at(metric)]
        places, classes = places.repeat(plan.k), np.tile(np.arange(plan.k), len(places))
    value = se = low = high = p_ideal = np.full(len(places), np.nan)
    note = pl.Series([subject.lacks[metric.needs]]).new_from_index(0, len(places))
    n, weight = sums["n"][places], sums["weight"][places]
    return Estimate(metric, places, classes, n, weight, value, note, se, low, high, p_ideal)
