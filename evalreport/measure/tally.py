"""A binary model's scores in order, so that the counts at any threshold are a look-up."""

from dataclasses import dataclass
from math import inf
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evalreport.measure.sorting import sort_order
from evalreport.measure.work import Floats, Ints, gather, run_starts


@dataclass(frozen=True)
class Ordered:
    """Some rows' scores in rising order, with the weight of each run of them from the top."""

    scores: NDArray[Any]
    weights: Floats | None
    _from: Floats | None

    @classmethod
    def of(cls, scores: NDArray[Any], weights: Floats | None) -> Self:
        if weights is None:
            return cls(np.sort(scores), None, None)
        order, ordered = sort_order(scores)
        weights = gather(weights, order)
        return cls(ordered, weights, np.append(weights[::-1].cumsum()[::-1], 0.0))

    def weight_from(self, positions: Ints) -> Floats:
        if self._from is None:
            return np.subtract(len(self.scores), positions, dtype=np.float64)
        return self._from[positions]

    def reaching(self, thresholds: NDArray[Any]) -> Floats:
        """The weight of the scores at or above each threshold, compared in the stored type."""
        cuts = thresholds.astype(self.scores.dtype, copy=False)
        return self.weight_from(np.searchsorted(self.scores, cuts))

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
    def of(cls, rows: pl.DataFrame) -> Self:
        """From the columns `y`, `score` and, if it is there, `w`."""

        def side(chosen: pl.Series) -> Ordered:
            weights = rows["w"].filter(chosen).to_numpy() if "w" in rows.columns else None
            return Ordered.of(rows["score"].filter(chosen).to_numpy(), weights)

        return cls(side(rows["y"]), side(~rows["y"]))

    @property
    def positives(self) -> float:
        return float(self.events.weight_from(np.zeros(1, np.int64))[0])

    @property
    def negatives(self) -> float:
        return float(self.others.weight_from(np.zeros(1, np.int64))[0])

    @property
    def weight(self) -> float:
        return self.positives + self.negatives

    def merged(self) -> Ordered:
        """All the scores in one order. Merging two sorted runs is far quicker than sorting."""
        scores = np.concatenate([self.events.scores, self.others.scores])
        if self.events.weights is None or self.others.weights is None:
            scores.sort(kind="stable")
            return Ordered(scores, None, None)
        return Ordered.of(scores, np.concatenate([self.events.weights, self.others.weights]))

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
