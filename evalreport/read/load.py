"""Read the wanted columns of a source's parts into one table, in one streaming pass."""

from collections.abc import Sequence

import polars as pl
from polars.datatypes import DataTypeClass

from evalreport.errors import InputError
from evalreport.read.coded import categorical
from evalreport.read.numbers import are_plain, unreadable
from evalreport.read.sources.header import locate
from evalreport.read.sources.part import LINE, Part, Request, field, reading
from evalreport.read.table import PART, Table
from evalreport.read.wanted import Use

# A table with no more rows than this is read as it is.
_SAMPLE = 2000


def load(parts: Sequence[Part], request: Request, sample: int | None = None) -> Table:
    """Read the request's columns, or about `sample` rows of them from all over the source."""
    name = parts[0].name if len(parts) == 1 else f"{parts[0].name} and the files with it"
    found = [locate(part.header, request.columns, part.name) for part in parts]
    shared = [column for column in found[0] if all(column in places for places in found)]
    fields = {column: f"c{i}" for i, column in enumerate(shared)}
    scans = []
    for index, (part, places) in enumerate(zip(parts, found, strict=True)):
        for column in shared:
            if (spelt := part.header[places[column]]) != column:
                request.log.say(f"The column `{spelt}` was taken for `{column}`.")
        with reading(part.name, request.key, [part]):
            scans.append(_scan(part, index, {fields[c]: places[c] for c in shared}))
    uses: dict[str, set[Use]] = {field: set() for field in fields.values()}
    for wanted in request.columns:
        if wanted.name in fields:
            uses[fields[wanted.name]].add(wanted.use)
    with reading(name, request.key, parts):
        scan = _stacked(scans) if sample is None else _sampled(_stacked(scans), sample)
        # Parsing on the way may need a second read, and a LazyFrame need not repeat its order.
        parse = request.source.decimal != "," and all(part.file for part in parts)
        frame, parsed = _collect(scan, uses, parse)
    if frame.is_empty():
        raise InputError(f"{name} has no rows of data", request.key)
    decimal, log = request.source.decimal, request.log
    return Table(
        name, request.key, frame, fields, request.columns, parsed, scan, parts, decimal, log
    )


def _scan(part: Part, index: int, positions: dict[str, int]) -> pl.LazyFrame:
    frame = part.scan(sorted(set(positions.values())))
    schema = frame.collect_schema()
    columns = (
        _usual(pl.col(field(i)), schema[field(i)]).alias(name) for name, i in positions.items()
    )
    return frame.select(*columns, LINE, pl.lit(index, pl.UInt32).alias(PART))


def _usual(column: pl.Expr, dtype: pl.DataType | DataTypeClass) -> pl.Expr:
    """Fewer types for the later steps to know. Decimals go through text, which is exact."""
    if isinstance(dtype, pl.BaseExtension):
        return _usual(column.ext.storage(), dtype.ext_storage())
    if isinstance(dtype, pl.Categorical | pl.Enum | pl.Decimal | pl.Binary | pl.Null | pl.Time):
        return column.cast(pl.String)
    if dtype == pl.Duration:
        return column.dt.to_string("polars")
    return column.cast(pl.Float32) if dtype == pl.Float16 else column


def _stacked(scans: list[pl.LazyFrame]) -> pl.LazyFrame:
    if len(scans) == 1:
        return scans[0]
    schemas = [scan.collect_schema() for scan in scans]
    mixed = [name for name in schemas[0] if len({schema[name] for schema in schemas}) > 1]
    for i, schema in enumerate(schemas):
        # Widened directly, a Float32 0.7 would fall below the threshold 0.7.
        if narrow := [name for name in mixed if schema[name] == pl.Float32]:
            scans[i] = scans[i].with_columns(pl.col(narrow).cast(pl.String).cast(pl.Float64))
    return pl.concat(scans, how="vertical_relaxed")


def _sampled(scan: pl.LazyFrame, rows: int) -> pl.LazyFrame:
    """Chosen by hash, since every nth row could be the rows of one stacked model."""
    step = scan.select(pl.len()).collect().item() // rows
    return scan.filter(pl.col(LINE).hash() % step == 0) if step > 1 else scan


def _collect(
    scan: pl.LazyFrame, uses: dict[str, set[Use]], parse: bool
) -> tuple[pl.DataFrame, frozenset[str]]:
    """The frame, and the fields whose text was parsed as numbers on the way."""
    wanted = scan.select(list(uses))
    head = wanted.head(_SAMPLE + 1).collect(engine="in-memory")
    if head.height <= _SAMPLE:
        return head, frozenset()
    few = {name for name in uses if _has_few_values(head[name])}
    texts = [name for name, dtype in head.schema.items() if dtype == pl.String]
    numeric = [
        name
        for name in texts
        if uses[name] == {"number"} or (uses[name] <= {"number", "outcome"} and name not in few)
    ]
    numbers = are_plain(head.select(numeric)) if numeric and parse else []
    labels = [n for n in set(texts).difference(numbers) if n in few or "label" in uses[n]]
    compact: dict[str, pl.DataType] = {name: categorical() for name in labels}
    # `name` becomes the sign that a cell was more than a plain number.
    wanted = wanted.with_columns(
        pl.col(name).cast(pl.Float64, strict=False).alias(f"{name}n") for name in numbers
    ).with_columns(unreadable(pl.col(name), pl.col(f"{name}n")).alias(name) for name in numbers)
    tiny = {
        name: dtype
        for name in few
        if uses[name] <= {"label", "outcome"} and (dtype := _one_byte(head[name]))
    }
    try:
        frame = _collected_as(wanted, compact | tiny)
    except (pl.exceptions.ComputeError, pl.exceptions.InvalidOperationError):
        if not tiny:
            raise
        frame = _collected_as(wanted, compact)  # Later rows had more values than the first.
    failed = [name for name in numbers if frame[name].any()]
    frame = frame.drop(numbers).rename({f"{name}n": name for name in numbers})
    if failed:
        frame = frame.with_columns(scan.select(failed).collect())
    return frame, frozenset(numbers).difference(failed)


def _collected_as(frame: pl.LazyFrame, types: dict[str, pl.DataType]) -> pl.DataFrame:
    """Each column ends up in one piece, and its chunks are let go of before the next is copied."""
    read = frame.with_columns(pl.col(name).cast(dtype) for name, dtype in types.items()).collect()
    columns = read.get_columns()
    del read
    for i, column in enumerate(columns):
        columns[i] = column.rechunk()
    return pl.DataFrame(columns)


def _has_few_values(head: pl.Series) -> bool:
    return (head.dtype == pl.String or head.dtype.is_integer()) and head.n_unique() < _SAMPLE // 4


def _one_byte(head: pl.Series) -> pl.DataType | None:
    """A type of one byte a row, if the first rows fit it with room to spare."""
    if head.dtype == pl.String:
        return categorical(pl.UInt8()) if head.n_unique() < 100 else None
    return pl.Int8() if head.cast(pl.Float64).is_between(-1, 100).all() else None
