"""Rank models fairly: two that are paired meet on the cases that both scored."""

from bisect import insort
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cmp_to_key
from itertools import pairwise
from math import isclose

import numpy as np
import polars as pl

from evalreport.measure.estimates import estimate
from evalreport.measure.inference.differences import ROUNDING
from evalreport.measure.pairing import on_common_cases, same_cases
from evalreport.measure.plan import Plan
from evalreport.measure.subjects import Subject


def ranks(
    subjects: Sequence[Subject], overall: pl.DataFrame, paired: bool, plan: Plan
) -> dict[str, int]:
    """The rank of each model that has a value of the plan's one metric. Equals share a rank."""
    [metric], named = plan.metrics, {subject.name: subject for subject in subjects}
    overall = overall.drop_nulls("value").sort("n", descending=True, maintain_order=True)
    values: dict[str, float] = dict(overall.select("model", "value").rows())
    # A loss can truly be tiny. A skill near 0, such as R², is what is left of terms near 1.
    negligible = ROUNDING if metric.better == "higher" else 0

    @cache
    def behind(model: str, other: str) -> int:
        own, theirs = values[model], values[other]
        if paired and not same_cases(named[model], named[other]):
            pair = on_common_cases(named[model], named[other])
            if pair[0].rows.height:
                shared = [e.value[0] for [e] in estimate(pair, replace(plan, intervals=False))]
                if np.isfinite(shared).all():
                    own, theirs = shared
        if isclose(own, theirs, rel_tol=ROUNDING, abs_tol=negligible):
            return 0
        return int(np.sign(metric.merit(theirs) - metric.merit(own)))

    # Those with the most cases are placed first, so that one with few cannot reorder them.
    order: list[str] = []
    for model in values:
        insort(order, model, key=cmp_to_key(behind))
    rank = dict.fromkeys(order[:1], 1)
    for place, (before, model) in enumerate(pairwise(order), 2):
        rank[model] = place if behind(model, before) else rank[before]
    return rank
