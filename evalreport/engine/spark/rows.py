"""`Rows` on Spark: the tables that it holds, and a query from their partitions to ours."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Any

import polars as pl

from evalreport.engine import local
from evalreport.engine.rows import Result, Rows, run
from evalreport.engine.spark import tasks
from evalreport.engine.spark.shipping import (
    FAULT,
    NUMBER,
    POLARS_AND_PYTHON,
    Columns,
    Record,
    raise_fault,
    unpickled,
)
from evalreport.engine.spark.tables import Shuffled, Stored, stored_columns
from evalreport.engine.spark.tasks import Arriving, Feed, Fetched, NotFetchedError, Origin, Scan

if TYPE_CHECKING:
    from evalreport.engine.progress import Progress
    from evalreport.engine.spark.cluster import Cluster, Frame


@dataclass(frozen=True)
class _Use:
    """Our partitions with these `numbers` are made from those of a table that are `ahead`."""

    table: Stored | Shuffled
    numbers: range
    ahead: int

    @property
    def origin(self) -> Origin:
        return self.table.serial, self.ahead

    def moved(self, by: int) -> "_Use":
        return _Use(self.table, _moved(self.numbers, by), self.ahead - by)


def rows_of(table: Stored | Shuffled, cluster: "Cluster", progress: "Progress") -> "SparkRows":
    partitions = len(table.heights) if isinstance(table, Stored) else table.partitions
    serial, uses = table.serial, (_Use(table, range(partitions), 0),)
    return SparkRows(cluster, progress, partitions, uses, lambda i, held: held(serial, i))


@dataclass(eq=False)
class SparkRows(Rows):
    cluster: "Cluster"
    progress: "Progress"
    partitions: int
    uses: tuple[_Use, ...]
    scan: Scan
    keys: tuple[str, ...] = ()
    known_schema: pl.Schema | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        self.partition_rows = local.PARTITION_ROWS

    def map_numbered(self, query: Callable[[pl.LazyFrame, int], pl.LazyFrame]) -> "SparkRows":
        scan = self.scan
        return replace(self, scan=lambda number, held: query(scan(number, held), number))

    def each_numbered(
        self, work: Callable[[pl.LazyFrame, int], Result], numbers: Iterable[int] | None = None
    ) -> Iterator[Result]:
        asked = list(range(self.partitions) if numbers is None else numbers)
        if asked != sorted(set(asked)):
            distinct = sorted(set(asked))
            found = dict(zip(distinct, self.each_numbered(work, distinct), strict=True))
            yield from (found[number] for number in asked)
            return
        done = 0
        try:
            for result in self._results(work, asked, every_column=False):
                yield result
                done += 1
        except NotFetchedError:
            yield from self._results(work, asked[done:], every_column=True)

    def _results(self, work: Any, numbers: list[int], every_column: bool) -> Iterator[Any]:
        if not numbers:
            return
        self.progress.partitions_done(0, len(numbers))
        frame = self._worked(
            lambda feed: partial(tasks.results, feed, work),
            {tasks.RESULT: "binary"},
            every_column,
            numbers=numbers,
        )
        records = self.cluster.fetch(frame, tasks.RESULT, len(numbers))
        for done, (number, record) in enumerate(zip(numbers, records, strict=True), 1):
            raise_fault(record)
            assert record[NUMBER] == number
            self.progress.partitions_done(done, len(numbers))
            yield unpickled(record[tasks.RESULT])

    def stored(self) -> "SparkRows":
        def store(every_column: bool) -> Stored:
            frame = self._worked(
                lambda feed: partial(tasks.stored, feed, self.schema),
                stored_columns(self.schema),
                every_column,
            )
            return Stored.of(self.cluster, frame, self.schema, self._weight)

        try:
            table = store(every_column=False)
        except NotFetchedError:
            table = store(every_column=True)
        assert len(table.heights) == self.partitions
        return replace(rows_of(table, self.cluster, self.progress), keys=self.keys)

    def shuffled(self, target: pl.Expr, partitions: int, keys: Sequence[str] = ()) -> Rows:
        def pieces(every_column: bool) -> "Frame":
            return self._worked(
                lambda feed: partial(tasks.shuffled, feed, target, partitions),
                {tasks.PIECE: "binary"},
                every_column,
                partitions=partitions,
            )

        table = Shuffled(pieces, self.schema, partitions, lambda: self._weight)
        return replace(rows_of(table, self.cluster, self.progress), keys=tuple(keys))

    def beside(self, *others: Rows) -> Rows:
        if not others:
            return self
        tables = [rows._joinable for rows in _on_spark(self, *others)]
        assert all(rows.partitions == self.partitions for rows in others)
        scans = [rows.scan for rows in tables]

        def scan(number: int, held: Any) -> pl.LazyFrame:
            return pl.concat([one(number, held) for one in scans], how="horizontal", parallel=False)

        uses = dict.fromkeys(use for rows in tables for use in rows.uses)
        return self._row_for_row(replace(self, uses=tuple(uses), scan=scan))

    @property
    def _joinable(self) -> "SparkRows":
        return self.stored() if any(isinstance(use.table, Shuffled) for use in self.uses) else self

    def followed_by(self, *others: Rows) -> Rows:
        tables = _on_spark(self, *others)
        firsts = list(accumulate((rows.partitions for rows in tables), initial=0))
        scans = [rows.scan for rows in tables]

        def scan(number: int, held: Any) -> pl.LazyFrame:
            table = bisect_right(firsts, number) - 1
            return scans[table](number - firsts[table], held)

        uses = [use.moved(firsts[i]) for i, rows in enumerate(tables) for use in rows.uses]
        return replace(self, partitions=firsts[-1], uses=tuple(uses), scan=scan, keys=())

    def among(self, numbers: range) -> Rows:
        assert numbers.step == 1
        scan = self.scan
        uses = (
            replace(use, numbers=shared).moved(-numbers.start)
            for use in self.uses
            if (shared := _shared(use.numbers, numbers))
        )
        return replace(
            self,
            partitions=len(numbers),
            uses=tuple(uses),
            scan=lambda i, held: scan(numbers[i], held),
        )

    @property
    def schema(self) -> pl.Schema:
        # Not a cached_property, whose lock in Python 3.11 could be taken in either order with ours.
        if self.known_schema is None:
            self.known_schema = self._found_schema()
        return self.known_schema

    def _found_schema(self) -> pl.Schema:
        with POLARS_AND_PYTHON, suppress(Exception, pl.exceptions.PanicException):
            return self._on_no_rows(0, set()).collect_schema()
        [schema] = self._results(lambda part, _: part.collect_schema(), [0], every_column=True)
        return pl.Schema(schema)

    def _counted(self) -> list[int]:
        """Stored tables' are known, so a query that counts without reading needs no pass."""
        counts = self.map_numbered(lambda part, _: part.select(pl.len()))
        stored = {use.table.serial: use.table for use in self.uses if isinstance(use.table, Stored)}
        if len(stored) < len({use.table for use in self.uses}) or any(
            counts._columns_read(span.start) != set() for span in self._spans
        ):
            return list(counts.each(lambda part: int(run(part).item())))

        def unread(serial: int, number: int) -> pl.LazyFrame:
            table = stored[serial]
            return Fetched(table.schema, table.heights, {}).partition(number, [], [])

        return [int(run(counts.scan(i, unread)).item()) for i in range(self.partitions)]

    @property
    def _weight(self) -> int:
        return sum(use.table.weight() for use in self.uses)

    @property
    def _spans(self) -> list[range]:
        """The stretches of partitions that are made from the same tables."""
        ends = {end for use in self.uses for end in (use.numbers.start, use.numbers.stop)}
        return [range(*span) for span in pairwise(sorted(ends))]

    def _on_no_rows(self, number: int, read: set[tuple[Origin, str]]) -> pl.LazyFrame:
        """A partition as it would be if the tables were empty. It notes what is `read` of them."""
        schemas = {use.table.serial: use.table.schema for use in self.uses}

        def empty(serial: int, own: int) -> pl.LazyFrame:
            origin = serial, own - number
            frame = pl.DataFrame(height=0)
            return tasks.with_absent(frame, schemas[serial], lambda name: read.add((origin, name)))

        return self.scan(number, empty)

    def _columns_read(self, number: int) -> set[tuple[Origin, str]] | None:
        """None if the query cannot do without its rows."""
        read: set[tuple[Origin, str]] = set()
        with POLARS_AND_PYTHON, suppress(Exception, pl.exceptions.PanicException):
            run(self._on_no_rows(number, read))
            return read
        return None

    def _worked(
        self,
        task: Callable[[Feed], Callable[[Any], Iterable[Record]]],
        columns: Columns,
        every_column: bool,
        numbers: Sequence[int] | None = None,
        partitions: int | None = None,
    ) -> "Frame":
        """The records, for so many `partitions`, that a task makes of ours with these `numbers`."""
        frames = []
        for span in self._spans:
            own = span if numbers is None else [number for number in numbers if number in span]
            if not own:
                continue
            frame, inputs = self._fetched(span, every_column)
            if len(own) < len(span):
                frame = self.cluster.among(frame, [number - span.start for number in own])
            feed = Feed(self.scan, inputs, span.start, span if len(own) == len(span) else set(own))
            frames.append(
                self.cluster.mapped(frame, task(feed), columns, partitions or self.partitions)
            )
        return self.cluster.stacked(frames)

    def _fetched(
        self, span: range, every_column: bool
    ) -> tuple["Frame", dict[Origin, Fetched | Arriving]]:
        """Records with what a span's partitions are made from, numbered from 0."""
        cluster = self.cluster
        uses = {use.origin: use for use in self.uses if span.start in use.numbers}
        read = None if every_column else self._columns_read(span.start)
        inputs: dict[Origin, Fetched | Arriving] = {}
        sides = []
        for side, (origin, use) in enumerate(uses.items()):
            table, theirs = use.table, _moved(span, use.ahead)
            if isinstance(table, Shuffled):
                frame = table.part(cluster, theirs, every_column)
                return frame, {origin: Arriving(table.schema)}
            fields = {
                name: tasks.column_field(i)
                for i, name in enumerate(table.schema)
                if read is None or (origin, name) in read
            }
            names = {old: f"{old}_{side}" for old in (FAULT, *fields.values())}
            renamed = {name: names[old] for name, old in fields.items()}
            inputs[origin] = Fetched(table.schema, table.heights, renamed)
            sides.append((table, theirs, names))
        needed = [side for side in sides if len(side[2]) > 1] or sides[:1]
        part = Stored.aligned if needed[1:] else Stored.part
        frames = [cluster.renamed(part(t, cluster, theirs), names) for t, theirs, names in needed]
        return cluster.joined(frames), inputs


def _moved(numbers: range, by: int) -> range:
    return range(numbers.start + by, numbers.stop + by)


def _shared(one: range, other: range) -> range:
    return range(max(one.start, other.start), min(one.stop, other.stop))


def _on_spark(*tables: Rows) -> list[SparkRows]:
    found = [rows for rows in tables if isinstance(rows, SparkRows)]
    assert len(found) == len(tables), "tables of different engines cannot be combined"
    return found
