"""Parquet and Arrow files."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import polars as pl
import polars.selectors as cs

from evalreport.read.sources.batches import numbered_scan
from evalreport.read.sources.part import Part, Request, field, typed_part

_ALWAYS_AT_ONCE = 1 << 20
"""A file of at most so many cells is left to Polars."""
_BYTES_A_CELL = 16
_ROWS_TO_MEASURE = 200
_WINDOWS_IN_MEMORY = 12
"""Polars queues several, and its allocator holds on to as many again."""
_MOST_ROWS_A_WINDOW = 1 << 22


def columnar_part(name: str, frame: pl.LazyFrame, request: Request) -> Part:
    """A Parquet or Arrow file.

    Polars reads ahead by several row groups for each of its threads. So where the whole file might
    not fit, it is asked for one window of rows at a time.
    """
    part = typed_part(name, frame)

    def scan(positions: Sequence[int]) -> pl.LazyFrame:
        rows = frame.select(pl.len()).collect().item()
        wanted = frame.select(pl.nth(i).alias(field(i)) for i in positions)
        window = rows_a_window(wanted, rows, request)
        if window is None:
            return part.scan(positions)

        def windows(names: list[str]) -> Iterator[pl.DataFrame]:
            for start in range(0, rows, window):
                yield wanted.select(names).slice(start, window).collect()

        return numbered_scan(wanted.collect_schema(), windows)

    return replace(part, scan=scan)


def rows_a_window(scan: pl.LazyFrame, rows: int, request: Request) -> int | None:
    """How many of a scan's rows to ask Polars for, or None if all of them fit."""
    cells = cells_a_row(scan.collect_schema().dtypes())
    if rows * cells <= _ALWAYS_AT_ONCE:
        return None
    varying = scan.select(cs.string() | cs.binary() | cs.nested()).head(_ROWS_TO_MEASURE).collect()
    size = cells * _BYTES_A_CELL + 2 * varying.estimated_size() / max(varying.height, 1)
    fitting = int(request.store.budget.for_work / size)
    if 2 * rows <= fitting:
        return None
    return min(max(fitting // _WINDOWS_IN_MEMORY, 1), _MOST_ROWS_A_WINDOW)


def cells_a_row(dtypes: Iterable[pl.DataType]) -> int:
    return sum(map(_cells, dtypes))


def _cells(dtype: pl.DataType) -> int:
    """About how many values a row holds in a column of this type."""
    if isinstance(dtype, pl.Array):
        return dtype.size
    return 16 if dtype.is_nested() else 1
