"""Put the measuring steps together."""

from collections import defaultdict
from collections.abc import Callable
from datetime import date
from functools import partial
from itertools import chain
from operator import call

import polars as pl

from evalreport.cases import Cases
from evalreport.config import Config
from evalreport.engine import parallel
from evalreport.measure.before_outcomes import before_outcomes
from evalreport.measure.doubts import score_doubts
from evalreport.measure.evidence import evidence_notices
from evalreport.measure.exhibits.pricing import pricing
from evalreport.measure.exhibits.request import Request
from evalreport.measure.expected.backtest import backtests
from evalreport.measure.expected.estimate import expectations
from evalreport.measure.frames import comparisons_frame, in_place_order
from evalreport.measure.measured import Measured, Tables, by_name, featured_models, study_of
from evalreport.measure.metric_table import metrics_of
from evalreport.measure.monitoring.features import feature_drift
from evalreport.measure.monitoring.metrics import psi_metrics
from evalreport.measure.pairing import measure_against
from evalreport.measure.places import place_names
from evalreport.measure.plan import champion_of, for_judging, make_plan, primary_of
from evalreport.measure.pricing import loss_notices
from evalreport.measure.subjects import Subject, prepare
from evalreport.measure.tables import review
from evalreport.measure.tables.approvals import swap_sets
from evalreport.measure.tables.census import census, class_coverage, data_metrics
from evalreport.measure.tables.class_changes import class_comparisons
from evalreport.measure.tables.contrasts import contrasts
from evalreport.measure.tables.disparities import among_all_scored, as_metrics, disparities
from evalreport.measure.tables.net_gains import net_gains
from evalreport.measure.tables.shifts import has_psi, shifts
from evalreport.results.tables import TABLES, table


def measure(cases: Cases, config: Config, today: date) -> Measured:
    """Everything that a report shows."""
    if not cases.has_outcomes:
        return before_outcomes(cases, config, today)
    listed = make_plan(config, cases)
    plan = for_judging(listed, cases)
    champion_name, primary = champion_of(config, cases), primary_of(config, cases, listed)
    subjects = list(parallel(lambda model: prepare(model, plan), cases.models))
    champion = next(subject for subject in subjects if subject.name == champion_name)
    challengers = [subject for subject in subjects if subject is not champion]
    estimates, differences = measure_against(champion, challengers, cases.paired, plan)
    groups = census(cases, config)
    of_data = list(data_metrics(cases, groups, config, today))
    gaps = [disparities(s, estimates[s.name], plan) for s in subjects if plan.protected]
    of_groups = [as_metrics(rows, plan) for rows in gaps]
    expected = expectations(cases, subjects, plan)
    of_groups += expected.metrics
    metrics = metrics_of(cases, subjects, estimates, of_data + of_groups, plan)
    comparisons = comparisons_frame(cases, differences, champion.name)

    boards = []
    ranked = [subject.name for subject in subjects]
    if primary:
        board = review.leaderboard(cases, subjects, metrics, comparisons, primary, plan)
        boards, ranked = [board], board["model"].to_list()
    featured = featured_models(subjects, champion.name, ranked)
    study = study_of(cases, config, subjects, champion.name, featured, primary, plan)
    compared = {*plan.task.headline, *plan.task.strength, "prevalence", "observed_expected"}
    compared |= {check.metric for check in config.checks if check.metric} | {primary or ""}

    groupings = tuple(zip(cases.groupings, plan.divisions[1:], strict=True))

    def of_model(subject: Subject) -> Tables:
        whole = metrics.filter(pl.col("by").is_null(), model=subject.name)
        own = estimates[subject.name]
        keyed = {one.metric.key: one for one in own if one.classes is None}
        is_featured = subject.name in featured
        request = Request(subject, cases.classes, whole, keyed, is_featured, plan, groupings)
        rows: Tables = defaultdict(list)
        frames = [
            *plan.task.exhibits(request),
            *contrasts(cases, subject, keyed, plan),
            *pricing(cases, request, champion),
        ]
        if plan.clinical and subject.cutoff.rule == "fixed" and subject.has("risk_threshold"):
            gains = net_gains(keyed, place_names(cases.groupings))
            frames += [("net_gains", frame) for frame in gains]
        for name, frame in frames:
            rows[name].append(frame.with_columns(model=pl.lit(subject.name)))
        rows["levels"] += [row | {"model": subject.name} for row in plan.task.levels(request)]
        rows["reference"] += review.reference_gaps(cases, subject, own, compared, plan)
        rows["stability"] += shifts(cases, subject, config, plan)
        rows["disparities"] += among_all_scored(subject, plan)
        if subject is not champion:
            rows["class_comparisons"] += class_comparisons(cases, champion, subject, plan)
            if cases.paired and plan.task.outcome != "amount":
                rows["disagreements"] += review.disagreement(champion, subject)
                rows["swap_sets"] += swap_sets(champion, subject, plan)
        return rows

    def of_all() -> Tables:
        rows: Tables = defaultdict(list, groups=[groups], leaderboard=[*boards])
        rows["disparities"] += gaps
        rows["coverage"] += class_coverage(cases)
        rows["baselines"] += plan.task.baselines(subjects, cases.paired, plan)
        rows["expected_from"] += expected.bases
        if expected.bases and study.time:
            rows["backtests"].append(backtests(metrics, groups, study.time, plan))
        if study.fold:
            rows["folds"] = [review.fold_summary(metrics, study.fold)]
        if study.fold and challengers and plan.intervals:
            rows["fold_tests"] = [review.fold_tests(cases, comparisons, study.fold, plan.level)]
        return rows

    jobs: list[Callable[[], Tables]] = [of_all, *(partial(of_model, s) for s in subjects)]
    shown = [subject for subject in subjects if subject.name in featured]
    if config.cases:
        from evalreport.measure.single_cases import single_cases

        jobs.append(partial(by_name, single_cases(cases, champion, shown, config.cases.top, plan)))
    jobs.append(partial(by_name, feature_drift(cases, subjects, config)))
    done: list[Tables] = list(parallel(call, jobs))
    if cases.features or cases.unused_features:
        from evalreport.measure.subgroups.tables import search_features

        done.append(defaultdict(list, **search_features(cases, champion, shown, plan)))
    tables = {name: table(name, [rows for part in done for rows in part[name]]) for name in TABLES}
    if tables["stability"].height and has_psi(cases, config, plan):
        metrics = in_place_order(cases, pl.concat([metrics, psi_metrics(tables["stability"])]))
    doubts = chain.from_iterable(map(score_doubts, subjects, cases.models))
    notices = (*doubts, *evidence_notices(config, champion, estimates))
    notices += tuple(loss_notices(config, plan.task.loss))
    return Measured(study, metrics, comparisons, tables, notices, plan.keys - listed.keys)
