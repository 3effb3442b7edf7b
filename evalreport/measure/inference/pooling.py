"""Set some groups of a grouping against all of its other groups, from each group's estimate."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from evalreport.engine.divisions import Floats, Ints
from evalreport.measure.estimates import Estimate
from evalreport.measure.inference.intervals import binomial_test, t_quantile
from evalreport.metrics import Metric, binary
from evalreport.metrics.declare import bind, parameters

_DENOMINATORS = {
    "observed_expected": "expected",
    "f1_micro": "marked",
    "rse": "spread",
    "relative_deviance": "null_deviance",
}
"""The total by which a group counts in the pooled value, where that is not its weight."""
_RARE = 100
"""A rate with fewer expected events than this gets an exact test."""

Totals = dict[str, Floats]


@dataclass(frozen=True)
class GroupTotals:
    """One metric of one model over some groups, as terms that add up over any set of them.

    A metric of sums is pooled: its value on several groups is the value on all their rows. Any
    other is their weighted mean, since pooling would also credit a ranking across groups.
    `neighbours` is the correlation between the estimates of two periods in a row.

    One rare class makes a mean over classes so noisy that it would hide any change. So the groups
    can come with their mean over the `common` classes, from which so many others are `left_out`.
    """

    metric: Metric
    places: Ints
    terms: Totals
    df: float
    neighbours: float
    common: Self | None = None
    left_out: int = 0

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, estimate: Estimate, chosen: Floats, means: Totals) -> Self:
        """`means` has more totals to pool, for each of the estimate's places."""
        assert estimate.noise is not None
        metric, pooled = estimate.metric, estimate.metric.basis == "sums"
        chosen = chosen if pooled else chosen & np.isfinite(estimate.value)
        totals = {name: estimate.totals[name] for name in parameters(metric.value) if pooled}
        size = estimate.weight
        if metric.key in _DENOMINATORS:
            size = estimate.totals[_DENOMINATORS[metric.key]]
        # RMSE is the root of what adds up.
        se = estimate.se * (2 * estimate.value if metric.key == "rmse" else 1)
        terms = totals | means | {"n": estimate.n, "weight": estimate.weight, "size": size}
        terms |= {"mean": size * estimate.value, "lowest": size * np.nan_to_num(estimate.low)}
        hidden = np.zeros((len(size), 2)) if estimate.hidden is None else estimate.hidden
        terms |= {"hidden_below": hidden[:, 0] * size**2, "hidden_above": hidden[:, 1] * size**2}
        terms = {name: values[chosen] for name, values in terms.items()}
        variances = (se * size)[chosen] ** 2
        terms["own_variance"] = np.nan_to_num(variances)
        terms["variance"] = _at_least_the_usual(variances, terms["n"])
        df = estimate.noise.dependence_df[chosen].min(initial=np.inf)
        neighbours = estimate.noise.neighbours[chosen].max(initial=0)
        return cls(metric, estimate.places[chosen], terms, float(df), min(neighbours, 0.999))

    def __len__(self) -> int:
        return len(self.places)

    def take(self, kept: Ints) -> Self:
        """The groups at these positions, in this order."""
        terms = {name: values[kept] for name, values in self.terms.items()}
        common = None if self.common is None else self.common.take(kept)
        return replace(self, places=self.places[kept], terms=terms, common=common)

    def with_common(self, common: Self, left_out: int) -> Self:
        """A group that has no value on the common classes counts for nothing there."""
        at = self.places.searchsorted(common.places)
        terms = {name: np.bincount(at, own, len(self)) for name, own in common.terms.items()}
        common = replace(common, places=self.places, terms=terms, left_out=left_out)
        return replace(self, common=common)

    def contrasts(self, starts: Ints, stops: Ints, level: float) -> pl.DataFrame:
        """Each run of groups against the rest, with the interval and test of their difference.

        A run is told on the common classes where they show the larger gap beyond doubt.
        """
        columns = self._contrasts(starts, stops, level)
        if self.common is not None:
            common = self.common._contrasts(starts, stops, level)
            is_clearer = _sure_gap(common) > _sure_gap(columns)
            columns = {key: np.where(is_clearer, common[key], columns[key]) for key in columns}
        return pl.DataFrame(columns, nan_to_null=True)

    @np.errstate(all="ignore")
    def _contrasts(self, starts: Ints, stops: Ints, level: float) -> Totals:
        from scipy.special import stdtr

        inside, outside = {}, {}
        for name, values in self.terms.items():
            before = np.append(0, values.cumsum())
            after = np.append(values[::-1].cumsum()[::-1], 0)
            inside[name] = np.where(
                stops - starts == 1, values[starts], before[stops] - before[starts]
            )
            outside[name] = before[starts] + after[stops]
        for name in ("variance", "own_variance"):
            inside[name] = inside[name] * self._inflation(stops - starts)
            outside[name] = outside[name] * self._inflation(len(self) - stops + starts)
        (value, variance), (rest, rest_variance) = self._value(inside), self._value(outside)
        gap, hidden = value - rest, _hidden(inside) + _hidden(outside)[::-1]
        below, above = np.sqrt(variance + rest_variance + hidden)
        z = np.where(np.abs(gap) > 1e-9 * np.abs(rest), gap / np.where(gap > 0, below, above), 0)
        p_value = 2 * stdtr(min(self.df, 1e12), -np.abs(z))
        if self.metric.key in ("prevalence", "observed_expected"):
            p_value = _exact_where_rare(self.metric, inside, outside, p_value)
        q = t_quantile(level, np.array([self.df]))
        columns = {"n": inside["n"], "rest_n": outside["n"], "value": value, "rest": rest, "z": z}
        columns |= {"low": gap - q * below, "high": gap + q * above, "p_value": p_value}
        columns["lowest"] = inside["lowest"] / inside["size"]
        for side, sums in (("", inside), ("rest_", outside)):
            for name, total in (("predicted", "expected"), ("observed", "observed")):
                if total in sums:
                    columns[side + name] = sums[total] / sums["weight"]
        return columns | {"left_out": np.full(len(starts), self.left_out)}

    def _value(self, sums: Totals) -> tuple[Floats, Floats]:
        """The value of each set of groups, and its variance."""
        variance = sums["variance"] / sums["size"] ** 2
        if self.metric.basis != "sums":
            return sums["mean"] / sums["size"], variance
        value = pl.DataFrame(sums).select(bind(self.metric.value)).to_series().to_numpy()
        if self.metric.key == "rmse":
            # The usual variance goes with the usual RMSE. At a far lower one it would hide a gap.
            size = self.terms["size"]
            usual = np.sqrt(np.nansum(self.terms["mean"] ** 2 / size) / size.sum())
            own = np.where(value > 0, sums["own_variance"] / (2 * value * sums["size"]) ** 2, 0)
            least = variance / (2 * np.maximum(value, usual)) ** 2 if usual > 0 else own
            variance = np.maximum(own, least)
        return value, variance

    def _inflation(self, lengths: Ints) -> Floats:
        """The variance of a sum of so many periods, over what it would be if they were apart."""
        rho, m = self.neighbours, np.maximum(lengths, 1)
        return np.asarray(1 + 2 * rho / (1 - rho) * (1 - (1 - rho**m) / (m * (1 - rho))))


