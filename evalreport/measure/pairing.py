"""Measure each model on its own rows, and compare it with another on the cases that both scored."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from itertools import accumulate
from operator import or_

import numpy as np
import polars as pl

from evalreport.engine import Rows
from evalreport.engine.divisions import Division
from evalreport.measure.estimates import Estimate, estimate
from evalreport.measure.inference.differences import Difference, differences
from evalreport.measure.kernels.cells import add_up
from evalreport.measure.kernels.work import columns_of
from evalreport.measure.plan import Plan
from evalreport.measure.subjects import Subject

_MANY_SCORES = 30


def same_cases(a: Subject, b: Subject) -> bool:
    """Whether two paired models hold the same cases."""
    if a.scored is b.scored or a.scored is None or b.scored is None:
        return a.scored is b.scored
    return not _coverage(a.scored, b.scored).filter(pl.col("own") != pl.col("other")).height


def on_common_cases(a: Subject, b: Subject) -> tuple[Subject, Subject]:
    """Two paired models, each on the cases that both scored and in the same order."""
    if same_cases(a, b):
        return a, b

    def shared(own: Subject, other: Subject) -> Subject:
        if other.scored is None:
            return own.on(own.rows)
        also = other.scored
        if own.scored is not None:
            also = _coverage(own.scored, other.scored).filter("own").select(scored="other")
        return own.on(own.rows.beside(also).filter("scored").select(*own.rows.columns))

    return shared(a, b), shared(b, a)


def _coverage(own: Rows, other: Rows) -> Rows:
    return own.select(own="scored").beside(other.select(other="scored"))


def measure_against(
    anchor: Subject, others: Sequence[Subject], paired: bool, plan: Plan, compare: bool = True
) -> tuple[dict[str, list[Estimate]], dict[str, list[Difference]]]:
    """Every model's estimates, and each of the others' differences from the anchor, by name."""
    together = [anchor, *(other for other in others if paired and same_cases(anchor, other))]
    estimates = dict(zip((s.name for s in together), estimate(together, plan), strict=True))
    found: dict[str, list[Difference]] = {}
    for other in others:
        apart = other.name not in estimates
        if apart:
            [estimates[other.name]] = estimate([other], plan)
        if not compare:
            continue
        against, own = estimates[anchor.name], estimates[other.name]
        pair = on_common_cases(anchor, other) if paired else None
        if apart and pair:
            if pair[0].frame.is_empty():
                continue
            against, own = estimate(pair, plan)
        found[other.name] = list(differences(own, against, paired, plan.level))
        if pair and plan.intervals:
            found[other.name] = _exact_where_identical(*pair, found[other.name], plan)
    return estimates, found


def _exact_where_identical(
    a: Subject, b: Subject, found: list[Difference], plan: Plan
) -> list[Difference]:
    """Where two models say the same of every case, or for a ranking metric put them all in the same
    order, their difference is 0 beyond doubt."""
    outputs = [name for name in a.frame.columns if re.fullmatch(r"prediction|score|p\d+", name)]
    if not any((gap.difference == 0).any() for gap in found) or set(outputs) - set(b.frame.columns):
        return found
    differs = reduce(or_, (_differs(a.frame[name], b.frame[name]) for name in outputs))
    groups = (division.column or "y" for division in plan.divisions)
    rows = columns_of(a.frame, ["y", *groups], differs=differs)
    identical = (
        add_up(rows, plan.divisions, {"differ": (pl.col("differs"), "count")})["differ"] == 0
    )

    by_rank = [gap for gap in found if gap.metric.basis == "ranks"]
    ranks_alike = any((gap.difference[:1] == 0).any() for gap in by_rank) and _rank_alike(a, b)

    def exact(gap: Difference) -> Difference:
        same = identical[gap.places] | (ranks_alike and gap.metric.basis == "ranks")
        same &= np.isfinite(gap.difference)
        difference, se, low, high = np.where(same, 0.0, [gap.difference, gap.se, gap.low, gap.high])
        p_value = np.where(same, 1.0, gap.p_value)
        return replace(gap, difference=difference, se=se, low=low, high=high, p_value=p_value)

    return list(map(exact, found))


def _rank_alike(a: Subject, b: Subject) -> bool:
    """Whether one score is the other recalibrated. Only a few values could agree by chance."""
    if "score" not in a.frame.columns:
        return False
    own, other = (subject.frame["score"].rank("dense") for subject in (a, b))
    return own.equals(other) and own.n_unique() >= _MANY_SCORES


def _differs(a: pl.Series, b: pl.Series) -> pl.Series:
    """Beyond what the order of additions changes."""
    if not a.dtype.is_float():
        return a != b
    rounding = 1e-6 if pl.Float32 in (a.dtype, b.dtype) else 1e-13
    return (a - b).abs() > rounding * a.abs()


def estimate_within(subject: Subject, plan: Plan, divisions: Sequence[Division]) -> list[Estimate]:
    """A model's estimates in only these of the plan's divisions."""
    firsts = accumulate((division.size for division in divisions), initial=0)
    renumbered = tuple(replace(d, first=first) for d, first in zip(divisions, firsts, strict=False))
    [found] = estimate([subject], replace(plan, divisions=renumbered))
    places = np.concatenate([division.places for division in divisions])
    return [replace(one, places=places[one.places]) for one in found]
