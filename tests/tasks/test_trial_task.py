"""A new kind of task is one module. This one is such a module, and holds its tests too."""

import json
from functools import partial
from math import inf
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from pytest import approx
from sklearn.metrics import mean_pinball_loss
from statsmodels.stats.proportion import proportion_confint

import evalreport
from evalreport import tasks
from evalreport.metrics.declare import Metric, Total
from evalreport.starter import write_starter
from evalreport.task import TASKS, Task
from tests.making import found, project

LEVEL = 0.9

PINBALL = Metric(
    "q90_loss", "Pinball loss", "The loss that the true quantile makes least.",
    "Σ max(τ (y − q), (τ − 1)(y − q)) / n",
    lambda q90_loss, weight: q90_loss / weight,
    better="lower", bounds=(0, inf), scale="log", unit="amount",
)  # fmt: skip
COVERED = Metric(
    "covered", "Share covered", "The share of targets at or below the prediction.",
    "#(y ≤ q) / n",
    lambda covered, weight: covered / weight,
    better="closer", ideal=LEVEL, scale="wilson", trials=lambda weight: weight, unit="share",
)  # fmt: skip


def _pinball(y, prediction):
    return pl.max_horizontal(LEVEL * (y - prediction), (LEVEL - 1) * (y - prediction))


class Quantile(Task):
    name = "quantile"
    outcome = "amount"

    metrics = (PINBALL, COVERED)
    totals = {  # noqa: RUF012
        "weight": Total(lambda: pl.lit(True)),
        "q90_loss": Total(_pinball),
        "covered": Total(lambda y, prediction: y <= prediction),
    }
    primary = strength = naive = ("q90_loss",)
    headline = ("q90_loss", "covered")

    symbols = "q is the predicted quantile, and τ its level."
    sample_check = "{metric: covered, min: 0.85}"

    def recognises(self, pool, target):
        return bool(pool.find(lambda column: column.name == "q90"))

    def propose(self, pool, target, distributions):
        from evalreport.starter.entries import Entry

        pool.claim(pool.find(lambda column: column.name == "q90"))
        return [Entry("task", self.name), Entry("prediction", "q90")]

    def expression_columns(self, inputs, metric):
        return {"y": inputs.target[0], "prediction": inputs.outputs[0][0]}

    def read(self, config, table, target, models):
        from evalreport.read.outputs import read_amounts

        return read_amounts(table, target, models)

    def constant_model(self, rows, k):
        from evalreport.measure.tables.baselines import Constant

        said = rows.with_columns(prediction=pl.lit(rows.collect()["y"].quantile(LEVEL)))
        return Constant(said, said)

    def finders(self):
        from evalreport.judge.findings.skill import find_constant

        return [partial(find_constant, says="the overall quantile", evidence="errors")]

    def sections(self):
        from evalreport.render.sections.errors import errors

        return [partial(errors, keys=self.headline, lead_by="q90_loss")]


TASK = Quantile()


@pytest.fixture(autouse=True)
def _among_the_tasks(tmp_path_factory, monkeypatch):
    """Put a copy of this module where the registry looks, and let it look again."""
    folder = tmp_path_factory.mktemp("tasks")
    (folder / "quantile.py").write_bytes(Path(__file__).read_bytes())
    monkeypatch.setattr(tasks, "__path__", [*tasks.__path__, str(folder)])
    assert "quantile" not in TASKS
    monkeypatch.delitem(vars(TASKS), "_found")


@pytest.fixture
def frame():
    """`q90` is the true quantile. `rival` is too, but far too low in the west."""
    rng, n = np.random.default_rng(0), 3000
    signal, region = 50 + 10 * rng.normal(size=n), rng.choice(["east", "north", "west"], n)
    q90 = signal + 4 * 1.2816
    return pl.DataFrame(
        {
            "y": signal + 4 * rng.normal(size=n),
            "q90": q90,
            "rival": q90 - 8 * (region == "west"),
            "region": region,
            "fold": rng.integers(1, 4, n),
            "day": np.datetime64("2025-01-01") + rng.integers(0, 90, n),
        }
    )


def test_it_gets_a_whole_report_and_checks(frame, tmp_path):
    config = """
task: quantile
models: [q90, rival]
segments: [region]
fold: fold
time: day
history: history
checks:
  - {metric: covered, min: 0.85, model: q90, by: region}
  - {metric: q90_loss, against: champion, margin: 0.1}
  - {no_finding: naive_baseline, model: q90}
  - {no_finding: calibration, model: q90}"""
    results = evalreport.build(project(tmp_path, frame, config))

    for model in results.models:
        row = results.overall(model, "q90_loss")
        assert row["value"] == approx(mean_pinball_loss(frame["y"], frame[model], alpha=LEVEL))
        assert row["low"] < row["value"] < row["high"]
    covered, n = (frame["y"] <= frame["q90"]).sum(), frame.height
    row = results.overall("q90", "covered")
    assert (row["low"], row["high"]) == approx(
        proportion_confint(covered, n, method="wilson"), abs=1e-3
    )
    # The task has no test of calibration, so finding nothing there is no pass.
    statuses = {(check.check, check.status) for check in results.checks}
    assert statuses == {(0, "pass"), (1, "fail"), (2, "pass"), (3, "inconclusive")}
    for code in ("segment_regression", "weak_segment"):
        assert [(f.model, f.group) for f in found(results, code) if f.by == "region"] == [
            ("rival", "west")
        ]
    assert "always predicting the overall quantile" in found(results, "naive_baseline")[0].text

    page = (tmp_path / "report" / "report.html").read_text("utf-8")
    for name in ("checks", "comparison", "errors", "segments", "time", "folds", "glossary"):
        assert f'id="{name}"' in page
    assert TASK.symbols in page
    stored = tmp_path / "report" / "results.json"
    assert json.loads(stored.read_bytes())["study"]["task"] == "quantile"
    assert evalreport.Results.load(stored).verdict == results.verdict


def test_it_has_expressions(frame):
    by_region = frame.group_by("region").agg(evalreport.expr.q90_loss("y", "rival"))
    for region, value in by_region.rows():
        rows = frame.filter(region=region)
        assert value == approx(mean_pinball_loss(rows["y"], rows["rival"], alpha=LEVEL))


def test_init_proposes_it(frame, tmp_path):
    frame.select("y", "q90").write_csv(tmp_path / "d.csv")
    starter = write_starter(tmp_path / "d.csv", tmp_path)
    assert starter.question is None
    assert {"task: quantile", "prediction: q90"} <= set(starter.summary)
    assert TASK.sample_check in starter.path.read_text("utf-8")


def test_it_is_used_only_where_it_is_named(frame):
    settings = {"target": "y", "prediction": "q90", "exposure": "fold", "intervals": False}
    assert "rmse" in evalreport.metric_table(frame, **settings)["metric"]
    named = evalreport.metric_table(frame, task="quantile", **settings)
    assert set(named["metric"]) == {"q90_loss", "covered"}
