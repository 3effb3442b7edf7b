"""The predictions of a quantity, and its exposure."""

import math

import numpy as np

from evalreport.starter import evidence, names
from evalreport.starter.columns import Candidate, Pool
from evalreport.starter.entries import Entry
from evalreport.starter.evidence import Numbers
from evalreport.starter.predictions import Outcome, find_predictions, without_features
from evalreport.starter.roster import column_model, model_entries
from evalreport.task import Task


def propose_regressors(task: Task, pool: Pool, target: Candidate) -> list[Entry]:
    outcome = Outcome(target, target.values, has_event=False)
    found = find_predictions(pool, outcome, [])
    found = without_features(pool, found, [], lambda c: outcome.error(c) < 1)
    tracking = [c for c in found if pool.trend(target.values, c.values) > 0]
    exposure = _exposure(pool, target, (tracking or found)[0]) if found else []
    models = []
    for column in found:
        model = column_model(column, "prediction", column in tracking)
        if not (outcome.on_scale(column) or exposure):
            model.doubts.append(f"not on the scale of `{target.name}`")
        models.append(model)
    return [
        Entry("task", task.name),
        *model_entries(pool, outcome, models, "prediction"),
        *exposure,
    ]


def _exposure(pool: Pool, target: Candidate, prediction: Candidate) -> list[Entry]:
    """A column that turns the prediction, a rate, into the target."""
    if not (target.within(0, math.inf) and prediction.within(0, math.inf)):
        return []
    y, rate = target.values, prediction.values
    sizes = pool.find(lambda c: c.within(0, math.inf) and c.distinct > 1)
    for column in sorted(sizes, key=lambda c: not c.mentions(names.EXPOSURE))[:200]:
        named = column.mentions(names.EXPOSURE)
        total = rate * column.values
        closer = _deviance(y, total) < _deviance(y, rate)
        with_it, without = (abs(evidence.mean(p) / evidence.mean(y) - 1) for p in (total, rate))
        if closer and (named or with_it < 0.2 < without):
            pool.claim([column])
            comment = f"`{prediction.name}` is a rate: times this column, it fits the target better"
            return [Entry("exposure", column.name, comment, unsure=not named)]
        if named and _is_rate(pool, target, column):
            pool.claim([column])
            return [Entry("weight", column.name, "the target is already a rate per unit of it")]
        if named:
            pool.leave([column], f"`{prediction.name}` fits the target better without it")
    return []


def _deviance(target: Numbers, prediction: Numbers) -> float:
    """Poisson's, but for a term that only the target decides."""
    expected = np.maximum(prediction, 1e-6 * evidence.mean(target))
    return evidence.mean(expected - target * np.log(expected))


def _is_rate(pool: Pool, target: Candidate, exposure: Candidate) -> bool:
    """Whether the target times the exposure gives counts, or another of the columns."""
    total = target.values * exposure.values
    counts = target.fractional and not (np.abs(total - np.round(total)) > 0.02).any()
    return counts or bool(pool.find(lambda c: evidence.equal(c.values, total)))
