"""How often do the 95% intervals hold the truth?

    python benchmarks/coverage.py [--replicates 2000] [--every-metric FILE.csv]

The replicates are the groups of one table, so the value of the whole table stands for the truth.
One model is calibrated; the other is noisier and overconfident. Exits 1 if a family's coverage at
400 rows is outside 93% to 97.5%.
"""

import argparse
import sys

import numpy as np
import polars as pl
from simulated import TASKS, Model, World, markdown

import evalreport
from evalreport import metrics

DESIGNS = ("plain", "weights", "clusters")
MODELS = {"calibrated": Model(), "overconfident": Model(noise=0.8, stretch=1.4, shift=0.2)}
ROWS_PER_CLUSTER = 4
TARGET = (0.93, 0.975)


def family(task: str, key: str, per_class: bool) -> str:
    metric = metrics.TASKS[task].by_key[key]
    if per_class:
        return "per class"
    if metric.basis in ("bins", "fit") or metric.better == "closer":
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
    keys = [key for key, metric in metrics.TASKS[task].by_key.items() if metric.scale]
    results = evalreport.evaluate(table, segments=["replicate"], metrics=keys, **settings)
    gaps = results.comparisons.with_columns(model=pl.lit("difference"), value="difference")
    found = pl.concat([results.metrics, gaps], how="diagonal")
    truth = pl.col("value").filter(pl.col("by").is_null()).first()
    low, high = (pl.col(end).filter(pl.col("by").is_not_null()) for end in ("low", "high"))
    shares = found.group_by("model", "metric", "class", maintain_order=True).agg(
        covered=((low <= truth) & (truth <= high)).mean(),
        too_high=(low > truth).mean(),
        withheld=low.is_null().mean(),
    )
    families = [
        "paired differences" if model == "difference" else family(task, key, label is not None)
        for model, key, label in shares.select("model", "metric", "class").rows()
    ]
    return shares.with_columns(
        task=pl.lit(task), design=pl.lit(design), rows=rows, family=pl.Series(families)
    )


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


def main() -> int:
    parser = argparse.ArgumentParser(description="Simulate the coverage of the 95% intervals.")
    parser.add_argument("--replicates", type=int, default=2000)
    parser.add_argument("--every-metric", metavar="CSV", help="also write each metric's coverage")
    options = parser.parse_args()
    found = pl.concat(
        simulate(task, design, rows, options.replicates)
        for rows in (400, 50)
        for task in TASKS
        for design in DESIGNS
    )
    for (rows,), part in found.group_by("rows", maintain_order=True):
        print(f"{rows} rows, {options.replicates:,} replicates\n\n{summary(part)}\n")
    if options.every_metric:
        found.write_csv(options.every_metric, float_precision=4)
    means = found.filter(rows=400).group_by("task", "family", "design").agg(pl.mean("covered"))
    return int(not means["covered"].is_between(*TARGET).all())


if __name__ == "__main__":
    sys.exit(main())
