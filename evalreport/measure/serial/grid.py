"""A signal's sums by place and date, for one division."""

import numpy as np
import polars as pl

from evalreport.engine.divisions import Division
from evalreport.measure.inference.repeats import old_copies
from evalreport.measure.kernels.work import Floats, Ints
from evalreport.measure.serial.crossing import Crossing, Sums
from evalreport.measure.serial.dates import block_means, without_trend
from evalreport.measure.serial.variogram import Daily


class Grid:
    """One of a crossing's divisions, in cells by place and date."""

    def __init__(self, rows: pl.DataFrame, division: Division, crossing: Crossing) -> None:
        self.division, self.crossing, self.dates = division, crossing, crossing.dates
        self.copies = old_copies(rows, [division])[:, None]
        weights = crossing.weights
        self.weights = self._own(weights.plain)
        self.squared_weights = self.copies * self._own(weights.squared)
        self.flipped_weights = None if weights.flipped is None else self._own(weights.flipped)

    def _own(self, cells: Floats) -> Floats:
        return self.crossing.rolled_up(cells, self.division)

    def rolled_up(self, sums: Sums) -> Sums:
        """From the sums in the crossing's cells."""
        return Sums(
            self._own(sums.totals),
            self._own(sums.cross) * self.copies,
            self._own(sums.squares) * self.copies,
            None if sums.flipped is None else self._own(sums.flipped),
        )

    def daily(self, sums: Sums, starts: Ints) -> Daily:
        mean = block_means(sums.totals, self.weights, starts)
        noise = sums.squares - mean * (2 * sums.cross - mean * self.squared_weights)
        varies = noise > 1e-12 * sums.squares
        totals = without_trend(sums.totals - mean * self.weights, self.weights, starts) * varies
        flipped = None
        if sums.flipped is not None and self.flipped_weights is not None:
            flipped = np.where(varies, sums.flipped - mean * self.flipped_weights, 0)
        return Daily(self.weights, self.squared_weights, totals, noise * varies, flipped, starts)
