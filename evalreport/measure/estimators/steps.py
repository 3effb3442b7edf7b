"""Reduce an ordering of scores to the steps that `metrics.ranking` describes, range by range."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from evalreport.engine.divisions import Division, Floats, cell_of
from evalreport.engine.ordering import VALUE
from evalreport.engine.rows import merged, run
from evalreport.engine.sorting import sorted_by_code
from evalreport.measure.estimators import outline
from evalreport.measure.tally import EVENTS, OTHERS, SIDES, Tally
from evalreport.metrics import ranking
from evalreport.metrics.ordered import Ordered

_COUNTS = ("tp", "fp", "tp_above", "fp_above")
RANK = "rank"
_POSITION = pl.int_range(pl.len(), dtype=pl.UInt32)


@dataclass(frozen=True)
class Steps:
    """The `totals` over all steps, by place, and their outline, for the influences."""

    totals: dict[str, Floats]
    outlined: pl.DataFrame | None

    def __len__(self) -> int:
        in_outline = 0 if self.outlined is None else self.outlined.height
        return in_outline + max(map(len, self.totals.values()), default=0)


def reduce_steps(
    tally: Tally,
    divisions: Sequence[Division],
    names: Collection[str],
    outlined: bool,
    least: int,
) -> Steps:
    """The tally carries the divisions' columns. Only the named totals are taken.

    An outline keeps at `least` so many steps, if there are as many.
    """
    weights = tally.ordering.weights_by(divisions, SIDES)
    onward = weights[::-1].cumsum(axis=0)[::-1]
    above = np.append(onward[1:], np.zeros_like(onward[:1]), axis=0)
    sizes = {"positives": onward[0, :, EVENTS], "negatives": onward[0, :, OTHERS]}
    declared = {name: total for name, total in ranking.TOTALS.items() if name in names}
    aggregates = {name: total.over_table() for name, total in declared.items()}
    known = {
        division: {name: division.at_place(size) for name, size in sizes.items()}
        | {"place": cell_of([division]).cast(pl.UInt32) + division.first}
        for division in divisions
    }

    places = len(onward[0])

    def of_range(part: pl.LazyFrame, number: int) -> Steps:
        scores = _Range(run(part), weights[number], above[number])
        by_place, outlines = [], []
        for division in divisions:
            steps = run(scores.steps(division).with_columns(**known[division]))
            by_place.append(_by_place(steps, division, aggregates))
            if outlined:
                count, share = steps.height * len(weights), least // len(divisions)
                outlines.append(outline.of_steps(steps.lazy(), division, count, share))
        found = pl.concat(by_place)
        totals = {name: np.bincount(found["place"], found[name], places) for name in declared}
        if not outlined:
            return Steps(totals, None)
        kept = pl.concat(outlines, parallel=False)
        return Steps(totals, run(kept.with_columns(scores.value).drop(RANK)))

    def merge(ranges: list[Steps]) -> Steps:
        totals = {}
        for name, total in declared.items():
            how = np.fmax if total.how == "max" else np.add
            totals[name] = how.reduce([one.totals[name] for one in ranges], initial=0.0)
        outlines = [one.outlined for one in ranges if one.outlined is not None]
        return Steps(totals, outline.joined(outlines, places) if outlined else None)

    whole = merged(tally.ordering.rows.each_numbered(of_range), merge, len)
    return Steps(sizes | whole.totals, whole.outlined)


class _Range:
    """One range of the scores. `weights` are its own and `above` those of the ranges above it."""

    def __init__(self, rows: pl.DataFrame, weights: Floats, above: Floats) -> None:
        self.weights, self.above, self.weighted = weights, above, "w" in rows.columns
        rows = rows.hstack([rows[VALUE].rle_id().alias(RANK)])
        self.ranks = rows[RANK][-1] + 1 if rows.height else 1
        self.tied = self.ranks < rows.height
        self.value = pl.lit(rows[VALUE]).gather(pl.lit(rows[RANK]).search_sorted(pl.col(RANK)))
        self.rows = rows

    def steps(self, division: Division) -> pl.LazyFrame:
        """Every group's steps, in order of group and then of score.

        A key of the group and the rank puts each group after the one before, so that one search
        serves them all. What it finds beyond the group's end is then taken off.
        """
        others, events = self._sides(division)
        of_events = Ordered(pl.col("key"), pl.col("w") if self.weighted else None)
        firsts, among = _POSITION, None
        if self.tied:
            firsts = pl.lit(run(events.lazy().select(of_events.distinct())).to_series())
        else:
            among = pl.col("position") - _POSITION
        found = ranking.steps(of_events, _ordered(others), firsts, among)
        key, counts = pl.col("key"), {name: found[name] for name in _COUNTS}
        steps = events.lazy().select(key.gather(firsts), **counts)
        steps = steps.with_columns(
            **{division.column or "group": key // self.ranks, RANK: key % self.ranks}
        )
        steps = steps.with_columns(
            *self._in_group(EVENTS, events, division, "tp", "tp_above"),
            *self._in_group(OTHERS, others, division, "fp", "fp_above"),
        ).with_columns(events=pl.col("tp") - pl.col("tp_above"))
        return steps.filter(pl.col("events") > 0) if self.weighted else steps

    def _sides(self, division: Division) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The others and the events in order of `key`, the latter with their `position` in both."""
        size = division.size * self.ranks * SIDES.size
        kind = pl.UInt32 if size + self.ranks < 1 << 32 else pl.UInt64
        key = pl.col(RANK) + cell_of([division]).cast(kind) * self.ranks
        # With the side in its last bit, the key can be sorted by itself.
        columns = {"key": key * SIDES.size + pl.col("side")}
        if self.weighted:
            columns["w"] = pl.col("w") / division.at_place_and_code(self._scale, "side")
        both = run(self.rows.lazy().select(**columns))
        both = both if division.size == 1 else sorted_by_code(both, "key", size)
        is_event = (both["key"] & 1) == EVENTS
        both = both.with_columns(both["key"] // SIDES.size)
        return both.filter(~is_event), both.with_row_index("position").filter(is_event)

    @cached_property
    def _scale(self) -> Floats:
        """A power of two near each group's weight. In that unit, none drowns another's digits."""
        return np.asarray(np.ldexp(1.0, np.frexp(self.weights)[1]))

    def _in_group(
        self, side: int, rows: pl.DataFrame, division: Division, *names: str
    ) -> list[pl.Expr]:
        """These columns as the weight within their group, and with the ranges above."""
        above = self.above[:, side]
        if not self.weighted:
            later = rows.height - self.weights[division.places, side].cumsum()
            offset = division.look_up(above[division.places] - later)
            return [pl.col(name) + offset for name in names]
        starts = pl.Series(np.arange(division.size + 1) * self.ranks, dtype=rows["key"].dtype)
        from_start = pl.select(_ordered(rows).reaching(pl.lit(starts))).to_series().to_numpy()
        whole, beyond = division.look_up(from_start[:-1]), division.look_up(from_start[1:])
        scale = division.at_place(self._scale[:, side])
        # All of the range's weight must be the very number that the group's total was made from.
        every = division.at_place(self.weights[:, side])
        return [
            pl.when(pl.col(name) == whole)
            .then(every)
            .otherwise((pl.col(name) - beyond) * scale)
            .add(division.at_place(above))
            .alias(name)
            for name in names
        ]


def _ordered(rows: pl.DataFrame) -> Ordered:
    return Ordered(pl.lit(rows["key"]), pl.lit(rows["w"]) if "w" in rows.columns else None)


def _by_place(
    steps: pl.DataFrame, division: Division, aggregates: dict[str, pl.Expr]
) -> pl.DataFrame:
    if division.size == 1:
        return run(steps.lazy().select(place=pl.lit(division.first, pl.UInt32), **aggregates))
    return run(steps.lazy().set_sorted("place").group_by("place").agg(**aggregates))
