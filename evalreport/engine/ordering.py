"""A table in order of one column: exact quantiles, and the weight at or above any value.

Each partition holds one range of the values, sorted. The weights of the ranges then tell each one
what lies below and above it, so that all can be worked on at once.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from math import ceil
from typing import Self

import numpy as np
import polars as pl

from evalreport.engine.divisions import WHOLE, Division, Floats
from evalreport.engine.local import one_partition
from evalreport.engine.rows import Rows, run
from evalreport.engine.sorting import sorted_by_code, sorted_by_value
from evalreport.engine.totals import Sums, add_up
from evalreport.metrics.ordered import MEDIAN, SLACK, Ordered

VALUE = "value"
_SAMPLE_A_RANGE = 256


@dataclass(frozen=True, eq=False)
class Ordering:
    """`rows` has the `value`, any `w`, and the carried columns.

    Equal values share a partition. Where one value fills a partition by itself, rows that are alike
    are `pooled`, and `w` is then there even if the rows had no weights.
    """

    rows: Rows
    pooled: bool = False
    _weights: dict[Division, Floats] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, rows: Rows, value: str | pl.Expr, carried: Sequence[str] = ()) -> Self:
        """By a column of finite floats, which keeps its type."""
        ranges = ceil(rows.height / rows.partition_rows)
        every = max(rows.height // (_SAMPLE_A_RANGE * max(ranges, 1)), 1)
        table, pooled = rows.only(["w", *carried], **{VALUE: value}), False
        if ranges > 1:
            sample = table.select(pl.col(VALUE).gather_every(every)).collect()[VALUE].sort()
            edges = sample.gather([len(sample) * i // ranges for i in range(1, ranges)])
            if pooled := edges.n_unique() < len(edges):
                table = _pooled(table, edges.filter(edges.is_duplicated()))
            edges = edges.unique(maintain_order=True)
            table = table.shuffled(pl.lit(edges).search_sorted(pl.col(VALUE)), len(edges) + 1)
        else:
            table = table.gathered()
        ordered = table.map(lambda part: sorted_by_value(run(part), VALUE).lazy()).stored()
        return cls(ordered, pooled)

    @cached_property
    def _ordered(self) -> Ordered:
        return Ordered(pl.col(VALUE), pl.col("w") if "w" in self.rows else None)

    @cached_property
    def _ranges(self) -> pl.DataFrame:
        """Each partition's `weight`, and its `lowest` and `second` value, if it has so many."""
        value = pl.col(VALUE)
        second = value.gather(value.search_sorted(value.first(), "right"), null_on_oob=True)
        weight = self._ordered.weight()
        return self.rows.select(weight=weight, lowest=value.first(), second=second).collect()

    def lowest_two(self) -> Floats:
        """The lowest distinct values, of which there may be fewer than two."""
        values = self._ranges["lowest", "second"].to_numpy().ravel().astype(np.float64)
        return np.asarray(values[~np.isnan(values)][:2])

    def weights(self, division: Division = WHOLE) -> Floats:
        """With a row for each range, and a column for each group of a carried column."""
        if division.column is None:
            return self._ranges["weight"].to_numpy()[:, None]
        if division not in self._weights:
            self._weights[division] = self.weights_by([division])[:, :, 0]
        return self._weights[division]

    def reaching(self, thresholds: Floats, division: Division = WHOLE) -> Floats:
        """Each group's weight at or above each threshold, compared in the stored type."""
        cuts = pl.Series(thresholds).cast(self.rows.schema[VALUE])
        ranges = self._ranges.with_row_index("number").drop_nulls("lowest")
        weights = np.vstack([self.weights(division)[ranges["number"]], np.zeros(division.size)])
        # The ranges from this one on lie wholly at or above the threshold.
        first_above = ranges["lowest"].search_sorted(cuts).to_numpy()
        found = weights[::-1].cumsum(axis=0)[::-1][first_above]
        inside = {
            number: own
            for i, number in enumerate(ranges["number"], 1)
            if len(own := np.flatnonzero(first_above == i))
        }
        reaching = self._ordered.reaching

        def look_up(part: pl.LazyFrame, number: int) -> Floats:
            weight = reaching(pl.lit(cuts[inside[number]]))
            return np.hstack([run(group.select(weight)) for group in _groups(part, division)])

        within = self.rows.each_numbered(look_up, inside)
        for own, more in zip(inside.values(), within, strict=True):
            found[own] += more
        return np.asarray(found.T)

    def quantiles(self, shares: Floats) -> Floats:
        """The highest values that leave at most each share of the weight below them."""
        if not self.weights().any():
            return np.array([])
        return np.asarray(self.quantiles_by(WHOLE, np.array([shares]))[0])

    def median(self) -> float:
        """That of the table with every row repeated by its weight."""
        return float(self.quantiles(np.array(MEDIAN)).mean())

    def quantiles_by(self, division: Division, shares: Floats) -> Floats:
        """With a row of shares for each group of a carried column. An empty group gives NaN."""
        weights = self.weights(division)
        ends = weights.cumsum(axis=0)
        wanted = (shares + SLACK) * ends[-1][:, None]
        last_filled = len(weights) - 1 - np.argmax(weights[::-1] > 0, axis=0)
        holder = np.minimum((ends[:, :, None] <= wanted).sum(axis=0), last_filled[:, None])
        holder[ends[-1] == 0] = -1
        wanted -= np.take_along_axis((ends - weights).T, holder, axis=1)
        value_past = self._ordered.value_past

        def look_up(part: pl.LazyFrame, number: int) -> Floats:
            groups, found = _groups(part, division), []
            for group in np.flatnonzero((holder == number).any(axis=1)).tolist():
                own = pl.Series(wanted[group, holder[group] == number].clip(0))
                found.append(run(groups[group].select(value_past(pl.lit(own)))).to_series())
            return pl.concat(found).to_numpy()

        numbers = np.unique(holder[holder >= 0]).tolist()
        found = np.full(shares.shape, np.nan)
        for number, values in zip(numbers, self.rows.each_numbered(look_up, numbers), strict=True):
            found[holder == number] = values
        return found

    def weights_by(self, divisions: Sequence[Division], within: Division = WHOLE) -> Floats:
        """The weight by range, by group of each division in turn, and by group of `within`."""
        sums = Sums({"weight": (pl.col("w"), "plain")} if "w" in self.rows else {})

        def weigh(part: pl.LazyFrame) -> Floats:
            totals = add_up(one_partition(part), divisions, sums, within)
            return totals.get("weight", totals["n"])

        found = np.array(list(self.rows.each(weigh)))
        if divisions[0] == WHOLE:
            self._weights.setdefault(within, found[:, 0])
        return found


