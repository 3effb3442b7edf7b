"""A table of any size, which is only ever seen one partition at a time."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate
from typing import Any, TypeVar

import numpy as np
import polars as pl

Query = Callable[[pl.LazyFrame], pl.LazyFrame]
Result = TypeVar("Result")

_MOST_UNMERGED = 1 << 18


def run(query: pl.LazyFrame) -> pl.DataFrame:
    """Collect a query on one partition. Unlike streaming, this gives the same bits on every run."""
    return query.collect(engine="in-memory")


def merged(
    parts: Iterable[Result], merge: Callable[[list[Result]], Result], size: Callable[[Result], int]
) -> Result:
    """The partitions' results as one. They are merged in order, and before too many pile up."""
    held: list[Result] = []
    unmerged = 0
    for part in parts:
        unmerged += size(part) if held else 0
        held.append(part)
        if unmerged > max(_MOST_UNMERGED, size(held[0])):
            held, unmerged = [merge(held)], 0
    return merge(held)


def detached(few: pl.DataFrame) -> pl.DataFrame:
    """A copy of a few rows of a partition, which as a view would keep all of it alive."""
    if not few.height:
        return few.clear()
    copy = few[np.arange(few.height)]
    # Gathered text still points into the partition's buffers.
    return copy.with_columns(pl.col(pl.String) + "") if pl.String in copy.dtypes else copy


def _small(query: pl.LazyFrame) -> pl.DataFrame:
    return detached(run(query))


def _is_column(column: str | pl.Expr) -> bool:
    return isinstance(column, str) or column.meta.undo_aliases().meta.is_column()


class Rows(ABC):
    """An engine maps a query over the partitions, and shuffles rows between them.

    There is always a partition, and any may be empty. They are cut by the data and the config,
    never by the free memory or the number of workers, so that sums come out the same everywhere.
    Nothing is computed until a result is asked for, and then anew each time unless the rows were
    `stored`.
    """

    partitions: int
    partition_rows: int
    """How many rows a partition of a narrow table should have."""
    keys: tuple[str, ...] = ()
    """Rows that agree on these columns are known to share a partition."""
    known_heights: list[int] | None = None
    """The `heights`, where they take no pass."""

    @abstractmethod
    def map_numbered(self, query: Callable[[pl.LazyFrame, int], pl.LazyFrame]) -> "Rows":
        """Each partition replaced by a query on it and on its number."""

    @abstractmethod
    def each_numbered(
        self, work: Callable[[pl.LazyFrame, int], Result], numbers: Iterable[int] | None = None
    ) -> Iterator[Result]:
        """The result of some work on each partition, or on those numbered, in order.

        The work may run elsewhere, so it changes nothing outside itself, and its result is small.
        """

    @abstractmethod
    def shuffled(self, target: pl.Expr, partitions: int, keys: Sequence[str] = ()) -> "Rows":
        """Each row in the partition that `target` numbers, in the order that they had."""

    @abstractmethod
    def stored(self) -> "Rows":
        """The same rows, computed once and kept for as long as they are referred to."""

    @abstractmethod
    def beside(self, *others: "Rows") -> "Rows":
        """These columns and those of the others, which hold the same rows of the same table."""

    @abstractmethod
    def followed_by(self, *others: "Rows") -> "Rows":
        """These partitions and then those of the others, which have the same columns."""

    @abstractmethod
    def among(self, numbers: range) -> "Rows":
        """Just these partitions."""

    @property
    @abstractmethod
    def schema(self) -> pl.Schema: ...

    def map(self, query: Query) -> "Rows":
        return self.map_numbered(lambda part, _: query(part))

    def each(self, work: Callable[[pl.LazyFrame], Result]) -> Iterator[Result]:
        return self.each_numbered(lambda part, _: work(part))

    def select(self, *columns: str | pl.Expr, **named: str | pl.Expr) -> "Rows":
        rows = self.map(lambda part: part.select(*columns, **named))
        chosen = [*columns, *named.values()]
        return self._row_for_row(rows) if chosen and all(map(_is_column, chosen)) else rows

    def with_columns(self, *columns: pl.Expr, **named: str | pl.Expr) -> "Rows":
        return self._row_for_row(self.map(lambda part: part.with_columns(*columns, **named)))

    def _row_for_row(self, rows: "Rows") -> "Rows":
        """A table that was made from this one, and has a row for each of its rows."""
        rows.known_heights = self.known_heights
        return rows

    def filter(self, *conditions: str | pl.Expr) -> "Rows":
        return self.map(lambda part: part.filter(*conditions))

    def only(self, names: Iterable[str | None], **more: str | pl.Expr) -> "Rows":
        """Those of the named columns that the rows have, and some more."""
        kept = [name for name in dict.fromkeys(names) if name and name in self and name not in more]
        return self.with_columns(**more).select(*kept, *more) if more else self.select(*kept)

    def __contains__(self, column: str) -> bool:
        return column in self.schema

    @property
    def columns(self) -> list[str]:
        return self.schema.names()

    @property
    def heights(self) -> list[int]:
        """The number of rows in each partition."""
        if self.known_heights is None:
            self.known_heights = self._counted()
        return self.known_heights

    def _counted(self) -> list[int]:
        return list(self.select(pl.len()).each(lambda part: int(run(part).item())))

    @cached_property
    def height(self) -> int:
        return sum(self.heights)

    def together(self, *keys: str) -> "Rows":
        """With all the rows that agree on the keys in one partition."""
        if self.partitions == 1 or (self.keys and set(self.keys) <= set(keys)):
            return self
        target = pl.struct(keys).hash() if keys[1:] else pl.col(keys[0]).hash()
        return self.shuffled(target % self.partitions, self.partitions, keys)

    def gathered(self) -> "Rows":
        """In one partition, which is only for rows that fit in one."""
        return self if self.partitions == 1 else self.shuffled(pl.lit(0, pl.UInt32), 1)

    def thinned(self, most: int) -> pl.DataFrame:
        """Rows at even steps, which are the same ones however the table is partitioned."""
        firsts, step = [0, *accumulate(self.heights)], self.height // most + 1
        kept = self.map_numbered(lambda part, i: part.gather_every(step, -firsts[i] % step))
        return kept.collect()

    def n_unique(self, column: str) -> int:
        distinct = self.select(pl.col(column).unique(maintain_order=True)).together(column)
        return distinct.select(pl.col(column).unique(maintain_order=True)).height

    def extremes(self, column: pl.Expr) -> tuple[Any, Any]:
        """The least and the greatest value, or None if there is none."""
        ends = self.select(column.min().append(column.max())).collect().to_series()
        return ends.min(), ends.max()

    def summary(self, query: Query, merge: Query) -> pl.DataFrame:
        """A small table from a query on each partition.

        `merge` turns several of the query's results, one after the other, into one like them.
        """

        def merge_some(found: list[pl.DataFrame]) -> pl.DataFrame:
            return run(merge(pl.concat(found, rechunk=True).lazy()))

        return merged(self.map(query).each(_small), merge_some, len)

    def collect(self) -> pl.DataFrame:
        """All the rows in one frame, which is only for a table that is known to be small."""
        return pl.concat(self.each(_small), rechunk=True)
