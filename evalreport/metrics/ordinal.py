"""Metrics of classes that have an order, which are called grades.

A row has a multiclass row's columns and, with probabilities, `ranked_distance`. Its `y` and
`prediction` are positions on the scale, so that their difference is in steps. The kappas also take
totals over the grades, each with its `position` and the weight `observed` and `predicted` there.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from math import inf

import polars as pl

from evalreport.metrics import binary, multiclass
from evalreport.metrics.declare import Formula, Metric, Note, Total


def steps_above(y: pl.Expr, prediction: pl.Expr) -> pl.Expr:
    return prediction.cast(pl.Float64) - y.cast(pl.Float64)


def ranked_distance(y: pl.Expr, probabilities: Sequence[pl.Expr]) -> pl.Expr:
    """A row's ranked probability score."""
    up_to = accumulate(probabilities[:-1])
    gaps = [binary.error(y <= j, p) ** 2 for j, p in enumerate(up_to)]
    return multiclass.add_all(gaps) / len(gaps)


TOTALS = multiclass.TOTALS | {
    "steps": Total(lambda y, prediction: steps_above(y, prediction).abs()),
    "net_steps": Total(steps_above),
    "near": Total(lambda y, prediction: steps_above(y, prediction).abs() <= 1),
    "ranked_error": Total(lambda ranked_distance: ranked_distance, mistake=lambda k: 0.5 / (k - 1)),
}


@dataclass(frozen=True)
class Penalty:
    """What a weighted kappa charges for a disagreement, and the names of its two totals.

    `of_pair` is the charge on one row, which adds up to the total `actual`. `to_all` gives each
    grade's charge against some weights of all the grades, in rising order. Pairing every observed
    grade with every predicted one makes the total `by_chance`.
    """

    actual: str
    by_chance: str
    of_pair: Formula
    to_all: Formula

    @property
    def chance_total(self) -> Total:
        return Total(
            lambda position, observed, predicted: observed * self.to_all(position, predicted)
        )


def _steps_to_all(position: pl.Expr, weight: pl.Expr) -> pl.Expr:
    def below_less_above(amount: pl.Expr) -> pl.Expr:
        return amount.cum_sum() - amount.cum_sum(reverse=True)

    return position * below_less_above(weight) - below_less_above(position * weight)


def _squares_to_all(position: pl.Expr, weight: pl.Expr) -> pl.Expr:
    gap = position - (position * weight).sum() / weight.sum()
    return gap**2 * weight.sum() + (gap**2 * weight).sum()


GRADE_TOTALS = {
    "cases": Total(lambda observed: observed),
    "observed_grades": Total(lambda observed: observed > 0, "count"),
    "predicted_grades": Total(lambda predicted: predicted > 0, "count"),
    "grades": Total(lambda observed, predicted: observed + predicted > 0, "count"),
}


def _kappa(actual: pl.Expr, by_chance: pl.Expr, *distinct: pl.Expr) -> pl.Expr:
    """Where either side is constant it is exactly 0, which rounding must not turn into a lead."""
    return pl.when(pl.min_horizontal(distinct) > 1).then(1 - actual / by_chance).otherwise(0.0)


QUADRATIC_KAPPA = Metric(
    "quadratic_kappa", "Quadratic kappa",
    "Agreement beyond chance, where an error costs the square of its steps; any constant scores 0.",
    "1 − mean (ŷ − y)² / the same over all pairs of an observed and a predicted grade",
    lambda cases, squares, chance_squares, observed_grades, predicted_grades: _kappa(
        cases * squares, chance_squares, observed_grades, predicted_grades
    ),
    basis="grades", bounds=(-1, 1),
    undefined=(Note(lambda grades: grades < 2, "only one class is observed and predicted"),),
    remarks=(
        Note(lambda observed_grades: observed_grades < 2, "only one class is observed"),
        Note(lambda predicted_grades: predicted_grades < 2, "only one class is predicted"),
    ),
)  # fmt: skip
LINEAR_KAPPA = replace(
    QUADRATIC_KAPPA,
    key="linear_kappa",
    title="Linear kappa",
    meaning="Agreement beyond chance, where an error costs its steps; any constant scores 0.",
    definition="1 − mean |ŷ − y| / the same over all pairs of an observed and a predicted grade",
    value=lambda cases, gaps, chance_gaps, observed_grades, predicted_grades: _kappa(
        cases * gaps, chance_gaps, observed_grades, predicted_grades
    ),
)
PENALTIES = {
    QUADRATIC_KAPPA: Penalty(
        "squares",
        "chance_squares",
        lambda y, prediction: steps_above(y, prediction) ** 2,
        _squares_to_all,
    ),
    LINEAR_KAPPA: Penalty("gaps", "chance_gaps", TOTALS["steps"].term, _steps_to_all),
}

CLASS_MAE = Metric(
    "class_mae", "Error in steps",
    "The mean number of steps between the predicted and the observed grade.",
    "Σ |ŷ − y| / n",
    lambda steps, weight: steps / weight,
    better="lower", bounds=(0, inf), scale="log",
)  # fmt: skip
CLASS_BIAS = Metric(
    "class_bias", "Bias in steps",
    "The mean of the predicted less the observed grade; above 0, the grades given are too high.",
    "Σ (ŷ − y) / n",
    lambda net_steps, weight: net_steps / weight,
    better="closer", ideal=0, bounds=(-inf, inf), scale="linear",
)  # fmt: skip
WITHIN_ONE = replace(
    multiclass.ACCURACY,
    key="within_one",
    title="Within one step",
    meaning="The share of cases whose predicted grade is the observed one or next to it.",
    definition="cases with |ŷ − y| ≤ 1 / n",
    value=lambda near, weight: near / weight,
)
RPS = replace(
    binary.BRIER,
    key="rps",
    title="RPS",
    meaning="The ranked probability score: the squared error of the cumulative probabilities, so "
    "that probability costs more the further it lies from the observed grade.",
    definition="Σᵢ Σⱼ (Δᵢⱼ − Pᵢⱼ)² / (n (k − 1))",
    value=lambda ranked_error, weight: ranked_error / weight,
)

METRICS = (
    QUADRATIC_KAPPA, LINEAR_KAPPA, CLASS_MAE, WITHIN_ONE, CLASS_BIAS, RPS, *multiclass.METRICS,
)  # fmt: skip
