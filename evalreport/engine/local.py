"""The engine of one machine: partitions in memory or on disk, and a few threads."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from typing import Self

import polars as pl

from evalreport.engine.base import Engine
from evalreport.engine.progress import Progress
from evalreport.engine.rows import Result, Rows, run
from evalreport.engine.sorting import sorted_by_code
from evalreport.engine.store import Partition, Pieces, Store
from evalreport.engine.threads import parallel, tasks_at_once

PARTITION_ROWS = 1 << 19
_NARROW = 8
_FEWER_ROWS, _PARTITION_CELLS = 1 << 18, 1 << 23
"""A table with more columns has fewer rows in a partition."""
_PROGRAM, _WORK_A_CELL, _FEWEST_CELLS = 300_000_000, 256, 1 << 19
"""Under a `memory_limit`, the bytes that are not for rows, and what work on a cell may take."""
_PIECES_A_PARTITION = 64
"""A shuffle into more partitions than this takes several at a time, so that no piece is tiny."""
_MOST_AT_A_TIME = 8
_FEW_PARTITIONS = 8
_TARGET = "(target)"


class LocalEngine(Engine):
    """Use it in a `with` block, at whose end anything that spilled is removed.

    `memory_limit` is in bytes, for the whole process. Without one, it is a share of what is free.
    """

    def __init__(self, memory_limit: int | None = None, progress: Progress | None = None) -> None:
        self.store = Store(memory_limit)
        self.progress = progress or Progress()
        self._most_partitions = 0
        self._most_cells = _PARTITION_CELLS
        if memory_limit is not None:
            fitting = max((memory_limit - _PROGRAM) // _WORK_A_CELL, _FEWEST_CELLS)
            self._most_cells = min(fitting, _PARTITION_CELLS)

    def __enter__(self) -> Self:
        self._outer = tasks_at_once.set(self._tasks_at_once)
        return self

    def __exit__(self, *_: object) -> None:
        self.store.folder.close()
        tasks_at_once.reset(self._outer)

    def _tasks_at_once(self) -> int:
        """On a long table the partitions keep the threads busy, and Ctrl-C waits for just one."""
        return self.store.budget.threads() if self._most_partitions <= _FEW_PARTITIONS else 1

    def rows_for(self, columns: int) -> int:
        """How many rows make a partition of a table of this width."""
        most = PARTITION_ROWS if columns <= _NARROW else min(PARTITION_ROWS, _FEWER_ROWS)
        return max(min(most, self._most_cells // max(columns, _NARROW)), 1)

    def of_frame(self, frame: pl.DataFrame) -> Rows:
        """Only partitions that span the frame's chunks are copied."""
        size, kept = self.rows_for(frame.width), []
        for start in range(0, max(frame.height, 1), size):
            part = frame.slice(start, size)
            is_whole = all(chunks == 1 for chunks in part.n_chunks("all"))
            kept.append(Partition(part) if is_whole else self.store.keep(part))
        return self.of_partitions(kept)

    def read(self, scan: pl.LazyFrame, width: int = 0) -> Rows:
        schema, kept, rows = scan.collect_schema(), [], 0
        for batch in scan.collect_batches(chunk_size=self.rows_for(width or len(schema))):
            kept.append(self.store.keep(batch))
            rows += batch.height
            self.progress.rows_read(rows)
            self.store.budget.wait_for_room()
        return self.of_partitions(kept or [Partition(schema.to_frame())])

    def one_pass(self, work: Callable[[int], Result], numbers: Sequence[int]) -> Iterator[Result]:
        """The work for each number in order, on as many threads as the memory allows."""
        if len(numbers) < 2:
            yield from map(work, numbers)
            return
        self.progress.partitions_done(0, len(numbers))
        for done, result in enumerate(self._shared(work, numbers), 1):
            self.progress.partitions_done(done, len(numbers))
            self.store.budget.wait_for_room()
            yield result

    def _shared(self, work: Callable[[int], Result], numbers: Sequence[int]) -> Iterator[Result]:
        budget = self.store.budget
        if budget.is_tight():
            first = work(numbers[0])
            threads = budget.threads_after_a_trial()
            yield first
            yield from parallel(work, numbers[1:], threads)
        else:
            yield from parallel(work, numbers, budget.threads())

    def of_partitions(self, kept: Sequence[Partition], keys: tuple[str, ...] = ()) -> Rows:
        self._most_partitions = max(self._most_partitions, len(kept))
        rows = _LocalRows(self, len(kept), lambda number: kept[number].scan(), keys)
        rows.known_heights = [partition.height for partition in kept]
        return rows


