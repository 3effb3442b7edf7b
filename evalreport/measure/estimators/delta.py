"""The delta method: a formula's sampling variance from the cross-products of its totals.

An estimator hands on one wide table, with a row for each place. Beside the totals it may hold, for
a metric's key, the columns that `Extra` names.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import StrEnum
from functools import cache
from itertools import combinations_with_replacement, permutations

import numpy as np
import polars as pl

from evalreport.engine.divisions import Floats
from evalreport.metrics import Metric
from evalreport.metrics.declare import Formula, bind, parameters

Gradient = dict[str, Floats]
Products = Callable[..., Floats]
"""For some totals: the sum, over independent units, of the product of their weighted terms."""

_STEP = 1e-4
CANCELLED = 1e-13
"""A sum that is this small a share of its terms is only their rounding."""


class Extra(StrEnum):
    VARIANCE = "variance"
    PAIRED = "paired"
    """The variance of the difference from the first model."""
    SKEW = "skew"
    """The skewness of the value, between -1 and 1."""
    PAIRED_SKEW = "paired_skew"
    PAIRED_LEAST = "paired_least"
    """The least variance that the interval of that difference may assume."""
    LEAST = "least"
    """The least variance that the interval of a sum of absolute gaps may assume."""
    HIDDEN = "hidden"
    """The variance that small classes hide, below a mean over classes and above it."""
    LOPSIDED = "lopsided"
    """The same for a larger class. It does not widen a contrast between groups."""
    IN_ALL = "in_all"
    """The cases that a mean's larger classes are worth together."""
    TRIALS = "trials"
    """The effective number of cases that the value rests on."""
    OPTIMISM = "optimism"
    """How far noise alone is expected to raise the value."""
    CHANCE = "chance"
    """The most that noise alone would show, at the confidence level, if the true value were 0."""
    GAPS = "gaps"
    """For a sum of absolute gaps: each bin's gap and variance, in the shape (places, 2, bins)."""

    def of(self, metric: Metric) -> str:
        return f"{self}:{metric.key}"


def gradients(
    formulas: Sequence[Formula], totals: Mapping[str, Floats], sizes: Mapping[str, Floats]
) -> list[Gradient]:
    """Each formula's derivative by each total named in `sizes`, from central differences.

    `sizes` gives the scale on which each total varies. All the nudged copies go through Polars in
    one table.
    """
    names = list(sizes)
    count = len(sizes[names[0]])
    nudged = {}
    for name in dict.fromkeys(n for formula in formulas for n in parameters(formula)):
        copies = np.tile(np.broadcast_to(totals[name], count), (len(names), 2, 1))
        if name in sizes:
            # A total is infinite where its metric is undefined, as MAPE's is for a target of 0.
            with np.errstate(invalid="ignore"):
                copies[names.index(name)] += np.outer([_STEP, -_STEP], sizes[name])
        nudged[name] = copies.ravel()
    values = pl.DataFrame(nudged).select(**{str(i): bind(f) for i, f in enumerate(formulas)})
    found = []
    for formula, column in zip(formulas, values, strict=True):
        moved = column.to_numpy().reshape(len(names), 2, count)
        gradient = {}
        with np.errstate(all="ignore"):
            for name in filter(sizes.__contains__, parameters(formula)):
                up, down = moved[names.index(name)]
                gradient[name] = np.where(sizes[name] > 0, (up - down) / sizes[name], 0) / 2 / _STEP
        found.append(gradient)
    return found


@cache
def _expansion(count: int, power: int) -> tuple[list[tuple[int, ...]], Floats]:
    """A power of a sum of `count` parts: each term's parts, and a column of their coefficients."""
    choices = list(combinations_with_replacement(range(count), power))
    return choices, np.array([[len({*permutations(choice)})] for choice in choices], np.float64)


@np.errstate(all="ignore")
def _moment(gradient: Gradient, products: Products, power: int) -> Floats:
    """The sum of this power of the units' influences, or 0 if it cancels down to rounding error."""
    names, slopes = list(gradient), np.array(list(gradient.values()))
    choices, orderings = _expansion(len(names), power)
    terms = np.array([products(*(names[i] for i in choice)) for choice in choices]) * orderings
    for factor in zip(*choices, strict=True):
        terms *= slopes.take(factor, axis=0)
    total = np.sum(terms, axis=0)
    return np.where(np.abs(total) <= CANCELLED * np.abs(terms).sum(axis=0), 0.0, total)


def variance(gradient: Gradient, products: Products) -> Floats:
    return np.asarray(_moment(gradient, products, 2).clip(0))


def skewness(gradient: Gradient, products: Products) -> Floats:
    with np.errstate(all="ignore"):
        found = _moment(gradient, products, 3) / variance(gradient, products) ** 1.5
    return np.where(np.isfinite(found), found.clip(-1, 1), 0.0)


def uncertainty(
    metrics: Sequence[Metric], totals: Mapping[str, Floats], varying: Iterable[str], of: Products
) -> tuple[dict[str, Floats], dict[str, Gradient]]:
    """The variance and trials columns of each metric, and the gradients by metric key."""
    sizes = {name: np.sqrt(of(name, name)) for name in varying}
    slopes = gradients([metric.value for metric in metrics], totals, sizes)
    by_key = {metric.key: slope for metric, slope in zip(metrics, slopes, strict=True)}
    columns = {Extra.VARIANCE.of(m): variance(by_key[m.key], of) for m in metrics}
    return columns | trials(metrics, totals, sizes, of), by_key


def trials(
    metrics: Sequence[Metric], totals: Mapping[str, Floats], varying: Iterable[str], of: Products
) -> dict[str, Floats]:
    """The trials columns: Kish's effective count of a total that grows as the weights do."""
    formulas = {Extra.TRIALS.of(metric): metric.trials for metric in metrics if metric.trials}
    if not formulas:
        return {}
    sizes = {name: np.sqrt(of(name, name)) for name in varying}
    slopes = gradients(list(formulas.values()), totals, sizes)
    columns = {}
    for column, gradient in zip(formulas, slopes, strict=True):
        total = sum(slope * totals[name] for name, slope in gradient.items())
        with np.errstate(all="ignore"):
            columns[column] = np.round(total**2 / variance(gradient, of), 6)
    return columns
