"""How much each row counts: its weight, its frequency and its exposure."""

from collections.abc import Sequence
from functools import reduce
from operator import mul

import polars as pl

from evalreport.cases import Notice
from evalreport.errors import InputError
from evalreport.read.limits import MAX_FREQUENCY, MAX_WEIGHT
from evalreport.read.log import Log
from evalreport.read.numbers import numbers
from evalreport.read.table import Table
from evalreport.read.wanted import Column, Roles

_AGGREGATED_ROWS = 100_000
"""A longer table is not looked at for signs of being aggregated."""


def rows_that_count(table: Table, key: str, column: Column, known: pl.Series) -> pl.Series:
    """The rows whose value under this key is not 0. A row that has a target needs a value."""
    values = numbers(table, column)
    table.refuse(values.is_null() & known, column, f"but each row needs its {key}; 0 leaves it out")
    table.refuse(values < 0, column, f"but the {key} cannot be negative")
    if key == "frequency":
        advice = "but a frequency is a whole number of cases; relative weights go under `weight`"
        table.refuse(values != values.floor(), column, advice)
        table.refuse(values > MAX_FREQUENCY, column, f"over the limit of {MAX_FREQUENCY:g} cases")
    largest = values.max()
    if isinstance(largest, float) and largest and not 1 / MAX_WEIGHT <= largest <= MAX_WEIGHT:
        raise InputError(
            f"the largest {key} in `{column.name}` is {largest:.3g}, outside the limits of "
            f"{1 / MAX_WEIGHT:g} to {MAX_WEIGHT:g}; weights are relative, so divide them by it",
            column.key,
        )
    return (values != 0).fill_null(True)


def weighted(table: Table, roles: Roles, y: pl.Series) -> dict[str, pl.Series]:
    """The columns `y`, `w` and `f` of `cases.Model`."""
    # Only a row that awaits its outcome can lack a value, and it then counts as a typical row.
    factors = {
        key: numbers(table, column).cast(pl.Float64) for key, column in roles.factors.items()
    }
    factors = {
        key: values.fill_null(values.quantile(0.5, "lower")) if values.has_nulls() else values
        for key, values in factors.items()
    }
    columns = {"y": y / factors["exposure"] if roles.exposure else y}
    if factors:
        columns["w"] = reduce(mul, factors.values())
    if roles.frequency:
        columns["f"] = factors["frequency"]
    return columns


def doubt_weights(roles: Roles, frames: Sequence[pl.DataFrame], log: Log) -> None:
    """Point to `frequency` where the models' rows look like the cells of an aggregated table."""
    rows = frames[0]
    if not roles.weight or len(roles.factors) > 1 or roles.ids or rows.height > _AGGREGATED_ROWS:
        return
    w = rows["w"]
    if (w != w.floor()).any() or w.n_unique() < 3 or w.sum() < 2 * len(w):
        return
    if all(frame.drop("y", "w").n_unique() > 0.9 * frame.height for frame in frames):
        return
    text = (
        f"The weights in `{roles.weight.name}` look like counts of cases. Weights are relative, so "
        f"the intervals rest on {rows.height:,} rows. If the rows stand for {w.sum():,.0f} cases, "
        "give the column as `frequency`."
    )
    each_cell_once = rows.drop("w").n_unique() == rows.height
    clause = "the weights look like counts, which belong under `frequency`"
    log.notices.append(Notice("warning" if each_cell_once else "note", text, clause=clause))
