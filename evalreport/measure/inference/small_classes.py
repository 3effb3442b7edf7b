"""The noise in a mean over classes that its small classes cannot show.

A class with two cases, both right, seems to add no noise, yet it counts as much as any other. So
the mean is given what that class's own Wilson interval holds beyond its apparent variance.
"""

from dataclasses import dataclass

import numpy as np

from evalreport.engine.divisions import Floats, Ints
from evalreport.measure.estimators.delta import Extra
from evalreport.measure.estimators.fit import Sample
from evalreport.measure.inference.intervals import MIN_TRIALS, is_lopsided, normal_quantile, wilson
from evalreport.metrics import Metric

_FEW_TRIALS = 10


@dataclass(frozen=True)
class ClassScores:
    """An entry for each class at each `place`, whose `score` has this `weight` in the mean.

    The score rests on so many `rows`, which are worth so many independent `units`. It is as sure
    as a share of `trials_each` times as many trials.
    """

    place: Ints
    score: Floats
    weight: Floats
    rows: Floats
    units: Floats
    trials_each: Floats | float = 1.0


def outside_the_commonest(units: Floats, place: Ints, sample: Sample) -> Floats:
    """The cases that agreement rests on at each place, from each class's independent `units`.

    They are to several classes what the rarer class is to two.
    """
    commonest = np.zeros(len(sample.weight))
    np.maximum.at(commonest, place, units)
    others = (np.bincount(place, units, len(commonest)) - commonest).round(6)
    # A cluster can hold several classes.
    return np.minimum(others, sample.units) if "cluster" in sample.rows else others


@np.errstate(all="ignore")
def hidden_noise(mean: Metric, classes: ClassScores, sample: Sample) -> dict[str, Floats]:
    """For each place, variances to add below the mean and above it, as two columns.

    Every small class adds its own. Those of larger classes are right on average, so just the
    greatest is added, of the classes that have hardly any misses or hardly any hits.
    """
    place, score, z = classes.place, classes.score, normal_quantile(sample.plan.level)
    units, rows = classes.units / sample.copies[place], classes.rows / sample.plan.repeats
    trials = units * classes.trials_each
    ends = np.where(trials > 0, wilson(score, trials, z), [[0], [1]])
    apparent = np.where(units > 1, score * (1 - score) / trials, 0)
    hidden = (((ends - score) ** 2 / z**2 - apparent).clip(0) * classes.weight**2).T

    # Large clusters hold many hits and misses each.
    seen = np.fmax(rows * classes.trials_each, trials) if "cluster" in sample.rows else trials
    is_small = (units < MIN_TRIALS) | (seen < _FEW_TRIALS)
    is_doubtful = is_lopsided(score, seen) & ~is_small
    of_small, of_lopsided = np.zeros((2, len(sample.weight), 2))
    np.add.at(of_small, place[is_small], hidden[is_small])
    np.maximum.at(of_lopsided, place[is_doubtful], hidden[is_doubtful])
    shares = np.where(is_small, 0, classes.weight**2 / units)
    in_all = 1 / np.bincount(place, shares, len(sample.weight))
    if "cluster" in sample.rows:
        in_all = np.minimum(in_all, sample.units)
    found = {Extra.HIDDEN: of_small, Extra.LOPSIDED: of_lopsided, Extra.IN_ALL: in_all}
    return {extra.of(mean): column for extra, column in found.items()}
