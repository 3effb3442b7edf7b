"""Divide the validated rows among the models."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from evalreport.cases import Model, Notice
from evalreport.errors import InputError
from evalreport.read.coded import coded
from evalreport.read.groupings import Groups, ranked
from evalreport.read.limits import MAX_MODELS
from evalreport.read.log import Log
from evalreport.read.table import Table
from evalreport.read.wanted import Column, ModelSpec

CASE = "case"
_MODEL = "model"
_SERIOUS_SHARE = 0.05


@dataclass(frozen=True)
class Rows:
    """The evaluated or the reference rows.

    `shared` has the columns that describe a case, `outputs` those of each model side by side, and
    `stack` the model of each row where models are stacked.
    """

    shared: pl.DataFrame
    outputs: Sequence[pl.DataFrame]
    stack: pl.Series | None

    def filter(self, mask: pl.Series) -> "Rows":
        if mask.all():
            return self
        stack = None if self.stack is None else self.stack.filter(mask)
        return Rows(self.shared.filter(mask), [f.filter(mask) for f in self.outputs], stack)

    def by_model(self, models: int) -> list[pl.DataFrame]:
        """Each model's rows. Side by side, models that scored every row share their columns."""
        if self.stack is None:
            return [self._scored_by(frame) for frame in self.outputs]
        frame = self.shared.hstack(self.outputs[0]).hstack([self.stack.alias(_MODEL)])
        parts = frame.partition_by(_MODEL, as_dict=True, include_key=False)
        return [parts.get((i,), frame.drop(_MODEL).clear()) for i in range(models)]

    def _scored_by(self, outputs: pl.DataFrame) -> pl.DataFrame:
        frame, mask = self.shared.hstack(outputs), scored(outputs)
        return frame if mask.all() else frame.with_row_index(CASE).filter(mask)


def scored(outputs: pl.DataFrame) -> pl.Series:
    """The rows that have every one of a model's columns."""
    first, *others = outputs
    mask = first.is_not_null()
    for series in others:
        if series.has_nulls():
            mask &= series.is_not_null()
    return mask


def stacked_models(table: Table, column: Column) -> Groups:
    """The model of each row, with the models in order of first appearance."""
    names = coded(table, column, MAX_MODELS, "models; is it an id or a segment?")
    if None in names.texts.values():
        table.refuse(names.where(lambda name: name is None), column, "but each row needs a model")
    order = [names.texts[code] for code in names.codes.unique(maintain_order=True)]
    return ranked(names, lambda present: sorted(present, key=order.index))


def in_case_order(frame: pl.DataFrame, cases: int) -> pl.DataFrame:
    """A stacked model's rows in the order that all share."""
    if not frame[CASE].is_sorted():
        frame = frame.sort(CASE)
    return frame.drop(CASE) if frame.height == cases else frame


def build_models(
    names: Sequence[str],
    specs: Sequence[ModelSpec],
    frames: Sequence[pl.DataFrame],
    references: Sequence[pl.DataFrame] | None,
    cases: int | None,
    log: Log,
) -> tuple[Model, ...]:
    """`cases` is the number that any model scored, where models are paired."""
    models = []
    for i, (name, spec, frame) in enumerate(zip(names, specs, frames, strict=True)):
        reference = references[i].drop(CASE, strict=False) if references else None
        if frame.is_empty():
            raise InputError(f"the model `{name}` scored none of the evaluated rows", spec.key)
        if reference is not None and reference.is_empty():
            reference = None
            text = f"`{name}` has no reference row with both a target and a prediction."
            log.notices.append(Notice("warning", text, name))
        if cases and frame.height < cases:
            text = (
                f"Uneven coverage: `{name}` scored {frame.height:,} of {cases:,} cases. It is "
                "measured on those, and compared on the cases that both models scored."
            )
            log.notices.append(notice_of_loss(text, 1 - frame.height / cases, name))
        threshold = spec.threshold if "score" in frame.columns else None
        models.append(Model(name, frame, reference, threshold))
    return tuple(models)


def notice_of_loss(text: str, share: float, model: str | None = None) -> Notice:
    return Notice("warning" if share > _SERIOUS_SHARE else "note", text, model)
