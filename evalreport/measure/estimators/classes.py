"""Estimate the multiclass metrics that are built from each class's hits and misses."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import combinations_with_replacement

import numpy as np
import polars as pl

from evalreport.engine import Rows, run
from evalreport.engine.divisions import Division, Floats, Ints, cell_of, position_among
from evalreport.engine.totals import Stages, Sums, add_up_sparse, product_name
from evalreport.measure.estimators import delta
from evalreport.measure.estimators.delta import Extra
from evalreport.measure.estimators.fit import Fit, Influences, Sample
from evalreport.measure.inference.small_classes import (
    ClassScores,
    hidden_noise,
    outside_the_commonest,
)
from evalreport.measure.subjects import Subject
from evalreport.metrics import Metric
from evalreport.metrics.binary import SENSITIVITY
from evalreport.metrics.declare import bind, parameters
from evalreport.metrics.multiclass import CLASS_TOTALS, KAPPA, MCC, MEANS_OF_DECISIONS

KINDS = ("tp", "fn", "fp")
_RIGHT = pl.col("y") == pl.col("prediction")


def estimate_classes(subject: Subject, metrics: Sequence[Metric], sample: Sample) -> Fit:
    rows = subject.rows.only(["y", "prediction", "w", "f", "cluster", *sample.groups])
    influences = partial(_influences, rows=subject.rows.height)
    return estimate_from_outcomes(rows.map(_outcomes), metrics, sample, influences)


def estimate_from_outcomes(
    outcomes: Rows,
    metrics: Sequence[Metric],
    sample: Sample,
    influences: Callable[[dict[str, Floats], Ints, Division], Influences],
) -> Fit:
    """`outcomes` has a row for each case and each `class` to which it is one of the `KINDS`.

    A *cell* is a class at a place. Only those that are observed or predicted are counted.
    """
    plan, places = sample.plan, len(sample.weight)
    pairs = list(combinations_with_replacement(KINDS, 2)) if plan.intervals else []
    sums = Sums({kind: (pl.col(kind), "sum") for kind in KINDS}, pairs)
    of_class = Division("class", plan.k)
    cells, counts = add_up_sparse(outcomes, sample.divisions, sums, of_class)
    counts["beta"] = np.full(len(cells), plan.beta)

    def products(*kinds: str) -> Floats:
        return counts[product_name(*kinds)]

    per_class = {}
    if of_each := [metric for metric in metrics if metric in plan.per_class]:
        columns = {name: counts[name] for name in KINDS}
        if plan.intervals:
            columns |= delta.uncertainty(of_each, counts, KINDS, products)[0]
        reported = max(map(plan.reports_classes_at, of_each)) * plan.k
        per_class = {name: _dense(own, cells, reported, plan.k) for name, own in columns.items()}

    overall = [metric for metric in metrics if metric not in of_each]
    declared = {name: CLASS_TOTALS[name] for metric in overall for name in metric.totals}
    place = cells // plan.k
    table = pl.LazyFrame({name: counts[name] for name in (*KINDS, "beta")} | {"place": place})
    by_place = table.set_sorted("place").group_by("place")
    found = run(by_place.agg(**{name: total.over_table() for name, total in declared.items()}))
    filled = found["place"].to_numpy()
    totals = {name: np.bincount(filled, found[name].to_numpy(), places) for name in declared}
    if not (plan.intervals and overall):
        return Fit(totals, per_class=per_class)

    slopes = _slopes(overall, counts, totals, place)
    totals |= _of_small_classes(overall, counts, products, place, sample)
    if of_agreement := {MCC, KAPPA} & {*overall}:
        [observed] = delta.trials([SENSITIVITY], counts, KINDS, products).values()
        rarer = outside_the_commonest(np.nan_to_num(observed), place, sample)
        totals |= {Extra.TRIALS.of(metric): rarer for metric in of_agreement}
    return Fit(totals, influences(slopes, cells, of_class), per_class)


def _outcomes(part: pl.LazyFrame) -> pl.LazyFrame:
    """What each row is to its own class, and what a wrong one is to the class predicted."""
    own = part.with_columns(pl.col("y").alias("class"), tp=_RIGHT, fn=~_RIGHT, fp=False)
    other = part.filter(~_RIGHT).with_columns(
        pl.col("prediction").alias("class"), tp=False, fn=False, fp=True
    )
    return pl.concat([own, other], rechunk=True, parallel=False)


def _dense(values: Floats, cells: Ints, size: int, k: int) -> Floats:
    kept = cells < size
    return np.bincount(cells[kept], values[kept], size).reshape(-1, k)


def _slopes(
    metrics: Sequence[Metric], counts: dict[str, Floats], totals: dict[str, Floats], place: Ints
) -> dict[str, Floats]:
    """Each metric's derivative by each kind of count, in a row, for each cell, in a column."""
    varying = [name for name in totals if CLASS_TOTALS[name].how == "sum"]
    terms = [CLASS_TOTALS[name].term for name in varying]
    by_count = delta.gradients(terms, counts, {kind: counts[kind] for kind in KINDS})
    # MCC takes nearly equal totals from each other, so the nudge has to be finer than usual.
    nudges = {name: totals[name] * 1e-3 for name in varying}
    by_total = delta.gradients([metric.value for metric in metrics], totals, nudges)
    found = {}
    for metric, gradient in zip(metrics, by_total, strict=True):
        found[metric.key] = np.zeros((len(KINDS), len(place)))
        for name, outer in gradient.items():
            for kind, inner in by_count[varying.index(name)].items():
                found[metric.key][KINDS.index(kind)] += outer[place] * inner
    return found


