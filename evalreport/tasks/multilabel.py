"""Models that give a case any number of labels, such as tags, or give each label a probability."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING

import polars as pl

from evalreport.metrics import Metric, multilabel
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
    from evalreport.read.arranged import Reading
    from evalreport.read.outputs import Outputs
    from evalreport.read.table import Table
    from evalreport.read.task import Sourced
    from evalreport.read.wanted import Column
    from evalreport.render.sections import SectionMaker
    from evalreport.starter.columns import Candidate, Pool
    from evalreport.starter.distributions import Distribution
    from evalreport.starter.entries import Entry


class Multilabel(Task):
    name = "multilabel"
    outcome = "labels"

    metrics = multilabel.METRICS
    totals = multilabel.TOTALS
    class_nouns = "label", "labels"
    per_class = multilabel.PER_LABEL
    primary = strength = naive = ("f1_micro",)
    by_case = "f1_micro"
    headline = (
        "f1_micro", "precision_micro", "recall_micro", "f1_macro", "hamming_loss", "exact_match",
    )  # fmt: skip
    judged = ("recall_micro", "sensitivity")

    symbols = "k is the number of labels, and TP, FP and FN are one label's counts of cases."
    remarks = """\
In a macro mean, a label's undefined value counts as 0. A label that is neither observed nor
predicted in a group is left out of that group's mean. See [Multilabel models](../multilabel.md)."""
    sample_check = "{metric: f1_micro, min: 0.7}"

    def claim(self, pool: Pool) -> tuple[Candidate, list[Entry]] | None:
        from evalreport.starter.label_sets import claim_labels

        return claim_labels(pool, self.name)

    def propose(
        self, pool: Pool, target: Candidate, distributions: list[Distribution]
    ) -> list[Entry]:
        """No plain column is a target of this task, so `claim` has proposed all."""
        return []

    def expression_columns(self, inputs: Inputs, metric: Metric) -> dict[str, pl.Expr]:
        from evalreport.expr.labels import label_columns

        return label_columns(inputs)

    def read(
        self, config: Config, table: Table, target: Column, models: Sequence[Sourced]
    ) -> Outputs:
        from evalreport.read.label_sets import read_label_sets

        return read_label_sets(config, table, target, models)

    def arrange(self, reading: Reading) -> None:
        from evalreport.read.late_labels import refuse_late_blanks

        refuse_late_blanks(reading)

    def prepare(self, subject: Subject, model: Model, plan: Plan) -> Subject:
        from evalreport.measure.estimators.labels import marked

        return subject.mapped(marked)

    def constant_model(self, rows: Rows, k: int) -> Constant:
        from evalreport.measure.exhibits.labels import constant_labels

        return constant_labels(rows, k)

    def exhibits(self, request: Request) -> Iterable[tuple[str, pl.DataFrame]]:
        from evalreport.measure.exhibits import labels

        return labels.exhibits(request)

    def finders(self) -> Sequence[ModelFinder]:
        from evalreport.judge.findings import classes, labels

        return (
            partial(classes.find_lost_classes, evidence="classes"),
            labels.find_fixed_set,
            labels.find_better_fixed_sets,
            labels.find_weak_labels,
        )

    def sections(self) -> Sequence[SectionMaker]:
        from evalreport.render.sections import labels

        return labels.averages, labels.labels


TASK = Multilabel()