@np.errstate(all="ignore")
def _sure_gap(contrasts: Totals) -> Floats:
    """What is left of each gap after three standard errors are taken off."""
    gap = np.abs(contrasts["value"] - contrasts["rest"])
    return np.asarray(np.fmax(gap * (1 - 3 / np.abs(contrasts["z"])), 0))


def _hidden(sums: Totals) -> Floats:
    """The variance that small classes hide below each set's value, and that above it."""
    return np.asarray([sums["hidden_below"], sums["hidden_above"]] / sums["size"] ** 2)


def _at_least_the_usual(variances: Floats, n: Floats) -> Floats:
    """A group that happens to look steady is as noisy, case for case, as the others."""
    known = np.isfinite(variances)
    usual = variances[known].sum() / n[known].sum() * n if known.any() else np.nan
    return np.fmax(variances, usual)


def _exact_where_rare(metric: Metric, inside: Totals, outside: Totals, otherwise: Floats) -> Floats:
    """The binomial test of how the events divide between the two sides, given their number."""
    events = inside["observed"] + outside["observed"]
    share = inside["size"] / (inside["size"] + outside["size"])
    # Weights, clusters and dependence make each event count for less than one.
    dispersion = np.fmax(
        (inside["own_variance"] + outside["own_variance"]) / events,
        inside["own_variance"] / np.maximum(inside["observed"], share * events),
    )
    if metric is binary.OBSERVED_EXPECTED:
        # A sharp model's errors look tiny, but each event too few or too many is a whole one.
        for side, expected in ((inside, share * events), (outside, (1 - share) * events)):
            observed = side["observed"]
            unforeseen = np.abs(observed - expected) / np.maximum(observed, expected)
            dispersion = np.fmax(dispersion, unforeseen * side["weight"] / side["n"])
    here, there = inside["observed"] / dispersion, outside["observed"] / dispersion
    exact = binomial_test(here, there, share)
    common = events > (inside["weight"] + outside["weight"]) / 2
    return np.where((share * (here + there) < _RARE) & ~common, exact, otherwise)