def _influences(
    slopes: dict[str, Floats], cells: Ints, of_class: Division, rows: int
) -> Influences:
    tables = {key: pl.lit(pl.Series(np.append(own, 0.0))) for key, own in slopes.items()}
    tp, fn, fp, nothing = (pl.lit(i * len(cells), pl.UInt32) for i in range(4))
    k = of_class.size

    def derive(division: Division) -> Stages:
        position = position_among(cells, (division.first + division.size) * k, rows)
        own, other = (
            position(cell_of([division, Division(label, k)]) + division.first * k)
            for label in ("y", "prediction")
        )
        slots = {
            "own": own + pl.when(_RIGHT).then(tp).otherwise(fn),
            "other": pl.when(_RIGHT).then(nothing).otherwise(other + fp),
        }
        return [slots, {key: of.gather("own") + of.gather("other") for key, of in tables.items()}]

    return Influences(
        {"prediction": pl.col("prediction")}, derive, {key: (key, 1.0) for key in slopes}
    )


def _of_small_classes(
    metrics: Sequence[Metric],
    counts: dict[str, Floats],
    products: delta.Products,
    place: Ints,
    sample: Sample,
) -> dict[str, Floats]:
    """For each mean over classes: the cases that it rests on, and the noise that they hide."""
    means = {m: mean for m in metrics for mean in MEANS_OF_DECISIONS if mean.total in m.totals}
    trials = delta.trials([mean.of for mean in means.values()], counts, KINDS, products)
    table = pl.DataFrame({name: counts[name] for name in (*KINDS, "beta")})
    places, found = len(sample.weight), {}
    for metric, mean in means.items():
        sizes = np.nan_to_num(trials[Extra.TRIALS.of(mean.of)])
        # Balanced accuracy leaves out a class that has no cases, and the others count it as 0.
        averaged = (sizes > 0) | ("observed" not in parameters(metric.value))
        if metric.trials:
            found[Extra.TRIALS.of(metric)] = _usual_size(sizes[averaged], place[averaged], places)
        assert mean.of.trials is not None
        score, tried = table.select(mean.of.expression().fill_null(0), tried=bind(mean.of.trials))
        weight = counts["tp"] + counts["fn"] if mean.weighted else averaged
        classes = ClassScores(
            place,
            score.to_numpy(),
            weight=weight / np.bincount(place, weight)[place],
            rows=counts["n"] * tried.to_numpy() / sum(counts[kind] for kind in KINDS),
            units=sizes,
        )
        found |= hidden_noise(metric, classes, sample)
    return found


def _usual_size(sizes: Floats, place: Ints, places: int) -> Floats:
    """The size that four in five of each place's classes reach.

    A mean over classes is as unsure as its small classes, however many cases the others have.
    """
    classes = np.bincount(place, minlength=places)
    ordered = np.append(sizes[np.lexsort([sizes, place])], np.inf)
    return np.where(classes > 0, ordered[classes.cumsum() - classes + classes // 5], np.inf)
