"""What the measuring stage hands on, with or without outcomes."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from evalreport.cases import Cases, Notice
from evalreport.config import Config
from evalreport.measure.plan import Plan
from evalreport.measure.subjects import Subject
from evalreport.measure.tables.census import cluster_count
from evalreport.results import Study

FEATURED = 4

Tables = defaultdict[str, list[pl.DataFrame | Mapping[str, Any]]]
"""Each table's rows by its name, in frames or one by one."""


@dataclass(frozen=True)
class Measured:
    """The numbers of one evaluation, not yet judged.

    `unlisted` names the metrics that are there only to be judged by, as `metrics` left them out.
    """

    study: Study
    metrics: pl.DataFrame
    comparisons: pl.DataFrame
    tables: dict[str, pl.DataFrame]
    notices: tuple[Notice, ...]
    unlisted: set[str]


def featured_models(subjects: list[Subject], champion: str, ranked: list[str]) -> tuple[str, ...]:
    """The champion and the best of the rest, in the order of the config."""
    chosen = list(dict.fromkeys([champion, *ranked]))[:FEATURED]
    return tuple(subject.name for subject in subjects if subject.name in chosen)


def by_name(parts: Iterable[tuple[str, pl.DataFrame]]) -> Tables:
    rows: Tables = defaultdict(list)
    for name, frame in parts:
        rows[name].append(frame)
    return rows


def _named(cases: Cases, kind: str) -> tuple[str, ...]:
    return tuple(grouping.name for grouping in cases.groupings if grouping.kind == kind)


def study_of(
    cases: Cases,
    config: Config,
    subjects: list[Subject],
    champion: str,
    featured: tuple[str, ...],
    primary: str | None,
    plan: Plan,
) -> Study:
    columns, timeline = subjects[0].rows.columns, cases.timeline
    clusters = cluster_count(cases)
    rows = max(model.rows.height for model in cases.models)
    # The clusters are counted among the rows with an outcome.
    share_clusters = config.cluster is not None if clusters is None else clusters < rows
    are_rows = share_clusters and not config.frequency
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
        segments=tuple(name for name in _named(cases, "segment") if name != config.grade),
        fold=next(iter(_named(cases, "fold")), None),
        time=next(iter(_named(cases, "time")), None),
        confidence_level=config.confidence_level if config.intervals else None,
        beta=config.beta,
        loss=plan.task.loss,
        tweedie_power=config.tweedie_power,
        weighted=bool(config.weight or config.exposure),
        clustered="cluster" in columns,
        paired=cases.paired,
        reading=cases.reading,
        latest_date=str(timeline.latest) if timeline and timeline.latest else None,
        period_days=timeline.period_days if timeline else None,
        champion_named=bool(config.champion) or any(c.against == "champion" for c in config.checks),
        splits=config.splits,
        repeats=cases.rows_per_id if config.repeat else 1.0,
        has_outcomes=cases.has_outcomes,
        grade=config.grade,
        group_metrics=config.group_metrics,
        clusters=clusters,
        cluster=config.cluster,
        unit="row" if are_rows else "case",
        report_url=config.report_url,
        particulars=dict(cases.particulars),
    )
