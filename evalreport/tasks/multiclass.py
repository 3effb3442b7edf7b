"""Models that choose one of several classes, or give each a probability."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import polars as pl

from evalreport.metrics import Metric, multiclass
from evalreport.metrics.expected import OF_CLASSES
from evalreport.task import Task

if TYPE_CHECKING:
    from evalreport.cases import Model
    from evalreport.config import Config
    from evalreport.engine import Rows
    from evalreport.expr.inputs import Inputs
    from evalreport.judge.statements import ModelFinder
    from evalreport.measure.exhibits.request import Request
    from evalreport.measure.plan import Plan
    from evalreport.measure.subjects import Subject
    from evalreport.measure.tables.baselines import Constant
    from evalreport.read.outputs import Outputs
    from evalreport.read.table import Table
    from evalreport.read.task import Sourced
    from evalreport.read.wanted import Column
    from evalreport.render.sections import SectionMaker
    from evalreport.starter.columns import Candidate, Pool
    from evalreport.starter.distributions import Distribution
    from evalreport.starter.entries import Entry


class Multiclass(Task):
    name = "multiclass"
    outcome = "class"

    metrics: tuple[Metric, ...] = multiclass.METRICS
    totals = multiclass.TOTALS
    per_class = multiclass.PER_CLASS
    expected = OF_CLASSES
    primary = ("log_loss", "accuracy")
    headline = (
        "log_loss", "rase", "auc_ovr_macro", "misclassification_rate", "balanced_accuracy",
        "f1_macro",
    )  # fmt: skip
    strength: tuple[str, ...] = ("auc_ovr_macro", "balanced_accuracy")
    naive: tuple[str, ...] = ("rase", "log_loss", "misclassification_rate")
    by_case = "misclassification_rate"
    level = "ece"
    judged: tuple[str, ...] = ("rase", "log_loss", "misclassification_rate", "sensitivity")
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

    def read(
        self, config: Config, table: Table, target: Column, models: Sequence[Sourced]
    ) -> Outputs:
        from evalreport.read.outputs import read_labels

        return read_labels(config, table, target, models, has_event=False)

    def prepare(self, subject: Subject, model: Model, plan: Plan) -> Subject:
        from evalreport.measure.subjects import summarised

        return subject.mapped(partial(summarised, k=plan.k)) if subject.has("score") else subject

    def constant_model(self, rows: Rows, k: int) -> Constant:
        from evalreport.engine import in_memory
        from evalreport.engine.divisions import Division
        from evalreport.engine.totals import weights_in
        from evalreport.measure.tables.baselines import Constant

        sizes = weights_in(rows, Division("y", k))
        shares, y = sizes / sizes.sum(), pl.col("y")
        # From the shares to certainty of each class. This spares a table of k classes by k.
        distances = (1 - shares) ** 2 + ((shares**2).sum() - shares**2)
        said = {
            "prediction": pl.lit(int(shares.argmax()), rows.schema["y"]),
            "p_true": pl.lit(pl.Series(shares)).gather(y),
            "distance": pl.lit(pl.Series(distances)).gather(y),
        }
        each = pl.DataFrame({"y": pl.Series(range(k), dtype=rows.schema["y"]), "w": sizes})
        known = {"auc_ovr_macro": 0.5, "balanced_accuracy": 1 / (sizes > 0).sum()}
        uniform = {"rase": multiclass.uniform_rase(k)}
        return Constant(
            rows.with_columns(**said), in_memory(each.with_columns(**said)), known, uniform
        )

    def exhibits(self, request: Request) -> Iterable[tuple[str, pl.DataFrame]]:
        from evalreport.measure.exhibits import classes

        return classes.exhibits(request)

    def levels(self, request: Request) -> Iterable[dict[str, Any]]:
        from evalreport.measure.tables import levels

        if request.subject.has("probability"):
            yield levels.of_forecast(request.subject.rows, request.plan)
            yield from levels.of_classes(request.subject.rows, request.classes, request.plan)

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
