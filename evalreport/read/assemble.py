"""Divide the validated rows among the models."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import and_, or_

import polars as pl

from evalreport.cases import Grouping, Model, Notice
from evalreport.engine import LocalEngine
from evalreport.engine import Rows as Partitioned
from evalreport.errors import InputError
from evalreport.read.coded import coded
from evalreport.read.groupings import Groups, plain_groups, ranked
from evalreport.read.identity import (
    cluster_codes,
    cluster_columns,
    first_rows,
    identifiers,
    row_numbers,
)
from evalreport.read.limits import MAX_MODELS
from evalreport.read.log import Log
from evalreport.read.model_specs import ModelSpec
from evalreport.read.numbers import numbers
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

    def most_of_one_model(self, mask: pl.Series) -> int:
        """How many of these rows there are or, if stacked, the most that one model has."""
        if self.stack is None:
            return int(mask.sum())
        return int(max(self.stack.codes.filter(mask).unique_counts(), default=0))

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


@dataclass(frozen=True)
class Divided:
    """The evaluated rows, and the reference rows.

    Of the scored ones, those that are not `used` are `pending`. `set_aside` marks the periods that
    await their outcomes.
    """

    rows: Rows
    used: pl.Series
    pending: pl.Series
    set_aside: pl.Series
    reference: Rows | None


def build_models(
    divided: Divided, roles: Roles, specs: Sequence[ModelSpec], groupings: Sequence[Grouping]
) -> tuple[Model, ...]:
    """The evaluated rows have the groupings' columns."""
    every, log = divided.rows, divided.rows.table.log
    rows = every.keep(divided.used)
    cases, total = None, 0 if rows.stack else rows.table.height
    if rows.stack and roles.ids:
        cases = stacked_cases(rows.table, roles, rows.stack.codes, _facts(rows, roles, groupings))
        rows, total = rows.with_columns({_CASE: cases}), cases.n_unique()
    clusters = cluster_columns(rows.table, roles, cases)
    ties = _ties(every.table, roles, clusters)
    rows = rows.with_columns({name: codes.filter(divided.used) for name, codes in ties.items()})
    if roles.repeat and not roles.ids:
        repeats = plain_groups(rows.table, roles.repeat).codes
        log.rows_per_id = len(repeats) / max(repeats.unique_counts())
    frames = rows.by_model()
    if cases is not None:
        frames = [_in_case_order(frame, total) for frame in frames]
    if rows.stack:
        specs = [replace(specs[0], name=name) for name in rows.stack.labels]

    nothing: Sequence[pl.DataFrame | None] = [None] * len(specs)
    references, pendings = nothing, nothing
    if earlier := divided.reference:
        references = earlier.with_columns(_ties(earlier.table, roles, clusters)).by_model()
    if divided.pending.any():
        pendings = every.with_columns(ties).keep(divided.pending).by_model()
    models, too_new = [], _too_new(divided)
    for spec, frame, reference, pending in zip(specs, frames, references, pendings, strict=True):
        if spec.name in too_new:
            text = f"`{spec.name}` is left out: all its rows are in periods that await outcomes."
            log.notices.append(Notice("warning", text))
        else:
            models.append(_model(spec, frame, reference, pending, total, log))
    return tuple(models)


def _too_new(divided: Divided) -> set[str]:
    """The stacked models that have rows, but only in periods that await their outcomes."""
    stack = divided.rows.stack
    if stack is None or not divided.set_aside.any():
        return set()
    waiting, due = (
        set(stack.codes.filter(rows).unique()) for rows in (divided.set_aside, ~divided.set_aside)
    )
    return {stack.labels[code] for code in waiting - due}


def _facts(rows: Rows, roles: Roles, groupings: Sequence[Grouping]) -> dict[str, pl.Series]:
    """What the stacked rows of one case must agree on, by the name that the user knows."""
    facts = {roles.target.name: rows.shared["y"]}
    facts |= {column.name: numbers(rows.table, column) for column in roles.factors.values()}
    facts |= {grouping.name: rows.shared[grouping.column] for grouping in groupings}
    if roles.cluster:
        facts[roles.cluster.name] = identifiers(rows.table, [roles.cluster]).to_series()
    return facts