def _groups(part: pl.LazyFrame, division: Division) -> list[pl.LazyFrame]:
    """Each group's values and weights, still in order."""
    if division.column is None:
        return [part]
    columns = pl.selectors.by_name(VALUE, "w", division.column, require_all=False)
    frame, code = run(part.select(columns)), pl.col(division.column)
    if division.size == 2:
        return [frame.lazy().filter(code == 0), frame.lazy().filter(code == 1)]
    frame = sorted_by_code(frame, division.column, division.size)
    cuts = frame[division.column].search_sorted(pl.Series(range(division.size)), "right")
    return [frame[start:stop].lazy() for start, stop in pairwise([0, *cuts])]


def _pooled(table: Rows, common: pl.Series) -> Rows:
    """The rows that have one of the common values, as one row for each kind in each partition."""
    keys = [name for name in table.columns if name != "w"]
    is_common = pl.col(VALUE).is_in(common.unique().implode())
    weighted = table if "w" in table else table.with_columns(w=pl.lit(1.0))

    def pool(part: pl.LazyFrame) -> pl.LazyFrame:
        frame = run(part).lazy()
        kinds = frame.filter(is_common).group_by(keys, maintain_order=True).agg(pl.col("w").sum())
        return pl.concat([frame.filter(~is_common).select(*keys, "w"), kinds])

    return weighted.map(pool)
