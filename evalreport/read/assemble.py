"""Divide the validated rows among the models."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import and_, or_

import polars as pl

from evalreport.cases import Grouping, Model, Notice
from evalreport.errors import InputError
from evalreport.read.coded import coded
from evalreport.read.groupings import Groups, ranked
from evalreport.read.identity import cluster_codes, cluster_columns, identifiers
from evalreport.read.limits import MAX_MODELS
from evalreport.read.log import Log
from evalreport.read.model_specs import ModelSpec
from evalreport.read.pairing import stacked_cases
from evalreport.read.table import Table
from evalreport.read.wanted import Column, Roles

_CASE = "case"
_MODEL = "model"


@dataclass(frozen=True)
class Rows:
    """Validated rows, in the order of `table`.

    `shared` has the columns that describe a case, `outputs` those of each model side by side, and
    `stack` the model of each row where models are stacked.
    """

    table: Table
    shared: pl.DataFrame
    outputs: Sequence[pl.DataFrame]
    stack: Groups | None

    def predicted(self) -> pl.Series:
        """The rows that any model scored."""
        return reduce(or_, map(_scored, self.outputs))

    def keep(self, mask: pl.Series) -> "Rows":
        if mask.all():
            return self
        stack = self.stack and replace(self.stack, codes=self.stack.codes.filter(mask))
        outputs = [frame.filter(mask) for frame in self.outputs]
        return Rows(self.table.keep(mask), self.shared.filter(mask), outputs, stack)

    def with_columns(self, columns: dict[str, pl.Series]) -> "Rows":
        return replace(self, shared=self.shared.hstack([s.alias(n) for n, s in columns.items()]))

    def with_clusters(self, columns: Sequence[Column], cases: pl.Series | None = None) -> "Rows":
        if not columns:
            return self
        return self.with_columns({"cluster": cluster_codes(self.table, columns, cases)})

    def by_model(self) -> list[pl.DataFrame]:
        """Each model's rows. Side by side, models that scored every row share their columns."""
        if self.stack is None:
            return [self._scored_by(frame) for frame in self.outputs]
        frame = self.shared.hstack([*self.outputs[0], self.stack.codes.alias(_MODEL)])
        parts = frame.partition_by(_MODEL, as_dict=True, include_key=False)
        return [parts.get((i,), frame.drop(_MODEL).clear()) for i in range(len(self.stack.labels))]

    def _scored_by(self, outputs: pl.DataFrame) -> pl.DataFrame:
        frame, mask = self.shared.hstack(outputs), _scored(outputs)
        return frame if mask.all() else frame.with_row_index(_CASE).filter(mask)


def _scored(outputs: pl.DataFrame) -> pl.Series:
    """The rows that have every one of a model's columns."""
    gappy = [series for series in outputs if series.has_nulls()] or [outputs.to_series()]
    return reduce(and_, (series.is_not_null() for series in gappy))


def stacked_models(table: Table, column: Column) -> Groups:
    """The model of each row, with the models in order of first appearance."""
    names = coded(table, column, MAX_MODELS, "models; is it an id or a segment?")
    if None in names.texts.values():
        table.refuse(names.where(lambda name: name is None), column, "but each row needs a model")
    order = [names.texts[code] for code in names.codes.unique(maintain_order=True)]
    return ranked(names, lambda present: sorted(present, key=order.index))


def build_models(
    rows: Rows,
    reference: Rows | None,
    roles: Roles,
    specs: Sequence[ModelSpec],
    groupings: Sequence[Grouping],
) -> tuple[Model, ...]:
    """`rows` has the groupings' columns."""
    cases, total = None, 0 if rows.stack else rows.table.height
    if rows.stack and roles.ids:
        titles = {"y": roles.target.name} | ({"w": roles.weight.name} if roles.weight else {})
        titles |= {grouping.column: grouping.name for grouping in groupings}
        facts = {title: rows.shared[column] for column, title in titles.items()}
        if roles.cluster:
            facts[roles.cluster.name] = identifiers(rows.table, [roles.cluster]).to_series()
        cases = stacked_cases(rows.table, roles, rows.stack.codes, facts)
        rows, total = rows.with_columns({_CASE: cases}), cases.n_unique()
    clusters = cluster_columns(rows.table, roles, cases)
    frames = rows.with_clusters(clusters, cases).by_model()
    if cases is not None:
        frames = [_in_case_order(frame, total) for frame in frames]
    if rows.stack:
        specs = [replace(specs[0], name=name) for name in rows.stack.labels]
    references = reference.with_clusters(clusters).by_model() if reference else [None] * len(specs)
    return tuple(
        _model(spec, frame, earlier, total, rows.table.log)
        for spec, frame, earlier in zip(specs, frames, references, strict=True)
    )


def _in_case_order(frame: pl.DataFrame, cases: int) -> pl.DataFrame:
    """A stacked model's rows in the order that all share."""
    if not frame[_CASE].is_sorted():
        frame = frame.sort(_CASE)
    return frame.drop(_CASE) if frame.height == cases else frame


def _model(
    spec: ModelSpec, rows: pl.DataFrame, reference: pl.DataFrame | None, cases: int, log: Log
) -> Model:
    """`cases` is the number that any model scored, or 0 where models are not paired."""
    name = spec.name
    if rows.is_empty():
        raise InputError(
            f"the model `{name}` scored none of the evaluated rows; fill its column, or leave the "
            "model out",
            spec.key or ("model_column",),
        )
    if rows.height < cases:
        text = (
            f"Uneven coverage: `{name}` scored {rows.height:,} of {cases:,} cases. It is "
            "measured on those, and compared on the cases that both models scored."
        )
        log.notice_loss(text, 1 - rows.height / cases, name)
    if reference is not None and reference.is_empty():
        reference = None
        text = f"`{name}` has no reference row with both a target and a prediction."
        log.notices.append(Notice("warning", text, name))
    if reference is not None:
        reference = reference.drop(_CASE, strict=False)
    model = Model(name, rows, reference)
    return spec.with_score_settings(model) if "score" in rows.columns else model
