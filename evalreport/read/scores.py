"""A binary model's score, checked against what the config says that it is."""

import re
from collections.abc import Iterator

import polars as pl

from evalreport.cases import Notice
from evalreport.read.groupings import stacked_models
from evalreport.read.model_specs import ModelSpec
from evalreport.read.numbers import Numbers
from evalreport.read.table import Table
from evalreport.read.wanted import Column
from evalreport.results.numbers import plural

_MOST_CODES = 5
_FEW_ROWS = 0.01
_NINES = re.compile(r"-?9+\.9+")


def checked_score(table: Table, column: Column, found: Numbers, spec: ModelSpec) -> pl.Expr:
    """The column's values, turned so that higher means the event."""
    values = found.values
    if spec.score_type in (None, "probability") and found.leaves_unit_range:
        if spec.score_type:
            complaint = "but with `score_type: probability` it must lie between 0 and 1"
            table.refuse(~values.is_between(0, 1), column, complaint)
        for model, rows in _by_model(table, spec):
            _tell_of_strays(rows, column, values, model)
    # Subtracted from 0, a 0 does not become -0.
    return 0 - values if spec.score_direction == "lower" else values


def _by_model(table: Table, spec: ModelSpec) -> Iterator[tuple[str, Table]]:
    """Each model's name and rows."""
    if spec.stacked_by is None:
        yield spec.name, table
        return
    stack = stacked_models(table, spec.stacked_by)
    for code, name in enumerate(stack.labels):
        yield name, table.where(stack.codes == code)


def _tell_of_strays(table: Table, column: Column, values: pl.Expr, model: str) -> None:
    """A few values must not turn a model's probabilities into a ranking score unseen."""
    outside = ~values.is_between(0, 1)
    strays, scored = table.counts([outside, values.is_not_null()])
    if not strays:
        return
    are_few = strays <= _FEW_ROWS * scored
    if codes := _codes(table.where(outside).distinct(values, _MOST_CODES)):
        inside = table.where(values.is_between(0, 1, closed="none"))
        fractions = inside.distinct(values, 2 * codes)
        # Points in halves or quarters also leave 0 to 1 in whole numbers, but are as coarse inside.
        if fractions is None or (len(fractions) and are_few):
            table.refuse(
                outside,
                column,
                "which looks like a code for a missing score among probabilities; leave such "
                "cells empty or, if it is a real score, set `score_type: ranking`",
            )
    if are_few:
        first = table.first(outside)
        text = (
            f"`{column.name}` lies within 0 to 1 in all but {plural(strays, 'row')}, starting "
            f"with {table.at(first, values).item()} at {table.place(first)}. That makes it a "
            "ranking score, without probability metrics. Correct the values, or confirm it with "
            "`score_type: ranking`."
        )
        table.log.notices.append(Notice("note", text, model))


def _codes(distinct: pl.Series | None) -> int:
    """The number of values, if they are all like -1, 999 or 99.9; else 0."""
    texts = [] if distinct is None else distinct.cast(pl.String).to_list()
    return len(texts) if all(map(_is_code, texts)) else 0


def _is_code(text: str) -> bool:
    """A 2 or a 3 is as likely to be the top of a real score."""
    value = float(text)
    return bool(_NINES.fullmatch(text)) or (value.is_integer() and not 0 < value < 9)
