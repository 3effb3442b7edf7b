"""A column as small integers and its distinct values, so that Python never loops over rows."""

import unicodedata
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from evalreport.errors import InputError
from evalreport.read.table import Table
from evalreport.read.wanted import Column

_DENSE_RANGE = 1 << 16
_FIRST_ROWS = 50_000
_LISTS = "a column of class probabilities belongs under `probabilities`"


class TooManyValuesError(Exception):
    """A column has more distinct values than its use allows."""


@dataclass(frozen=True)
class Coded:
    """Each row's code, and the text of each code that occurs. A blank cell's text is None."""

    codes: pl.Series
    texts: Mapping[int, str | None]

    def map(self, values: Mapping[int, Any], dtype: pl.DataType | type[pl.DataType]) -> pl.Series:
        """Each row's value, given each code's. A code that is left out gives null."""
        lookup = [values.get(code) for code in range(max(self.texts, default=0) + 1)]
        # Looking up every row is the slow way, and most columns need less.
        if dtype == pl.Boolean and None not in lookup and lookup.count(True) == 1:
            return self.codes == lookup.index(True)
        if lookup == list(range(len(lookup))):
            return self.codes.cast(dtype)
        return pl.Series(lookup, dtype=dtype).gather(self.codes)

    def where(self, test: Callable[[str | None], bool]) -> pl.Series:
        """The rows whose text passes the test."""
        return self.map({code: test(text) for code, text in self.texts.items()}, pl.Boolean)

    @property
    def values(self) -> list[str]:
        return [text for text in self.texts.values() if text is not None]


def categorical(codes: pl.DataType | None = None) -> pl.Categorical:
    """A type whose codes count from 0 and belong to one column."""
    return pl.Categorical(pl.Categories.random(physical=codes or pl.UInt32))


def smallest_unsigned(size: int) -> type[pl.DataType]:
    """The type for positions in a list of this size."""
    return pl.UInt8 if size <= 1 << 8 else pl.UInt16 if size <= 1 << 16 else pl.UInt32


def per_value(text: pl.Series, convert: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """Convert a column of text; in a Categorical, each distinct value once."""
    if not isinstance(text.dtype, pl.Categorical):
        return convert(text)
    codes = text.to_physical()
    present = codes.unique().drop_nulls()
    converted = convert(text.dtype.categories.to_series().gather(present))
    lookup = converted.clear(len(text.dtype.categories.to_series()) + 1)
    return lookup.scatter(present, converted).gather(codes)


def is_text(series: pl.Series) -> bool:
    return isinstance(series.dtype, pl.String | pl.Categorical)


def encode(series: pl.Series, most: int) -> Coded:
    """Raises TooManyValuesError past `most` distinct values."""
    if series.dtype.is_float():
        series = series.fill_nan(None)
    codes, values = _codes(series, most)
    possible = len(values) + codes.has_nulls()
    if codes.has_nulls():
        codes = codes.cast(smallest_unsigned(possible)).fill_null(len(values))
    # The first rows usually show every value, which spares a pass over the rest.
    present = codes.head(_FIRST_ROWS).unique()
    if len(present) < possible and len(codes) > _FIRST_ROWS:
        present = codes.unique()
    if len(present) > most:
        raise TooManyValuesError
    values = values.extend_constant(None, 1).gather(present)
    if values.dtype == pl.Float32:
        values = values.cast(pl.String).cast(pl.Float64)
    if values.dtype in (pl.Date, pl.Datetime) and not values.dt.year().is_between(1, 9999).all():
        values = values.cast(pl.String)  # Python's dates do not reach that far.
    return Coded(codes, dict(zip(present.to_list(), map(_text, values.to_list()), strict=True)))


def coded(table: Table, column: Column, most: int, excess: str) -> Coded:
    """A column of labels. `excess` completes the message for more than `most` of them."""
    series = single_values(table, column)
    try:
        return encode(series, most)
    except TooManyValuesError:
        raise InputError(
            f"`{column.name}` has {series.n_unique():,} different values, "
            f"over the limit of {most:,} {excess}",
            column.key,
        ) from None


def single_values(table: Table, column: Column) -> pl.Series:
    """The column as written, which must not hold lists or objects."""
    series = table.as_written(column)
    if isinstance(series.dtype, pl.List):
        table.refuse(
            series.list.len() > 1, column, f"but one value is needed, not a list; {_LISTS}"
        )
    if series.dtype.is_nested() or series.dtype == pl.Object:
        raise InputError(
            f"`{column.name}` in {table.name} holds lists or objects, where single values are "
            f"needed; {_LISTS}",
            column.key,
        )
    return series


def _codes(series: pl.Series, most: int) -> tuple[pl.Series, pl.Series]:
    """Each row's position in a series of values, some of which may not occur."""
    if series.dtype == pl.String:
        series = series.cast(categorical())
    if isinstance(series.dtype, pl.Categorical):
        return series.to_physical(), series.dtype.categories.to_series()
    if series.dtype == pl.Boolean:
        return series.cast(pl.UInt8), pl.Series([False, True])
    if series.dtype.is_integer() or series.dtype == pl.Date:
        numbers = series.to_physical()
        low, high = numbers.min(), numbers.max()
        if isinstance(low, int) and isinstance(high, int) and high - low < _DENSE_RANGE:
            values = pl.Series(list(range(low, high + 1)), dtype=numbers.dtype).cast(series.dtype)
            if low < 0 and numbers.dtype in (pl.Int8, pl.Int16):
                numbers = numbers.cast(pl.Int32)  # Or the difference would wrap around.
            if low:
                numbers -= pl.Series([low], dtype=numbers.dtype)  # A bare int holds 64 bits.
            return numbers.cast(smallest_unsigned(len(values))), values
    if series.head(2 * most).n_unique() > most:
        raise TooManyValuesError
    values = series.drop_nulls().unique().sort()
    return values.search_sorted(series).set(series.is_null(), len(values)), values


def _text(value: object) -> str | None:
    if value is None:
        return None
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e16:
        return str(int(value))
    return unicodedata.normalize("NFC", str(value).strip()) or None