def in_memory(frame: pl.DataFrame) -> Rows:
    """A small table as rows."""
    return LocalEngine().of_frame(frame)


def one_partition(part: pl.LazyFrame) -> Rows:
    """A partition as a table of its own."""
    return _LocalRows(LocalEngine(), 1, lambda _: part)


@dataclass(eq=False)
class _LocalRows(Rows):
    engine: LocalEngine
    partitions: int
    scan: Callable[[int], pl.LazyFrame]
    keys: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        self.partition_rows = self.engine.rows_for(_NARROW)

    @cached_property
    def schema(self) -> pl.Schema:
        return self.scan(0).collect_schema()

    def map_numbered(self, query: Callable[[pl.LazyFrame, int], pl.LazyFrame]) -> Rows:
        return replace(self, scan=lambda number: query(self.scan(number), number))

    def each_numbered(
        self, work: Callable[[pl.LazyFrame, int], Result], numbers: Iterable[int] | None = None
    ) -> Iterator[Result]:
        numbers = range(self.partitions) if numbers is None else numbers
        return self.engine.one_pass(lambda i: work(self.scan(i), i), list(numbers))

    def stored(self) -> Rows:
        kept = self.each(lambda part: self.engine.store.keep(run(part)))
        return self.engine.of_partitions(list(kept), self.keys)

    def shuffled(self, target: pl.Expr, partitions: int, keys: Sequence[str] = ()) -> Rows:
        at_a_time = min(partitions // _PIECES_A_PARTITION + 1, _MOST_AT_A_TIME)
        if at_a_time > 1:
            at_a_time = min(at_a_time, self.engine.store.budget.partitions_a_thread())

        def split(first: int) -> Pieces:
            numbers = range(self.partitions)[first : first + at_a_time]
            parts = [run(self.scan(i).with_columns(target.alias(_TARGET))) for i in numbers]
            frame = sorted_by_code(pl.concat(parts, rechunk=True), _TARGET, partitions)
            cuts = frame[_TARGET].search_sorted(pl.Series(range(partitions)), "right")
            return self.engine.store.keep_pieces(frame.drop(_TARGET), [0, *cuts])

        lots = list(self.engine.one_pass(split, range(0, self.partitions, at_a_time)))

        def scan(number: int) -> pl.LazyFrame:
            return pl.concat([lot.piece(number) for lot in lots], rechunk=True).lazy()

        return _LocalRows(self.engine, partitions, scan, tuple(keys))

    def beside(self, *others: Rows) -> Rows:
        scans = [rows.scan for rows in _local(self, *others)]
        assert all(rows.partitions == self.partitions for rows in others)

        def scan(number: int) -> pl.LazyFrame:
            return pl.concat([one(number) for one in scans], how="horizontal", parallel=False)

        return self._row_for_row(replace(self, scan=scan)) if others else self

    def followed_by(self, *others: Rows) -> Rows:
        tables = _local(self, *others)
        firsts = list(accumulate((rows.partitions for rows in tables), initial=0))

        def scan(number: int) -> pl.LazyFrame:
            table = bisect_right(firsts, number) - 1
            return tables[table].scan(number - firsts[table])

        return _LocalRows(self.engine, firsts[-1], scan)

    def among(self, numbers: range) -> Rows:
        return replace(self, partitions=len(numbers), scan=lambda i: self.scan(numbers[i]))


def _local(*tables: Rows) -> list[_LocalRows]:
    found = [rows for rows in tables if isinstance(rows, _LocalRows)]
    assert len(found) == len(tables), "tables of different engines cannot be combined"
    return found
