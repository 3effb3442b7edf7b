"""The keys of two tables in one type, however each file stores or spells them."""

from collections.abc import Sequence

import polars as pl

from evalreport.config import Time
from evalreport.errors import InputError
from evalreport.read.dates import time_of, times
from evalreport.read.table import Table
from evalreport.read.wanted import Column

_ISO_TIME = (
    r"^[12]\d{3}-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])"
    r"([T ]\d\d:\d\d(:\d\d(\.\d+)?)? ?(Z|UTC|[+-]\d\d(:?\d\d)?)?)?$"
)


def comparable(
    tables: tuple[Table, Table],
    columns: Sequence[Column],
    keys: tuple[pl.DataFrame, pl.DataFrame],
    time: Time | None,
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """A CSV has `7`, `7.0` or `2025-10-06 12:00` where a Parquet file has an integer or a time."""
    pairs = []
    for column, ours, theirs in zip(columns, *keys, strict=True):
        if ours.dtype == theirs.dtype and (ours.dtype != pl.String or ours.equals(theirs)):
            pair = ours, theirs
        elif _is_time(ours) or _is_time(theirs):
            pair = _instants(tables, column, time_of(column, time))
        elif _is_iso(ours) and _is_iso(theirs):
            pair = _instants(tables, column, time_of(column, None))
        else:
            typed = ours.dtype.is_integer() or theirs.dtype.is_integer()
            pair = _key_text(ours, typed), _key_text(theirs, typed)
        pairs.append([series.alias(ours.name) for series in pair])
    return pl.DataFrame([a for a, _ in pairs]), pl.DataFrame([b for _, b in pairs])


def _is_time(series: pl.Series) -> bool:
    return isinstance(series.dtype, pl.Date | pl.Datetime)


def _is_iso(series: pl.Series) -> bool:
    return series.dtype == pl.String and all(
        part.str.contains(_ISO_TIME).all() for part in (series.head(100), series)
    )


def _instants(
    tables: tuple[Table, Table], column: Column, time: Time
) -> tuple[pl.Series, pl.Series]:
    """Microseconds since 1970. A date stands for its midnight."""
    stamps = [t[column] if _is_time(t[column]) else times(t, column, time) for t in tables]
    zoned = [bool(getattr(series.dtype, "time_zone", None)) for series in stamps]
    if zoned[0] != zoned[1]:
        with_zone, without = tables if zoned[0] else tables[::-1]
        raise InputError(
            f"`{column.name}` has a time zone in {with_zone.name} and none in {without.name}, so "
            "it is open which times are the same; give both a zone or an offset, or neither",
            tables[1].key,
        )
    return stamps[0].dt.epoch("us"), stamps[1].dt.epoch("us")


def _key_text(series: pl.Series, against_integers: bool) -> pl.Series:
    text = series.cast(pl.String)
    if text.head(1000).str.contains(r"^\d+\.0$").all():
        text = text.str.strip_suffix(".0")
    padded = against_integers and text.str.starts_with("0").any()
    return pl.select(without_zeros(pl.lit(text))).to_series() if padded else text


def without_zeros(text: pl.Expr) -> pl.Expr:
    return text.str.replace(r"^0+(\d+)$", "${1}")
