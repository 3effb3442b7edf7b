"""How often do the 95% intervals hold the truth?

    python benchmarks/coverage.py [--replicates 2000] [--tables 100] [--every-metric FILE.csv]

One model is calibrated; the other is noisier and overconfident. In the plain designs the replicates
are the groups of one table, whose whole value stands for the truth. In the harder scenarios each is
a table of its own, and the truth comes from a very large one. Exits 1 if a family's coverage is
outside 93% to 97.5% at 400 rows, or below 90% in a scenario.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import polars as pl
from scenarios import SCENARIOS, Scenario
from simulated import TASKS, Model, World, markdown

from evalreport import task as registry
from evalreport.api.table import configure
from evalreport.measure.frames import comparisons_frame, metrics_frame
from evalreport.measure.pairing import measure_against
from evalreport.measure.plan import make_plan
from evalreport.measure.subjects import prepare
from evalreport.read import read_cases

DESIGNS = ("plain", "weights", "clusters")
MODELS = {"calibrated": Model(), "overconfident": Model(noise=0.8, stretch=1.4, shift=0.2)}
ROWS_PER_CLUSTER = 4
TARGET = (0.93, 0.975)
LEAST = 0.9
TRUTH_ROWS = 600_000
NEED_SETTINGS = ("cost", "tweedie_deviance")
ENTRY = ["model", "metric", "class"]


def family(task: str, key: str, per_class: bool) -> str:
    metric = registry.TASKS[task].by_key[key]
    if per_class:
        return "per class"
    if metric.basis in ("bins", "smooth", "fit") or metric.better == "closer":
        return "calibration"
    if task == "regression":
        return "errors" if metric.unit == "amount" else "relative errors"
    if "ranks" in metric.basis or metric.basis == "class_pairs":
        return "ranking"
    if metric.scale == "wilson":
        return "proportions"
    return "probability losses" if metric.needs == "probability" else "other decisions"


def simulate(task: str, design: str, rows: int, replicates: int) -> pl.DataFrame:
    """For each model and metric: the share of intervals given, and of those that cover."""
    random = np.random.default_rng([TASKS.index(task), DESIGNS.index(design), rows])
    replicate, clusters = np.arange(replicates).repeat(rows), rows // ROWS_PER_CLUSTER
    cluster = replicate * clusters + random.integers(clusters, size=len(replicate))
    world = World(random, len(replicate), cluster=cluster if design == "clusters" else None)
    table, settings = world.draw(task, MODELS)
    table = table.with_columns(
        replicate=replicate, cluster=cluster, weight=random.lognormal(0, 0.5, len(replicate))
    )
    settings |= {"weights": {"weight": "weight"}, "clusters": {"cluster": "cluster"}}.get(
        design, {}
    )
    found = measured(table, settings | {"segments": ["replicate"]})
    truth = pl.col("value").filter(pl.col("by").is_null()).first()
    low, high = (pl.col(end).filter(pl.col("by").is_not_null()) for end in ("low", "high"))
    shares = found.group_by("model", "metric", "class", maintain_order=True).agg(
        covered=((low <= truth) & (truth <= high)).mean(),
        too_high=(low > truth).mean(),
        withheld=low.is_null().mean(),
    )
    return labelled(shares, task, design, rows)


def simulate_scenario(task: str, name: str, scenario: Scenario, tables: int) -> pl.DataFrame:
    """The same for the whole table, and for its groups and periods taken together."""
    random = np.random.default_rng([TASKS.index(task), list(SCENARIOS).index(name)])
    large, settings = scenario.draw(task, random, MODELS, TRUTH_ROWS // scenario.repeats)
    settings = {key: settings[key] for key in ("task", "target", "models", "segments")}
    truths = measured(large, settings | {"intervals": False})
    found = pl.concat(measured(*scenario.draw(task, random, MODELS)) for _ in range(tables))
    # Only a grade has a truth of its own.
    place = [*ENTRY, pl.when(pl.col("by") == "grade").then("group").alias("grade")]
    truths = truths.filter(pl.col("by").is_null() | (pl.col("by") == "grade"))
    found = found.with_columns(place).join(
        truths.select(*place, truth="value"), [*ENTRY, "grade"], nulls_equal=True
    )
    low, high, truth = pl.col("low"), pl.col("high"), pl.col("truth")
    shares = found.group_by(*ENTRY, whole=pl.col("by").is_null()).agg(
        covered=((low <= truth) & (truth <= high)).mean(),
        too_high=(low > truth).mean(),
        withheld=low.is_null().mean(),
    )
    return labelled(shares.sort(*ENTRY, "whole"), task, name, scenario.rows)


def measured(table: pl.DataFrame, settings: dict, keys: list[str] | None = None) -> pl.DataFrame:
    """Every metric that has an interval, and the two models' difference as a model of its own."""
    if keys is None:
        declared = registry.TASKS[settings["task"]]
        keys = [metric.key for metric in declared.metrics + declared.per_class if metric.scale]
        keys = [key for key in keys if key not in NEED_SETTINGS]
    config, table = configure(table, settings | {"metrics": keys})
    cases = read_cases(config, Path(), table, audit=False, judged=False)
    plan = make_plan(config, cases)
    first, second = (prepare(model, plan) for model in cases.models)
    estimates, gaps = measure_against(first, [second], cases.paired, plan)
    gaps = comparisons_frame(cases, gaps, first.name)
    gaps = gaps.with_columns(model=pl.lit("difference"), value="difference")
    return pl.concat([metrics_frame(cases, estimates, plan), gaps], how="diagonal")


