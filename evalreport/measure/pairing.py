"""Measure each model on its own rows, and compare it with another on the cases that both scored."""

from collections.abc import Sequence

import polars as pl

from evalreport.measure.differences import Difference, differences
from evalreport.measure.estimates import Estimate, estimate
from evalreport.measure.plan import Plan
from evalreport.measure.subjects import Subject


def same_cases(a: Subject, b: Subject) -> bool:
    """Whether two paired models hold the same cases."""
    cases = [subject.rows.get_column("case", default=None) for subject in (a, b)]
    if cases[0] is None or cases[1] is None:
        return cases[0] is cases[1]
    return bool(cases[0].equals(cases[1]))


def on_common_cases(a: Subject, b: Subject) -> tuple[Subject, Subject]:
    """Two paired models, each on the cases that both scored and in the same order."""
    if same_cases(a, b):
        return a, b

    def shared(own: Subject, other: Subject) -> Subject:
        if "case" not in other.rows.columns:
            return own
        if "case" not in own.rows.columns:
            return own.on(own.rows[other.rows["case"]])
        return own.on(own.rows.filter(pl.col("case").is_in(other.rows["case"].implode())))

    return shared(a, b), shared(b, a)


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
        if apart and paired:
            pair = on_common_cases(anchor, other)
            if pair[0].rows.is_empty():
                continue
            against, own = estimate(pair, plan)
        found[other.name] = list(differences(own, against, paired, plan.level))
    return estimates, found
