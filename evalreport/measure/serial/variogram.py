"""Test whether a signal's daily means move together, and fit how they do.

Beyond the noise of their own rows, two daily means h dates apart have the covariance `shock` where
h is 0 and `memory * decay ** h` otherwise, in units of one row's variance. The fit is to the
variogram: the squared differences of means in one block, which that block's level does not enter.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from evalreport.engine.divisions import Floats, Ints
from evalreport.measure.serial.dates import labelled

SURE, LIKELY = 2.8, 1.0
"""The z that shows dependence by itself, and the z that does beside other evidence."""

_KERNEL = 0.7 ** np.arange(1, 9)
_LAGS = 20
_DECAYS = np.append(np.linspace(0.05, 0.7, 14), np.linspace(0.725, 0.95, 10))
FEWEST_DF = 4
_FEWEST = 6
"""The fewest dates, beyond one for each block, that can show anything."""


@dataclass(frozen=True)
class Covariance:
    """The model for each of some places, and the degrees of freedom of its fit."""

    shock: Floats
    memory: Floats
    decay: Floats
    df: Floats

    @classmethod
    def none(cls, places: int) -> Self:
        shock, memory, decay = np.zeros((3, places))
        return cls(shock, memory, decay, np.full(places, np.inf))

    @property
    def found(self) -> Floats:
        return np.isfinite(self.df)

    def of_places(self, chosen: Ints) -> Self:
        return type(self)(*(values[chosen] for values in vars(self).values()))

    def excess(self, weights: Floats, runs: Ints) -> Floats:
        """What dependence adds to the variance of each place's total in each run of dates."""
        run, decay = labelled(runs, weights.shape[1]), self.decay[:, None]
        reached = weights.copy()
        for lag in 2 ** np.arange(8):
            reached[:, lag:] += decay**lag * reached[:, :-lag] * (run[lag:] == run[:-lag])
        shared = self.shock[:, None] * weights + 2 * self.memory[:, None] * (reached - weights)
        return np.add.reduceat(weights * shared, runs, 1)


