"""Cells that hold lists: a value wrapped in a list of its own, and vectors of numbers."""

import ast
from dataclasses import replace

import numpy as np
import polars as pl

from evalreport.errors import InputError
from evalreport.read.coded import is_text, per_value
from evalreport.read.limits import MAX_CLASSES
from evalreport.read.numbers import missing_cells
from evalreport.read.table import Table
from evalreport.read.wanted import Column

_NUMBER = r"[^\s,;\[\](){}]+"
# As Spark prints a sparse vector: (3,[0,2],[0.4,0.6]).
_SPARSE = r"^\s*\((?<size>\d+), *\[(?<indices>[^\]]*)\], *\[(?<values>[^\]]*)\]\)\s*$"
_ESCAPE = r"""\\(?:[\\'"nrt]|x[0-9a-f]{2}|u[0-9a-cef][0-9a-f]{3})"""
_QUOTED = rf"""'(?:[^'\\\n\r\x00]|{_ESCAPE})*'|"(?:[^"\\\n\r\x00]|{_ESCAPE})*\""""
_BARE = r"[+-]?(?:(?:0|[1-9]\d*)(?:\.\d*)?(?:e[+-]?\d+)?|inf)|(?i:true|false|none|null|nan)"
# As Python, NumPy and JSON print a list of at most one item. `[PAD]` is a label, not a list.
_ONE_ITEM = rf"^\s*\[+ *(?:np\.\w+\()?({_QUOTED}|{_BARE})?\)? *\]+\s*$"


def unwrapped(table: Table) -> Table:
    """The table with `["A"]` as `A` and `[]` as empty, where no list holds more than one item."""
    single = {column for column in table.columns if column.use != "free" and column in table}
    wrapped = {
        table.fields[c.name]: table[c]
        for c in single
        if _is_wrapped(table[c]) or _is_printed(table[c])
    }
    if not wrapped:
        return table
    items = {
        field: _printed_items(series) if is_text(series) else _only_items(series)
        for field, series in wrapped.items()
    }
    return replace(table, frame=table.frame.with_columns(**items))


def _is_wrapped(series: pl.Series) -> bool:
    return isinstance(series.dtype, pl.List | pl.Array | pl.BaseExtension)


def _is_printed(series: pl.Series) -> bool:
    """Whether every filled cell is text such as `['A']`, as pandas writes a list into a CSV."""
    if not is_text(series):
        return False
    for part in (series.head(100).cast(pl.String), series):
        filled = part.filter(~missing_cells(part))
        if not filled.cast(pl.String).str.starts_with("[").all():
            return False
    return len(filled) > 0 and per_value(filled, lambda text: text.str.contains(_ONE_ITEM)).all()


def _printed_items(series: pl.Series) -> pl.Series:
    """Numbers become numbers here, since their decimal mark is Python's and not the file's."""
    items = per_value(series, lambda text: text.str.extract(_ONE_ITEM))
    items = items.set(missing_cells(items), None)
    for dtype in (pl.Int128, pl.Float64):
        if (values := items.cast(dtype, strict=False)).count() == items.count():
            return values
    quoted = items.filter(items.str.contains("^['\"]")).unique()
    texts = {text: ast.literal_eval(text) for text in quoted}
    return items.replace(texts | {"True": "true", "False": "false"})


def _only_items(series: pl.Series) -> pl.Series:
    while _is_wrapped(series):
        if isinstance(series.dtype, pl.BaseExtension):
            series = series.ext.storage()
            continue
        series = _as_list(series)
        if (series.list.len() > 1).any():
            return series
        series = series.list.first()
    # As for any other column, and a Decimal is exact as text.
    if isinstance(series.dtype, pl.Categorical | pl.Enum | pl.Decimal | pl.Null):
        return series.cast(pl.String)
    return series.cast(pl.Float32) if series.dtype == pl.Float16 else series


def _as_list(series: pl.Series) -> pl.Series:
    return series.arr.to_list() if isinstance(series.dtype, pl.Array) else series


def vectors(series: pl.Series, table: Table, column: Column) -> pl.Series:
    """Lists of floats, from lists, arrays, Spark's vectors, or text such as `[0.2, 0.8]`."""
    if is_text(series):
        series = _from_text(series.cast(pl.String))
    if not isinstance(series.dtype, pl.Struct):
        return _floats(series, table, column)
    parts = series.struct.unnest()
    values = _floats(parts["values"], table, column)
    if {"size", "indices"} <= set(parts.columns) and parts["indices"].count():
        indices = _floats(parts["indices"], table, column)
        sizes = parts["size"].cast(pl.Int64, strict=False)
        return _dense(sizes, indices, values, table, column)
    return values


def _from_text(text: pl.Series) -> pl.Series:
    text = text.set(missing_cells(text), None)
    if not text.str.contains(_SPARSE).any():
        return text.str.extract_all(_NUMBER)
    parts = text.str.extract_groups(_SPARSE).struct.unnest()
    return parts.with_columns(
        pl.col("indices").str.extract_all(_NUMBER),
        pl.col("values").fill_null(text).str.extract_all(_NUMBER),
    ).to_struct()


def _floats(series: pl.Series, table: Table, column: Column) -> pl.Series:
    series = _as_list(series)
    inner = series.dtype.inner if isinstance(series.dtype, pl.List) else None
    if inner is None or not (inner.is_numeric() or inner in (pl.String, pl.Boolean, pl.Null)):
        raise InputError(
            f"`{column.name}` does not hold a list of probabilities in each row; give a column "
            "for each class under `probabilities`, or the event's alone as `score`",
            column.key,
        )
    if inner == pl.Float32:
        return series
    lists = series.cast(pl.List(pl.Float64), strict=False)
    lost = lists.list.drop_nulls().list.len() < series.list.drop_nulls().list.len()
    table.refuse(lost, column, "which is not a list of numbers")
    return lists


def _dense(
    sizes: pl.Series, indices: pl.Series, values: pl.Series, table: Table, column: Column
) -> pl.Series:
    """Spark's vectors with their zeros written out. A row without `indices` is dense already."""
    is_sparse = indices.is_not_null()
    sound = (
        (indices.list.drop_nulls().list.n_unique() == values.list.len())
        & (indices.list.len() == values.list.len())
        & (indices.list.min().fill_null(0) >= 0)
        & (indices.list.max().fill_null(0) < sizes)
    )
    table.refuse(is_sparse & ~sound.fill_null(False), column, "which is not a valid sparse vector")
    size = sizes.filter(is_sparse).mode().sort()[0]
    too_long = is_sparse & (sizes > MAX_CLASSES)
    table.refuse(too_long, column, f"whose size is over the limit of {MAX_CLASSES:,} classes")
    table.refuse(is_sparse & (sizes != size), column, f"but other vectors have the size {size}")
    entries = pl.DataFrame({"at": indices, "value": values}).filter(is_sparse).with_row_index("row")
    matrix = np.zeros((entries.height, size))
    entries = entries.filter(pl.col("at").list.len() > 0).explode("at", "value")
    matrix[entries["row"], entries["at"].cast(pl.UInt32)] = entries["value"]
    filled = pl.Series(matrix).arr.to_list().cast(values.dtype)
    place = (is_sparse.cum_sum().cast(pl.Int64) - 1).clip(0)
    return filled.gather(place).zip_with(is_sparse, values)
