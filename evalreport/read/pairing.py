"""Match the rows of stacked models, and say where the rows of one case do not fit."""

from collections.abc import Mapping, Sequence

import polars as pl

from evalreport.engine import Rows, run
from evalreport.engine.sorting import sorted_by_code
from evalreport.errors import InputError
from evalreport.read.limits import MAX_MODELS
from evalreport.read.matching import FIRST, with_first
from evalreport.read.table import Table
from evalreport.read.wanted import Column, Roles
from evalreport.read.workspace import ROW

CASE, MODEL, USED = "case", "model", "used"


def by_case(rows: Rows, keys: Sequence[str]) -> Rows:
    """The rows of each case next to each other, in their order, with the first `ROW` as `CASE`."""

    def in_order(part: pl.LazyFrame) -> pl.LazyFrame:
        frame = run(with_first(part, keys).drop(keys))
        frame = frame.with_columns(frame[ROW].gather(frame[FIRST]).alias(CASE))
        return sorted_by_code(frame, FIRST, frame.height).drop(FIRST).lazy()

    return rows.together(*keys).map(in_order)


def begins_case() -> pl.Expr:
    return pl.col(CASE).ne_missing(pl.col(CASE).shift())


def check_cases(rows: Rows, table: Table, roles: Roles, facts: Mapping[str, str]) -> None:
    """Stop where a model has a case twice, or the `USED` rows of a case differ in a fact.

    The rows are `by_case`. `facts` has their columns, by the names that the user knows.
    """
    index = pl.int_range(pl.len(), dtype=pl.UInt32)
    first, row = pl.col(FIRST), pl.col(ROW)
    cases = rows.filter(USED).with_columns(
        pl.when(begins_case()).then(index).forward_fill().alias(FIRST)
    )
    entry = first.cast(pl.Int64) * MAX_MODELS + pl.col(MODEL)
    faults = [~entry.is_first_distinct()]
    faults += [differs(pl.col(c), pl.col(c).gather(first), rows.schema[c]) for c in facts.values()]
    found = cases.select(*(row.filter(bad).min().alias(str(i)) for i, bad in enumerate(faults)))
    again, *differing = found.collect().min().row(0)
    if again is not None:
        raise duplicate(table, roles.case, again, earlier_row(cases, again, CASE, MODEL))
    for what, at in zip(facts, differing, strict=True):
        if at is not None:
            raise disagreeing(what, roles, table, at, table.place(earlier_row(cases, at, CASE)))


def earlier_row(rows: Rows, row: int, *keys: str, position: str = ROW) -> int:
    """The position of the first row in its partition that has the keys of this one."""
    firsts = rows.select(pl.col(position).first().over(keys).filter(pl.col(position) == row))
    return int(firsts.collect().item())


def differs(ours: pl.Expr, theirs: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    """Where both have a value and the values differ. One file may have kept fewer digits."""
    if dtype.is_float():
        return (ours != theirs) & ((ours - theirs).abs() > 1e-6 * ours.abs())
    return ours != theirs


def disagreeing(what: str, roles: Roles, table: Table, row: int, other: str) -> InputError:
    return InputError(
        f"the case with {name_case(table, row, roles.ids)} has one `{what}` at {other} and "
        f"another at {table.place(row)}; the models must agree on it. If these are different "
        "cases, add the column that tells them apart to `id`",
        ("id",),
    )


def duplicate(table: Table, columns: Sequence[Column], row: int, earlier: int) -> InputError:
    return InputError(
        f"{table.place(row)}: the case with {name_case(table, row, columns)} is also at "
        f"{table.place(earlier)}, so its rows cannot be paired; remove one, or add the column "
        "that tells them apart to `id`",
        ("id",),
    )


def name_case(table: Table, row: int, columns: Sequence[Column]) -> str:
    return ", ".join(f"{column.name} `{table.cell(column, row)}`" for column in columns)
