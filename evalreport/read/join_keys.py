"""The keys of two tables in one type, however each file stores or spells them."""

from collections.abc import Sequence

import polars as pl

from evalreport.config import Time
from evalreport.errors import InputError
from evalreport.read.dates import time_of, times
from evalreport.read.matching import Keys
from evalreport.read.table import Table
from evalreport.read.wanted import Column

_ISO_TIME = (
    r"^[12]\d{3}-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])"
    r"([T ]\d\d:\d\d(:\d\d(\.\d+)?)? ?(Z|UTC|[+-]\d\d(:?\d\d)?)?)?$"
)


def comparable(
    tables: tuple[Table, Table],
    columns: Sequence[Column],
    keys: tuple[Keys, Keys],
    time: Time | None,
) -> tuple[Keys, Keys]:
    """A CSV has `7`, `7.0` or `2025-10-06 12:00` where a Parquet file has an integer or a time."""
    ours, theirs = {}, {}
    for column, name in zip(columns, keys[0], strict=True):
        sides = [(table, own[name]) for table, own in zip(tables, keys, strict=True)]
        types = [table.type_of(key) for table, key in sides]
        if types[0] == types[1] != pl.String:
            pair = [key for _, key in sides]
        elif any(map(_is_time, types)):
            pair = _instants(tables, column, time_of(column, time))
        elif all(_is_iso(*side) for side in sides):
            pair = _instants(tables, column, time_of(column, None))
        else:
            typed = any(dtype.is_integer() for dtype in types)
            pair = [_key_text(*side, typed) for side in sides]
        ours[name], theirs[name] = pair
    return ours, theirs


def _is_time(dtype: pl.DataType) -> bool:
    return isinstance(dtype, pl.Date | pl.Datetime)


def _is_iso(table: Table, key: pl.Expr) -> bool:
    is_iso = key.str.contains(_ISO_TIME)
    return table.type_of(key) == pl.String and table.head(is_iso, 100).all() and table.all(is_iso)


def _instants(tables: tuple[Table, Table], column: Column, time: Time) -> list[pl.Expr]:
    """Microseconds since 1970. A date stands for its midnight."""
    stamps = [t[column] if _is_time(t.dtype(column)) else times(t, column, time) for t in tables]
    types = map(Table.type_of, tables, stamps)
    zoned = [bool(getattr(dtype, "time_zone", None)) for dtype in types]
    if zoned[0] != zoned[1]:
        with_zone, without = tables if zoned[0] else tables[::-1]
        raise InputError(
            f"`{column.name}` has a time zone in {with_zone.name} and none in {without.name}, so "
            "it is open which times are the same; give both a zone or an offset, or neither",
            tables[1].key,
        )
    return [stamp.dt.epoch("us") for stamp in stamps]


def _key_text(table: Table, key: pl.Expr, against_integers: bool) -> pl.Expr:
    text = key.cast(pl.String)
    if table.head(text, 1000).str.contains(r"^\d+\.0$").all():
        text = text.str.strip_suffix(".0")
    is_padded = against_integers and table.any(text.str.starts_with("0"))
    return without_zeros(text) if is_padded else text


def without_zeros(text: pl.Expr) -> pl.Expr:
    return text.str.replace(r"^0+(\d+)$", "${1}")
