"""A spreadsheet's row of totals, which would pass for one huge case."""

import math
from typing import Any

import polars as pl

from evalreport.errors import InputError
from evalreport.read.table import Table
from evalreport.read.wanted import Column
from evalreport.read.workspace import ROW


def refuse_totals(
    table: Table, target: Column, y: pl.Expr, scored: Table, prediction: pl.Expr
) -> None:
    """`scored` has the rows of the table, and those whose target is not known."""
    if table.height < 5 or not (total := _total(table, y)):
        return
    # In a handful of counts, one can be the sum of the others by chance.
    towers = table.height > 10 and table.count(y.abs() >= abs(total) / 3) == 1
    is_perfect = scored.height == table.count(prediction == y)
    if towers or (_total(scored, prediction) and not is_perfect):
        last = max(filter(None, table.each(_last, pl.col(ROW))))
        raise InputError(
            f"{table.place(last)}: `{target.name}` is the sum of the rows above, so this "
            "looks like a row of totals; remove it or, if it is a case, move it up",
            target.key,
        )


def _total(table: Table, values: pl.Expr) -> float | None:
    """The last value, if it is the sum of the others."""
    ends = table.each(lambda part: [part[:-1].sum(), _last(part)] if len(part) else [], values)
    *others, last = (value for end in ends for value in end)
    if last and math.isclose(last, sum(filter(None, others)), rel_tol=1e-5):
        return float(last)
    return None


def _last(values: pl.Series) -> Any:
    return values[-1] if len(values) else None
