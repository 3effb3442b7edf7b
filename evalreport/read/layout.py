"""Where the wanted columns are in a source's parts, and the names and types that they take."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import polars as pl
from polars.datatypes import DataTypeClass

from evalreport.read.lists import items_a_cell
from evalreport.read.sources.header import locate
from evalreport.read.sources.part import Part, Request, field, reading
from evalreport.read.table import Origin
from evalreport.read.wanted import Use

SAMPLE = 2000
"""The first rows, which decide how the rest are held. A table of no more is read as it is."""
_BYTES_A_VALUE = 16


@dataclass(frozen=True)
class Layout:
    """`fields` has our name for each column that every part has, and `origins` what it was there.

    By those names of ours: the `uses`, the `positions` in each part's header, and the features
    that stay `unread` since they hold no single values.
    """

    fields: dict[str, str]
    origins: dict[str, Origin]
    uses: dict[str, set[Use]]
    positions: list[dict[str, int]]
    unread: set[str]

    def columns(self, part: int, schema: pl.Schema) -> list[pl.Expr]:
        """Our columns, from a scan of this part."""

        def column(name: str, theirs: str) -> pl.Expr:
            return pl.lit(False) if name in self.unread else _usual(pl.col(theirs), schema[theirs])

        return [column(name, field(i)).alias(name) for name, i in self.positions[part].items()]


def laid_out(parts: Sequence[Part], request: Request) -> tuple[Layout, list[pl.LazyFrame]]:
    """With each part's scan of the columns."""
    found = [locate(part.header, request.columns, part.name) for part in parts]
    shared = [column for column in found[0] if all(column in places for places in found)]
    fields = {column: f"c{i}" for i, column in enumerate(shared)}
    uses: dict[str, set[Use]] = {field: set() for field in fields.values()}
    for wanted in request.columns:
        if wanted.name in fields:
            uses[fields[wanted.name]].add(wanted.use)
    frames, dtypes = [], defaultdict(list)
    for part, places in zip(parts, found, strict=True):
        for column in shared:
            if (spelt := part.header[places[column]]) != column:
                request.log.say(f"The column `{spelt}` was taken for `{column}`.")
        with reading(part.name, request.key, [part]):
            frames.append(part.scan(sorted({places[column] for column in shared})))
            schema = frames[-1].collect_schema()
        for column in shared:
            dtypes[column].append(schema[field(places[column])])
    first = parts[0]
    origins = {
        column: Origin(first.header[found[0][column]], tuple(dtypes[column]), first.is_typed)
        for column in shared
    }
    positions = [{fields[column]: places[column] for column in shared} for places in found]
    unusable = {fields[column] for column in shared if not origins[column].is_simple}
    unread = {name for name in unusable if uses[name] == {"feature"}}
    return Layout(fields, origins, uses, positions, unread), frames


def name_of(parts: Sequence[str]) -> str:
    return parts[0] if len(parts) == 1 else f"{parts[0]} and the files with it"


def width_of(rows: pl.DataFrame, uses: Mapping[str, set[Use]]) -> int:
    """About how many values a row holds, going by the first rows."""
    head = rows.head(SAMPLE + 1)
    return sum(_values_a_cell(head[name], uses[name]) for name in uses)


def _values_a_cell(head: pl.Series, uses: set[Use]) -> int:
    """Long text counts for as many values as would take its room."""
    if head.dtype == pl.List(pl.String):
        return items_a_cell(head) + _values_in(head.explode(), len(head))
    if "vector" in uses or head.dtype.is_nested():
        return items_a_cell(head)
    return max(_values_in(head, len(head)), 1) if head.dtype == pl.String else 1


def _values_in(text: pl.Series, rows: int) -> int:
    return int(text.str.len_bytes().sum()) // (max(rows, 1) * _BYTES_A_VALUE)


def _usual(column: pl.Expr, dtype: pl.DataType | DataTypeClass) -> pl.Expr:
    """Fewer types for the later steps to know. Decimals go through text, which is exact."""
    if isinstance(dtype, pl.BaseExtension):
        return _usual(column.ext.storage(), dtype.ext_storage())
    if isinstance(dtype, pl.Categorical | pl.Enum | pl.Decimal | pl.Binary | pl.Null | pl.Time):
        return column.cast(pl.String)
    if dtype == pl.Object:  # It cannot be stored, and will be refused as any other record is.
        return pl.when(column.is_not_null()).then(pl.struct(values=pl.lit(True)))
    if dtype == pl.Duration:
        return column.dt.to_string("polars")
    return column.cast(pl.Float32) if dtype == pl.Float16 else column
