"""Add a signal up by place and date."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from evalreport.measure.inference.repeats import copies
from evalreport.measure.kernels.places import Division
from evalreport.measure.kernels.work import Floats, Ints, squared_weights_of, weights_of
from evalreport.measure.serial.dates import Dates, block_means, without_trend
from evalreport.measure.serial.variogram import Daily

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
"""Multiplying by this scatters whole numbers evenly over 64 bits."""


@dataclass(frozen=True)
class Sums:
    """A signal x summed by place and date: w x, w² x, w² x², and w x with clusters flipped."""

    totals: Floats
    cross: Floats
    squares: Floats
    flipped: Floats | None


class Grid:
    """The rows of one division, in cells by place and date."""

    def __init__(self, rows: pl.DataFrame, division: Division, dates: Dates) -> None:
        self.dates, self.shape = dates, (division.size, dates.count)
        self.cell = dates.position
        if division.size > 1:
            self.cell = division.codes(rows).astype(np.intp) * dates.count + dates.position
        self.w, self.squared_w = weights_of(rows), squared_weights_of(rows)
        self.copies = copies(rows, [division])[:, None]
        self.weights = self._sum(self.w)
        self.squared_weights = self.copies * self._sum(self.squared_w)
        self.flips = None
        if "cluster" in rows.columns:
            scrambled = rows["cluster"].to_numpy().astype(np.uint64) ** 2 * _GOLDEN
            self.flips = np.where(scrambled >> 63, 1.0, -1.0) * (1 if self.w is None else self.w)

    def _sum(self, values: Floats | None) -> Floats:
        sums = np.bincount(self.cell, values, self.shape[0] * self.shape[1])
        return sums.reshape(self.shape).astype(np.float64, copy=False)

    @cached_property
    def _flipped_weights(self) -> Floats:
        return self._sum(self.flips)

    def add_up(self, signal: Floats) -> Sums:
        if self.w is None or self.squared_w is None:
            totals = cross = self._sum(signal)
            squares = self._sum(signal * signal)
        else:
            totals, weighted = self._sum(signal * self.w), signal * self.squared_w
            cross, squares = self._sum(weighted), self._sum(signal * weighted)
        flipped = None if self.flips is None else self._sum(signal * self.flips)
        return Sums(totals, cross * self.copies, squares * self.copies, flipped)

    def daily(self, sums: Sums, starts: Ints) -> Daily:
        mean = block_means(sums.totals, self.weights, starts)
        noise = sums.squares - mean * (2 * sums.cross - mean * self.squared_weights)
        varies = noise > 1e-12 * sums.squares
        totals = without_trend(sums.totals - mean * self.weights, self.weights, starts) * varies
        flipped = None
        if sums.flipped is not None:
            flipped = np.where(varies, sums.flipped - mean * self._flipped_weights, 0)
        return Daily(self.weights, self.squared_weights, totals, noise * varies, flipped, starts)
