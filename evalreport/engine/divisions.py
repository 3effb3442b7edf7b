"""Ways to divide the rows into numbered groups."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

Floats = NDArray[Any]
Ints = NDArray[Any]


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
        if self.column is None:
            return pl.lit(values[0].item())
        return pl.lit(pl.Series(values)).gather(pl.col(self.column))


WHOLE = Division(None, 1)


def cell_of(divisions: Sequence[Division]) -> pl.Expr:
    """Each row's cell when the divisions are crossed, the last varying fastest."""
    kind = pl.UInt32 if cells_in(divisions) < 1 << 32 else pl.UInt64
    cell = None
    for division in divisions:
        if division.column and division.size > 1:
            code = pl.col(division.column).cast(kind)
            cell = code if cell is None else cell * division.size + code
    return pl.lit(0, kind) if cell is None else cell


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
