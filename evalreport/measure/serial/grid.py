"""Add signals up by place and date.

A *signal* is a number for each row, such as its error, whose mean moves as some metrics do.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from math import prod
from typing import Self

import numpy as np
import polars as pl

from evalreport.engine import Rows, run
from evalreport.engine.divisions import WHOLE, Division, Floats, Ints, cell_of
from evalreport.engine.totals import Sums, add_up_sparse, product_name
from evalreport.measure.inference.repeats import copies
from evalreport.measure.serial.dates import block_means, without_trend
from evalreport.measure.serial.variogram import Daily

SIGNALS_A_PASS = 16
_MOST_SUMS = 1 << 21
"""A pass takes fewer signals where their number times the cells would exceed this."""
_FIRST_ROWS = 1000
_GOLDEN = 0x9E3779B97F4A7C15
"""Multiplying by this scatters whole numbers evenly over 64 bits."""


@dataclass(frozen=True)
class Scores:
    """A signal with one of a few `values` for each class of rows. The classes' weights sum it."""

    classes: Division
    values: Floats


Signal = pl.Expr | Scores


def by_row(signal: Signal) -> pl.Expr:
    if isinstance(signal, Scores):
        return signal.classes.look_up(signal.values)
    return signal.cast(pl.Float64)


@dataclass(frozen=True)
class Grid:
    """Sums of the weights w and a signal x, with a row for each place and a column for each date.

    `totals` are of w x, `cross` of w² x, and `squares` of w² x². With clusters, the `flipped` sums
    are of w and of w x with the sign of half of the clusters turned.
    """

    weights: Floats
    squared_weights: Floats
    totals: Floats
    cross: Floats
    squares: Floats
    flipped_weights: Floats | None = None
    flipped: Floats | None = None

    def of_places(self, places: slice) -> Self:
        return type(self)(*(sums[places] for sums in vars(self).values() if sums is not None))

    def daily(self, starts: Ints) -> Daily:
        """About the means of the blocks that start at these dates."""
        mean = block_means(self.totals, self.weights, starts)
        noise = self.squares - mean * (2 * self.cross - mean * self.squared_weights)
        varies = noise > 1e-12 * self.squares
        totals = without_trend(self.totals - mean * self.weights, self.weights, starts) * varies
        flipped = None
        if self.flipped is not None and self.flipped_weights is not None:
            flipped = np.where(varies, self.flipped - mean * self.flipped_weights, 0)
        return Daily(self.weights, self.squared_weights, totals, noise * varies, flipped, starts)


class Cells:
    """The rows by the places of some divisions and by `date`, which is a code below `dates`."""

    def __init__(
        self, rows: Rows, divisions: Sequence[Division], date: pl.Expr, dates: int
    ) -> None:
        self._divisions, self._date = divisions, Division("date", dates)
        self._shape = sum(division.size for division in divisions), dates
        self._copies = copies(rows, divisions)[:, None]
        self._rows = rows.with_columns(date=date)
        if "cluster" in rows:
            cluster = pl.col("cluster").cast(pl.UInt64)
            scattered = cluster * cluster * pl.lit(_GOLDEN, pl.UInt64)
            sign = pl.when(scattered >= 1 << 63).then(1.0).otherwise(-1.0)
            self._rows = self._rows.with_columns(sign=sign).select(pl.exclude("cluster"))

    def grids(self, signals: Sequence[Signal]) -> Iterator[dict[Division, Grid]]:
        """Each signal's grids in turn. Neighbours of one kind share their passes over the rows."""
        ends = np.cumsum([division.size for division in self._divisions])
        places = {d: slice(end - d.size, end) for d, end in zip(self._divisions, ends, strict=True)}
        for classes, alike in groupby(signals, _classes_of):
            if classes:
                grids = self._of_scores(classes, [s.values for s in alike if isinstance(s, Scores)])
            else:
                grids = self._of_expressions([by_row(signal) for signal in alike])
            for grid in grids:
                yield {division: grid.of_places(own) for division, own in places.items()}

    def _of_expressions(self, signals: Sequence[pl.Expr]) -> Iterator[Grid]:
        at_once = min(max(_MOST_SUMS // prod(self._shape), 1), SIGNALS_A_PASS)
        for first in range(0, len(signals), at_once):
            named = {f"x{i}": x for i, x in enumerate(signals[first : first + at_once])}
            cells, sums = self._add_up(_centred(self._rows, named), WHOLE)
            weights = self._laid_out(cells, _weighted(sums, "one"))
            for name in named:
                own = _weighted(sums, name) | {"squares": sums[product_name(name, name)]}
                yield _grid(weights, self._laid_out(cells, own))

    def _of_scores(self, classes: Division, signals: Sequence[Floats]) -> Iterator[Grid]:
        cells, sums = self._add_up({}, classes)
        cells, of_cell = np.divmod(cells, classes.size)
        of_classes = _weighted(sums, "one")
        weights = self._laid_out(cells, of_classes)
        for values in signals:
            x = values[of_cell]
            own = {name: weight * x for name, weight in of_classes.items()}
            yield _grid(weights, self._laid_out(cells, own | {"squares": own["cross"] * x}))

    def _add_up(
        self, signals: dict[str, pl.Expr], classes: Division
    ) -> tuple[Ints, dict[str, Floats]]:
        """Sums for the cells that have rows, each cell split by class."""
        factors = {"one": pl.lit(1.0)} | {name: pl.col(name) for name in signals}
        terms = {name: (factors[name], "sum") for name in signals}
        products = [(name, name) for name in signals]
        if "w" in self._rows:
            terms["one"] = factors["one"], "sum"
            products += [("one", name) for name in factors]
        if "sign" in self._rows:
            terms |= {f"flipped {name}": (x * pl.col("sign"), "sum") for name, x in factors.items()}
        rows = self._rows.with_columns(within=cell_of([self._date, classes]))
        within = Division("within", self._date.size * classes.size)
        return add_up_sparse(rows, self._divisions, Sums(terms, products, [signals]), within)

    def _laid_out(self, cells: Ints, sums: dict[str, Floats]) -> dict[str, Floats]:
        """By place and date. Repeats of a case are one unit, which scales the squared weights."""
        tables = {}
        for name, values in sums.items():
            table = np.bincount(cells, values, prod(self._shape)).reshape(self._shape)
            tables[name] = table * self._copies if name in ("cross", "squares") else table
        return tables


def _classes_of(signal: Signal) -> Division | None:
    return signal.classes if isinstance(signal, Scores) else None


def _centred(rows: Rows, signals: dict[str, pl.Expr]) -> dict[str, pl.Expr]:
    """About a typical value, so that a large level does not drown their noise in rounding."""
    medians = {name: x.median() for name, x in signals.items()}

    def of_first_rows(part: pl.LazyFrame) -> pl.DataFrame:
        return run(part.head(_FIRST_ROWS).select(**medians)).drop_nulls()

    typical = next(found for found in rows.each(of_first_rows) if found.height)
    return {name: x - typical[name].item() for name, x in signals.items()}


def _weighted(sums: dict[str, Floats], name: str) -> dict[str, Floats]:
    """A term's sums by w, by w², and flipped. Without weights, `one` is just the count."""
    totals = sums.get(name, sums["n"])
    found = {"totals": totals, "cross": sums.get(product_name("one", name), totals)}
    if f"flipped {name}" in sums:
        found["flipped"] = sums[f"flipped {name}"]
    return found


def _grid(weights: dict[str, Floats], signal: dict[str, Floats]) -> Grid:
    return Grid(
        weights["totals"], weights["cross"], flipped_weights=weights.get("flipped"), **signal
    )
