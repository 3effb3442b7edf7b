"""Sources that are read a batch at a time, so that little of them is in memory at once."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TypeVar

import polars as pl
from polars.io.plugins import register_io_source

from evalreport.engine.budget import megabytes
from evalreport.engine.threads import parallel
from evalreport.errors import InputError
from evalreport.read.sources.part import LINE, Part, Request, field

Item = TypeVar("Item")
Result = TypeVar("Result")

_ROWS_FOR_ALL_THREADS = 1 << 18
_FEWEST_ROWS = 256
_MANY_SCANS = 500
_SCANS_A_QUERY = 32
_ALWAYS_FITS = 1 << 22


Batches = Callable[[list[str]], Iterable[pl.DataFrame]]
"""Makes a source's frames, in order, given the names of the columns that are needed."""


def batched_scan(schema: Mapping[str, pl.DataType], batches: Batches) -> pl.LazyFrame:
    def source(
        names: list[str] | None, condition: pl.Expr | None, most: int | None, _: int | None
    ) -> Iterator[pl.DataFrame]:
        # To count the rows, Polars may ask for no column at all.
        needed = list(schema) if names is None else names or list(schema)[:1]
        for batch in batches(needed):
            frame = batch.select(needed)
            if most is not None:
                frame, most = frame.head(most), most - frame.height
            for few in _for_each_thread(frame if condition is None else frame.filter(condition)):
                yield pl.DataFrame(height=few.height) if names == [] else few
            if most is not None and most <= 0:
                return

    return register_io_source(source, schema=schema)


def numbered_scan(schema: Mapping[str, pl.DataType], batches: Batches) -> pl.LazyFrame:
    """With `LINE` from 1. If Polars numbered the rows, it would read them all for a `head`."""

    def numbered(names: list[str]) -> Iterator[pl.DataFrame]:
        first = 1
        for batch in batches([name for name in names if name != LINE] or list(schema)[:1]):
            yield batch.with_row_index(LINE, first)
            first += batch.height

    return batched_scan({LINE: pl.UInt32(), **schema}, numbered)


def stacked(scans: Sequence[pl.LazyFrame]) -> pl.LazyFrame:
    """One scan after another, in the types that fit them all.

    A query holds a reader for each of its scans, and can take time with the square of their
    number. So very many are read a few at a time.
    """
    if len(scans) <= _MANY_SCANS:
        return pl.concat(scans, how="vertical_relaxed")
    empty = pl.concat((s.collect_schema().to_frame() for s in scans), how="vertical_relaxed")

    def batches(names: list[str]) -> Iterator[pl.DataFrame]:
        for first in range(0, len(scans), _SCANS_A_QUERY):
            some = [empty.lazy(), *scans[first : first + _SCANS_A_QUERY]]
            yield from pl.concat(some, how="vertical_relaxed").select(names).collect_batches()

    return batched_scan(empty.schema, batches)


def _for_each_thread(frame: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Polars queues several frames for each of its threads, whatever their size."""
    rows = min(frame.height, _ROWS_FOR_ALL_THREADS) // pl.thread_pool_size()
    return frame.iter_slices(max(rows, _FEWEST_ROWS))


def typed_batches(name: str, schema: pl.Schema, batches: Batches, unit: str = "row") -> Part:
    """A source whose batches have the user's names for the columns."""
    header = schema.names()

    def scan(positions: Sequence[int]) -> pl.LazyFrame:
        # A scan of nothing but `LINE` still needs a column to count.
        own = {field(i): header[i] for i in positions or [0]}

        def renamed(names: list[str]) -> Iterator[pl.DataFrame]:
            for batch in batches([own[name] for name in names]):
                yield pl.DataFrame({name: batch.get_column(own[name]) for name in names})

        return numbered_scan({name: schema[own[name]] for name in own}, renamed)

    return Part(name, header, scan, unit)


def batched_part(
    name: str,
    header: Sequence[str],
    batches: Sequence[Item],
    column: Callable[[int], Callable[[Item], pl.Series]],
    unit: str = "row",
) -> Part:
    """`column` settles the type of the column at a position, and gives the way to convert it."""

    def scan(positions: Sequence[int]) -> pl.LazyFrame:
        converters = {field(i): column(i) for i in positions}

        def frame(batch: Item, names: Iterable[str]) -> pl.DataFrame:
            return pl.DataFrame({name: converters[name](batch) for name in names})

        first = frame(batches[0], converters)
        if len(batches) == 1:
            return first.lazy().with_row_index(LINE, 1)
        return numbered_scan(first.schema, lambda names: (frame(b, names) for b in batches))

    return Part(name, header, scan, unit)


def in_parallel(
    work: Callable[[Item], Result], items: Sequence[Item], request: Request
) -> Iterator[Result]:
    return parallel(work, items, request.store.budget.threads() if len(items) > 1 else 1)


def require_memory(size: float, what: str, request: Request) -> None:
    """For a format that cannot be read in batches. `what` names the file and its kind."""
    if size > _ALWAYS_FITS and size > (spare := request.store.budget.spare()):
        raise InputError(
            f"{what} can only be read whole, which takes about {megabytes(size)}, and the memory "
            f"limit leaves {megabytes(max(spare, 0))}; save the table as Parquet or CSV, or raise "
            "`memory_limit`",
            request.key,
        )
