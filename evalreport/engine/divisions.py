"""Ways to divide the rows into numbered groups."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from math import prod
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

Floats = NDArray[Any]
Ints = NDArray[Any]

_MOST_LISTED = 1 << 21
_ZERO, _ONE = pl.lit(0, pl.UInt32), pl.lit(1, pl.UInt32)


@dataclass(frozen=True)
class Division:
    """Groups by a column of codes from 0 to below `size`, or the whole table without a `column`.

    The groups of several divisions are numbered in one sequence of places, these from `first`.
    """

    column: str | None
    size: int
    first: int = 0

    @property
    def places(self) -> Ints:
        return np.arange(self.first, self.first + self.size)

    def look_up(self, values: Floats) -> pl.Expr:
        """For each row, its group's entry of `values`."""
        if self.column is None or self.size == 1:
            return pl.lit(values[0].item())
        return pl.lit(pl.Series(values)).gather(pl.col(self.column))

    def at_place(self, values: Floats) -> pl.Expr:
        """The same from `values` for all the places."""
        return self.look_up(values[self.first : self.first + self.size])

    def at_place_and_code(self, values: Floats, column: str) -> pl.Expr:
        """From `values` with a row for each place and a column for each code in `column`."""
        if self.size == values.shape[1] == 1:
            return self.at_place(values[:, 0])
        cell = cell_of([self, Division(column, values.shape[1])])
        return pl.lit(pl.Series(values[self.places].ravel())).gather(cell)


WHOLE = Division(None, 1)


def renumbered(divisions: Sequence[Division]) -> tuple[Division, ...]:
    """With their places in one sequence from 0."""
    firsts = accumulate((division.size for division in divisions), initial=0)
    return tuple(replace(d, first=first) for d, first in zip(divisions, firsts, strict=False))


def cell_of(divisions: Sequence[Division]) -> pl.Expr:
    """Each row's cell when the divisions are crossed, the last varying fastest."""
    cells, cell = cells_in(divisions), None
    kind = smallest_unsigned(cells) if cells < 1 << 32 else pl.UInt64
    for division in divisions:
        if division.column and division.size > 1:
            code = pl.col(division.column).cast(kind, wrap_numerical=True)
            cell = code if cell is None else cell * division.size + code
    if cell is None:
        return _ZERO
    return cell if kind == pl.UInt64 else cell.cast(pl.UInt32)


def smallest_unsigned(size: int) -> type[pl.DataType]:
    """The type for positions in a list of this size."""
    return pl.UInt8 if size <= 1 << 8 else pl.UInt16 if size <= 1 << 16 else pl.UInt32


def as_count(flag: pl.Expr) -> pl.Expr:
    """1 or 0, several times as fast as a cast gives them."""
    return pl.when(flag).then(_ONE).otherwise(_ZERO)


def cells_in(divisions: Sequence[Division]) -> int:
    return prod(division.size for division in divisions)


def bundles_of(divisions: Sequence[Division], most: int) -> list[list[Division]]:
    """The divisions in sets that cross into `most` cells or fewer, the smallest first."""
    bundles: list[list[Division]] = []
    for division in sorted(divisions, key=lambda d: d.size):
        size = cells_in(bundles[-1]) if bundles else 0
        if most and size and (size == 1 or size * division.size <= most):
            bundles[-1].append(division)
        else:
            bundles.append([division])
    return bundles


def edges_reached(edges: pl.Series) -> Callable[[pl.Expr], pl.Expr]:
    """For a value: how many of the rising edges are at or below it. All are floats, and none NaN.

    They are searched as integers in the same order, which takes a third less time.
    """
    whole = pl.Int32 if edges.dtype == pl.Float32 else pl.Int64
    least = whole.min()

    def as_integer(number: pl.Expr) -> pl.Expr:
        bits = number.cast(edges.dtype).reinterpret(dtype=whole)
        return pl.when(bits < 0).then(least - bits).otherwise(bits)

    known = pl.lit(pl.select(as_integer(pl.lit(edges))).to_series())
    return lambda value: known.search_sorted(as_integer(value), "right")


def position_among(keys: Ints, size: int, rows: int) -> Callable[[pl.Expr], pl.Expr]:
    """For a code below `size`: the position of the last of the rising keys that it reaches.

    Where there are more rows than codes, each code is searched for once.
    """
    known = pl.lit(pl.Series(keys, dtype=pl.UInt64))

    def search(code: pl.Expr) -> pl.Expr:
        return known.search_sorted(code.cast(pl.UInt64), "right").clip(lower_bound=1) - 1

    if size > min(rows, _MOST_LISTED):
        return search
    return pl.lit(pl.select(search(pl.int_range(size))).to_series()).gather