def labelled(shares: pl.DataFrame, task: str, design: str, rows: int) -> pl.DataFrame:
    families = [
        "paired differences" if model == "difference" else family(task, key, label is not None)
        for model, key, label in shares.select(ENTRY).rows()
    ]
    return shares.with_columns(
        task=pl.lit(task), design=pl.lit(design), rows=rows, family=pl.Series(families)
    )


def scenario_summary(found: pl.DataFrame) -> str:
    """Each scenario's mean coverage, and the family that covers least."""
    lines = []
    for (name, task), rows in found.group_by("design", "task", maintain_order=True):
        means = [f"{rows.filter(whole=whole)['covered'].mean():.1%}" for whole in (True, False)]
        least = rows.group_by("family").agg(pl.mean("covered")).drop_nulls().sort("covered").row(0)
        withheld = f"{rows['withheld'].mean():.0%}"
        lines.append([name, task, *means, f"{least[0]} {least[1]:.1%}", withheld])
    return markdown(["Scenario", "Task", "Whole", "Groups", "Least", "Withheld"], lines)


def summary(found: pl.DataFrame) -> str:
    """Each family's mean coverage by design, and its metric that is furthest from 95%."""
    lines = []
    for (task, name), rows in found.group_by("task", "family", maintain_order=True):
        worst = rows.sort((pl.col("covered") - 0.95).abs().fill_null(0)).row(-1, named=True)
        means = [f"{rows.filter(design=design)['covered'].mean():.1%}" for design in DESIGNS]
        furthest = f"`{worst['metric']}` {worst['covered']:.1%} ({worst['design']})"
        lines.append([task, name, *means, furthest, f"{rows['withheld'].mean():.0%}"])
    header = ["Task", "Family", *map(str.title, DESIGNS), "Furthest from 95%", "Withheld"]
    return markdown(header, lines)


def by_family(found: pl.DataFrame) -> pl.Series:
    return found.group_by("task", "family", "design").agg(pl.mean("covered"))["covered"]


def main() -> int:
    parser = argparse.ArgumentParser(description="Simulate the coverage of the 95% intervals.")
    parser.add_argument("--replicates", type=int, default=2000)
    parser.add_argument("--tables", type=int, default=100, help="replicates of each scenario")
    parser.add_argument("--every-metric", metavar="CSV", help="also write each metric's coverage")
    options = parser.parse_args()
    parts, good = [], True
    for rows in (400, 50) if options.replicates else ():
        replicates = options.replicates
        found = pl.concat(simulate(t, d, rows, replicates) for t in TASKS for d in DESIGNS)
        print(f"{rows} rows, {replicates:,} replicates\n\n{summary(found)}\n")
        good &= rows != 400 or by_family(found).is_between(*TARGET).all()
        parts.append(found)
    if options.tables:
        found = pl.concat(
            simulate_scenario(task, name, scenario, options.tables)
            for name, scenario in SCENARIOS.items()
            for task in scenario.tasks
        )
        print(f"{options.tables} tables of each scenario\n\n{scenario_summary(found)}")
        good &= (by_family(found) >= LEAST).all()
        parts.append(found)
    if options.every_metric:
        pl.concat(parts, how="diagonal").write_csv(options.every_metric, float_precision=4)
    return int(not good)


if __name__ == "__main__":
    sys.exit(main())
