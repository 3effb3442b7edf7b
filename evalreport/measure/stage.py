"""Put the measuring steps together."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from evalreport.cases import Cases, Notice
from evalreport.config import Config
from evalreport.measure import review
from evalreport.measure.baselines import baselines
from evalreport.measure.exhibits import EXHIBITS, Request
from evalreport.measure.frames import comparisons_frame, metrics_frame
from evalreport.measure.groups import group_sizes, stabilities
from evalreport.measure.pairing import measure_against
from evalreport.measure.plan import champion_of, make_plan, primary_of
from evalreport.measure.subjects import Subject, prepare
from evalreport.measure.work import parallel
from evalreport.results import ModelInfo, Study
from evalreport.results.tables import TABLES, table

FEATURED = 4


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

    parts: dict[str, list[pl.DataFrame | Mapping[str, Any]]] = defaultdict(list)
    parts["groups"] += group_sizes(cases, subjects, plan)
    parts["baselines"] += baselines(subjects, cases.paired, plan)
    ranked = [subject.name for subject in subjects]
    if primary:
        board = review.leaderboard(cases, subjects, metrics, comparisons, primary, plan)
        parts["leaderboard"], ranked = [board], board["model"].to_list()
    chosen = list(dict.fromkeys([champion.name, *ranked]))[:FEATURED]
    featured = tuple(subject.name for subject in subjects if subject.name in chosen)
    if fold := _named(cases, "fold"):
        parts["folds"].append(review.fold_summary(metrics, fold[0]))
        if challengers and plan.intervals:
            repeated = "cluster" in champion.rows.columns and not config.cluster
            distinct = champion.rows["cluster"].n_unique() if repeated else champion.rows.height
            parts["fold_tests"].append(
                review.fold_tests(comparisons, fold[0], distinct, plan.level)
            )
    compared = {*plan.task.headline, *plan.task.strength, "prevalence", "observed_expected"}
    compared |= {check.metric for check in config.checks} | {primary or ""}
    level = plan.level if plan.intervals else None

    def own_parts(subject: Subject) -> list[tuple[str, Any]]:
        whole = metrics.filter(pl.col("by").is_null(), model=subject.name)
        request = Request(subject, cases.classes, whole, subject.name in featured, level)
        own: list[tuple[str, Any]] = [
            (name, part.with_columns(model=pl.lit(subject.name)))
            for name, part in EXHIBITS[cases.task](request)
        ]
        gaps = review.reference_gaps(cases, subject, estimates[subject.name], compared, plan)
        own += [("reference", part) for part in gaps]
        own += [("stability", row) for row in stabilities(cases, subject, plan)]
        if subject is not champion and cases.paired and cases.classes:
            own += [("disagreements", row) for row in review.disagreement(champion, subject)]
        return own

    for own in parallel(own_parts, subjects):
        for name, part in own:
            parts[name].append(part)
    study = replace(
        _study(cases, config, subjects, champion.name), featured=featured, primary_metric=primary
    )
    tables = {name: table(name, parts[name]) for name in TABLES}
    notices = tuple(
        n for s, m in zip(subjects, cases.models, strict=True) for n in _doubts(s, m.rows)
    )
    return Measured(study, metrics, comparisons, tables, notices)


def _named(cases: Cases, kind: str) -> tuple[str, ...]:
    return tuple(grouping.name for grouping in cases.groupings if grouping.kind == kind)


def _study(cases: Cases, config: Config, subjects: list[Subject], champion: str) -> Study:
    columns = subjects[0].rows.columns
    return Study(
        title=config.title or f"Predicting {cases.target}",
        notes=config.notes,
        task=cases.task,
        target=cases.target,
        classes=cases.classes,
        models=tuple(ModelInfo(s.name, s.cut.rule, s.cut.tuned, s.cut.failure) for s in subjects),
        champion=champion,
        featured=(),
        primary_metric=None,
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


def _doubts(subject: Subject, given: pl.DataFrame) -> Iterator[Notice]:
    """Say so when a score looks like the probability of the predicted class."""
    if "p" not in subject.rows.columns or given.select(pl.col("score").min() < 0.5).item():
        return
    if "prediction" in given.columns and given["prediction"].n_unique() == 2:
        sign, sure = "while both classes are predicted", True
    elif given.height >= 30 and given.select(pl.col("y").mean() < 0.5).item():
        sign, sure = "while most cases are non-events", False
    else:
        return
    yield Notice(
        "problem" if sure else "warning",
        f"The score is never below 0.5 {sign}, so it looks like the confidence in the predicted "
        "class and not the probability of the event. If it is, give it as `confidence` beside "
        "`prediction`: until then the ranking and probability metrics mislead.",
        subject.name,
        "score",
    )
