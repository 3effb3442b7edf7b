"""Numbers, however they are written."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import polars as pl

from evalreport.errors import InputError
from evalreport.read.coded import is_text, per_value, single_values
from evalreport.read.table import Table
from evalreport.read.view import View
from evalreport.read.wanted import Column

Cells = TypeVar("Cells", pl.Series, pl.Expr)

# In lower case. They mean "missing" among numbers, dates and outcomes, never in a segment.
MISSING_WORDS = (
    *("", "na", "n/a", "n.a.", "nan", "-nan", "nat", "null", "none", "<na>", "\\n"),
    *(".", "-", "--", "–", "—", "?"),
    *("#n/a", "#na", "#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!"),
)
_FIRST_ROWS = 10_000
_THOUSANDS = {".": "[, '’]", ",": "[. '’]"}


@dataclass(frozen=True)
class Numbers:
    """A column of floats with null for what is missing, and its range, if it has any value."""

    values: pl.Expr
    dtype: pl.DataType
    low: float | None
    high: float | None
    missing: int

    @property
    def widened(self) -> pl.Expr:
        return self.values if self.dtype == pl.Float64 else self.values.cast(pl.Float64)

    @property
    def leaves_unit_range(self) -> bool:
        return (self.low or 0) < 0 or (self.high or 0) > 1

    @property
    def is_finite(self) -> bool:
        return math.isfinite(self.low or 0) and math.isfinite(self.high or 0)


def summarised(view: View, columns: Sequence[pl.Expr]) -> list[Numbers]:
    """Columns of floats with their ranges, in one pass. NaN becomes null."""
    parts = view.each_of(_extent, columns) if columns else ()
    found = []
    for column, extents in zip(columns, zip(*parts, strict=True), strict=True):
        dtypes, lows, highs, missing, has_nan = zip(*extents, strict=True)
        low = min((low for low in lows if low is not None), default=None)
        high = max((high for high in highs if high is not None), default=None)
        values = column.fill_nan(None) if any(has_nan) else column
        found.append(Numbers(values, dtypes[0], low, high, sum(missing)))
    return found


def _extent(values: pl.Series) -> tuple[Any, ...]:
    if has_nan := math.isnan(values.sum()):
        values = values.fill_nan(None)
    return values.dtype, values.min(), values.max(), values.null_count(), has_nan


def missing_cells(text: Cells) -> Cells:
    """Where a column of text is empty, or holds a word for "missing"."""
    words = text.cast(pl.String).str.strip_chars().str.to_lowercase()
    return words.is_in(MISSING_WORDS).fill_null(True)


def missing_in(view: View, text: pl.Expr) -> pl.Expr:
    """The same, by the quickest way for a long column."""
    return per_value(view, text, lambda _, cells: missing_cells(cells)).fill_null(True)


def refuse_unread(
    table: Table, column: Column, text: pl.Expr, values: pl.Expr, complaint: str
) -> None:
    """Stop at text that gave no value, unless it is a word for a missing one."""
    unread = table.where(values.is_null() & text.is_not_null())
    if unread.height:
        unread.refuse(~missing_cells(text), column, complaint)


def unreadable(text: pl.Expr, number: pl.Expr) -> pl.Expr:
    """Where a cell gave no number, and is not one of the commonest words for a missing one."""
    return number.is_null() & text.is_not_null() & ~text.is_in(["", "NA", "NULL", "null", "."])


def are_plain(head: pl.DataFrame) -> list[str]:
    """The columns of text whose first rows a bare cast reads, and reads beyond doubt."""
    return _plain_among(View.of(head), head.columns)


def _all_plain(view: View, names: Sequence[str]) -> list[str]:
    """The same for all the rows, which are only read where the first ones pass."""
    plain = are_plain(view.heads(100, **{name: pl.col(name) for name in names}))
    return _plain_among(view, plain) if view.height > 100 else plain


def _plain_among(view: View, names: Sequence[str]) -> list[str]:
    signs = []
    for text in map(pl.col, names):
        grouped = text.str.contains(r"^-?[1-9]\d{0,2}\.\d{3}$")
        decimal = ~grouped & text.str.contains(".", literal=True)
        signs += [unreadable(text, text.cast(pl.Float64, strict=False)), grouped, decimal]
    counts = view.counts(signs)
    found = zip(names, counts[::3], counts[1::3], counts[2::3], strict=True)
    return [name for name, odd, grouped, decimal in found if not odd and (decimal or not grouped)]


def numbers(table: Table, column: Column, *, finite: bool = True) -> Numbers:
    """The column as Float64, or Float32 if stored so."""
    found = table.once(_ready_numbers).get(column.name)
    if found is None:
        values = try_numbers(table, column)
        if is_text(table.dtype(column)):
            complaint = "which is not a number; correct the cell, or leave it empty"
            refuse_unread(table, column, table[column], values, complaint)
        (found,) = summarised(table, [values])
    if finite and not found.is_finite:
        complaint = "which is not finite; correct the cell, or leave it empty"
        table.refuse(found.values.is_infinite(), column, complaint)
    return found


def _ready_numbers(table: Table) -> dict[str, Numbers]:
    """By name, the columns that may be wanted as numbers and need no more than a cast."""
    ready = {
        column.name: try_numbers(table, column)
        for column in _numeric_columns(table)
        if table.dtype(column).is_numeric() or column.name in table.once(_plain_text)
    }
    return dict(zip(ready, summarised(table, list(ready.values())), strict=True))


def _plain_text(table: Table) -> set[str]:
    """The names of the columns of text that a bare cast reads."""
    texts = {
        table.fields[c.name]: c for c in _numeric_columns(table) if table.dtype(c) == pl.String
    }
    plain = _all_plain(table, list(texts)) if texts and table.decimal != "," else []
    return {texts[name].name for name in plain}


def _numeric_columns(table: Table) -> list[Column]:
    return [c for c in table.columns if c.use in ("number", "outcome") and c in table]


def try_numbers(table: Table, column: Column) -> pl.Expr:
    """The column as floats, with null for text that is not a number."""
    cells, dtype = table[column], table.dtype(column)
    if dtype.is_float():
        return cells
    if is_text(dtype) and column.name in table.once(_plain_text):
        return cells.cast(pl.Float64, strict=False)
    if is_text(dtype):
        return per_value(table, cells, lambda view, text: _parse(view, text, table, column))
    if dtype.is_temporal():
        raise InputError(f"`{column.name}` holds dates or times, not numbers", column.key)
    return single_values(table, column).cast(pl.Float64)


def _parse(view: View, text: pl.Expr, table: Table, column: Column) -> pl.Expr:
    if table.decimal != "," and _all_plain(view, [text.meta.output_name()]):
        return text.cast(pl.Float64, strict=False)
    bare = view.computed(text, _bare)
    mark = table.decimal or _mark(View.of(view.heads(_FIRST_ROWS, cell=bare)), pl.col("cell"))
    mark = mark or _mark(view, bare) or _mark_by_neighbours(view, bare, table, column)
    if mark == ",":
        table.log.say(f"`{column.name}` was read with a decimal comma.")
    if view.any(bare.str.ends_with("%")):
        table.log.say(f"Percentages in `{column.name}` were read as fractions: 35% is 0.35.")
    # An exponent divides by 100 exactly, so that 35% equals a threshold of 0.35.
    plain = bare.str.replace_all(_THOUSANDS[mark], "").str.replace_many([",", "%"], [".", "e-2"])
    readable = bare.str.contains(_pattern(mark)) | ~bare.str.contains(r"\d")
    return view.computed(pl.when(readable).then(plain).cast(pl.Float64, strict=False))


def _bare(text: pl.Series) -> pl.Series:
    """Without padding or a currency sign, and with any minus sign plain and in front."""
    text = text.str.strip_chars()
    if not text.str.contains(r"[^0-9.,eE%+-]|-$").any():
        return text
    return (
        text.str.normalize("NFKC")
        .str.replace_all("[−–]", "-")
        .str.replace(r" ?\p{Sc} ?", "")
        .str.replace(" %", "%", literal=True)
        .str.replace(r"^\((.+)\)$|^([^-]+)-$", "-${1}${2}")
    )


def _pattern(mark: str) -> str:
    gap = _THOUSANDS[mark]
    whole = f"[0-9]*|[1-9][0-9]{{0,2}}(?:{gap}[0-9]{{3}})+|[1-9][0-9]?(?:,[0-9]{{2}})+,[0-9]{{3}}"
    whole = whole if mark == "." else whole.rpartition("|")[0]
    return f"^[+-]?(?:{whole})(?:[{mark}][0-9]*)?(?:[eE][+-]?[0-9]+|%)?$"


def number_cells(text: pl.Series) -> pl.Series:
    """Where a cell is a number, with either decimal mark."""
    bare = _bare(text)
    return bare.str.contains(f"{_pattern('.')}|{_pattern(',')}") & bare.str.contains(r"\d")


def _mark(view: View, bare: pl.Expr) -> str | None:
    """The decimal mark that more cells need, if any does."""
    point, comma = (bare.str.contains(_pattern(mark)) & bare.str.contains(r"\d") for mark in ".,")
    points, commas = view.counts([point & ~comma, comma & ~point])
    return "," if commas > points else "." if points else None


def _mark_by_neighbours(view: View, bare: pl.Expr, table: Table, column: Column) -> str:
    """Cells such as 1,234 fit either mark, so the table's other numbers decide."""
    if not view.any(bare.str.contains(r"\d[.,]\d")):
        return "."
    marks = set()
    for other in _numeric_columns(table):
        if other.name != column.name:
            sample = table.first_as_written(other, _FIRST_ROWS)
            if is_text(sample.dtype):
                cells = _bare(sample.cast(pl.String)).to_frame("cell")
                marks.add(_mark(View.of(cells), pl.col("cell")))
    if len(known := marks - {None}) == 1:
        return str(known.pop())
    if (doubtful := view.where(bare.str.contains(r"^[+-]?\d+,\d{3}%?$")).head(bare, 1)).is_empty():
        return "."
    raise InputError(
        f"{table.name}: in `{column.name}`, the comma in `{doubtful[0]}` may mark decimals or "
        'thousands; under `data`, give `path` and either `decimal: ","` or `decimal: "."`',
        table.key,
    )
