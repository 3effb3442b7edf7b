"""Seeded predictions whose truth is known, for the coverage and false-alarm simulations.

Each case has a signal, and each model sees it through its own noise. A model states the exact
probability (or mean) given what it sees, so it is calibrated, and two models with the same noise
are equally good. `scenarios.py` arranges such cases in time, clusters, repeats and grades.
"""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.signal import lfilter
from scipy.special import expit, ndtr, softmax

Floats = NDArray[Any]

TASKS = ("binary", "multiclass", "regression", "ordinal")
CLASS_SHARES = {"w": 0.4, "x": 0.3, "y": 0.2, "z": 0.1}
GRADE_CUTS = np.array([-1.4, -0.7, 0.0, 0.8])
WITHIN_CLUSTER = 0.3
"""The correlation of any random draw between two rows of one cluster."""
CLAIM_RATE = 0.07


@dataclass(frozen=True)
class Model:
    """`noise` blurs what it sees. `stretch` and `shift` spoil its calibration."""

    noise: Floats | float = 0.5
    stretch: float = 1.0
    shift: Floats | float = 0.0


@dataclass(frozen=True)
class World:
    """`level` moves each row's base rate or scale, which every model knows.

    With `day`, a share `daily` of each draw's variance follows the day before's, with the
    autocorrelation `memory`. That share is common to a day's rows, within each of the `series`.
    """

    random: np.random.Generator
    rows: int
    level: Floats | float = 0.0
    cluster: Floats | None = None
    day: Floats | None = None
    daily: float = 1.0
    memory: float = 0.8
    series: Floats | int = 0
    amount: Literal["lognormal", "claims", "heavy"] = "lognormal"
    shares: dict[str, float] = field(default_factory=CLASS_SHARES.copy)

    def normal(self) -> Floats:
        own = self.random.normal(size=self.rows)
        if self.day is not None:
            own = self.daily**0.5 * self._wandering(self.day) + (1 - self.daily) ** 0.5 * own
        if self.cluster is None:
            return own
        shared = self.random.normal(size=self.cluster.max() + 1)[self.cluster]
        return WITHIN_CLUSTER**0.5 * shared + (1 - WITHIN_CLUSTER) ** 0.5 * own

    def _wandering(self, day: Floats) -> Floats:
        steps = self.random.normal(size=(np.max(self.series) + 1, day.max() + 1))
        steps[:, 1:] *= (1 - self.memory**2) ** 0.5
        return lfilter([1], [1, -self.memory], steps)[self.series, day]

    def uniform(self) -> Floats:
        return ndtr(self.normal())

    def draw(self, task: str, models: dict[str, Model]) -> tuple[pl.DataFrame, dict[str, Any]]:
        """The table, and the settings that read it."""
        columns, named = getattr(self, f"_{task}")(models)
        return pl.DataFrame(columns), {"task": task, "target": "target", "models": named}

    def _evidence(self, is_class: Floats, common: Floats, model: Model) -> Floats:
        """The log likelihood ratio for a class, from a reading that is 1.5 higher within it."""
        reading = 1.5 * is_class + common + model.noise * self.normal()
        return 1.5 * (reading - 0.75) / (1 + model.noise**2)

    def _binary(self, models: dict[str, Model]) -> tuple[dict[str, Any], Any]:
        prior = -1.0 + self.level
        y, common = self.uniform() < expit(prior), self.normal()
        scores = {
            name: expit(m.shift + m.stretch * (prior + self._evidence(y, common, m)))
            for name, m in models.items()
        }
        return {"target": y, **scores}, list(models)

    def _multiclass(self, models: dict[str, Model]) -> tuple[dict[str, Any], Any]:
        first = np.eye(len(self.shares))[:, :1]
        prior = np.log(list(self.shares.values()))[:, None] + first * self.level
        y = (self.uniform() > softmax(prior, 0).cumsum(0)[:-1]).sum(0)
        common = [self.normal() for _ in self.shares]
        columns: dict[str, Any] = {"target": pl.Series(list(self.shares)).gather(y)}
        for name, m in models.items():
            evidence = np.array([self._evidence(y == j, c, m) for j, c in enumerate(common)])
            stated = softmax(first * m.shift + m.stretch * (prior + evidence), 0)
            columns |= {name + label: p for label, p in zip(self.shares, stated, strict=True)}
        return columns, {
            name: {"probabilities": {label: name + label for label in self.shares}}
            for name in models
        }

    def _ordinal(self, models: dict[str, Model]) -> tuple[dict[str, Any], Any]:
        """Grades cut from a normal quantity, most of which is the signal."""
        signal = self.normal()
        y = GRADE_CUTS.searchsorted(self.level + 0.85 * signal + 0.5 * self.normal())
        columns, grades = {"target": y}, [str(j) for j in range(len(GRADE_CUTS) + 1)]
        for name, m in models.items():
            trust = 1 / (1 + m.noise**2)
            seen = self.level + m.shift / 2 + 0.85 * trust * (signal + m.noise * self.normal())
            unseen = np.sqrt(0.85**2 * (1 - trust) + 0.5**2) / m.stretch
            stated = np.diff(ndtr((GRADE_CUTS[:, None] - seen) / unseen), 1, 0, 0, 1)
            columns |= {name + grade: p for grade, p in zip(grades, stated, strict=True)}
        return columns, {
            name: {"probabilities": {grade: name + grade for grade in grades}} for name in models
        }

    def _regression(self, models: dict[str, Model]) -> tuple[dict[str, Any], Any]:
        """A lognormal target, so errors are skewed and grow with the prediction."""
        signal, centre = self.normal(), 3.0 + self.level
        columns = {"target": np.exp(centre + 0.3 * signal + 0.2 * self.normal()) * self._luck()}
        for name, m in models.items():
            trust = 1 / (1 + m.noise**2)
            seen = trust * (signal + m.noise * self.normal())
            unseen = 0.3**2 * (1 - trust) + 0.2**2
            columns[name] = np.exp(centre + m.shift / 4 + m.stretch * 0.3 * seen + unseen / 2)
        return columns, list(models)

    def _luck(self) -> Floats | float:
        """A factor on the target that averages 1, and that no model sees."""
        if self.amount == "lognormal":
            return 1.0
        size = np.exp(self.normal() - 0.5)
        if self.amount == "heavy":
            return size
        return size * self.random.poisson(CLAIM_RATE, self.rows) / CLAIM_RATE


def markdown(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))
