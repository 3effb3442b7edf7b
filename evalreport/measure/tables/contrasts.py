"""Each group against the other groups, and the runs of periods that differ from the others."""

from collections.abc import Iterator, Mapping, Sequence
from math import ceil

import numpy as np
import polars as pl

from evalreport.cases import MISSING_GROUP, Cases, Grouping
from evalreport.engine.divisions import WHOLE, Division, Ints
from evalreport.measure.estimates import Estimate, estimate
from evalreport.measure.inference.pooling import GroupTotals
from evalreport.measure.plan import Plan
from evalreport.measure.subjects import Subject
from evalreport.measure.tables.changes import IS_LARGE, changes
from evalreport.measure.tables.common_classes import Common, on_common_classes
from evalreport.results.tables import MIN_ROWS


def contrasts(
    cases: Cases, subject: Subject, estimates: Mapping[str, Estimate], plan: Plan
) -> Iterator[tuple[str, pl.DataFrame]]:
    """One model's rows of the `contrasts` and `changes` tables, from its estimates by key."""
    defined = [key for key, one in estimates.items() if np.isfinite(one.value[0])]
    strength = [key for key in plan.task.strength if key in defined][:1]
    common = on_common_classes(subject, strength, plan)
    for grouping, division in zip(cases.groupings, plan.divisions[1:], strict=True):
        if plan.credit.grades and grouping is plan.credit.grades.grouping:
            continue  # A grade is tested against its prediction, and not against the others.
        if grouping.kind == "own":
            continue
        is_time = grouping.kind == "time"
        wanted = [
            *strength,
            plan.task.relative,
            plan.task.level,
            *(["prevalence"] if is_time else []),
        ]
        keys = [key for key in wanted if key in defined and estimates[key].noise]
        places = division.places
        if is_time and grouping.labels[-1] == MISSING_GROUP:
            places = places[:-1]
        unlike = plan.task.unlike_periods(subject, plan) if is_time else ()
        places = np.setdiff1d(places, np.array(unlike, int) + division.first)
        merged = _periods_in_a_block(estimates[keys[0]], division) if keys and is_time else 0
        if merged > 1:
            yield from _in_blocks(subject, grouping, merged, unlike, keys, plan)
        for key in keys:
            groups = _totals(key, estimates, common.get(key), places, plan)
            tables = [("contrasts", _each(estimates[key], groups, plan))] if len(groups) > 1 else []
            if merged == 1:
                tables += [("changes", run) for run in changes(groups, plan.level)]
            for name, rows in tables:
                labels = pl.Series("group", grouping.labels).gather(rows["place"] - division.first)
                yield name, rows.with_columns(labels, by=pl.lit(grouping.name), metric=pl.lit(key))


def _totals(
    key: str, estimates: Mapping[str, Estimate], common: Common | None, places: Ints, plan: Plan
) -> GroupTotals:
    """A metric of the gap between predicted and observed comes with the totals of those two."""
    means = {}
    if key == plan.task.level and "observed_expected" in estimates:
        totals = estimates["observed_expected"].totals
        means = {name: totals[name] for name in ("observed", "expected")}
    groups = GroupTotals.of(estimates[key], np.isin(estimates[key].places, places), means)
    if common is None:
        return groups
    chosen = np.isin(common.estimate.places, groups.places)
    return groups.with_common(GroupTotals.of(common.estimate, chosen, {}), common.left_out)


def _each(found: Estimate, groups: GroupTotals, plan: Plan) -> pl.DataFrame:
    assert found.noise is not None
    each, at = np.arange(len(groups)), found.places.searchsorted(groups.places)
    rows = groups.contrasts(each, each + 1, plan.level)
    return rows.with_columns(
        place=groups.places,
        z_independent=rows["z"] * np.sqrt(found.noise.dependence[at]),
        p_ideal=found.p_ideal[at],
    ).filter(IS_LARGE)


def _periods_in_a_block(found: Estimate, time: Division) -> int:
    """How many periods it takes to have enough rows for a variance, as with one row a day."""
    sizes = found.n[np.isin(found.places, time.places)]
    usual = float(np.median(sizes)) if len(sizes) else MIN_ROWS
    return 1 if usual >= MIN_ROWS / 2 else ceil(MIN_ROWS / usual)


def _in_blocks(
    subject: Subject,
    time: Grouping,
    merged: int,
    unlike: Sequence[int],
    keys: list[str],
    plan: Plan,
) -> Iterator[tuple[str, pl.DataFrame]]:
    """The `changes`, found among blocks of periods and told for each period."""
    periods = pl.DataFrame({"group": time.labels}).with_row_index("code")
    periods = periods.filter(pl.col("group") != MISSING_GROUP)
    periods = periods.with_columns(place=(pl.col("code") // merged + 1).cast(pl.Int64))
    code = pl.col(time.column).cast(pl.UInt32)
    rows = subject.rows.filter(code < periods.height).with_columns(block=code // merged)
    rows = rows.filter(~code.is_in(unlike)) if unlike else rows
    blocks = Division("block", ceil(periods.height / merged), 1)
    if blocks.size < 2 or not rows.height:
        return
    measured = dict.fromkeys([*keys, *({"observed_expected"} & set(plan.task.by_key))])
    subject, plan = subject.on(rows), plan.only(*measured, divisions=(WHOLE, blocks))
    [found] = estimate([subject], plan)
    common = on_common_classes(subject, keys, plan)
    estimates = {one.metric.key: one for one in found}
    for key in keys:
        series = _totals(key, estimates, common.get(key), blocks.places, plan)
        for run in changes(series, plan.level):
            each = run.join(periods, "place").filter(~pl.col("code").is_in(unlike)).sort("code")
            yield "changes", each.with_columns(by=pl.lit(time.name), metric=pl.lit(key))
