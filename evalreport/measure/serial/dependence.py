"""How far errors that follow each other in time widen the variance of a mean, at each place.

A *signal* is a number for each row, such as its error, whose mean moves as some metrics do. Its
daily totals are tested for dependence. Without clear evidence the factor is exactly 1.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import ceil
from typing import Self

import numpy as np
import polars as pl

from evalreport.engine import Rows
from evalreport.engine.divisions import WHOLE, Division
from evalreport.measure.inference.clusters import Units
from evalreport.measure.kernels.cells import bundles_of
from evalreport.measure.kernels.places import codes_of
from evalreport.measure.kernels.work import Floats, Ints, gather, run_starts
from evalreport.measure.serial.crossing import Crossing, States, Sums
from evalreport.measure.serial.dates import Dates, cut_at_breaks
from evalreport.measure.serial.grid import Grid
from evalreport.measure.serial.variogram import (
    FEWEST_DF,
    LIKELY,
    SURE,
    Covariance,
    Daily,
    between_snapshots,
)

_MOST_CELLS = 1 << 20
_MOST_CROSSED = 1 << 18
_ROWS_A_CELL = 16
"""Crossing divisions saves time only while the cells are far fewer than the rows."""
_START = np.zeros(1, np.intp)


@dataclass(frozen=True)
class Dependence:
    """For each place: the `factor` on its variance, and the degrees of freedom that this leaves.

    `model_df` are those of the factor alone, which apply where the places' variances are pooled.
    Where places are periods, `neighbours` is the correlation of one's estimate with the next one's.
    Taken to the power of their distance, it gives a long run of periods its right variance.
    """

    factor: Floats
    df: Floats
    model_df: Floats
    neighbours: Floats

    @classmethod
    def none(cls, places: int) -> Self:
        df, model_df = np.full((2, places), np.inf)
        return cls(np.ones(places), df, model_df, np.zeros(places))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*np.hstack([list(vars(part).values()) for part in parts]))

    @classmethod
    def widest(cls, some: Sequence[Self]) -> Self:
        fields = np.array([list(vars(one).values()) for one in some])
        return cls(*np.take_along_axis(fields, fields[:, :1].argmax(0)[None], 0)[0])

    @property
    def found(self) -> bool:
        return bool((self.factor > 1).any())

    def diluted(self, share: Floats | float) -> Self:
        """For a variance of which only this share is widened."""
        factor = 1 + (self.factor - 1) * share
        kept = share * self.factor / factor
        with np.errstate(divide="ignore"):
            df, model_df = self.df / kept**2, self.model_df / kept**2
        return type(self)(factor, df, model_df, self.neighbours * kept)

    def at(self, places: Ints) -> Self:
        return type(self)(*(values[places] for values in vars(self).values()))


def dependence_of(rows: Rows, divisions: Sequence[Division], signal: pl.Expr) -> Dependence:
    """The dependence in time of one signal, at each place of the divisions."""
    if "day" not in rows:
        return Dependence.none(sum(division.size for division in divisions))
    frame = rows.with_columns(signal=signal.cast(pl.Float64)).collect()
    return Series(frame, divisions).dependence(frame["signal"].to_numpy())


class Series:
    """Some rows in time, in which any signal's dependence can be measured."""

    def __init__(self, rows: pl.DataFrame, divisions: Sequence[Division]) -> None:
        self.places = sum(division.size for division in divisions)
        self.divisions, self.rows = divisions, rows
        self.units: dict[Division, Units] = {}
        self.is_dated = "day" in rows.columns and rows["day"].null_count() < rows.height
        self.kept: Ints | slice = slice(None)
        if self.is_dated:
            if rows["day"].has_nulls():
                self.rows, self.kept = rows.drop_nulls("day"), rows["day"].is_not_null().to_numpy()
            self.dates = Dates.of(self.rows)
            split = [division for division in divisions if division.size > 1]
            self.periods = {
                d: periods for d in split if (periods := _Periods.of(self.rows, d, self.dates))
            }
            self.grids = self._grids([WHOLE, *(d for d in split if d not in self.periods)])
            self.whole = self.grids[WHOLE]

    def _grids(self, divisions: Sequence[Division]) -> dict[Division, Grid]:
        most = min(self.rows.height // _ROWS_A_CELL, _MOST_CROSSED) // self.dates.count
        small = [d for d in divisions if d.size <= max(most, 1)]
        grids: dict[Division, Grid] = {}
        for bundle in [*bundles_of(small, most), *([d] for d in divisions if d not in small)]:
            times = 1 if WHOLE in bundle else ceil(bundle[-1].size * self.dates.count / _MOST_CELLS)
            dates = self.dates.coarser(times) if times > 1 else self.dates
            crossing = Crossing(self.rows, bundle, dates)
            grids |= {division: Grid(self.rows, division, crossing) for division in bundle}
        return grids

    def states(self, codes: Ints, count: int) -> States:
        """For signals that have one value for all the rows of a code."""
        return States(codes[self.kept], count)

    def dependence(
        self,
        signal: Floats,
        suspected: bool = False,
        diluted: bool = True,
        states: States | None = None,
    ) -> Dependence:
        """It takes less evidence where dependence is `suspected`, because another signal has it.

        If `diluted`, the factor is for a variance that already allows for any clusters.
        The signal has a value for each row or, if `states` are given, for each of those.
        """
        if not self.is_dated:
            return Dependence.none(self.places)
        with np.errstate(all="ignore"):
            if not np.isfinite(signal.sum()):
                return Dependence.none(self.places)
            signal = signal if states else signal[self.kept]
            parts = self._by_division(signal, states, suspected)
            if diluted and "cluster" in self.rows.columns and any(part.found for part in parts):
                of_rows = signal[states.codes] if states else signal
                parts = [
                    self._beyond_clusters(part, division, of_rows)
                    for part, division in zip(parts, self.divisions, strict=True)
                ]
        return Dependence.joined(parts)

    def _by_division(
        self, signal: Floats, states: States | None, suspected: bool
    ) -> list[Dependence]:
        crossings = {grid.crossing for grid in self.grids.values()}
        crossed = {crossing: crossing.add_up(signal, states) for crossing in crossings}
        sums = self.whole.rolled_up(crossed[self.whole.crossing])
        daily = self.whole.daily(sums, self.dates.starts)
        if daily.evidence.max() > (LIKELY if suspected else SURE):
            cuts = cut_at_breaks(sums.totals[0], self.whole.weights[0], daily.starts, suspected)
            daily = daily if cuts is daily.starts else self.whole.daily(sums, cuts)
        overall, model = _of_grid(self.whole, sums, daily, suspected)

        def of(division: Division) -> Dependence:
            if division.size == 1:
                return overall
            if division in self.periods:
                return self.periods[division].dependence(self.whole, model, daily.starts)
            grid = self.grids[division]
            own = grid.rolled_up(crossed[grid.crossing])
            starts = daily.starts if grid.dates is self.dates else grid.dates.starts
            part, _ = _of_grid(grid, own, grid.daily(own, starts), overall.found)
            if overall.found and grid.dates is self.dates:
                return Dependence.widest([part, self._as_whole(grid, model, overall)])
            return part

        return [of(division) for division in self.divisions]

    def _as_whole(self, grid: Grid, model: Covariance, overall: Dependence) -> Dependence:
        """By the whole table's model. A place with few rows a month shows little by itself."""
        whole, own = (
            1 + model.excess(g.weights, _START)[:, 0] / g.squared_weights.sum(1)
            for g in (self.whole, grid)
        )
        units = grid.weights.sum(1) ** 2 / grid.squared_weights.sum(1)
        return _widened(own * overall.factor / whole, model, units)

    def _beyond_clusters(self, found: Dependence, division: Division, signal: Floats) -> Dependence:
        """The variance that clusters give is already wider, and dependence adds to that."""
        if not found.found:
            return found
        if division not in self.units:
            self.units[division] = Units(self.rows, division)
        return found.diluted(1 / self.units[division].spread(signal).effect)


def _of_grid(
    grid: Grid, sums: Sums, daily: Daily, suspected: bool
) -> tuple[Dependence, Covariance]:
    """A place has its own model if it shows dependence alone, and else that of all together."""
    size = grid.division.size
    bar = LIKELY if suspected else SURE
    if len(grid.dates.starts) == grid.dates.count and sums.flipped is None:
        means, variances = sums.totals / grid.weights, daily.noise / grid.weights**2
        model = between_snapshots(means, variances, daily.row_variance, bar)
    else:
        model = daily.fit(np.append(np.full(size, SURE), bar))
        model = model.of_places(np.where(model.found[:-1], np.arange(size), size))
    if not model.found.any():
        return Dependence.none(size), model
    squared = grid.squared_weights.sum(1)
    variance = squared + model.excess(grid.weights, _START)[:, 0]
    # A real shift is in the variance about the place's own mean, and must not be multiplied.
    factor = variance * daily.row_variance / grid.daily(sums, _START).noise.sum(1)
    return _widened(factor, model, grid.weights.sum(1) ** 2 / squared), model


@dataclass(frozen=True)
class _Periods:
    """A division whose groups follow each other in time. They share the whole table's model."""

    size: int
    codes: Ints
    starts: Ints

    @classmethod
    def of(cls, rows: pl.DataFrame, division: Division, dates: Dates) -> Self | None:
        codes = codes_of(division, rows)
        by_date = np.zeros(dates.count, codes.dtype)
        by_date[dates.position] = codes
        starts = run_starts(by_date)
        if (
            len(starts) > len(np.unique(by_date))
            or (gather(by_date, dates.position) != codes).any()
        ):
            return None
        return cls(division.size, by_date[starts], starts)

    def dependence(self, whole: Grid, model: Covariance, blocks: Ints) -> Dependence:
        found = Dependence.none(self.size)
        if not model.found.any():
            return found
        weight, squared, variance = _by_run(whole, model, self.starts)
        block_weight, _, block_variance = _by_run(whole, model, blocks)
        # The model's unit is the variance about a block's mean. A period's own is about its mean.
        spread = 1 + (block_variance / block_weight).sum() / weight.sum() - variance / weight**2
        own = _widened(variance / squared / spread.clip(0.1), model, weight**2 / squared)
        ratio = max(_by_run(whole, model, _START)[2].sum() / variance.sum(), 1)
        found.factor[self.codes], found.df[self.codes] = own.factor, own.df
        found.model_df[self.codes] = own.model_df
        return replace(found, neighbours=np.full(self.size, (ratio - 1) / (ratio + 1)))


def _by_run(whole: Grid, model: Covariance, starts: Ints) -> tuple[Floats, Floats, Floats]:
    """Each run's weight, its squared weights, and the variance of its total."""
    squared = np.add.reduceat(whole.squared_weights[0], starts)
    variance = squared + model.excess(whole.weights, starts)[0]
    return np.add.reduceat(whole.weights[0], starts), squared, variance


def _widened(factor: Floats, model: Covariance, units: Floats) -> Dependence:
    """Both the model and the variance that it multiplies are estimated, from dependent rows."""
    widened = model.found & (factor > 1) & np.isfinite(factor)
    correlation = np.clip(np.maximum(model.shock, model.memory * model.decay), 0, 1)
    of_model, of_variance = (1 - 1 / factor) ** 2 / model.df, (factor - 1) * correlation / 2 / units
    df = np.where(widened, np.maximum(1 / (of_model + of_variance), FEWEST_DF), np.inf)
    model_df = np.where(widened, 1 / of_model, np.inf)
    return Dependence(np.where(widened, factor, 1), df, model_df, np.zeros(len(factor)))
