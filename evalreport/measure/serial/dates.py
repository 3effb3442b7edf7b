"""Number the dates, and cut them into blocks within which a signal's level is taken to be steady.

Dependence is judged within blocks only, so that a real shift is not mistaken for it. A block is a
calendar month, or several where dates are sparse, and is cut again where the level plainly moves.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from evalreport.engine.divisions import Floats, Ints

_SHORTEST = 15
_MANY = 30
_SLOPE_BLOCKS = 3
_PLAIN_BREAK, _BURST = 30, 100
"""A run of dates is a break if it stands this many variances from the rest of its block."""


@dataclass(frozen=True)
class Dates:
    """How many distinct dates there are, and at which of them each block `starts`."""

    count: int
    starts: Ints

    @classmethod
    def of(cls, days: Ints, cases: float) -> Self:
        """From the days that have rows, in order."""
        months = days.astype("datetime64[D]").astype("datetime64[M]")
        starts = np.unique(months, return_index=True)[1]
        # What parts a few large snapshots is what the report has to judge, so it is not noise.
        few = len(days) < _MANY or len(starts) > 0.9 * len(days)
        crowded = cases >= _MANY * len(days)
        if not (few and crowded):
            daily = len(days) >= _SHORTEST * len(starts)
            starts = _merged(starts, len(days), _SHORTEST if daily or crowded else _MANY)
        return cls(len(days), starts)

    def coarser(self, times: int) -> Self:
        """With this many dates at a time taken as one."""
        starts = np.unique(self.starts[:: times // 3 + 1] // times)
        return type(self)((self.count - 1) // times + 1, starts)


def _merged(starts: Ints, count: int, shortest: int) -> Ints:
    kept = [0]
    for start in starts:
        if start - kept[-1] >= shortest and count - start >= shortest:
            kept.append(start)
    return np.array(kept)


def labelled(starts: Ints, count: int) -> Ints:
    """Each date's block."""
    return starts.searchsorted(np.arange(count), "right") - 1


def block_means(totals: Floats, weights: Floats, starts: Ints) -> Floats:
    """For each date, along the last axis, the mean of its block."""
    total, weight = (np.add.reduceat(values, starts, -1) for values in (totals, weights))
    means = total / np.where(weight > 0, weight, 1)
    return np.asarray(means[..., labelled(starts, totals.shape[-1])])


def without_trend(totals: Floats, weights: Floats, starts: Ints) -> Floats:
    """Totals about their blocks' means, less any slope that the blocks have in common.

    With few blocks, a slope cannot be told from errors that follow each other.
    """
    if len(starts) < _SLOPE_BLOCKS:
        return totals
    date = np.arange(totals.shape[1])
    along = date - block_means(date * weights, weights, starts)
    slope = np.nan_to_num((totals * along).sum(1) / (weights * along**2).sum(1), posinf=0, neginf=0)
    return np.asarray(totals - slope[:, None] * along * weights)


def cut_at_breaks(totals: Floats, weights: Floats, starts: Ints, bursts: bool) -> Ints:
    """The blocks, cut around each run of dates whose level no wandering of the rest explains.

    The losses of dependent errors come in `bursts`, so that it takes more to make a break.
    """
    count, tried = len(totals), [(np.inf, starts)]
    for _ in range(np.clip(count // 40, 1, 4)):
        edges = np.append(tried[-1][1], count)
        blocks = map(slice, edges[:-1], edges[1:])
        gain, run = max(_oddest_run(totals, weights, block) for block in blocks)
        tried.append((gain, np.union1d(edges, run)[:-1]))
    bar = (_BURST if bursts else _PLAIN_BREAK) * _long_run_variance(totals, weights, tried[-1][1])
    return next((cuts for gain, cuts in reversed(tried) if gain > bar), starts)


def _oddest_run(totals: Floats, weights: Floats, block: slice) -> tuple[float, tuple[int, int]]:
    """The most of the block's sum of squares that one run accounts for, and that run's edges."""
    total, weight = (np.append(0, values[block].cumsum()) for values in (totals, weights))
    share = weight / weight[-1]
    excess = total - share * total[-1]
    inside = share - share[:, None]
    spread = weight[-1] * inside * (1 - inside)
    gains = (excess - excess[:, None]) ** 2 / np.where(spread > 0, spread, np.inf)
    start, stop = divmod(int(gains.argmax()), len(gains))
    return float(gains[start, stop]), (block.start + start, block.start + stop)


def _long_run_variance(totals: Floats, weights: Floats, starts: Ints) -> float:
    """Roughly, for a unit of weight, from the correlation of each date with the next."""
    count = len(totals)
    residual = (totals - weights * block_means(totals, weights, starts)) / np.sqrt(weights)
    squares = residual @ residual
    if not squares:
        return 0.0
    correlation = residual[1:] @ residual[:-1] / squares
    correlation = np.clip(correlation + (1 + 3 * correlation) * len(starts) / count, 0, 0.95)
    return float(squares / max(count - len(starts), 1) * (1 + correlation) / (1 - correlation))
