"""Add a signal up by date and by several divisions at once, in one pass over the rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import prod

import numpy as np
import polars as pl

from evalreport.engine.divisions import Division
from evalreport.measure.kernels.places import codes_of
from evalreport.measure.kernels.work import (
    SPAN,
    Floats,
    Ints,
    spans,
    squared_weights_of,
    weigh,
    weights_of,
)
from evalreport.measure.serial.dates import Dates

_MOST_STATE_CELLS = 1 << 23
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
"""Multiplying by this scatters whole numbers evenly over 64 bits."""


@dataclass(frozen=True)
class Sums:
    """A signal x summed by cell: w x, w² x, w² x², and w x with half of the clusters flipped."""

    totals: Floats
    cross: Floats
    squares: Floats
    flipped: Floats | None


@dataclass(frozen=True)
class Weights:
    """The weights of some rows or cells: plain, squared, and with half of the clusters flipped."""

    plain: Floats
    squared: Floats
    flipped: Floats | None


@dataclass(frozen=True)
class States:
    """Each row's state, of `count` in all. Signals that follow the state share one pass."""

    codes: Ints
    count: int
    weights: dict["Crossing", Weights] = field(default_factory=dict)


class Crossing:
    """The rows in cells, with an axis for each of some divisions and the last for the dates."""

    def __init__(self, rows: pl.DataFrame, divisions: Sequence[Division], dates: Dates) -> None:
        self.divisions, self.dates = divisions, dates
        self.shape = (*(division.size for division in divisions), dates.count)
        self.size = prod(self.shape)
        self.cell = dates.position.copy()
        for axis, division in enumerate(divisions, 1):
            if division.size > 1:
                self.cell += codes_of(division, rows).astype(np.int32) * prod(self.shape[axis:])
        self.w, self.squared_w = weights_of(rows), squared_weights_of(rows)
        self.flips = None
        if "cluster" in rows.columns:
            scrambled = rows["cluster"].to_numpy().astype(np.uint64) ** 2 * _GOLDEN
            self.flips = np.where(scrambled >> 63, 1.0, -1.0) * (1 if self.w is None else self.w)
        self.weights = self._weigh(self.cell, self.size)

    def rolled_up(self, cells: Floats, division: Division) -> Floats:
        """With a row for each of the division's places and a column for each date."""
        others = tuple(axis for axis, other in enumerate(self.divisions) if other != division)
        return np.asarray(cells.reshape(self.shape).sum(others))

    def add_up(self, signal: Floats, states: States | None) -> Sums:
        """The signal has a value for each row or, if `states` are given, for each of those."""
        if states is None:
            return self._of_rows(signal)
        if states.count * self.size > min(len(self.cell), _MOST_STATE_CELLS):
            return self._of_rows(signal[states.codes])
        if self not in states.weights:
            cell = states.codes.astype(np.int32) * self.size + self.cell
            states.weights[self] = self._weigh(cell, states.count * self.size)
        weights = states.weights[self]

        def total(values: Floats, of_states: Floats) -> Floats:
            return np.asarray(np.einsum("s,sc->c", values, of_states.reshape(-1, self.size)))

        return Sums(
            total(signal, weights.plain),
            total(signal, weights.squared),
            total(signal * signal, weights.squared),
            None if weights.flipped is None else total(signal, weights.flipped),
        )

    def _weigh(self, cell: Ints, size: int) -> Weights:
        plain = weigh(cell, self.w, size)
        return Weights(
            plain,
            plain if self.w is None else weigh(cell, self.squared_w, size),
            None if self.flips is None else weigh(cell, self.flips, size),
        )

    def _of_rows(self, signal: Floats) -> Sums:
        """About the signal's mean, so that a large level does not drown its noise in rounding."""
        totals, cross, squares, flipped = (np.zeros(self.size) for _ in range(4))
        mean = signal.mean()
        for span in spans(len(signal), SPAN // 2):
            cell, x = self.cell[span].astype(np.intp), signal[span] - mean
            weighted = x if self.squared_w is None else x * self.squared_w[span]
            np.add.at(cross, cell, weighted)
            np.add.at(squares, cell, x * weighted)
            if self.w is not None:
                np.add.at(totals, cell, x * self.w[span])
            if self.flips is not None:
                np.add.at(flipped, cell, x * self.flips[span])
        return Sums(
            cross if self.w is None else totals,
            cross,
            squares,
            None if self.flips is None else flipped,
        )
