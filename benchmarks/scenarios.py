"""The kinds of data on which plain statistics go wrong, with nothing wrong in the models.

    table, settings = SCENARIOS["daily series"].draw("regression", random, models)
    evalreport.evaluate(table, **settings)

Every table has the segment `region`. Only grades differ in truth from group to group.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from simulated import TASKS, Floats, Model, World

Drawn = tuple[pl.DataFrame, dict[str, Any]]
Design = tuple[World, dict[str, Floats], dict[str, Any]]
"""The world, the columns that lay it out, and the settings that name them."""

MONTHLY = {"time": {"column": "day", "every": "month"}}
FIRST_DAY = np.datetime64("2023-01-01")
GRADE_RATES = np.array([0.0003, 0.001, 0.003, 0.01, 0.03])
FOLDS = 5


@dataclass(frozen=True)
class Scenario:
    """`rows` is its usual number of cases, and `tasks` are those that it suits."""

    design: Callable[[np.random.Generator, int], Design]
    rows: int
    tasks: tuple[str, ...] = TASKS
    repeats: int = 1

    def draw(
        self, task: str, random: np.random.Generator, models: dict[str, Model], rows: int = 0
    ) -> Drawn:
        """The table, and the settings that read it."""
        world, columns, layout = self.design(random, rows or self.rows)
        table, settings = world.draw(task, models)
        columns = {"region": random.integers(4, size=world.rows)} | columns
        table = table.with_columns(**columns)
        if self.repeats > 1:
            table = pl.concat(
                table.with_columns(repeat=i, fold=random.permutation(world.rows) % FOLDS)
                for i in range(self.repeats)
            )
            layout |= {"repeat": "repeat", "fold": "fold"}
        return table, settings | {"segments": ["region"]} | layout


def _independent(random: np.random.Generator, rows: int) -> Design:
    return World(random, rows), {}, {}


def _weights(random: np.random.Generator, rows: int) -> Design:
    return World(random, rows), {"weight": random.lognormal(0, 1, rows)}, {"weight": "weight"}


def _daily_series(random: np.random.Generator, rows: int) -> Design:
    """One row a day, with an autocorrelation of 0.8."""
    day = np.arange(rows)
    return World(random, rows, day=day), {"day": FIRST_DAY + day}, MONTHLY


def _panel(random: np.random.Generator, rows: int) -> Design:
    """Ten such series side by side, with no word of them in the settings."""
    day, series = np.divmod(np.arange(rows), 10)
    return World(random, rows, day=day, series=series), {"day": FIRST_DAY + day}, MONTHLY


def _daily_shocks(random: np.random.Generator, rows: int) -> Design:
    """Twenty rows a day share a tenth of their variance, which lasts a few days."""
    day = np.arange(rows) // 20
    return World(random, rows, day=day, daily=0.1, memory=0.5), {"day": FIRST_DAY + day}, MONTHLY


def _clusters_over_time(random: np.random.Generator, rows: int) -> Design:
    """Clusters of eight rows within a few weeks, and a small shock on each day."""
    cluster = np.arange(rows) // 8
    days = rows // 12
    day = (cluster * days // cluster.max() + random.integers(20, size=rows)) % days
    world = World(random, rows, cluster=cluster, day=day, daily=0.05, memory=0)
    return world, {"day": FIRST_DAY + day, "cluster": cluster}, MONTHLY | {"cluster": "cluster"}


def _claims(random: np.random.Generator, rows: int) -> Design:
    """A lognormal amount (σ = 1) in about 7% of the rows, and 0 in the rest."""
    return World(random, rows, amount="claims"), {}, {}


def _heavy_tails(random: np.random.Generator, rows: int) -> Design:
    """A lognormal target (σ = 1)."""
    return World(random, rows, amount="heavy"), {}, {}


def _low_default_grades(random: np.random.Generator, rows: int) -> Design:
    """Five grades of equal size, with default rates from 0.03% to 3%."""
    grade = np.arange(rows) % len(GRADE_RATES)
    level = 1 + np.log(GRADE_RATES / (1 - GRADE_RATES))[grade]
    return World(random, rows, level), {"grade": grade}, {"segments": ["region", "grade"]}


def _rare_class(random: np.random.Generator, rows: int) -> Design:
    """One class of five has 0.2% of the cases."""
    shares = {"v": 0.3, "w": 0.3, "x": 0.2, "y": 0.198, "z": 0.002}
    return World(random, rows, shares=shares), {}, {}


SCENARIOS = {
    "daily series": Scenario(_daily_series, 730),
    "panel": Scenario(_panel, 3650),
    "daily shocks": Scenario(_daily_shocks, 7300),
    "clusters over time": Scenario(_clusters_over_time, 4380),
    "weights": Scenario(_weights, 2000),
    "repeated cross-validation": Scenario(_independent, 1000, repeats=5),
    "claims": Scenario(_claims, 2000, ("regression",)),
    "heavy tails": Scenario(_heavy_tails, 400, ("regression",)),
    "low-default grades": Scenario(_low_default_grades, 5000, ("binary",)),
    "rare class": Scenario(_rare_class, 4000, ("multiclass",)),
}