def _ties(table: Table, roles: Roles, clusters: Sequence[Column]) -> dict[str, pl.Series]:
    """The column that says which rows are not independent, if there is one."""
    if clusters:
        return {"cluster": cluster_codes(table, clusters, roles)}
    if roles.repeat and (roles.frequency or not roles.ids):
        return {"repeat": plain_groups(table, roles.repeat).codes}
    return {}


def population(divided: Divided, roles: Roles, models: Sequence[Model]) -> pl.DataFrame:
    """The frame that `Cases.population` describes."""
    rows = divided.rows
    frame = rows.shared.with_columns(set_aside=divided.set_aside)
    if rows.stack is None:
        return frame
    if not roles.ids:
        positions = {model.name: i for i, model in enumerate(models)}
        lookup = pl.Series([positions.get(name) for name in rows.stack.labels], dtype=pl.UInt8)
        return frame.with_columns(model=lookup.gather(rows.stack.codes)).drop_nulls(_MODEL)
    if all(model.scored is None for model in models) and frame.height == sum(
        model.rows.height for model in models
    ):
        return frame.filter(rows.stack.codes == 0)
    keys = identifiers(rows.table, roles.case).with_columns(known=frame["y"].is_not_null())
    return frame.filter(first_rows(keys) == row_numbers(frame.height))


def _in_case_order(frame: pl.DataFrame, cases: int) -> pl.DataFrame:
    """A stacked model's rows in the order that all share."""
    if not frame[_CASE].is_sorted():
        frame = frame.sort(_CASE)
    return frame.drop(_CASE) if frame.height == cases else frame


def _model(
    spec: ModelSpec,
    rows: pl.DataFrame,
    reference: pl.DataFrame | None,
    pending: pl.DataFrame | None,
    cases: int,
    log: Log,
) -> Model:
    """`cases` is the number that any model scored, or 0 where models are not paired."""
    name = spec.name
    if rows.is_empty():
        raise InputError(
            f"the model `{name}` scored none of the evaluated rows that have a target; fill in its "
            "rows, or leave the model out",
            spec.key or ("model_column",),
        )
    if rows.height < cases:
        text = (
            f"Uneven coverage: `{name}` scored {rows.height:,} of {cases:,} cases. It is "
            "measured on those, and compared on the cases that both models scored."
        )
        clause = f"it scored only {rows.height:,} of {cases:,} cases"
        log.notice_loss(text, 1 - rows.height / cases, name, clause)
    if reference is not None and reference.is_empty():
        reference = None
        text = f"`{name}` has no reference row with both a target and a prediction."
        log.notices.append(Notice("warning", text, name))
    if reference is not None:
        reference = reference.drop(_CASE, strict=False)
    if pending is not None:
        pending = pending.drop(_CASE, strict=False) if pending.height else None
    engine, scored = LocalEngine(), None
    if _CASE in rows.columns:
        every = pl.DataFrame({_CASE: row_numbers(cases)})
        every = every.join(rows, _CASE, "left", maintain_order="left").drop(_CASE)
        scored = _parted(every.select(scored=pl.col("y").is_not_null()))
        own = _parted(every).filter(pl.col("y").is_not_null())
    else:
        own = _parted(rows)
    earlier, later = (None if f is None else engine.of_frame(f) for f in (reference, pending))
    model = Model(name, own, earlier, later, scored)
    return spec.with_score_settings(model) if "score" in rows.columns else model


def _parted(frame: pl.DataFrame) -> Partitioned:
    engine = LocalEngine()
    size = engine.rows_for(1)
    starts = range(0, frame.height, size)
    return engine.of_partitions([engine.store.keep(frame.slice(i, size).rechunk()) for i in starts])
