"""The noise in a mean over classes that its small classes cannot show.

A class with two cases, both right, seems to add no noise, yet it counts as much as any other. So
the mean is given what that class's own Wilson interval holds beyond its apparent variance.
"""

from dataclasses import dataclass

import numpy as np

from evalreport.engine.divisions import Floats, Ints
from evalreport.measure.estimators.delta import Extra
from evalreport.measure.inference.intervals import MIN_TRIALS, is_lopsided, normal_quantile, wilson
from evalreport.metrics import Metric

_FEW_TRIALS = 10


@dataclass(frozen=True)
class ClassScores:
    """An entry for each class that is averaged at each `place`, of so many `places`.

    Its `score` has this `weight` in the mean. It rests on so many `cases`, and is as sure as a
    share of so many `trials`. Each result is a variance for each place, in two columns: to add
    below the mean, and to add above it.
    """

    places: int
    place: Ints
    score: Floats
    weight: Floats
    cases: Floats
    trials: Floats

    def hidden_in(self, mean: Metric, level: float) -> dict[str, Floats]:
        """The columns that the mean's intervals and tests read."""
        return {
            Extra.HIDDEN.of(mean): self._of_small(level),
            Extra.LOPSIDED.of(mean): self._of_lopsided(level),
        }

    def _of_small(self, level: float) -> Floats:
        """What all the small classes hide."""
        return self._combined(np.add, self._is_small, level)

    def _of_lopsided(self, level: float) -> Floats:
        """The most that one larger class hides, by having hardly any misses or hardly any hits.

        The variances of such classes are right on average, so they do not add up.
        """
        chosen = is_lopsided(self.score, self.trials) & ~self._is_small
        return self._combined(np.maximum, chosen, level)

    @property
    def _is_small(self) -> Floats:
        return (self.cases < MIN_TRIALS) | (self.trials < _FEW_TRIALS)

    @np.errstate(all="ignore")
    def _combined(self, how: np.ufunc, chosen: Floats, level: float) -> Floats:
        score, trials, z = self.score[chosen], self.trials[chosen], normal_quantile(level)
        ends = np.where(trials > 0, wilson(score, trials, z), [[0], [1]])
        apparent = np.where(self.cases[chosen] > 1, score * (1 - score) / trials, 0)
        hidden = ((ends - score) ** 2 / z**2 - apparent).clip(0) * self.weight[chosen] ** 2
        found = np.zeros((self.places, 2))
        how.at(found, self.place[chosen], hidden.T)
        return found
