"""How much each row counts: its weight, its frequency and its exposure."""

from collections.abc import Sequence
from functools import reduce
from operator import mul

import polars as pl

from evalreport.cases import Notice
from evalreport.engine import Rows
from evalreport.engine.ordering import Ordering
from evalreport.errors import InputError
from evalreport.read.bins import values_at
from evalreport.read.limits import MAX_FREQUENCY, MAX_WEIGHT
from evalreport.read.log import Log
from evalreport.read.numbers import numbers
from evalreport.read.table import Table
from evalreport.read.view import EVERY_ROW, count_distinct
from evalreport.read.wanted import Column, Roles

_AGGREGATED_ROWS = 100_000
"""A longer table is not looked at for signs of being aggregated."""


def rows_that_count(table: Table, key: str, column: Column, known: pl.Expr) -> pl.Expr:
    """The rows whose value under this key is not 0. A row that has a target needs a value."""
    found = numbers(table, column)
    values, least, largest = found.values, found.low or 0, found.high or 0
    if found.missing:
        complaint = f"but each row needs its {key}; 0 leaves it out"
        table.refuse(values.is_null() & known, column, complaint)
    if least < 0:
        table.refuse(values < 0, column, f"but the {key} cannot be negative")
    if key == "frequency":
        advice = "but a frequency is a whole number of cases; relative weights go under `weight`"
        table.refuse(values != values.floor(), column, advice)
        table.refuse(values > MAX_FREQUENCY, column, f"over the limit of {MAX_FREQUENCY:g} cases")
    if largest and not 1 / MAX_WEIGHT <= largest <= MAX_WEIGHT:
        raise InputError(
            f"the largest {key} in `{column.name}` is {largest:.3g}, outside the limits of "
            f"{1 / MAX_WEIGHT:g} to {MAX_WEIGHT:g}; weights are relative, so divide them by it",
            column.key,
        )
    return EVERY_ROW if least else (values != 0).fill_null(True)


def weighted(table: Table, roles: Roles, y: pl.Expr) -> dict[str, pl.Expr]:
    """The columns `y`, `w` and `f` of `cases.Model`."""
    factors = {key: _filled(table, column) for key, column in roles.factors.items()}
    columns = {"y": y / factors["exposure"] if roles.exposure else y}
    if factors:
        columns["w"] = reduce(mul, factors.values())
    if roles.frequency:
        columns["f"] = factors["frequency"]
    return columns


def _filled(table: Table, column: Column) -> pl.Expr:
    """Only a row that awaits its outcome can lack a value, and it then counts as a typical row."""
    found = numbers(table, column)
    values = found.widened
    if not found.missing:
        return values
    given = table.where(values.is_not_null()).rows(value=values)
    (median,) = values_at(Ordering.of(given, "value"), [(given.height - 1) // 2])
    return values.fill_null(median)


def doubt_weights(roles: Roles, models: Sequence[Rows], log: Log) -> None:
    """Point to `frequency` where the models' rows look like the cells of an aggregated table."""
    if not roles.weight or len(roles.factors) > 1 or roles.ids:
        return
    if models[0].height > _AGGREGATED_ROWS:
        return
    rows = models[0].collect()
    w = rows["w"]
    if (w != w.floor()).any() or w.n_unique() < 3 or w.sum() < 2 * len(w):
        return
    cells = (own.select(pl.exclude("y", "w")) for own in models)
    if all(count_distinct(own) > 0.9 * own.height for own in cells):
        return
    text = (
        f"The weights in `{roles.weight.name}` look like counts of cases. Weights are relative, so "
        f"the intervals rest on {rows.height:,} rows. If the rows stand for {w.sum():,.0f} cases, "
        "give the column as `frequency`."
    )
    each_cell_once = rows.drop("w").n_unique() == rows.height
    clause = "the weights look like counts, which belong under `frequency`"
    log.notices.append(Notice("warning" if each_cell_once else "note", text, clause=clause))
