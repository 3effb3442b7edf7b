"""Match the rows of models that are stacked or have their own files."""

from collections.abc import Mapping, Sequence

import polars as pl

from evalreport.cases import Notice
from evalreport.config import Time
from evalreport.errors import InputError
from evalreport.read.identity import dense, first_rows, identifiers, row_numbers
from evalreport.read.join_keys import comparable, without_zeros
from evalreport.read.table import Table
from evalreport.read.wanted import Column, Roles
from evalreport.results.numbers import plural


def stacked_cases(
    table: Table, roles: Roles, stack: pl.Series, facts: Mapping[str, pl.Series]
) -> pl.Series:
    """Each row's case, counted in order of appearance. A case's rows must agree on the facts."""
    columns = roles.case
    first = first_rows(_complete_keys(table, roles, columns))
    pairs = stack.cast(pl.UInt64) * len(first) + first
    if not (pairs[1:] > pairs[:-1]).all():
        _refuse_duplicates(table, columns, pairs.to_frame())
    for what, values in facts.items():
        row = disagreement(values, values.gather(first))
        if row is not None:
            raise _disagreeing(what, roles, table, row, table.place(first[row]))
    return dense(first)


def require_ids(table: Table, roles: Roles) -> None:
    _complete_keys(table, roles, roles.ids)


def joined(
    table: Table, whole: Table, own: Table, roles: Roles, time: Time | None, model: str | None
) -> Table:
    """A model's own table, or else that of the outcomes, row for row with the main one.

    It is null where it lacks a case. `whole` is the main table before any row was set aside.
    """
    columns = [column for column in roles.case if column in own]
    keys = identifiers(whole, columns), _complete_keys(own, roles, columns)
    every, theirs = comparable((whole, own), columns, keys, time)
    ours = every if table.positions is None else every[table.positions]
    if model is not None:
        _refuse_duplicates(table, columns, ours)
    _refuse_duplicates(own, columns, theirs)
    if ours.equals(theirs):
        return own
    on, numbered = ours.columns, theirs.with_row_index("row")
    rows = ours.join(numbered, on, how="left", nulls_equal=True, maintain_order="left")["row"]
    extra = theirs.join(every, on, how="anti", nulls_equal=True)
    if extra.height and rows.has_nulls():
        _refuse_lost_zeros(table, own, columns, ours.filter(rows.is_null()), extra)
    if not rows.count():
        raise InputError(
            f"no id in {own.name} is among the evaluated rows of {table.name}: one begins with "
            f"{_name_case(own, 0, columns)}, the other with {_name_case(table, 0, columns)}",
            own.key,
        )
    if extra.height:
        text = f"{own.name} has {plural(extra.height, 'row')} whose id is not in {table.name}"
        table.log.notices.append(Notice("note", f"{text}; such rows were ignored.", model))
    return own.only(c for c in own.columns if c in own and c not in roles.ids).take(rows)


def _refuse_lost_zeros(
    table: Table, own: Table, columns: Sequence[Column], ours: pl.DataFrame, theirs: pl.DataFrame
) -> None:
    """Stop where keys that found no partner would find one but for their leading zeros."""
    bare = [without_zeros(pl.col(name).cast(pl.String)).alias(f"{name}:") for name in ours.columns]
    on = [f"{name}:" for name in ours.columns]
    twins = ours.with_columns(bare).join(
        theirs.with_columns(bare), on, suffix="'", nulls_equal=True, maintain_order="left"
    )
    if twins.is_empty():
        return
    twin = twins.row(0, named=True)
    key, column = next(
        (key, column)
        for key, column in zip(ours.columns, columns, strict=True)
        if twin[key] != twin[f"{key}'"]
    )
    here, there = twin[key], twin[f"{key}'"]
    raise InputError(
        f"`{column.name}` is `{here}` in {table.name} and `{there}` in {own.name}, and "
        f"{plural(twins.height, 'row')} would be lost that way: one table has lost its leading "
        "zeros, as happens in a spreadsheet; write the ids the same way in both",
        own.key,
    )


def check_agreement(
    what: str, roles: Roles, tables: tuple[Table, Table], values: tuple[pl.Series, pl.Series]
) -> None:
    """Stop where a joined table repeats a column of the main one, with another value."""
    if (row := disagreement(*values)) is not None:
        raise _disagreeing(what, roles, tables[0], row, tables[1].place(row))


def disagreement(ours: pl.Series, theirs: pl.Series) -> int | None:
    """The first row where both have a value and the values differ."""
    differs = ours != theirs
    if ours.dtype.is_float() and differs.any():
        # One file may have kept fewer digits.
        differs = (ours - theirs).abs() > 1e-6 * ours.abs()
    return differs.arg_true()[0] if differs.any() else None


def _disagreeing(what: str, roles: Roles, table: Table, row: int, other: str) -> InputError:
    return InputError(
        f"the case with {_name_case(table, row, roles.ids)} has one `{what}` at {other} and "
        f"another at {table.place(row)}; the models must agree on it. If these are different "
        "cases, add the column that tells them apart to `id`",
        ("id",),
    )


def _name_case(table: Table, row: int, columns: Sequence[Column]) -> str:
    return ", ".join(f"{column.name} `{table.cell(column, row)}`" for column in columns)


def _complete_keys(table: Table, roles: Roles, columns: Sequence[Column]) -> pl.DataFrame:
    """The keys of columns that begin with the id, which no row may lack."""
    keys = identifiers(table, columns)
    for column, key in zip(roles.ids, keys, strict=False):
        table.refuse(key.is_null(), column, "but each row needs an id to be paired by")
    return keys


def _refuse_duplicates(table: Table, columns: Sequence[Column], keys: pl.DataFrame) -> None:
    """Stop at the first row whose keys an earlier row has. The columns name its case."""
    if keys.n_unique() == keys.height:
        return
    first = first_rows(keys)
    row = (first != row_numbers(len(first))).arg_true()[0]
    raise InputError(
        f"{table.place(row)}: the case with {_name_case(table, row, columns)} is also at "
        f"{table.place(first[row])}, so its rows cannot be paired; remove one, or add the column "
        "that tells them apart to `id`",
        ("id",),
    )
