"""The difference between two models' estimates, with its interval and test."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import inf

import numpy as np

from evalreport.engine.divisions import Floats, Ints
from evalreport.measure.estimates import Estimate
from evalreport.measure.inference.intervals import (
    Sampling,
    binomial_test,
    is_flat,
    normal_quantile,
    t_quantile,
    unseen_share,
)
from evalreport.metrics import Metric

ROUNDING = 1e-12
"""Values this close, relative to their size, are equal."""
_RIGHT_OR_WRONG = ("accuracy", "misclassification_rate", "within_one", "exact_match")


@dataclass(frozen=True)
class Difference:
    """One metric of a model less that of another, at some places. NaN stands for no value."""

    metric: Metric
    places: Ints
    n: Floats
    difference: Floats
    se: Floats
    low: Floats
    high: Floats
    p_value: Floats


def differences(
    model: Sequence[Estimate],
    against: Sequence[Estimate],
    paired: bool,
    level: float,
    every: bool = False,
) -> Iterator[Difference]:
    """One for each metric of performance, or for `every` metric.

    If `paired`, `against` was measured first in the same set as the model.
    """
    for a, b in zip(model, against, strict=True):
        if a.classes is not None or not (every or a.metric.better):
            continue
        places, here, there = np.intersect1d(a.places, b.places, True, return_indices=True)
        gap = a.value[here] - b.value[there]
        gap[np.abs(gap) <= ROUNDING * np.abs(a.value[here])] = 0
        if "risk_threshold" in a.totals and "risk_threshold" in b.totals:
            # Net benefits at different thresholds price a false alarm differently.
            gap[a.totals["risk_threshold"][here] != b.totals["risk_threshold"][there]] = np.nan
        n = a.n[here] + (0 if paired else b.n[there])
        tested: tuple[Floats, ...] = (np.full(len(places), np.nan),) * 4
        if a.noise and b.noise:
            noise = _noise(a.noise, here, b.noise, there, a.paired if paired else None)
            with np.errstate(all="ignore"):
                reaches = _widest(a, here, b, there) if a.metric.adds_gaps else None
                tested = _test(a.metric, gap, noise, reaches, _hidden(a, here, b, there), level)
                if paired and a.metric.key in _RIGHT_OR_WRONG:
                    se, low, high, p_value = tested
                    p_value = _mcnemar(gap, noise, n / noise.copies, p_value)
                    tested = se, *_no_surer_than(p_value, gap, low, high, level), p_value
        yield Difference(a.metric, places, n, gap, *tested)


def _noise(a: Sampling, here: Ints, b: Sampling, there: Ints, paired: Sampling | None) -> Sampling:
    units = np.minimum(a.units[here], b.units[there])
    trials = np.minimum(a.trials[here], b.trials[there])
    if paired:
        return replace(paired, units=units, trials=trials, scarce=a.scarce & b.scarce)
    return Sampling(
        a.variance[here] + b.variance[there],
        units,
        trials,
        a.clustered,
        scarce=a.scarce[here] | b.scarce[there],
        most_df=np.minimum(a.most_df[here], b.most_df[there]),
    )


def _widest(a: Estimate, here: Ints, b: Estimate, there: Ints) -> Floats:
    """How far a difference can reach down and up, with each value anywhere in its own interval.

    This is for a metric that noise raises by an unknown amount, which pairing does not cancel.
    """
    first = np.array([a.value - a.low, a.high - a.value])[:, here]
    return np.asarray(first + np.array([b.high - b.value, b.value - b.low])[:, there])


def _hidden(a: Estimate, here: Ints, b: Estimate, there: Ints) -> Floats:
    """The variance that small classes and lopsided scores hide below the difference, and above."""
    found = np.zeros((len(here), 2))
    for ours in (a.hidden, a.lopsided):
        found += 0 if ours is None else ours[here]
    for theirs in (b.hidden, b.lopsided):
        found += 0 if theirs is None else theirs[there, ::-1]
    return found.T


def _test(
    metric: Metric,
    gap: Floats,
    noise: Sampling,
    reaches: Floats | None,
    hidden: Floats,
    level: float,
) -> tuple[Floats, ...]:
    se, z = noise.se(metric), normal_quantile(level)
    # DeLong's test refers to the normal distribution.
    df = noise.df(exact=metric.basis == "ranks")
    quantile = t_quantile(level, df)
    width = metric.bounds[1] - metric.bounds[0]
    own = noise.spread(metric)
    # A floor on the variance already allows for that much of what is hidden.
    hidden = (hidden - (own**2 - se**2)).clip(0)
    # The first row is the spread below the difference, and the second that above it.
    spread = np.array([own, own]) if reaches is None else reaches / quantile
    if width < inf:
        # No case told the two apart, but some could.
        unseen = width * unseen_share(noise.trials, z)
        spread = np.where(is_flat(metric, se), unseen / quantile, spread)
        noise = replace(noise, scarce=noise.scarce & ~is_flat(metric, se))
    spread = np.hypot(spread, np.sqrt(hidden))
    spread = np.where(noise.enough & ((spread > 0) | (gap == 0)), spread, np.nan)
    p_value = noise.p_value(gap / np.where(gap > 0, *spread), df)
    reach = noise.reaches(level, df) * spread
    low, high = np.clip([gap - reach[0], gap + reach[1]], -width, width)
    return np.where(np.isfinite(gap), se, np.nan), low, high, np.where(gap == 0, 1.0, p_value)


def _mcnemar(gap: Floats, noise: Sampling, n: Floats, otherwise: Floats) -> Floats:
    """The exact test, where the rows are independent and count equally.

    The paired variance of a share is (b + c - (b - c)² / n) / n², which gives back the numbers of
    cases b and c that only one of the two models got right.
    """
    lead = np.round(np.abs(gap) * n)
    fewer = np.round((noise.variance * n * n + lead * lead / n - lead) / 2).clip(0)
    plain = (np.abs(noise.units - n) < 1e-3) & np.isinf(noise.df(exact=True))
    return np.where(plain, binomial_test(fewer + lead, fewer), otherwise)


def _no_surer_than(p_value: Floats, gap: Floats, low: Floats, high: Floats, level: float) -> Floats:
    """Where the exact test finds no difference, the interval reaches past 0 as its p implies."""
    from scipy.special import ndtri

    disagree = (p_value > 1 - level) & ((low > 0) | (high < 0))
    end = gap * (1 - normal_quantile(level) / ndtri(1 - p_value / 2)).clip(-1)
    return np.where(disagree, [np.minimum(low, end), np.maximum(high, end)], [low, high])
