"""Widen the interval of a classifier that made hardly any mistakes.

A sample that lacks its share of them flatters the model and understates the noise together. So the
interval must also hold the value that Wilson's interval allows, on the side of more mistakes.
"""

from collections.abc import Mapping

import numpy as np
import polars as pl

from evalreport.engine.divisions import Floats
from evalreport.measure.inference.intervals import Sampling, is_lopsided, normal_quantile, wilson
from evalreport.measure.plan import Plan
from evalreport.metrics import Metric
from evalreport.metrics.declare import bind, parameters

_LIKE_AUC = ("auc", "gini", "gamma")


def trials_an_event(auc: Floats) -> Floats:
    """An AUC on a few events is as sure as a share of 3 to 4 times as many trials.

    This is Hanley and McNeil's variance, in Newcombe's symmetric form.
    """
    return np.asarray(2 / ((1 - auc) / (2 - auc) + auc / (1 + auc)))


def unlucky_value(
    metric: Metric, value: Floats, totals: Mapping[str, Floats], noise: Sampling, plan: Plan
) -> Floats:
    """The worst that the interval must hold, which is the value itself with enough mistakes."""
    z = normal_quantile(plan.level)
    if metric.key in _LIKE_AUC:
        floor, ceiling = metric.bounds
        auc = _unlucky_auc((value - floor) / (ceiling - floor), totals, noise, z)
        return np.where(np.isnan(auc), value, floor + (ceiling - floor) * auc)
    for name in parameters(metric.value):
        total = plan.task.totals.get(name)
        if total and total.mistake:
            if_all_wrong = total.mistake(plan.k) * totals["weight"]
            share = _unlucky_share(totals[name] / if_all_wrong, noise.units, noise.rows, noise, z)
            if not np.isnan(share).all():
                found = _value_from(metric, {**totals, name: share * if_all_wrong})
                return np.where(np.isnan(share), value, found)
    return value


def variance_beyond(se: Floats, reaches: Floats, level: float) -> Floats | None:
    """What reaches below and above some values hold beyond their `se`, as two columns."""
    if not (reaches > 0).any():
        return None
    beyond = (reaches / normal_quantile(level)) ** 2 - se**2
    return np.asarray(np.nan_to_num(beyond).clip(0).T)


def _value_from(metric: Metric, totals: Mapping[str, Floats]) -> Floats:
    table = pl.DataFrame({name: totals[name] for name in parameters(metric.value)})
    return table.select(bind(metric.value)).to_series().to_numpy()


def _unlucky_auc(auc: Floats, totals: Mapping[str, Floats], noise: Sampling, z: float) -> Floats:
    """Towards chance, from either side of it."""
    sides = np.array([totals["positives"], totals["negatives"]])
    events, each = noise.rows * sides.min(axis=0) / sides.sum(axis=0), trials_an_event(auc)
    share = _unlucky_share(np.minimum(auc, 1 - auc), noise.trials * each, events * each, noise, z)
    return np.where(auc < 0.5, share, 1 - share)


def _unlucky_share(share: Floats, units: Floats, rows: Floats, noise: Sampling, z: float) -> Floats:
    """The upper end for a share of mistakes, or NaN where they are not few.

    Large clusters hold many mistakes each, so there it takes the rows to say whether they are few.
    """
    are_few = (share < 0.5) & is_lopsided(share, np.fmax(rows, units))
    return np.where(are_few, wilson(share, units / noise.dependence, z)[1], np.nan)
