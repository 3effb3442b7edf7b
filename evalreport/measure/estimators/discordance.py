"""The least noise in a difference between two binary classifiers that seldom disagree.

One may flag twenty cases fewer, with no event among them by luck. It then looks better beyond
doubt, since the cases that would show the noise are the ones that the sample lacks.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from evalreport.engine.divisions import Floats
from evalreport.measure.estimators import delta
from evalreport.measure.estimators.delta import Extra, Gradient, Products
from evalreport.measure.inference.intervals import normal_quantile, unseen_share
from evalreport.metrics import Metric
from evalreport.metrics.credit import CELLS
from evalreport.metrics.declare import parameters

_EVENTS, _NON_EVENTS = ("tp", "fn"), ("fp", "tn")


@np.errstate(all="ignore")
def least_variances(
    metrics: Sequence[Metric], totals: Mapping[str, Floats], of: Products, level: float
) -> dict[str, Floats]:
    """A difference must reach as far as z² more disagreements in either class would move it."""
    of_cells = [m for m in metrics if m.better and set(CELLS) & set(parameters(m.value))]
    if not of_cells:
        return {}
    z = normal_quantile(level)
    step = dict.fromkeys(CELLS, totals["weight"] / np.sqrt(totals["n"]))
    slopes = delta.gradients([metric.value for metric in of_cells], totals, step)
    found = {}
    for metric, slope in zip(of_cells, slopes, strict=True):
        swing = np.fmax(*(_swing(cells, slope, totals, of) for cells in (_EVENTS, _NON_EVENTS)))
        trials = totals.get(Extra.TRIALS.of(metric), totals["units"])
        reach = swing * trials * unseen_share(trials, z)
        found[Extra.PAIRED_LEAST.of(metric)] = np.nan_to_num((reach / z) ** 2)
    return found


def _swing(
    cells: tuple[str, str], slope: Gradient, totals: Mapping[str, Floats], of: Products
) -> Floats:
    """How far the metric moves if one case of a class is decided the other way."""
    flagged, passed = cells
    known = [cell for cell in cells if cell in slope]
    # A class that was oversampled has lighter cases than the rest.
    in_class = np.divide(sum(of(cell, cell) for cell in known), sum(totals[cell] for cell in known))
    one_case = np.fmin(in_class, totals["weight"] / totals["n"])
    return np.asarray(np.abs(slope.get(flagged, 0) - slope.get(passed, 0)) * one_case)
