"""Models that choose a grade on an ordered scale, or give each grade a probability."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING

import polars as pl

from evalreport.metrics import Metric, ordinal
from evalreport.tasks.multiclass import Multiclass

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


class Ordinal(Multiclass):
    name = "ordinal"
    ordered = True

    metrics = ordinal.METRICS
    totals = ordinal.TOTALS
    primary = ("rps", "quadratic_kappa")
    headline = ("rps", "quadratic_kappa", "linear_kappa", "class_mae", "within_one", "accuracy")
    strength = ("class_mae",)
    relative = "linear_kappa"
    by_case = "class_mae"
    naive = ("rps", "class_mae", "rase", "log_loss")
    judged = ("rps", "quadratic_kappa", "linear_kappa", "auc_ovr_macro", "log_loss", "sensitivity")
    tie_breaks = ("rps", "log_loss")

    symbols = (
        "y and ŷ are the positions of the observed and the predicted grade among the k grades. pᵢⱼ "
        "is the probability of grade j in case i, and δᵢⱼ is 1 for the observed grade; Pᵢⱼ and Δᵢⱼ "
        "are their sums up to grade j."
    )
    remarks = """\
Without `prediction`, the predicted grade is the most probable, the lowest winning a tie.
[Ordinal models](../ordinal.md) says how the order and the steps are set."""
    sample_check = "{metric: quadratic_kappa, min: 0.7}"

    def refine(
        self, entries: list[Entry], pool: Pool, target: Candidate, distributions: list[Distribution]
    ) -> list[Entry] | None:
        from evalreport.starter.scales import on_a_scale

        if entries[0].value != Multiclass.name:
            return None
        return on_a_scale(self.name, entries, pool, target, distributions)

    def expression_columns(self, inputs: Inputs, metric: Metric) -> dict[str, pl.Expr]:
        y, prediction, probabilities = inputs.grades()
        columns = {"y": y, "prediction": prediction}
        if probabilities:
            columns["ranked_distance"] = ordinal.ranked_distance(y, probabilities)
        return columns

    def read(
        self, config: Config, table: Table, target: Column, models: Sequence[Sourced]
    ) -> Outputs:
        from evalreport.read.order import ordered_classes
        from evalreport.read.outputs import read_labels

        in_order = partial(ordered_classes, config.classes)
        return read_labels(config, table, target, models, has_event=False, classes_of=in_order)

    def prepare(self, subject: Subject, model: Model, plan: Plan) -> Subject:
        subject = super().prepare(subject, model, plan)
        return subject.mapped(partial(_ranked, k=plan.k)) if subject.has("score") else subject

    def constant_model(self, rows: Rows, k: int) -> Constant:
        """It predicts the median grade, and each metric is shown for its own best constant."""
        import numpy as np

        from evalreport.engine.divisions import Division
        from evalreport.engine.totals import weights_in

        constant, sizes = super().constant_model(rows, k), weights_in(rows, Division("y", k))
        shares = sizes / sizes.sum()
        up_to = shares.cumsum()[:-1]
        # A grade is above the cuts before it, and at or below the others.
        below, above = np.append(0, up_to**2), np.append((1 - up_to) ** 2, 0)
        distances = (below.cumsum() + above[::-1].cumsum()[::-1]) / max(k - 1, 1)
        said = {
            "prediction": pl.lit(int((up_to < 0.5 - 1e-12).sum()), rows.schema["y"]),
            "ranked_distance": pl.lit(pl.Series(distances)).gather(pl.col("y")),
        }
        best = {
            "quadratic_kappa": 0.0,
            "linear_kappa": 0.0,
            "within_one": min(np.convolve(shares, np.ones(3))[1:-1].max(), 1.0),
            "accuracy": shares.max(),
            "misclassification_rate": 1 - shares.max(),
        }
        return constant._replace(
            rows=constant.rows.with_columns(**said),
            few=constant.few.with_columns(**said),
            known={**constant.known, **best},
        )

    def exhibits(self, request: Request) -> Iterable[tuple[str, pl.DataFrame]]:
        from evalreport.measure.exhibits import grading

        return *super().exhibits(request), *grading.exhibits(request)

    def finders(self) -> Sequence[ModelFinder]:
        from evalreport.judge.findings import agreement, classes, grading, skill

        by_auc = partial(
            skill.find_chance,
            pair="a case of a grade over any other case",
            advice=lambda *_: "Check that the probability columns belong to their grades.",
        )
        return (
            partial(classes.find_lost_classes, evidence="classes"),
            classes.find_shifted_probability,
            partial(agreement.find_agreement, by_auc=by_auc),
            partial(
                skill.find_constant,
                says="the grades' frequencies",
                evidence="probabilities",
                losses=["rps"],
            ),
            agreement.find_constant_grade,
            grading.find_shunned_ends,
            grading.find_leaning,
            classes.find_weak_classes,
        )

    def sections(self) -> Sequence[SectionMaker]:
        from evalreport.render.sections.grading import grading

        return grading, *super().sections()


def _ranked(rows: Rows, k: int) -> Rows:
    probabilities = [pl.col(f"p{j}").cast(pl.Float64) for j in range(k)]
    distance = ordinal.ranked_distance(pl.col("y"), probabilities)
    return rows.beside(rows.select(ranked_distance=distance).stored())


TASK = Ordinal()
