"""The noise in a weighted mean, from sums over independent units: the cases, or their clusters."""

from collections.abc import Mapping

import numpy as np

from evalreport.engine.divisions import Floats
from evalreport.engine.totals import product_name


def products_for(term: str) -> list[tuple[str, str]]:
    """Those to add up for the mean of a term, beside that term and `weight`."""
    return [(term, term), (term, "weight"), ("weight", "weight")]


def variance_about_mean(sums: Mapping[str, Floats], term: str) -> Floats:
    """The variance of the term's total. Over the squared weight, it is that of the mean."""
    xx, xw, ww = (sums[product_name(a, b)] for a, b in products_for(term))
    mean = sums[term] / sums["weight"]
    return np.asarray(np.maximum(xx - 2 * mean * xw + mean * mean * ww, 0))


@np.errstate(all="ignore")
def effective_count(sums: Mapping[str, Floats], weight: str = "weight") -> Floats:
    """Kish's effective number of units, which is 0 where there are none."""
    return np.asarray(np.nan_to_num(sums[weight] ** 2 / sums[product_name(weight, weight)]))
