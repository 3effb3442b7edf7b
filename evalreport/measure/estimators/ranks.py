"""Estimate the ranking metrics of a binary score."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from evalreport.engine import Rows
from evalreport.engine.divisions import Division, Floats, cell_of
from evalreport.engine.totals import Stages, Sums, add_up
from evalreport.measure.estimators.delta import Extra
from evalreport.measure.estimators.fit import Fit, Influences, Sample
from evalreport.measure.estimators.outline import is_whole
from evalreport.measure.estimators.rank_influences import InfluenceTable
from evalreport.measure.estimators.steps import reduce_steps
from evalreport.measure.subjects import Subject
from evalreport.measure.tally import Tally
from evalreport.metrics import Metric, ranking
from evalreport.metrics.declare import Influence

_KS_OPTIMISM = 0.5
"""The largest gap is found by search, so it overshoots by about this times n^(-2/3)."""


@dataclass(frozen=True)
class Ranked:
    """The totals by place and, with intervals, each metric's influence and the steps' outline."""

    totals: dict[str, Floats]
    influences: dict[Metric, Influence]
    outline: pl.DataFrame | None = None


def rank(
    rows: Rows,
    tally: Tally,
    divisions: Sequence[Division],
    metrics: Sequence[Metric],
    sides: Callable[[], dict[str, Floats]] | None,
    least: int,
) -> Ranked:
    """For intervals, `sides` gives the effective numbers of `events` and `others` by place."""
    declared = {metric: metric.influence for metric in metrics if sides and metric.influence}
    names = {name for metric in metrics for name in metric.totals}
    if any(influence.untied for influence in declared.values()):
        names.add("tied")
    steps = reduce_steps(tally, divisions, names, bool(declared), least)
    totals = steps.totals
    totals["weight_squares"] = totals["positives"] + totals["negatives"]
    if "weight_squares" in names and "w" in rows:
        of_a_case = pl.col("w") / pl.col("f") if "f" in rows else pl.col("w")
        totals["weight_squares"] = add_up(rows, divisions, Sums({"": (of_a_case, "sum")}))[""]
    if sides is None or steps.outlined is None:
        return Ranked(totals, {})
    if "tied" in names and not totals["tied"].any():
        declared = {metric: own.untied or own for metric, own in declared.items()}
    counts = {"events": totals["positives"], "others": totals["negatives"]}
    totals |= sides() if "w" in rows or "cluster" in rows else counts
    trials = np.minimum(totals["events"], totals["others"])
    totals |= {Extra.TRIALS.of(metric): trials for metric in declared}
    return Ranked(totals, declared, steps.outlined)


def estimate_ranks(subject: Subject, metrics: Sequence[Metric], sample: Sample) -> Fit:
    tally = subject.tally("score", sample.groups)
    sides = (lambda: sample.sides) if sample.plan.intervals else None
    ranked = rank(subject.rows, tally, sample.divisions, metrics, sides, sample.least_steps)
    totals = ranked.totals
    if ranked.outline is None:
        return Fit(totals)
    if ranking.KS in metrics:
        events, others = totals["events"], totals["others"]
        pairs = np.maximum(events * others / (events + others), 1)
        totals[Extra.OPTIMISM.of(ranking.KS)] = _KS_OPTIMISM * pairs ** (-2 / 3)
        # The critical value of Kolmogorov and Smirnov's test.
        critical = np.sqrt(np.log(2 / (1 - sample.plan.level)) / 2 / pairs)
        totals[Extra.CHANCE.of(ranking.KS)] = critical
    formulas = {own.formula.__name__: (own.formula, 1.0) for own in ranked.influences.values()}
    table = InfluenceTable(ranked.outline, totals, formulas, subject.rows.height)
    columns = {m.key: (own.formula.__name__, own.factor) for m, own in ranked.influences.items()}

    def derive(division: Division) -> Stages:
        found = table.look_up(division, cell_of([division]), pl.col("rank_code"))
        fields = {name: pl.col("ranks").struct.field(name) for name in formulas}
        return [{"ranks": found}, fields]

    inputs = {"rank_code": table.code(pl.col("score"), pl.col("y"))}
    return Fit(totals, Influences(inputs, derive, columns, exact=is_whole(ranked.outline)))
