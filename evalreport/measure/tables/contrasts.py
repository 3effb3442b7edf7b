"""Each group against the other groups, and the runs of periods that differ from the others."""

from collections.abc import Iterator, Mapping
from math import ceil

import numpy as np
import polars as pl

from evalreport.cases import MISSING_GROUP, Cases, Grouping
from evalreport.engine.divisions import WHOLE, Division
from evalreport.measure.estimates import Estimate, estimate
from evalreport.measure.inference.pooling import Series, Sums
from evalreport.measure.plan import Plan
from evalreport.measure.subjects import Subject
from evalreport.measure.tables.changes import IS_LARGE, changes
from evalreport.results.tables import MIN_ROWS


def contrasts(
    cases: Cases, subject: Subject, estimates: Mapping[str, Estimate], plan: Plan
) -> Iterator[tuple[str, pl.DataFrame]]:
    """One model's rows of the `contrasts` and `changes` tables, from its estimates by key."""
    defined = [key for key, found in estimates.items() if np.isfinite(found.value[0])]
    strength = [key for key in plan.task.strength if key in defined][:1]
    for grouping, division in zip(cases.groupings, plan.divisions[1:], strict=True):
        keys = [key for key in (*strength, "rse", plan.task.level) if key]
        is_time = grouping.kind == "time"
        keys += ["prevalence"] if is_time else []
        keys = [key for key in keys if key in defined and estimates[key].noise]
        merged = _periods_in_a_block(estimates[keys[0]], division) if keys and is_time else 0
        if merged > 1:
            yield from _in_blocks(subject, grouping, merged, keys, plan)
        for key in keys:
            found = estimates[key]
            with np.errstate(all="ignore"):
                series = _series(found, grouping, division, _means(key, estimates, plan))
                tables = [("contrasts", _each(found, series, plan))] if len(series) > 1 else []
                if merged == 1:
                    tables += [("changes", run) for run in changes(series, plan.level)]
            for name, rows in tables:
                labels = pl.Series("group", grouping.labels).gather(rows["place"] - division.first)
                yield name, rows.with_columns(labels, by=pl.lit(grouping.name), metric=pl.lit(key))


def _means(key: str, estimates: Mapping[str, Estimate], plan: Plan) -> Sums:
    """The totals that give what is predicted and observed, to go with a metric of their gap."""
    if key != plan.task.level or "observed_expected" not in estimates:
        return {}
    totals = estimates["observed_expected"].totals
    return {name: totals[name] for name in ("observed", "expected")}


def _series(found: Estimate, grouping: Grouping, division: Division, means: Sums) -> Series:
    size = division.size
    if grouping.kind == "time" and grouping.labels[-1] == MISSING_GROUP:
        size -= 1
    chosen = (found.places >= division.first) & (found.places < division.first + size)
    return Series.of(found, chosen, means)


def _each(found: Estimate, series: Series, plan: Plan) -> pl.DataFrame:
    each = np.arange(len(series))
    rows = series.contrasts(each, each + 1, plan.level).with_columns(place=series.places)
    at = found.places.searchsorted(series.places)
    assert found.noise is not None
    dependence = np.broadcast_to(found.noise.dependence, found.places.shape)[at]
    rows = rows.with_columns(z_independent=rows["z"] * np.sqrt(dependence))
    if found.p_ideal is not None:
        rows = rows.with_columns(p_ideal=found.p_ideal[at])
    return rows.filter(IS_LARGE)


def _periods_in_a_block(found: Estimate, time: Division) -> int:
    """How many periods it takes to have enough rows for a variance, as with one row a day."""
    sizes = found.n[np.isin(found.places, time.places)]
    usual = float(np.median(sizes)) if len(sizes) else MIN_ROWS
    return 1 if usual >= MIN_ROWS / 2 else ceil(MIN_ROWS / usual)


def _in_blocks(
    subject: Subject, time: Grouping, merged: int, keys: list[str], plan: Plan
) -> Iterator[tuple[str, pl.DataFrame]]:
    """The `changes`, found among blocks of periods and told for each period."""
    periods = pl.DataFrame({"group": time.labels}).with_row_index("code")
    periods = periods.filter(pl.col("group") != MISSING_GROUP)
    periods = periods.with_columns(place=(pl.col("code") // merged + 1).cast(pl.Int64))
    code = pl.col(time.column).cast(pl.UInt32)
    rows = subject.rows.filter(code < periods.height).with_columns(block=code // merged)
    blocks = Division("block", ceil(periods.height / merged), 1)
    if blocks.size < 2 or not rows.height:
        return
    measured = dict.fromkeys([*keys, *({"observed_expected"} & set(plan.task.by_key))])
    [found] = estimate([subject.on(rows)], plan.only(*measured, divisions=(WHOLE, blocks)))
    estimates = {one.metric.key: one for one in found}
    for key in keys:
        with np.errstate(all="ignore"):
            series = Series.of(
                estimates[key], estimates[key].places > 0, _means(key, estimates, plan)
            )
            runs = list(changes(series, plan.level))
        for run in runs:
            each = run.join(periods, "place").sort("code")
            yield "changes", each.with_columns(by=pl.lit(time.name), metric=pl.lit(key))
