"""The `metrics` frame, which needs none of the work and few of the modules of a report."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import date

import polars as pl

from evalreport.cases import Cases
from evalreport.config import Config
from evalreport.engine import parallel
from evalreport.engine.divisions import WHOLE
from evalreport.measure.estimates import Estimate
from evalreport.measure.expected.estimate import expectations
from evalreport.measure.frames import in_place_order, metrics_frame
from evalreport.measure.monitoring.metrics import psi_metrics
from evalreport.measure.pairing import estimate_within, measure_against
from evalreport.measure.plan import Plan, make_plan, with_rates
from evalreport.measure.subjects import Subject, prepare
from evalreport.measure.tables.census import census, data_metrics, is_complete
from evalreport.measure.tables.disparities import as_metrics, disparities
from evalreport.measure.tables.grades import grade_metrics
from evalreport.measure.tables.shifts import shifts
from evalreport.metrics.data import STABILITY
from evalreport.results.tables import table


def measure_metrics(cases: Cases, config: Config, today: date) -> pl.DataFrame:
    """The metrics frame alone."""
    listed = make_plan(config, cases)
    plan = with_rates(listed)
    if not cases.has_outcomes:
        from evalreport.measure.before_outcomes import before_outcomes

        return before_outcomes(cases, config, today).metrics
    first, *others = parallel(lambda model: prepare(model, plan), cases.models)
    estimates, _ = measure_against(first, others, cases.paired, plan, compare=False)
    of_data: list[pl.DataFrame] = []
    if not is_complete(cases) or config.named_metrics & {m.key for m in plan.task.of_data}:
        of_data += data_metrics(cases, census(cases, config), config, today)
    if STABILITY.key in config.named_metrics:
        moved = [row for s in (first, *others) for row in shifts(cases, s, config, plan)]
        of_data.append(psi_metrics(table("stability", moved)))
    gaps = [disparities(s, estimates[s.name], plan) for s in (first, *others) if plan.protected]
    of_groups = [as_metrics(rows, plan) for rows in gaps]
    of_groups += expectations(cases, [first, *others], plan).metrics
    metrics = metrics_of(cases, [first, *others], estimates, of_data + of_groups, plan)
    unlisted = plan.keys - listed.keys
    return metrics.filter(~pl.col("metric").is_in(unlisted)) if unlisted else metrics


def metrics_of(
    cases: Cases,
    subjects: list[Subject],
    estimates: Mapping[str, list[Estimate]],
    more: list[pl.DataFrame],
    plan: Plan,
) -> pl.DataFrame:
    every = {s.name: estimates[s.name] + _early_estimates(s, plan) for s in subjects}
    metrics = metrics_frame(cases, every, plan)
    more = more + [rows for subject in subjects for rows in grade_metrics(cases, subject, plan)]
    return in_place_order(cases, pl.concat([metrics, *more])) if more else metrics


def _early_estimates(subject: Subject, plan: Plan) -> list[Estimate]:
    """The figures of each period that awaits its outcomes, from those that have come."""
    early = subject.pending and subject.pending.filter(pl.col("y").is_not_null())
    if early is None or not early.height:
        return []
    # Time is the last grouping.
    in_groups = tuple(m for m in plan.metrics if plan.divisions_for(m) != (WHOLE,))
    narrowed = replace(plan, metrics=in_groups, per_class=())
    return estimate_within(subject.on(early), narrowed, plan.divisions[-1:])
