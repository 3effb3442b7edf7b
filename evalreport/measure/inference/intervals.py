"""From a value and its variance to an interval. `docs/reference/methods.md` gives the reasons."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from math import inf
from statistics import NormalDist
from typing import Self

import numpy as np

from evalreport.engine.divisions import Floats
from evalreport.measure.estimators.delta import Extra
from evalreport.measure.inference.costs import cell_costs, cost_reaches
from evalreport.measure.inference.gaps import sum_of_gaps
from evalreport.measure.serial.dependence import Dependence
from evalreport.metrics import Metric
from evalreport.metrics.binary import BALANCED_ACCURACY
from evalreport.metrics.clinical import YOUDEN
from evalreport.metrics.credit import COST

MIN_TRIALS = 5
MIN_UNITS = 9.5
"""Ten, with room for the effective count of ten clusters that are not quite equal."""
TOO_FEW = "too few cases for an interval"
TOO_FEW_CLUSTERS = "too few clusters for an interval"
NO_SPREAD = "no interval: every case contributes the same"
OF_TWO_RATES = (YOUDEN, BALANCED_ACCURACY)


@dataclass(frozen=True)
class Sampling:
    """What is known of the noise in one metric's values.

    `units` is the effective number of independent cases, and `trials` the number of those that the
    metric rests on, such as the rarer class. `lean` allows for heavy tails: see `tails`.
    `scarce` marks a value that turns on too few rare cases. The variance already holds
    two factors: `copies`, for repeats of the same cases, and `dependence`, for errors that follow
    each other in time. The latter is 1 where there is no sign of that, and is estimated with
    `dependence_df` degrees of freedom. The place's own variance is then less sure too, and
    `most_df` counts both. An interval assumes no less variance than `least`, times the factors.
    At a period, `neighbours` is the correlation between its estimate and the next period's.
    With clusters, `rows` is the number of distinct cases in them.
    """

    variance: Floats
    units: Floats
    trials: Floats
    clustered: bool
    lean: Floats = field(default_factory=lambda: np.zeros((2, 1)))
    scarce: Floats = field(default_factory=lambda: np.zeros(1, np.bool_))
    copies: Floats = field(default_factory=lambda: np.ones(1))
    dependence: Floats = field(default_factory=lambda: np.ones(1))
    dependence_df: Floats = field(default_factory=lambda: np.full(1, inf))
    least: Floats = field(default_factory=lambda: np.zeros(1))
    most_df: Floats = field(default_factory=lambda: np.full(1, inf))
    neighbours: Floats = field(default_factory=lambda: np.zeros(1))
    rows: Floats = field(default_factory=lambda: np.zeros(1))

    def widened(self, by: Dependence) -> Self:
        """From a variance that takes repeats and dates to be independent."""
        return replace(
            self,
            variance=self.variance * self.copies * by.factor,
            dependence=by.factor,
            dependence_df=by.model_df,
            most_df=by.df,
            neighbours=by.neighbours,
        )

    @property
    def factor(self) -> Floats:
        """The variance over what it would be if all the rows, or clusters, were independent."""
        return np.asarray(self.copies * self.dependence)

    def se(self, metric: Metric) -> Floats:
        """DeLong's and Wilson's methods need no further allowance for independent rows."""
        exact = not self.clustered and (metric.scale == "wilson" or metric.basis == "ranks")
        return np.asarray(np.sqrt(self.variance * (1 if exact else self.units / (self.units - 1))))

    def spread(self, metric: Metric) -> Floats:
        """The standard error that intervals use.

        KS picks its threshold, and with few events it often picks one that they all pass. They then
        seem to add no noise, so one case's worth is added.
        """
        se = np.maximum(self.se(metric), np.sqrt(self.least * self.factor))
        return np.asarray(np.hypot(se, 1 / self.trials) if metric.key == "ks" else se)

    @property
    def enough(self) -> np.ndarray:
        return (self.trials >= MIN_TRIALS) & (self.units >= MIN_UNITS) & ~self.scarce

    def df(self, exact: bool = False) -> Floats:
        """The degrees of freedom. An `exact` method on independent rows estimates no variance."""
        df = self.units - 1 + (inf if exact and not self.clustered else 0)
        return np.asarray(np.minimum(df, self.most_df))

    def reaches(self, level: float, df: Floats) -> Floats:
        """How many standard errors an interval reaches below the value, and above it."""
        q = t_quantile(level, df)
        pull = self.lean * q / 2
        return np.asarray(q * (pull + np.sqrt(1 + pull * pull)))

    def p_value(self, z: Floats, df: Floats) -> Floats:
        """The test that goes with `reaches`, of a value `z` standard errors above the supposed."""
        from scipy.special import stdtr

        reach = np.abs(z) / np.sqrt(1 + np.abs(z) * np.where(z > 0, *self.lean))
        return np.asarray(2 * stdtr(np.clip(df, 1, 1e12), -reach))


def is_flat(metric: Metric, se: Floats) -> np.ndarray:
    """Whether a bounded metric's standard error is only rounding. A loss can truly be tiny."""
    return se < (1e-8 if metric.scale == "logit" else 1e-12)


