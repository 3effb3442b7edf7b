"""Measure each model on its own rows, and compare it with another on the cases that both scored."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from evalreport.engine import Rows
from evalreport.engine.divisions import Division, renumbered
from evalreport.measure.estimates import Estimate, estimate
from evalreport.measure.inference.differences import Difference, differences
from evalreport.measure.plan import Plan
from evalreport.measure.subjects import Subject
from evalreport.measure.twins import exact_where_identical


def same_cases(a: Subject, b: Subject) -> bool:
    """Whether two paired models hold the same cases."""
    if a.scored is b.scored or a.scored is None or b.scored is None:
        return a.scored is b.scored
    return not _coverage(a.scored, b.scored).filter(pl.col("own") != pl.col("other")).height


def on_common_cases(*subjects: Subject) -> tuple[Subject, ...]:
    """Paired models, each on the cases that all of them scored and in the same order."""
    if all(same_cases(subjects[0], other) for other in subjects[1:]):
        return subjects

    def shared(own: Subject) -> Subject:
        others = [s.scored for s in subjects if s is not own and s.scored is not None]
        if not others:
            return own.on(own.rows)
        first, *rest = (rows.select(**{str(i): "scored"}) for i, rows in enumerate(others))
        also = first.beside(*rest).select(scored=pl.all_horizontal(pl.all()))
        if own.scored is not None:
            also = _coverage(own.scored, also).filter("own").select(scored="other")
        return own.on(own.rows.beside(also).filter("scored").select(*own.rows.columns))

    return tuple(map(shared, subjects))


def _coverage(own: Rows, other: Rows) -> Rows:
    return own.select(own="scored").beside(other.select(other="scored"))


def measure_against(
    anchor: Subject, others: Sequence[Subject], paired: bool, plan: Plan, compare: bool = True
) -> tuple[dict[str, list[Estimate]], dict[str, list[Difference]]]:
    """Every model's estimates, and each of the others' differences from the anchor, by name."""
    together = [anchor, *(other for other in others if paired and same_cases(anchor, other))]
    estimates = dict(zip((s.name for s in together), estimate(together, plan), strict=True))
    gaps: dict[str, list[Difference]] = {}
    for other in others:
        apart = other.name not in estimates
        if apart:
            [estimates[other.name]] = estimate([other], plan)
        if not compare:
            continue
        against, own = estimates[anchor.name], estimates[other.name]
        pair = on_common_cases(anchor, other) if paired else None
        if apart and pair:
            if not pair[0].rows.height:
                continue
            against, own = estimate(pair, plan)
        gaps[other.name] = list(differences(own, against, paired, plan.level))
        if other.quantiles != anchor.quantiles:
            # Losses at different levels answer different questions.
            of_levels = ("quantiles", "interval")
            gaps[other.name] = [g for g in gaps[other.name] if g.metric.needs not in of_levels]
        if pair and plan.intervals:
            gaps[other.name] = exact_where_identical(pair[0], pair[1], gaps[other.name], plan)
    return estimates, gaps


def estimate_within(subject: Subject, plan: Plan, divisions: Sequence[Division]) -> list[Estimate]:
    """A model's estimates in only these of the plan's divisions."""
    [found] = estimate([subject], replace(plan, divisions=renumbered(divisions)))
    places = np.concatenate([division.places for division in divisions])
    return [replace(one, places=places[one.places]) for one in found]
