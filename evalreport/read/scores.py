"""A binary model's score, checked against what the config says that it is."""

import re
from collections.abc import Iterator

import polars as pl

from evalreport.cases import Notice
from evalreport.read.assemble import stacked_models
from evalreport.read.model_specs import ModelSpec
from evalreport.read.probabilities import leaves_unit_range
from evalreport.read.table import Table, count
from evalreport.read.wanted import Column
from evalreport.results.numbers import plural

_MOST_CODES = 5
_FEW_ROWS = 0.01
_NINES = re.compile(r"-?9+\.9+")


def checked_score(table: Table, column: Column, values: pl.Series, spec: ModelSpec) -> pl.Series:
    """The column's values, turned so that higher means the event."""
    if spec.score_type in (None, "probability") and leaves_unit_range(values):
        if spec.score_type:
            complaint = "but with `score_type: probability` it must lie between 0 and 1"
            table.refuse(~values.is_between(0, 1), column, complaint)
        for model, scores in _by_model(table, values, spec):
            if leaves_unit_range(scores):
                _tell_of_strays(table, column, scores, model)
    # Subtracted from 0, a 0 does not become -0.
    return 0 - values if spec.score_direction == "lower" else values


def _by_model(table: Table, values: pl.Series, spec: ModelSpec) -> Iterator[tuple[str, pl.Series]]:
    """Each model's name and scores. Of stacked models, the others' rows are null."""
    if spec.stacked_by is None:
        yield spec.name, values
        return
    stack = stacked_models(table, spec.stacked_by)
    for code, name in enumerate(stack.labels):
        yield name, values.set(stack.codes != code, None)


def _tell_of_strays(table: Table, column: Column, values: pl.Series, model: str) -> None:
    """A few values must not turn a model's probabilities into a ranking score unseen."""
    outside = ~values.is_between(0, 1)
    strays = values.filter(outside)
    are_few = len(strays) <= _FEW_ROWS * values.count()
    if codes := _codes(strays):
        fractions = values.filter(values.is_between(0, 1, closed="none")).n_unique()
        # Points in halves or quarters also leave 0 to 1 in whole numbers, but are as coarse inside.
        if fractions > 2 * codes or (fractions and are_few):
            table.refuse(
                outside,
                column,
                "which looks like a code for a missing score among probabilities; leave such "
                "cells empty or, if it is a real score, set `score_type: ranking`",
            )
    if are_few:
        text = (
            f"`{column.name}` lies within 0 to 1 in all but {plural(count(outside), 'row')}, "
            f"starting with {strays[0]} at {table.place(outside.arg_true()[0])}. That makes it a "
            "ranking score, without probability metrics. Correct the values, or confirm it with "
            "`score_type: ranking`."
        )
        table.log.notices.append(Notice("note", text, model))


def _codes(strays: pl.Series) -> int:
    """The number of distinct values, if they are few and all like -1, 999 or 99.9; else 0."""
    if strays.head(1000).n_unique() > _MOST_CODES:
        return 0
    distinct = strays.unique().cast(pl.String).to_list()
    return len(distinct) if len(distinct) <= _MOST_CODES and all(map(_is_code, distinct)) else 0


def _is_code(text: str) -> bool:
    """A 2 or a 3 is as likely to be the top of a real score."""
    value = float(text)
    return bool(_NINES.fullmatch(text)) or (value.is_integer() and not 0 < value < 9)
