"""Estimate the weighted kappas, from each place's confusion matrix."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from evalreport.engine import run
from evalreport.engine.divisions import Division, Floats, Ints, cell_of, position_among
from evalreport.engine.totals import WEIGHT, Stages, Sums, add_up_sparse
from evalreport.measure.estimators import delta
from evalreport.measure.estimators.fit import Fit, Influences, Sample
from evalreport.measure.inference.means import effective_count
from evalreport.measure.inference.small_classes import outside_the_commonest
from evalreport.measure.subjects import Subject
from evalreport.metrics import Metric
from evalreport.metrics.declare import bind
from evalreport.metrics.ordinal import GRADE_TOTALS, PENALTIES


def estimate_agreement(subject: Subject, metrics: Sequence[Metric], sample: Sample) -> Fit:
    """A *cell* is an observed and a predicted grade at a place. Only those with rows are kept."""
    k, places = sample.plan.k, len(sample.weight)
    pairs = subject.rows.only(["w", "f", *sample.groups], pair=_pair(k))
    weighed = Sums({"weight": WEIGHT})
    cells, sums = add_up_sparse(pairs, sample.divisions, weighed, Division("pair", k * k))
    (place, y, prediction), weight = np.unravel_index(cells, (places, k, k)), sums["weight"]

    # The grades that are observed or predicted at each place, and the two that each cell has.
    known, at = np.unique([place * k + y, place * k + prediction], return_inverse=True)
    of_y, of_prediction = at.reshape(2, -1)
    grades = pl.LazyFrame(
        {
            "place": known // k,
            "position": (known % k).astype(np.float64),
            "observed": np.bincount(of_y, weight, len(known)),
            "predicted": np.bincount(of_prediction, weight, len(known)),
        }
    ).set_sorted("place")
    penalties = [PENALTIES[metric] for metric in metrics]
    declared = GRADE_TOTALS | {penalty.by_chance: penalty.chance_total for penalty in penalties}
    asked = {name: total.over_table() for name, total in declared.items()}
    found = run(grades.group_by("place").agg(**asked))
    filled = found.drop_in_place("place").to_numpy()
    totals: dict[str, Floats] = {
        own.name: np.bincount(filled, own.to_numpy(), places) for own in found
    }
    charges = pl.DataFrame({"y": y, "prediction": prediction}).select(
        **{penalty.actual: bind(penalty.of_pair) for penalty in penalties}
    )
    totals |= {own.name: np.bincount(place, own.to_numpy() * weight, places) for own in charges}
    if not sample.plan.intervals:
        return Fit(totals)

    trials = _trials(sample)
    slopes = {}
    for metric, penalty in zip(metrics, penalties, strict=True):
        to_predicted, to_observed = run(
            grades.select(
                penalty.to_all(pl.col("position"), pl.col(side)).over("place").alias(side)
                for side in ("predicted", "observed")
            )
        ).to_numpy().T  # fmt: skip
        by_weight: dict[str, Floats | float] = {
            "cases": 1.0,
            penalty.actual: charges[penalty.actual].to_numpy(),
            penalty.by_chance: to_predicted[of_y] + to_observed[of_prediction],
        }
        nudges = {name: totals[name] * 1e-2 for name in by_weight}
        [gradient] = delta.gradients([metric.value], totals, nudges)
        slopes[metric.key] = np.sum([gradient[n][place] * by_weight[n] for n in by_weight], axis=0)
        totals[delta.Extra.TRIALS.of(metric)] = trials
    return Fit(totals, _influences(slopes, cells, k, subject.rows.height))


def _trials(sample: Sample) -> Floats:
    k = sample.plan.k
    cases = Sums({"cases": WEIGHT}, [("cases", "cases")])
    grades, sums = add_up_sparse(sample.rows, sample.divisions, cases, Division("y", k))
    return outside_the_commonest(effective_count(sums, "cases"), grades // k, sample)


def _pair(k: int) -> pl.Expr:
    return pl.col("y").cast(pl.UInt32) * k + pl.col("prediction")


def _influences(slopes: dict[str, Floats], cells: Ints, k: int, rows: int) -> Influences:
    tables = {key: pl.lit(pl.Series(own)) for key, own in slopes.items()}

    def derive(division: Division) -> Stages:
        position = position_among(cells, (division.first + division.size) * k * k, rows)
        cell = position((cell_of([division]) + division.first) * (k * k) + _pair(k))
        return [{"cell": cell}, {key: of.gather("cell") for key, of in tables.items()}]

    return Influences(
        {"prediction": pl.col("prediction")}, derive, {key: (key, 1.0) for key in slopes}
    )
