"""A column as small integers and its distinct values, so that Python never loops over rows."""

import unicodedata
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from evalreport.engine.divisions import smallest_unsigned
from evalreport.errors import InputError
from evalreport.read.table import Table
from evalreport.read.view import EVERY_ROW, NO_ROW, View, count_distinct
from evalreport.read.wanted import Column

_DENSE_RANGE = 1 << 16
_LISTS = "a column of class probabilities belongs under `probabilities`"

Conversion = Callable[[View, pl.Expr], pl.Expr]
"""Looks at some cells of text, and gives the expression that converts them."""


class TooManyValuesError(Exception):
    """A column has more distinct values than its use allows."""


@dataclass(frozen=True)
class Coded:
    """Each row's code, and the texts of the codes in order of appearance. A blank's is None."""

    codes: pl.Expr
    texts: Mapping[int, str | None]

    def map(self, values: Mapping[int, Any], dtype: pl.DataType | type[pl.DataType]) -> pl.Expr:
        """Each row's value, given each code's. A code that is left out gives null."""
        lookup = [values.get(code) for code in range(max(self.texts, default=0) + 1)]
        # Looking up every row is the slow way, and most columns need less.
        if dtype == pl.Boolean and None not in lookup and lookup.count(True) == 1:
            return self.codes == lookup.index(True)
        if dtype != pl.Boolean and lookup == list(range(len(lookup))):
            return self.codes.cast(dtype, wrap_numerical=True)
        return look_up(pl.Series(lookup, dtype=dtype), self.codes)

    def where(self, test: Callable[[str | None], bool]) -> pl.Expr:
        """The rows whose text passes the test."""
        passes = {code: test(text) for code, text in self.texts.items()}
        if len(set(passes.values())) == 2:
            return self.map(passes, pl.Boolean)
        return EVERY_ROW if all(passes.values()) else NO_ROW

    @property
    def values(self) -> list[str]:
        return [text for text in self.texts.values() if text is not None]


def look_up(values: pl.Series, positions: pl.Expr) -> pl.Expr:
    return pl.lit(values).gather(positions, null_on_oob=True)


def is_text(dtype: pl.DataType) -> bool:
    return isinstance(dtype, pl.String | pl.Categorical)


def per_value(view: View, text: pl.Expr, convert: Conversion) -> pl.Expr:
    """Convert a column of text; in a Categorical, each distinct value once."""
    if isinstance(view.type_of(text), pl.Categorical):
        return per_distinct(view, text, convert)
    return convert(view, text)


def per_distinct(view: View, text: pl.Expr, convert: Conversion) -> pl.Expr:
    """Convert each distinct value of a column of text once, unless there are very many."""
    if (values := view.distinct(text)) is None:
        return convert(view, text.cast(pl.String))
    values = values.drop_nulls()
    cells = View.of(values.to_frame("cell"))
    converted = cells.collect(convert(cells, pl.col("cell")))
    return look_up(converted, _positions(view, text, values))


def encode(view: View, column: pl.Expr, most: int) -> Coded:
    """Raises TooManyValuesError past `most` distinct values."""
    if (found := view.distinct(column, most)) is None:
        raise TooManyValuesError
    values = (found.fill_nan(None) if found.dtype.is_float() else found).drop_nulls()
    if values.dtype == pl.String:
        codes, present = _positions(view, column, values), list(range(len(values)))
    else:
        codes, present = _codes(column, values)
    if values.dtype == pl.Float32:
        values = values.cast(pl.String).cast(pl.Float64)
    if values.dtype in (pl.Date, pl.Datetime) and not values.dt.year().is_between(1, 9999).all():
        values = values.cast(pl.String)  # Python's dates do not reach that far.
    texts = dict(zip(present, map(_text, values.to_list()), strict=True))
    if len(values) < len(found):
        blank = max(present, default=-1) + 1
        codes = codes.cast(smallest_unsigned(blank + 1), wrap_numerical=True).fill_null(blank)
        texts[blank] = None
    return Coded(codes, texts)


def coded(table: Table, column: Column, most: int, excess: str) -> Coded:
    """A column of labels. `excess` completes the message for more than `most` of them."""
    cells = single_values(table, column)
    try:
        return encode(table, cells, most)
    except TooManyValuesError:
        cells = cells.cast(pl.String) if is_text(table.type_of(cells)) else cells
        raise InputError(
            f"`{column.name}` has {count_distinct(table.rows(cell=cells)):,} different values, "
            f"over the limit of {most:,} {excess}",
            column.key,
        ) from None


def single_values(table: Table, column: Column) -> pl.Expr:
    """The column as written, which must not hold lists or objects."""
    if isinstance(table.dtype(column), pl.List):
        table.refuse(
            table[column].list.len() > 1, column, f"but one value is needed, not a list; {_LISTS}"
        )
    if table.dtype(column).is_nested():
        raise InputError(
            f"`{column.name}` in {table.name} holds lists or objects, where single values are "
            f"needed; {_LISTS}",
            column.key,
        )
    return table.as_written(column)


def _positions(view: View, text: pl.Expr, values: pl.Series) -> pl.Expr:
    """Each row's position among the values, or null."""
    known, dtype = pl.Enum(values), smallest_unsigned(len(values))
    if view.type_of(text) == pl.String:
        return text.cast(known, strict=False).to_physical()

    def translate(cells: pl.Series) -> pl.Series:
        """A Categorical's own codes mean something only beside its partition."""
        assert isinstance(cells.dtype, pl.Categorical)
        ours = cells.dtype.categories.to_series().cast(known, strict=False).to_physical()
        return ours.cast(dtype).gather(cells.to_physical())

    return text.map_batches(translate, dtype, is_elementwise=True)


def _codes(column: pl.Expr, values: pl.Series) -> tuple[pl.Expr, list[int]]:
    """Each row's code or null, and the code of each of the values."""
    if len(values) and (values.dtype.is_integer() or values.dtype in (pl.Boolean, pl.Date)):
        numbers = [int(number) for number in values.to_physical().to_list()]
        low, size = min(numbers), max(numbers) - min(numbers) + 1
        if size <= _DENSE_RANGE:
            # Both wrap around alike, so their difference is right.
            dtype, start = smallest_unsigned(size), low % (1 << 8 if size <= 1 << 8 else 1 << 16)
            codes = column.to_physical().cast(dtype, wrap_numerical=True)
            return codes - start if start else codes, [number - low for number in numbers]
    is_filled = column.is_not_nan() if values.dtype.is_float() else column.is_not_null()
    ordered = values.sort()
    codes = pl.when(is_filled).then(pl.lit(ordered).search_sorted(column))
    return codes, ordered.search_sorted(values).to_list()


def _text(value: object) -> str | None:
    if value is None:
        return None
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e16:
        return str(int(value))
    return unicodedata.normalize("NFC", str(value).strip()) or None
