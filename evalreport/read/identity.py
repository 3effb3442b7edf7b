"""Which rows are the same case, or the same cluster."""

from collections.abc import Sequence

import polars as pl

from evalreport.cases import Notice
from evalreport.read.coded import is_text, per_value, single_values
from evalreport.read.table import Table
from evalreport.read.wanted import Column, Roles
from evalreport.results.numbers import plural


def identifiers(table: Table, columns: Sequence[Column]) -> pl.DataFrame:
    """The columns as keys: text unpadded, blanks null, whole floats as integers."""
    return pl.DataFrame({f"k{i}": _key(single_values(table, c)) for i, c in enumerate(columns)})


def _key(series: pl.Series) -> pl.Series:
    if is_text(series):
        return per_value(series, _unpadded)
    if series.dtype.is_float():
        series = series.fill_nan(None)
        whole = series.cast(pl.Int64, strict=False)
        return whole if whole.cast(series.dtype).equals(series) else series
    return series


def _unpadded(text: pl.Series) -> pl.Series:
    bare = pl.first().str.strip_chars()
    return text.to_frame().lazy().select(pl.when(bare != "").then(bare)).collect().to_series()


def row_numbers(rows: int) -> pl.Series:
    return pl.int_range(rows, dtype=pl.UInt32, eager=True)


def first_rows(keys: pl.DataFrame) -> pl.Series:
    """For each row, the first row that has the same keys."""
    numbered = keys.lazy().with_row_index("row")
    return numbered.select(pl.col("row").min().over(keys.columns)).collect().to_series()


def dense(first: pl.Series) -> pl.Series:
    """From each row's first row, codes that count from 0 in order of appearance."""
    return ((first == row_numbers(len(first))).cum_sum() - 1).gather(first)


def cluster_codes(table: Table, columns: Sequence[Column], roles: Roles) -> pl.Series:
    """A code that rows share when they share the columns. A case with none is its own cluster."""
    keys = identifiers(table, columns)
    blank = keys.select(pl.any_horizontal(pl.all().is_null())).to_series()
    if blank.any():
        stacked = roles.model and roles.ids
        own = first_rows(identifiers(table, roles.case)) if stacked else row_numbers(len(blank))
        keys = keys.with_columns(own=own.set(~blank, None))
    return dense(first_rows(keys))


def cluster_columns(table: Table, roles: Roles, cases: pl.Series | None) -> Sequence[Column]:
    """The `cluster`, or else the id if it repeats, as in repeated cross-validation.

    `cases` holds each row's case where models are stacked.
    """
    repeats = bool(roles.ids) and _ids_repeat(table, roles, cases)
    if roles.cluster:
        return [roles.cluster]
    if repeats and roles.frequency and _once_in_each_repeat(table, roles):
        # As a cluster, all the cases that a row stands for would count as one.
        return ()
    if repeats:
        table.log.say("Ids repeat, so the intervals treat the rows of one id as a cluster.")
    return roles.ids if repeats else ()


def _once_in_each_repeat(table: Table, roles: Roles) -> bool:
    if roles.repeat is None:
        return False
    keys = identifiers(table, [*roles.ids, roles.repeat, *filter(None, [roles.model])])
    keys = keys.drop_nulls(keys.columns[: len(roles.ids)])
    return keys.n_unique() == keys.height


def _ids_repeat(table: Table, roles: Roles, cases: pl.Series | None) -> bool:
    columns = roles.case
    if cases is not None and len(columns) == len(roles.ids):
        return False
    if cases is not None:
        # Cases are numbered in order of appearance, so this keeps one row of each.
        table = table.only(columns).keep((cases > cases.cum_max().shift(1)).fill_null(True))
    keys = identifiers(table, columns)
    ids = keys.columns[: len(roles.ids)]
    keys = keys.drop_nulls(ids)
    distinct = keys.select(ids).n_unique()
    if distinct == keys.height:
        return False
    table.log.rows_per_id = keys.height / distinct
    if cases is None and (again := keys.height - keys.n_unique()):
        text = f"Duplicate ids: {plural(again, 'row')} with the id of an earlier row"
        table.log.notices.append(Notice("warning", f"{text}. All were kept."))
    return True
