"""A binary model's scores in order, so that the counts at any threshold are a look-up."""

from dataclasses import dataclass
from math import inf
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evalreport.measure.kernels.sorting import Flags, sort_order
from evalreport.measure.kernels.work import Floats, Ints, gather, run_starts, weights_of


@dataclass(frozen=True)
class Ordered:
    """Some rows' scores in rising order, with the weight of each run of them from the top."""

    scores: NDArray[Any]
    _from: Floats | None

    @classmethod
    def of(cls, scores: NDArray[Any], weights: Floats | None, chosen: Flags | None = None) -> Self:
        scores = scores.copy() if chosen is None else scores[chosen]
        if weights is None:
            scores.sort()
            return cls(scores, None)
        weights = weights if chosen is None else weights[chosen]
        order, ordered = sort_order(scores)
        weights = gather(weights, order)
        return cls(ordered, np.append(weights[::-1].cumsum()[::-1], 0.0))

    def weight_from(self, positions: Ints) -> Floats:
        if self._from is None:
            return np.subtract(len(self.scores), positions, dtype=np.float64)
        return self._from[positions]

    def reaching(self, thresholds: NDArray[Any]) -> Floats:
        """The weight of the scores at or above each threshold, compared in the stored type."""
        cuts = thresholds.astype(self.scores.dtype, copy=False)
        return self.weight_from(np.searchsorted(self.scores, cuts))

    def lowest_two(self) -> NDArray[Any]:
        """The lowest distinct scores, of which there may be fewer than two."""
        second = np.searchsorted(self.scores, self.scores[:1], "right")
        return np.append(self.scores[:1], self.scores[second[second < len(self.scores)]])

    def distinct(self) -> NDArray[Any]:
        return self.scores[run_starts(self.scores)]

    def quantiles(self, shares: Floats) -> NDArray[Any]:
        """The scores that leave each share of the weight below them."""
        if not len(self.scores):
            return self.scores
        if self._from is None:
            positions = (shares * len(self.scores) + 1e-9).astype(np.int64)
        else:
            positions = np.searchsorted(-self._from, (shares - 1 + 1e-12) * self._from[0]) - 1
        return np.asarray(self.scores.take(positions, mode="clip"))


@dataclass(frozen=True)
class Tally:
    """The ordered scores of the events and of the non-events."""

    events: Ordered
    others: Ordered

    @classmethod
    def of(cls, rows: pl.DataFrame, score: str = "score") -> Self:
        """From the columns `y`, the score and, if it is there, `w`."""
        scores, y = rows[score].to_numpy(), rows["y"].to_numpy()
        weights = weights_of(rows)
        return cls(Ordered.of(scores, weights, y), Ordered.of(scores, weights, ~y))

    @property
    def positives(self) -> float:
        return float(self.events.weight_from(np.zeros(1, np.int64))[0])

    @property
    def negatives(self) -> float:
        return float(self.others.weight_from(np.zeros(1, np.int64))[0])

    @property
    def weight(self) -> float:
        return self.positives + self.negatives

    def quantiles(self, shares: Floats) -> NDArray[Any]:
        """The highest scores that leave at most each share of all the weight below them."""
        wanted, found = (1 - shares - 1e-12) * self.weight, []
        for side in (side.scores for side in (self.events, self.others) if len(side.scores)):
            low, high = np.full(len(shares), -1), np.full(len(shares), len(side))
            while (unsettled := high - low > 1).any():
                middle = (low + high) // 2
                enough = (
                    self.events.reaching(side[middle]) + self.others.reaching(side[middle])
                    >= wanted
                )
                low, high = (
                    np.where(unsettled & enough, middle, low),
                    np.where(enough, high, middle),
                )
            found.append(np.where(low < 0, -inf, side[low]))
        return np.asarray(np.max(found, axis=0))

    def lowest_two(self) -> NDArray[Any]:
        return np.unique(np.concatenate([self.events.lowest_two(), self.others.lowest_two()]))[:2]

    def at(self, thresholds: NDArray[Any]) -> pl.LazyFrame:
        """The confusion counts at each threshold."""
        tp, fp = self.events.reaching(thresholds), self.others.reaching(thresholds)
        return pl.LazyFrame({"threshold": thresholds, "tp": tp, "fp": fp}).with_columns(
            fn=self.positives - pl.col("tp"), tn=self.negatives - pl.col("fp")
        )

    def at_every_score(self) -> pl.LazyFrame:
        """The counts at each observed score, and for predicting no event at all."""
        none = np.array([inf], self.events.scores.dtype)
        return pl.concat(
            [self.at(s) for s in (self.events.distinct(), self.others.distinct(), none)]
        )
