"""The `where` condition."""

import re
from contextlib import suppress
from itertools import islice, product

import polars as pl

from evalreport.config import Time
from evalreport.errors import InputError
from evalreport.read.coded import is_text
from evalreport.read.dates import dates
from evalreport.read.numbers import numbers
from evalreport.read.table import Table
from evalreport.read.wanted import Column

_KEY = ("where",)
_FAILURES = (pl.exceptions.PolarsError, pl.exceptions.PanicException)


class Condition:
    """A SQL condition on the columns of one table."""

    def __init__(self, sql: str) -> None:
        if re.search(r"\bselect\b", re.sub(r"'[^']*'|\"[^\"]*\"", "", sql), re.IGNORECASE):
            raise InputError("`where` is a condition on the rows, and cannot hold a query", _KEY)
        try:
            self._expr = pl.sql_expr(sql)
        except _FAILURES as error:
            raise _fault(sql, error) from None
        self._sql = sql
        self.columns = [Column(name, _KEY) for name in dict.fromkeys(self._expr.meta.root_names())]

    def mask(self, table: Table) -> pl.Series:
        """The rows that meet the condition.

        A file of text has no types, so each column is tried as what it can be read as: `code = 7`
        compares numbers, and `code = '07'` compares text.
        """
        readings = [
            [series.alias(column.name) for series in _readings(table, column)]
            for column in self.columns
        ]
        failures = []
        for columns in islice(product(*readings), 256):
            try:
                mask = pl.DataFrame(columns).select(self._expr).to_series()
            except _FAILURES as error:
                failures.append(error)
                continue
            if mask.dtype != pl.Boolean or len(mask) != table.height:
                raise InputError(f"`{self._sql}` must be true or false for each row", _KEY)
            return mask.fill_null(False)
        if "string" in str(failures[0]):
            # A stray cell is the likely reason why a column of numbers stayed text.
            for column in self.columns:
                if table[column].cast(pl.String).cast(pl.Float64, strict=False).count():
                    numbers(table, column, finite=False)
        raise _fault(self._sql, failures[0])


def _readings(table: Table, column: Column) -> list[pl.Series]:
    series = table.as_written(column)
    if series.dtype.is_temporal():
        return [series, series.cast(pl.String).str.replace(r" 00:00:00[.0]*$", "")]
    if series.dtype == pl.Boolean:
        return [series, series.cast(pl.Int8)]
    if not is_text(series):
        return [series.fill_nan(None) if series.dtype.is_float() else series]
    text = series.cast(pl.String).str.strip_chars().replace("", None)
    first = text.filter(text != "NA").head(100)
    if first.str.contains(r"^\d+[-/. ]\w+[-/. ]\d+|^[A-Za-z]{3,9} \d+, \d{4}").any():
        iso = first.str.contains(r"^\d{4}-\d\d-\d\d").any()
        try:
            days = dates(table, column, Time(column=column.name, every="year"))
        except InputError as error:
            # Compared as text, such dates would sort by their day or month.
            if "leave open" in str(error):
                raise
        else:
            return [text, days] if iso else [days, days.cast(pl.String)]
    if first.str.contains("(?i)^(true|false)$").any():
        truth = {"true": True, "false": False}
        return [text.str.to_lowercase().replace_strict(truth, default=None), text]
    if not text.count() or first.str.contains(r"\d").any():
        with suppress(InputError):
            whole = text.cast(pl.Int64, strict=False)
            exact = whole.null_count() == text.null_count()
            return [whole if exact else numbers(table, column, finite=False), text]
    return [text]


def _fault(sql: str, error: BaseException) -> InputError:
    cause = str(error).strip().partition("\n")[0]
    return InputError(
        f"cannot apply the condition `{sql}`: {cause}. In SQL, text goes in 'single quotes' and "
        'a column\'s name in "double quotes"',
        _KEY,
    )
