"""Put the measuring steps together."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, repeat
from typing import Any

import polars as pl

from evalreport.cases import Cases, Notice
from evalreport.config import Config
from evalreport.measure import review
from evalreport.measure.baselines import baselines
from evalreport.measure.doubts import score_doubts
from evalreport.measure.exhibits import EXHIBITS, Request
from evalreport.measure.frames import comparisons_frame, metrics_frame
from evalreport.measure.groups import group_sizes, stabilities
from evalreport.measure.pairing import measure_against
from evalreport.measure.plan import champion_of, make_plan, primary_of
from evalreport.measure.subjects import Subject, prepare
from evalreport.measure.work import parallel
from evalreport.results import Study
from evalreport.results.tables import TABLES, table

FEATURED = 4

Part = pl.DataFrame | Mapping[str, Any]
Parts = Iterator[tuple[str, Part]]


@dataclass(frozen=True)
class Measured:
    """The numbers of one evaluation, not yet judged."""

    study: Study
    metrics: pl.DataFrame
    comparisons: pl.DataFrame
    tables: dict[str, pl.DataFrame]
    notices: tuple[Notice, ...]


def measure_metrics(cases: Cases, config: Config) -> pl.DataFrame:
    """The metrics frame alone."""
    plan = make_plan(config, cases)
    first, *others = parallel(lambda model: prepare(model, plan), cases.models)
    estimates, _ = measure_against(first, others, cases.paired, plan, compare=False)
    return metrics_frame(cases, estimates, plan)


def measure(cases: Cases, config: Config) -> Measured:
    """Everything that a report shows."""
    plan = make_plan(config, cases)
    champion_name, primary = champion_of(config, cases), primary_of(config, cases, plan)
    subjects = list(parallel(lambda model: prepare(model, plan), cases.models))
    champion = next(subject for subject in subjects if subject.name == champion_name)
    challengers = [subject for subject in subjects if subject is not champion]
    estimates, found = measure_against(champion, challengers, cases.paired, plan)
    metrics = metrics_frame(cases, estimates, plan)
    comparisons = comparisons_frame(cases, found, champion.name)

    parts: dict[str, list[Part]] = defaultdict(list)
    ranked = [subject.name for subject in subjects]
    if primary:
        board = review.leaderboard(cases, subjects, metrics, comparisons, primary, plan)
        parts["leaderboard"], ranked = [board], board["model"].to_list()
    chosen = list(dict.fromkeys([champion.name, *ranked]))[:FEATURED]
    featured = tuple(subject.name for subject in subjects if subject.name in chosen)
    study = _study(cases, config, subjects, champion.name, featured, primary)
    compared = {*plan.task.headline, *plan.task.strength, "prevalence", "observed_expected"}
    compared |= {check.metric for check in config.checks} | {primary or ""}

    def of_model(subject: Subject) -> Parts:
        whole = metrics.filter(pl.col("by").is_null(), model=subject.name)
        request = Request(
            subject, cases.classes, whole, subject.name in featured, study.confidence_level
        )
        for name, part in EXHIBITS[cases.task](request):
            yield name, part.with_columns(model=pl.lit(subject.name))
        gaps = review.reference_gaps(cases, subject, estimates[subject.name], compared, plan)
        yield from zip(repeat("reference"), gaps)
        yield from zip(repeat("stability"), stabilities(cases, subject, plan))
        if subject is not champion and cases.paired and cases.classes:
            yield from zip(repeat("disagreements"), review.disagreement(champion, subject))

    def of_all() -> Parts:
        yield from zip(repeat("groups"), group_sizes(cases, subjects, plan))
        yield from zip(repeat("baselines"), baselines(subjects, cases.paired, plan))
        if study.fold:
            yield "folds", review.fold_summary(metrics, study.fold)
        if study.fold and challengers and plan.intervals:
            distinct = round(champion.rows.height / cases.rows_per_id)
            yield "fold_tests", review.fold_tests(comparisons, study.fold, distinct, plan.level)

    # The generators do their work as they are listed, each on a thread.
    for name, part in chain.from_iterable(parallel(list, [of_all(), *map(of_model, subjects)])):
        parts[name].append(part)
    tables = {name: table(name, parts[name]) for name in TABLES}
    doubts = map(score_doubts, subjects, cases.models)
    return Measured(study, metrics, comparisons, tables, tuple(chain.from_iterable(doubts)))


def _named(cases: Cases, kind: str) -> tuple[str, ...]:
    return tuple(grouping.name for grouping in cases.groupings if grouping.kind == kind)


def _study(
    cases: Cases,
    config: Config,
    subjects: list[Subject],
    champion: str,
    featured: tuple[str, ...],
    primary: str | None,
) -> Study:
    columns = subjects[0].rows.columns
    return Study(
        title=config.title or f"Predicting {cases.target}",
        notes=config.notes,
        task=cases.task,
        target=cases.target,
        classes=cases.classes,
        models=tuple(subject.info for subject in subjects),
        champion=champion,
        featured=featured,
        primary_metric=primary,
        segments=_named(cases, "segment"),
        fold=next(iter(_named(cases, "fold")), None),
        time=next(iter(_named(cases, "time")), None),
        confidence_level=config.confidence_level if config.intervals else None,
        beta=config.beta,
        weighted="w" in columns,
        clustered="cluster" in columns,
        paired=cases.paired,
        reading=cases.reading,
    )
