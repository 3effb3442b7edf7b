"""Numbers, however they are written."""

import math

import polars as pl

from evalreport.errors import InputError
from evalreport.read.coded import is_text, per_value, single_values
from evalreport.read.table import Table, count
from evalreport.read.wanted import Column

# In lower case. They mean "missing" among numbers, dates and outcomes, never in a segment.
MISSING_WORDS = (
    *("", "na", "n/a", "n.a.", "nan", "-nan", "nat", "null", "none", "<na>", "\\n"),
    *(".", "-", "--", "–", "—", "?"),
    *("#n/a", "#na", "#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!"),
)
_FIRST_ROWS = 10_000
_THOUSANDS = {".": "[, '’]", ",": "[. '’]"}


def missing_cells(series: pl.Series) -> pl.Series:
    """Where a column of text is empty, or holds a word for "missing"."""
    words = per_value(
        series, lambda text: text.str.strip_chars().str.to_lowercase().is_in(MISSING_WORDS)
    )
    return words.fill_null(True)


def unreadable(text: pl.Expr, number: pl.Expr) -> pl.Expr:
    """Where a cell gave no number, and is not one of the commonest words for a missing one."""
    return number.is_null() & text.is_not_null() & ~text.is_in(["", "NA", "NULL", "null", "."])


def are_plain(head: pl.DataFrame) -> list[str]:
    """The columns of text whose first rows a bare cast reads, and reads beyond doubt."""
    text = pl.all()
    grouped = text.str.contains(r"^-?[1-9]\d{0,2}\.\d{3}$")
    doubtful = grouped.any() & (grouped | ~text.str.contains(".", literal=True)).all()
    plain = head.select(~unreadable(text, text.cast(pl.Float64, strict=False)).any() & ~doubtful)
    return [name for name, verdict in plain.row(0, named=True).items() if verdict]


def numbers(table: Table, column: Column, *, finite: bool = True) -> pl.Series:
    """The column as Float64, or Float32 if stored so, with null for what is missing."""
    values = try_numbers(table, column)
    series = table[column]
    if is_text(series) and values.null_count() > series.null_count():
        missing = missing_cells(series)
        table.refuse(
            values.is_null() & ~missing,
            column,
            "which is not a number; correct the cell, or leave it empty",
        )
    if math.isfinite(values.sum()):
        return values
    if finite:
        table.refuse(
            values.is_infinite(),
            column,
            "which is not finite; correct the cell, or leave it empty",
        )
    return values.fill_nan(None)


def try_numbers(table: Table, column: Column) -> pl.Series:
    """The column as floats, with null for text that is not a number."""
    series = table[column]
    if series.dtype.is_float():
        return series
    if is_text(series):
        return per_value(series, lambda text: _parse(text, table, column))
    if single_values(table, column).dtype.is_temporal():
        raise InputError(f"`{column.name}` holds dates or times, not numbers", column.key)
    return series.cast(pl.Float64)


def _parse(text: pl.Series, table: Table, column: Column) -> pl.Series:
    if table.decimal != "," and are_plain(text.head(100).to_frame()) and are_plain(text.to_frame()):
        return text.cast(pl.Float64, strict=False)
    bare = _bare(text)
    mark = table.decimal or _mark(bare.head(_FIRST_ROWS)) or _mark(bare)
    mark = mark or _mark_by_neighbours(bare, table, column)
    if mark == ",":
        table.log.say(f"`{column.name}` was read with a decimal comma.")
    if bare.str.ends_with("%").any():
        table.log.say(f"Percentages in `{column.name}` were read as fractions: 35% is 0.35.")
    cell = pl.col(bare.name)
    # An exponent divides by 100 exactly, so that 35% equals a threshold of 0.35.
    plain = cell.str.replace_all(_THOUSANDS[mark], "").str.replace_many([",", "%"], [".", "e-2"])
    readable = cell.str.contains(_pattern(mark)) | ~cell.str.contains(r"\d")
    number = pl.when(readable).then(plain).cast(pl.Float64, strict=False)
    return bare.to_frame().lazy().select(number).collect().to_series()


def _bare(text: pl.Series) -> pl.Series:
    """Without padding or a currency sign, and with any minus sign plain and in front."""
    text = text.alias("cell").str.strip_chars()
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


def _mark(bare: pl.Series) -> str | None:
    """The decimal mark that more cells need, if any does."""
    point, comma = (bare.str.contains(_pattern(mark)) & bare.str.contains(r"\d") for mark in ".,")
    points, commas = count(point & ~comma), count(comma & ~point)
    return "," if commas > points else "." if points else None


def _mark_by_neighbours(bare: pl.Series, table: Table, column: Column) -> str:
    """Cells such as 1,234 fit either mark, so the table's other numbers decide."""
    if not bare.str.contains(r"\d[.,]\d").any():
        return "."
    marks = set()
    for other in table.columns:
        if other.use in ("number", "outcome") and other in table and other.name != column.name:
            sample = table.as_written(other).head(_FIRST_ROWS)
            marks.add(_mark(_bare(sample.cast(pl.String))) if is_text(sample) else None)
    if len(known := marks - {None}) == 1:
        return str(known.pop())
    if (doubtful := bare.filter(bare.str.contains(r"^[+-]?\d+,\d{3}%?$"))).is_empty():
        return "."
    raise InputError(
        f"{table.name}: in `{column.name}`, the comma in `{doubtful[0]}` may mark decimals or "
        'thousands; under `data`, give `path` and either `decimal: ","` or `decimal: "."`',
        table.key,
    )
