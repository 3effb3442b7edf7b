"""Estimate the Gini index of the Lorenz curve, by the estimator of a binary ranking.

Let each row enter twice: as a non-event with its weight, and as an event with its weight times its
target. The ROC curve of that table is the Lorenz curve turned about, and the two share their Gini.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np
import polars as pl

from evalreport.engine.divisions import Division, Floats, cell_of
from evalreport.engine.totals import WEIGHT, Stages, Sums, add_up
from evalreport.measure.estimators.delta import Extra
from evalreport.measure.estimators.fit import Fit, Influences, Sample, effective
from evalreport.measure.estimators.outline import is_whole
from evalreport.measure.estimators.rank_influences import InfluenceTable
from evalreport.measure.estimators.ranks import rank
from evalreport.measure.subjects import Subject
from evalreport.measure.tally import Tally
from evalreport.metrics import Metric, ranking

_Y = pl.col("y")
_AMOUNT = _Y.clip(lower_bound=0)
_LORENZ = "lorenz"


def lorenz_tally(subject: Subject, groups: Sequence[str] = ()) -> Tally:
    """The doubled rows in order of prediction. One sort serves the metric and the curve."""
    known = subject.tallies.get(_LORENZ)
    if known is None or not all(name in known.ordering.rows for name in groups):
        w = pl.col("w") if "w" in subject.rows else pl.repeat(1.0, pl.len())
        kept = ["prediction", *groups]
        amounts = subject.rows.filter(_Y > 0).only(kept, y=pl.lit(True), w=w * _Y)
        doubled = subject.rows.only(kept, y=pl.lit(False), w=w).followed_by(amounts)
        known = subject.tallies[_LORENZ] = Tally.of(doubled, "prediction", groups)
    return known


def estimate_lorenz(subject: Subject, metrics: Sequence[Metric], sample: Sample) -> Fit:
    [metric], gini, rows = metrics, ranking.GINI, subject.rows

    @cache
    def sides() -> dict[str, Floats]:
        return effective(rows, sample.divisions, events=_AMOUNT, others=pl.lit(True))

    tally = lorenz_tally(subject, sample.groups)
    wanted = sides if sample.plan.intervals else None
    ranked = rank(rows, tally, sample.divisions, [gini], wanted, sample.least_steps)
    terms = {"observed": (_Y, "sum"), "weight": WEIGHT, "negative_targets": (_Y < 0, "count")}
    totals = add_up(rows, sample.divisions, Sums(terms))
    totals["net_pairs"] = ranked.totals["concordant"] - ranked.totals["discordant"]
    if ranked.outline is None:
        return Fit(totals)
    totals[Extra.TRIALS.of(metric)] = sides()["events"]
    influence = ranked.influences[gini]
    fields = {gini.key: (influence.formula, influence.factor)}
    # The two sides are the same cases, so DeLong's allowance for each side's count is left out.
    uncounted = dict.fromkeys(sides(), np.ones(len(sample.weight)))
    table = InfluenceTable(ranked.outline, ranked.totals | uncounted, fields, rows.height)

    def derive(division: Division) -> Stages:
        of_amount, of_weight = (
            table.look_up(division, cell_of([division]), code).struct.field(gini.key)
            for code in (pl.col("lorenz_code") + table.bins, pl.col("lorenz_code"))
        )
        return [{metric.key: _AMOUNT * of_amount + of_weight}]

    inputs = {"lorenz_code": table.code(pl.col("prediction"), pl.lit(False))}
    columns = {metric.key: (metric.key, 1.0)}
    return Fit(totals, Influences(inputs, derive, columns, exact=is_whole(ranked.outline)))
