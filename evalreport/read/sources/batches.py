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
_ALWAYS_FITS = 1 << 22


def batched_scan(
    schema: Mapping[str, pl.DataType], batches: Callable[[list[str]], Iterable[pl.DataFrame]]
) -> pl.LazyFrame:
    """A scan of the frames that `batches` makes, given the names of the columns that are needed."""

    def source(
        names: list[str] | None, condition: pl.Expr | None, most: int | None, _: int | None
    ) -> Iterator[pl.DataFrame]:
        names = list(schema) if names is None else names
        for batch in batches(names):
            frame = batch.select(names)
            if most is not None:
                frame, most = frame.head(most), most - frame.height
            yield from _for_each_thread(frame if condition is None else frame.filter(condition))
            if most is not None and most <= 0:
                return

    return register_io_source(source, schema=schema)


def _for_each_thread(frame: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Polars queues several frames for each of its threads, whatever their size."""
    rows = min(frame.height, _ROWS_FOR_ALL_THREADS) // pl.thread_pool_size()
    return frame.iter_slices(max(rows, _FEWEST_ROWS))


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
        rows = batched_scan(first.schema, lambda names: (frame(b, names) for b in batches))
        return rows.with_row_index(LINE, 1)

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
