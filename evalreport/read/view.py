"""Some rows of a workspace, and the small summaries of them from which the reader decides."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import chain
from typing import Self, TypeVar

import polars as pl

from evalreport.engine import Rows, in_memory, run
from evalreport.engine.rows import detached
from evalreport.read.workspace import ROW, Workspace

Result = TypeVar("Result")

EVERY_ROW, NO_ROW = pl.lit(True), pl.lit(False)
"""Masks that are known without a look at the rows, and cost no pass to count."""
MOST_DISTINCT = 1 << 16
_FIRST_ROWS = 2000


@dataclass(frozen=True, eq=False)
class View:
    """The rows where `mask` is true, or all of them. A column is an expression.

    What was decided on a view holds for its rows only: elsewhere the expression gives any value.
    """

    space: Workspace
    mask: pl.Expr | None = field(default=None, kw_only=True)

    @staticmethod
    def of(frame: pl.DataFrame) -> "View":
        return View(Workspace(in_memory(frame)))

    def where(self, mask: pl.Expr) -> Self:
        """The rows where the mask is true, which each query works out anew."""
        if _is_constant(mask) and _value_of(mask):
            return self
        return replace(self, mask=mask if self.mask is None else self.mask & mask)

    def keep(self, mask: pl.Expr) -> Self:
        """The same for rows that many queries will read."""
        view = self.where(mask)
        if view.mask is None or view.height == self.height:
            return self
        if not view.height:
            return view
        return replace(self, mask=View(self.space).computed(view.mask.fill_null(False)))

    def rows(self, /, **columns: pl.Expr) -> Rows:
        rows = self._holding(columns.values())
        return (rows if self.mask is None else rows.filter(self.mask)).only([], **columns)

    def stored(self, /, **columns: pl.Expr) -> Rows:
        """The rows, to outlive the workspace. Its long columns of floats are not stored twice."""
        floats = {
            name: column
            for name, column in columns.items()
            if column.meta.is_column() and self.type_of(column).is_float()
        }
        kept = {column.meta.output_name() for column in floats.values()}
        rest = {name: column for name, column in columns.items() if name not in floats}
        if self.mask is None and floats and rest and self.space.has_little_but(kept):
            return self.rows(**floats).beside(self.rows(**rest).stored())
        return self.rows(**columns).stored()

    def each(self, work: Callable[[pl.Series], Result], column: pl.Expr) -> Iterator[Result]:
        """The small result of some work on the column in each partition."""
        return self.rows(cell=column).each(lambda part: work(run(part).to_series()))

    def each_of(
        self, work: Callable[[pl.Series], Result], columns: Sequence[pl.Expr]
    ) -> Iterator[list[Result]]:
        """The same for several columns in one pass."""
        rows = self.rows(**{str(i): column for i, column in enumerate(columns)})
        return rows.each(lambda part: [work(series) for series in run(part)])

    def computed(
        self, column: pl.Expr, convert: Callable[[pl.Series], pl.Series] | None = None
    ) -> pl.Expr:
        """A column that is costly to work out, stored. It is null outside the view.

        `convert` is applied to each partition, and must give the same type for all.
        """
        return self.computed_columns(
            column, lambda cells: (convert(cells) if convert else cells).to_frame("cell")
        )[0]

    def computed_columns(
        self, column: pl.Expr, convert: Callable[[pl.Series], pl.DataFrame]
    ) -> list[pl.Expr]:
        """The same for several columns that come from one."""
        inside = None if self.mask is None else self.mask.fill_null(False)

        def compute(part: pl.LazyFrame) -> pl.LazyFrame:
            kept = part if inside is None else part.filter(inside)
            values = convert(run(kept.with_columns(cell=column).select("cell")).to_series())
            if inside is None:
                return values.lazy()
            # By way of a column, since a mask may be one value for all the rows.
            place = pl.when("inside").then(pl.col("inside").cum_sum() - 1)
            places = run(part.with_columns(inside=inside).select(place)).to_series()
            return values.lazy().select(pl.all().gather(places))

        rows = self._holding([column]).map(compute)
        return [pl.col(name) for name in self.space.add(rows).values()]

    def _holding(self, columns: Iterable[pl.Expr]) -> Rows:
        used = columns if self.mask is None else [*columns, self.mask]
        return self.space.holding(name for expr in used for name in expr.meta.root_names())

    def type_of(self, column: pl.Expr) -> pl.DataType:
        if column.meta.is_column():
            return self.space.types[column.meta.output_name()]
        return self.rows(cell=column).schema["cell"]

    @cached_property
    def height(self) -> int:
        return sum(self.space.heights) if self.mask is None else View(self.space).count(self.mask)

    def counts(self, masks: Sequence[pl.Expr]) -> list[int]:
        """The number of rows where each mask is true, in at most one pass."""
        varying = [mask for mask in masks if not _is_constant(mask)]
        parts = self.each_of(pl.Series.sum, varying) if varying else ()
        totals = (int(sum(counts)) for counts in zip(*parts, strict=True))

        def of_constant(mask: pl.Expr) -> int:
            return self.height if _value_of(mask) else 0

        return [of_constant(mask) if _is_constant(mask) else next(totals) for mask in masks]

    def count(self, mask: pl.Expr) -> int:
        return self.counts([mask])[0]

    def any(self, mask: pl.Expr) -> bool:
        if _is_constant(mask):
            return self.count(mask) > 0
        return any(self.each(pl.Series.any, mask))

    def all(self, mask: pl.Expr) -> bool:
        """Whether the mask is false in no row. It may be null."""
        return not self.any(~mask)

    def first(self, mask: pl.Expr = EVERY_ROW) -> int:
        """The `ROW` where the mask is first true, which it must be somewhere."""
        return int(self.where(mask).head(pl.col(ROW), 1).item())

    def collect(self, column: pl.Expr) -> pl.Series:
        """All of a column, which is only for a view that is known to be small."""
        return self.rows(cell=column).collect().to_series()

    def head(self, column: pl.Expr, rows: int) -> pl.Series:
        return self.heads(rows, cell=column).to_series()

    def heads(self, rows: int, /, **columns: pl.Expr) -> pl.DataFrame:
        """The first rows, for which the first partition is usually enough."""
        heads = self.rows(**columns).map(lambda part: part.head(rows))
        batches = [0], range(1, heads.partitions)
        found = []
        for head in chain.from_iterable(
            heads.each_numbered(lambda part, _: detached(run(part)), numbers) for numbers in batches
        ):
            found.append(head)
            if sum(map(len, found)) >= rows:
                break
        return pl.concat(found).head(rows)

    def at(self, row: int, column: pl.Expr) -> pl.Series:
        """The one value in this `ROW`."""
        starts = self.space.starts
        number = bisect_right(starts, row) - 1
        offset = row - starts[number]
        rows = View(self.space).rows(cell=column)
        return next(
            rows.each_numbered(lambda part, _: run(part)["cell"].slice(offset, 1), [number])
        )

    def distinct(self, column: pl.Expr, most: int = MOST_DISTINCT) -> pl.Series | None:
        """The values in order of appearance, null among them, or None if there are too many."""
        return self.distinct_of([column], most)[0]

    def distinct_of(self, columns: Sequence[pl.Expr], most: int) -> list[pl.Series | None]:
        found: list[pl.Series] = []
        for part in self.each_of(lambda series: _distinct(series, most), columns):
            found = list(map(_united, found, part, [most] * len(part))) if found else part
            if min(map(len, found)) > most:
                break
        return [values if len(values) <= most else None for values in found]

    def value_counts(self, column: pl.Expr) -> dict[int, int]:
        """The number of rows that have each code."""
        counts = self.rows(code=column).summary(
            lambda part: part.group_by("code").agg(n=pl.len().cast(pl.Int64)),
            lambda parts: parts.group_by("code").agg(pl.col("n").sum()),
        )
        return dict(counts.iter_rows())


def count_distinct(rows: Rows) -> int:
    """The number of different rows, however many there are."""
    return rows.select(key=pl.struct(pl.all()) if rows.columns[1:] else pl.first()).n_unique("key")


def _is_constant(mask: pl.Expr) -> bool:
    return not mask.meta.root_names()


def _value_of(constant: pl.Expr) -> bool:
    if constant is EVERY_ROW or constant is NO_ROW:
        return constant is EVERY_ROW
    return _evaluated(constant.meta.serialize())


@lru_cache(maxsize=256)
def _evaluated(constant: bytes) -> bool:
    """Most masks of a plain table are the same few constants, for which a query is much to pay."""
    return bool(run(pl.LazyFrame().select(pl.Expr.deserialize(constant))).item())


def _distinct(series: pl.Series, most: int) -> pl.Series:
    """At most one value too many. The first rows usually show all that there can be."""
    values = series.head(_FIRST_ROWS).unique(maintain_order=True)
    if len(series) > _FIRST_ROWS and len(values) <= most and len(values) != _possible(series):
        values = series.unique(maintain_order=True)
    values = detached(values.head(most + 1).to_frame()).to_series()
    return values.cast(pl.String) if isinstance(values.dtype, pl.Categorical) else values


def _possible(series: pl.Series) -> int | None:
    """The most values that a column of codes can have."""
    codes = series.to_physical()
    if codes.dtype.is_integer() or codes.dtype == pl.Boolean:
        low, high = codes.min(), codes.max()
        if isinstance(low, int) and isinstance(high, int):
            return high - low + 1 + codes.has_nulls()
    return None


def _united(earlier: pl.Series, later: pl.Series, most: int) -> pl.Series:
    if len(earlier) > most:
        return earlier
    return pl.concat([earlier, later]).unique(maintain_order=True)