def normal_quantile(level: float) -> float:
    return NormalDist().inv_cdf((1 + level) / 2)


def t_quantile(level: float, df: Floats) -> Floats:
    from scipy.special import stdtrit

    distinct, where = np.unique(np.maximum(np.nan_to_num(df, posinf=1e15), 1), return_inverse=True)
    return np.asarray(stdtrit(distinct, (1 + level) / 2))[where]


def wilson(share: Floats, trials: Floats, z: Floats | float) -> tuple[Floats, Floats]:
    pull = z * z / trials
    reach = np.sqrt(pull * share * (1 - share) + pull * pull / 4)
    return (share + pull / 2 - reach) / (1 + pull), (share + pull / 2 + reach) / (1 + pull)


def unseen_share(trials: Floats, z: float) -> Floats:
    """The largest share of cases that so many trials could fail to show: z² in `trials` + z²."""
    return wilson(np.zeros(1), trials, z)[1]


def is_lopsided(share: Floats, trials: Floats) -> Floats:
    """Whether there are too few misses, or hits, for their spread to show the noise."""
    return np.asarray(trials * np.minimum(share, 1 - share) < MIN_TRIALS)


def binomial_test(here: Floats, there: Floats, share: Floats | float = 0.5) -> Floats:
    """The exact two-sided test of how some cases divide between two sides.

    For the cases that only one of two models gets right, this is McNemar's.
    """
    from scipy.special import betainc

    at_least = np.where(here > 0, betainc(here, there + 1, share), 1)
    at_most = np.where(there > 0, betainc(there, here + 1, 1 - share), 1)
    return np.asarray(np.minimum(2 * np.minimum(at_least, at_most), 1))


def interval(
    metric: Metric, value: Floats, noise: Sampling, extras: Mapping[str, Floats], level: float
) -> tuple[Floats, Floats, Floats]:
    """The standard error and the two ends, NaN where there is no honest interval.

    `extras` holds the columns that `Extra` names, where the metric has them.
    """
    floor, ceiling = metric.bounds
    width = ceiling - floor
    se, z = noise.se(metric), normal_quantile(level)
    share, cases = (value - floor) / width, noise.trials / noise.dependence
    most_cases = np.fmax(cases, noise.rows / noise.dependence)
    if metric is COST:
        shares, costs = cell_costs(extras)
        of_cells = wilson(shares, cases, t_quantile(level, noise.df(exact=True)))
        below, above = cost_reaches(shares, costs, of_cells, se, cases)
        low, high = np.where(noise.enough, [value - below, value + above], np.nan)
    elif metric.scale == "wilson":
        q = t_quantile(level, noise.df(exact=True))
        trials = np.where(se > 0, share * (1 - share) / se**2, cases)
        # Weights and clusters can cost precision, but a small sample cannot show that they add any.
        trials = np.where(noise.enough, trials, np.fmin(trials, cases))
        # Nor can a few mistakes that happen to be light.
        capped = np.fmin(trials, most_cases)
        trials = np.where(is_lopsided(share, capped), capped, trials)
        low, high = wilson(share, trials, q)
    else:
        reaches = noise.reaches(level, noise.df())
        if (bins := extras.get(Extra.GAPS.of(metric))) is not None:
            spread = np.maximum(se, np.sqrt(extras.get(Extra.LEAST.of(metric), 0) * noise.factor))
            parts = bins[:, 0], bins[:, 1] * noise.factor[:, None], spread, reaches[1]
            enough, (low, high) = noise.enough, np.full((2, len(value)), np.nan)
            low[enough], high[enough] = sum_of_gaps(*(part[enough] for part in parts))
        else:
            optimism = extras.get(Extra.OPTIMISM.of(metric), 0.0) * noise.copies ** (2 / 3)
            low, high = (
                end - optimism for end in _ends(metric, value, *(reaches * noise.spread(metric)))
            )
            chance = extras.get(Extra.CHANCE.of(metric), -inf) * np.sqrt(noise.factor)
            low = np.where(value <= chance, floor, low)
        low, high = (np.where(noise.enough & (se > 0), end, np.nan) for end in (low, high))
        if width < inf:
            # A perfect or constant sample shows no spread, yet the next case could differ.
            flat = is_flat(metric, se) | (share == 0) | (share == 1)
            in_all = extras.get(Extra.IN_ALL.of(metric), noise.trials) / noise.dependence
            ends = floor + width * np.array(wilson(share, in_all, z))
            low, high = np.where(flat, ends, [low, high])
        if metric in OF_TWO_RATES:
            moves = _of_two_rates(extras, noise, se / width, level) * width
            low, high = np.where(np.isfinite(low), value + moves, np.nan)
        elif _counts_mistakes(metric) and Extra.HIDDEN.of(metric) not in extras:
            # A mistake, however light, must not give a higher lower end than none does.
            low = np.minimum(low, floor + width * wilson(np.ones(1), most_cases, z)[0])
    if (hidden := extras.get(Extra.HIDDEN.of(metric))) is not None:
        more = z * np.sqrt(hidden + extras.get(Extra.LOPSIDED.of(metric), 0)).T
        below, above = np.hypot([value - low, high - value], more)
        low, high = value - below, value + above
    low, high = np.minimum(low, value).clip(floor), np.maximum(high, value).clip(None, ceiling)
    return np.where(np.isfinite(value) & (noise.trials > 1), se, np.nan), low, high


