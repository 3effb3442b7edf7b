"""Measure a table that has scores and no outcome yet."""

from datetime import date

import polars as pl

from evalreport.cases import Cases
from evalreport.config import Config
from evalreport.engine import parallel
from evalreport.measure.expected.estimate import expectations
from evalreport.measure.frames import in_place_order
from evalreport.measure.measured import Measured, by_name, featured_models, study_of
from evalreport.measure.monitoring.features import feature_drift
from evalreport.measure.monitoring.metrics import awaited_metrics, psi_metrics
from evalreport.measure.plan import champion_of, make_plan, primary_of
from evalreport.measure.subjects import prepare
from evalreport.measure.tables.census import census, data_metrics
from evalreport.measure.tables.shifts import shifts
from evalreport.results.tables import COMPARISONS, TABLES, table


def before_outcomes(cases: Cases, config: Config, today: date) -> Measured:
    """What the scores alone can show. The metrics that need outcomes have no value."""
    plan = make_plan(config, cases)
    champion, primary = champion_of(config, cases), primary_of(config, cases, plan)
    subjects = list(parallel(lambda model: prepare(model, plan), cases.models))
    featured = featured_models(subjects, champion, [subject.name for subject in subjects])
    study = study_of(cases, config, subjects, champion, featured, primary, plan)

    rows = by_name(feature_drift(cases, subjects, config))
    rows["groups"].append(census(cases, config))
    rows["stability"] += [row for s in subjects for row in shifts(cases, s, config, plan)]
    expected = expectations(cases, subjects, plan)
    rows["expected_from"] += expected.bases
    tables = {name: table(name, rows[name]) for name in TABLES}
    metrics = [
        *expected.metrics,
        *data_metrics(cases, tables["groups"], config, today),
        psi_metrics(tables["stability"]),
        awaited_metrics(cases, plan),
    ]
    ordered = in_place_order(cases, pl.concat(metrics))
    return Measured(study, ordered, COMPARISONS.to_frame(), tables, (), set())
