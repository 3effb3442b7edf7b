"""Models that choose one of several classes, or give each a probability."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import polars as pl

from evalreport.metrics import Metric, multiclass
from evalreport.task import Task

if TYPE_CHECKING:
    from evalreport.expr.inputs import Inputs
    from evalreport.judge.statements import ModelFinder
    from evalreport.render.sections import SectionMaker
    from evalreport.starter.columns import Candidate, Pool
    from evalreport.starter.distributions import Distribution
    from evalreport.starter.entries import Entry


class Multiclass(Task):
    name = "multiclass"
    outcome = "class"

    metrics = multiclass.METRICS
    totals = multiclass.TOTALS
    per_class = multiclass.PER_CLASS
    primary = ("log_loss", "accuracy")
    headline = (
        "log_loss", "rase", "auc_ovr_macro", "misclassification_rate", "balanced_accuracy",
        "f1_macro",
    )  # fmt: skip
    strength = ("auc_ovr_macro", "balanced_accuracy")
    naive = ("rase", "log_loss", "misclassification_rate")
    level = "ece"
    judged = ("rase", "log_loss", "misclassification_rate", "sensitivity")
    auc = "auc_ovr_macro"
    tie_breaks = ("log_loss", "rase")

    symbols = (
        "k is the number of classes, pᵢⱼ is the probability of class j in case i, and δᵢⱼ is 1 for "
        "the observed class."
    )
    remarks = """\
Without `prediction`, the predicted class is the most probable, the first listed
winning a tie. In a macro or weighted mean of decisions, a class's undefined value counts as 0.

RASE runs from 0 to √(2/k), and uniform guessing scores √(k − 1)/k: 0.5, 0.4714 and 0.4330 for 2, 3
and 4 classes. Some texts give √((k − 1)/k), which omits the division by k; from 4 classes on that
exceeds the maximum, so every model would beat it. Uniform guessing is an easy bar when classes are
unbalanced, so the report sets the constant model's score beside it."""
    sample_check = "{metric: accuracy, min: 0.7}"

    def propose(
        self, pool: Pool, target: Candidate, distributions: list[Distribution]
    ) -> list[Entry]:
        from evalreport.starter.classifiers import propose_classifiers

        return propose_classifiers(self, pool, target, distributions)

    def expression_columns(self, inputs: Inputs, metric: Metric) -> dict[str, pl.Expr]:
        if not inputs.classes:
            y, prediction = inputs.labels()
            return {"y": y, "prediction": prediction}
        y, stored = inputs.class_position(), [column for column, _ in inputs.outputs]
        p_true, top = (
            multiclass.probability_of(y, inputs.probabilities),
            multiclass.most_probable(stored),
        )
        columns = {"y": y, "prediction": top, "p_true": p_true, "hit": top == y}
        columns["stated"] = pl.max_horizontal(stored)
        return columns | multiclass.summarise(y, p_true, inputs.probabilities)

    def finders(self) -> Sequence[ModelFinder]:
        from evalreport.judge.findings import classes, decisions, skill

        return (
            partial(classes.find_lost_classes, evidence="classes"),
            classes.find_shifted_probability,
            partial(
                skill.find_chance,
                pair="a case of a class over any other case",
                advice=lambda *_: "Check that the probability columns belong to their classes.",
            ),
            skill.find_uniform,
            partial(skill.find_constant, says="the class frequencies", evidence="probabilities"),
            decisions.find_majority,
            classes.find_weak_classes,
        )

    def sections(self) -> Sequence[SectionMaker]:
        from evalreport.render.sections import calibration, classes, decisions, ranking

        return (
            decisions.decisions_among_classes,
            classes.classes,
            ranking.ranking_of_classes,
            calibration.probabilities,
            partial(
                calibration.calibration,
                axes=("Probability of the top class", "Share that is right"),
                stated="the top class's probability",
            ),
        )


TASK = Multiclass()