@dataclass(frozen=True)
class Daily:
    """A signal about its blocks' means, with a row for each place and a column for each date.

    `totals` are its weighted sums, and `noise` the variance that independent rows would give them.
    With clusters, `flipped` has the sums with the sign of half of the clusters turned. That keeps
    what rows of one cluster share, which is allowed for elsewhere, and cancels all else.
    """

    weights: Floats
    squared_weights: Floats
    totals: Floats
    noise: Floats
    flipped: Floats | None
    starts: Ints

    @cached_property
    def row_variance(self) -> Floats:
        return np.asarray(np.nan_to_num(self.noise.sum(1) / self.squared_weights.sum(1)))

    @cached_property
    def evidence(self) -> Floats:
        """The z of a shock shared by a date's rows, then that of memory. The last place is all."""
        if self.weights.shape[1] - len(self.starts) < _FEWEST:
            return np.zeros((2, len(self.weights) + 1))
        return np.nan_to_num([self._shock_test(), self._memory_test()], posinf=0)

    def fit(self, bars: Floats) -> Covariance:
        """For each place, and last for all together. It is 0 where the evidence is below `bars`."""
        found = self.evidence.max(axis=0) > bars
        if not found.any():
            return Covariance.none(len(found))
        shock, memory, decay = self._fit_variogram(found & (self.evidence[1] > LIKELY))
        dates = self._pooled(np.count_nonzero(self.weights, axis=1), np.max) - len(self.starts)
        df = dates * (1 - decay) / (1 + 5 * decay)
        shock = np.where(found, np.nan_to_num(shock), 0)
        # A short series seldom shows the whole of its memory.
        df = np.where(found, np.maximum(df, dates / 40).clip(FEWEST_DF), np.inf)
        return Covariance(shock, memory * (1 + 4 / df), decay, df)

    def _fit_variogram(self, has_memory: Floats) -> tuple[Floats, Floats, Floats]:
        """Weighted least squares for each decay, of which the best is taken."""
        longest = np.diff(self.starts, append=self.weights.shape[1]).max()
        lags = np.arange(1, min(_LAGS + 1, longest))
        own = np.nan_to_num(self._same_day / self.weights)
        count, weights = len(lags), self.weights
        level = self._lagged(own, weights, count) + self._lagged(weights, own, count)
        halves = self._pooled(self._scaled((level / 2 - self._shared(count)).T).T)
        pairs = self._pooled(self._lagged(weights, weights, count) * self._varies[:, None])
        trust = pairs / lags / (pairs / lags).sum(1, keepdims=True)
        seen, curves = np.nan_to_num(halves / pairs), _DECAYS ** lags[:, None]
        mean, mean_curve = (trust * seen).sum(1), trust @ curves
        together = mean[:, None] * mean_curve - (trust * seen) @ curves
        slopes = np.nan_to_num(together / (trust @ curves**2 - mean_curve**2), posinf=0).clip(0)
        best = np.arange(len(mean)), np.nan_to_num(slopes * together).argmax(1)
        memory = np.where(has_memory & (np.count_nonzero(pairs, axis=1) > 2), slopes[best], 0)
        return mean + memory * mean_curve[best], memory, np.where(memory > 0, _DECAYS[best[1]], 0)

    def _shock_test(self) -> Floats:
        paired = (self.weights**2 - self.squared_weights).clip(0)
        seen = self._same_day + paired * self._of_block_mean(self.noise)
        terms = np.nan_to_num(paired / self.weights**2) * self.noise**2
        if self.flipped is not None:
            terms = (self.totals**4 + self.flipped**4) / 3 * self._persistence[:, None]
        variance = self._pooled(self._scaled(2 * terms.sum(1), 2))
        dates = self._pooled(np.nan_to_num(np.sqrt(terms).sum(1) ** 2 / terms.sum(1)))
        # Wilson and Hilferty's cube root makes a chi-squared normal.
        z = self._pooled(self._scaled(seen.sum(1))) / np.sqrt(variance)
        return np.asarray((np.cbrt(1 + z * np.sqrt(2 / dates)) - 1) * np.sqrt(4.5 * dates))

    def _memory_test(self) -> Floats:
        squares = (self.totals if self.flipped is None else self.flipped) ** 2
        # Taking off a block's mean leaves independent dates a little opposed.
        opposed = (
            self.weights * self._of_block_mean(squares) if self.flipped is None else 0 * squares
        )
        lags = len(_KERNEL)
        seen = (self._shared(lags) + self._lagged(opposed, self.weights, lags)) @ _KERNEL
        variance = self._lagged(squares, squares, lags) @ _KERNEL**2
        if self.flipped is not None:
            variance *= 2 * self._persistence**1.5
        return self._pooled(self._scaled(seen)) / np.sqrt(self._pooled(self._scaled(variance, 2)))

    @cached_property
    def _persistence(self) -> Floats:
        """How far each cluster's own memory widens the tests."""
        assert self.flipped is not None
        lagged = self._lagged(self.flipped, self.flipped, len(_KERNEL)) @ _KERNEL
        return np.asarray(np.fmax(1 + 2 * lagged / (self.flipped**2).sum(1), 1))

    @cached_property
    def _same_day(self) -> Floats:
        return np.asarray(
            self.totals**2 - (self.noise if self.flipped is None else self.flipped**2)
        )

    def _shared(self, lags: int) -> Floats:
        products = self._lagged(self.totals, self.totals, lags)
        if self.flipped is None:
            return products
        return np.asarray(products - self._lagged(self.flipped, self.flipped, lags))

    def _lagged(self, a: Floats, b: Floats, lags: int) -> Floats:
        """By place and lag from 1 to `lags`, the sum of `a` times `b` so much later in a block."""
        # Gaps of zeros keep the blocks out of each other's reach.
        spaced = np.arange(a.shape[1]) + lags * self._block
        length = spaced[-1] + 1
        early, late = np.zeros((2, len(a), length + lags))
        early[:, spaced], late[:, spaced] = a, b
        later = sliding_window_view(late, length, axis=1)[:, 1:]
        return np.asarray(np.einsum("pt,plt->pl", early[:, :length], later))

    def _of_block_mean(self, variances: Floats) -> Floats:
        """For each date, the variance of its block's mean, from those of the dates' totals."""
        total, weight = (np.add.reduceat(v, self.starts, 1) for v in (variances, self.weights))
        return np.where(weight > 0, total / weight**2, 0)[:, self._block]

    @cached_property
    def _block(self) -> Ints:
        return labelled(self.starts, self.weights.shape[1])

    @cached_property
    def _varies(self) -> Floats:
        return self.row_variance > 0

    def _scaled(self, values: Floats, power: int = 1) -> Floats:
        """In units of each place's row variance, so that places can be pooled."""
        return np.where(self._varies, values / self.row_variance**power, 0)

    @staticmethod
    def _pooled(values: Floats, how: Callable[..., Any] = np.sum) -> Floats:
        return np.concatenate([values, how(values, axis=0, keepdims=True)])


def between_snapshots(
    means: Floats, variances: Floats, row_variance: Floats, bar: float
) -> Covariance:
    """For dates that are blocks of their own: the memory of cases that recur in each of them.

    It shows as neighbouring means that differ by less than their noise, which no real shift causes.
    """
    from scipy.special import chdtr, ndtri

    ratios = np.diff(means) ** 2 / (variances[:, 1:] + variances[:, :-1])
    usable = np.isfinite(ratios)
    steps = usable.sum(1)
    ratio = np.where(usable, ratios, 0).sum(1) / steps
    df = 2 * steps / 3
    found = (ndtri(chdtr(df, df * ratio)) < -bar) & (ratio > 0) & (steps >= _FEWEST)
    memory = np.nanmedian(np.where(found[:, None], variances, 0), axis=1) / row_variance
    decay = np.where(found, np.minimum(1 - ratio, _DECAYS[-1]), 0)
    return Covariance(0 * decay, np.where(found, memory, 0), decay, np.where(found, df, np.inf))