def _counts_mistakes(metric: Metric) -> bool:
    """Whether it is a score of right and wrong decisions, such as F1 or kappa."""
    return metric.basis in ("sums", "classes") and (metric.scale, metric.needs) == (
        "logit",
        "decision",
    )


def has_lopsided_rate(totals: Mapping[str, Floats], noise: Sampling) -> Floats:
    """Whether sensitivity or specificity has too few hits or misses to show its noise."""
    rates, sizes, cases = _two_rates(totals, noise)
    rows = noise.rows * sizes / sizes.sum(axis=0)
    return np.asarray(is_lopsided(rates, np.fmax(cases, rows)).any(axis=0))


def _two_rates(totals: Mapping[str, Floats], noise: Sampling) -> tuple[Floats, Floats, Floats]:
    """Sensitivity and specificity, the weight of their classes, and the independent cases."""
    right, wrong = np.array([[totals["tp"], totals["tn"]], [totals["fn"], totals["fp"]]])
    sizes = right + wrong
    return right / sizes, sizes, sizes / sizes.min(axis=0) * noise.trials / noise.dependence


def _of_two_rates(
    totals: Mapping[str, Floats], noise: Sampling, se: Floats, level: float
) -> Floats:
    """How far the mean of sensitivity and specificity reaches down and up, by Newcombe's method.

    Each rate has Wilson's interval, so one that few events leave near 0 or 1 is not taken as known.
    """
    rates, _, cases = _two_rates(totals, noise)
    independent = (rates * (1 - rates) / cases).sum(axis=0) / 4
    # Weights and clusters can cost precision. A cluster counts for more than one case only if
    # there are enough hits and misses to show that.
    design_effect = se**2 / independent
    is_shown = noise.clustered & ~has_lopsided_rate(totals, noise) & ~is_flat(YOUDEN, se)
    cases = cases / np.where(is_shown, design_effect, np.fmax(design_effect, 1))
    moves = np.array(wilson(rates, cases, t_quantile(level, noise.df(exact=True)))) - rates
    return np.asarray(np.sqrt((moves**2).sum(axis=1)) * [[-0.5], [0.5]])


def _ends(metric: Metric, value: Floats, below: Floats, above: Floats) -> Floats:
    """The ends that lie these distances from the value, measured on the metric's scale."""
    floor, ceiling = metric.bounds
    reach = np.array([-below, above])
    if metric.scale == "logit":
        share = (value - floor) / (ceiling - floor)
        odds = np.exp((reach / (ceiling - floor) / (share * (1 - share))).clip(-50, 50))
        return np.asarray(floor + (ceiling - floor) * share / (share + (1 - share) / odds))
    if metric.scale == "log":
        edge = floor if floor > -inf else ceiling
        return np.asarray(edge + (value - edge) * np.exp(reach / (value - edge)))
    return np.asarray(value + reach)


def ideal_test(metric: Metric, value: Floats, noise: Sampling) -> Floats:
    """The p-value, to go with `interval`, of the claim that the metric has its ideal value."""
    assert metric.ideal is not None
    gap = value * np.log(value / metric.ideal) if metric.scale == "log" else value - metric.ideal
    return noise.p_value(gap / noise.se(metric), noise.df())
