"""Set some groups of a grouping against all of its other groups."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from evalreport.cases import MISSING_GROUP
from evalreport.judge.statements import with_sizes
from evalreport.results import Results


@dataclass(frozen=True)
class Contrast:
    """A run of groups, its value, the value of the rest, and the z of their difference."""

    groups: list[str]
    value: float
    rest: float
    z: float
    lowest: float
    """The mean lower end of the run's intervals."""


@dataclass(frozen=True)
class Series:
    """One metric of one model, over the groups of one grouping."""

    rows: pl.DataFrame

    @classmethod
    def of(cls, results: Results, grouped: pl.DataFrame, by: str) -> Self:
        rows = with_sizes(results, grouped.filter(by=by)).filter(~pl.col("immature"))
        if by == results.study.time:
            rows = rows.filter(pl.col("group") != MISSING_GROUP)
        return cls(rows.drop_nulls(["value", "se"]))

    def __len__(self) -> int:
        return self.rows.height

    def contrasts(self, starts: np.ndarray, stops: np.ndarray, bar: float) -> list[Contrast]:
        """The runs from each start to its stop whose |z| passes the bar, the largest first."""
        if len(self) < 2 or not len(starts):
            return []
        n, value, se = (self.rows[name].to_numpy().astype(float) for name in ("n", "value", "se"))
        # A small group that happens to look steady is as noisy, per case, as the others.
        variance = np.maximum(se**2, np.average(se**2 * n, weights=n) / n)
        low = self.rows["low"].fill_null(-1e9).to_numpy()
        sums = np.cumsum([n, n * value, n * n * variance, n * low], axis=1)
        sums = np.hstack([np.zeros((4, 1)), sums])
        inside = sums[:, stops] - sums[:, starts]
        outside = sums[:, -1:] - inside
        with np.errstate(all="ignore"):
            means = inside[1] / inside[0], outside[1] / outside[0]
            noise = inside[2] / inside[0] ** 2 + outside[2] / outside[0] ** 2
            z = np.nan_to_num((means[0] - means[1]) / np.sqrt(noise), posinf=0, neginf=0)
        judged = (stops - starts > 2) | ~self.rows["too_small"].to_numpy()[starts]
        passed = np.flatnonzero((np.abs(z) > bar) & judged & (inside[0] >= 30) & (outside[0] >= 30))
        names = self.rows["group"].to_list()
        return [
            Contrast(
                names[starts[i] : stops[i]],
                means[0][i],
                means[1][i],
                z[i],
                inside[3, i] / inside[0, i],
            )
            for i in passed[np.argsort(-np.abs(z[passed]), kind="stable")]
        ]


def grouped_metrics(results: Results, keys: set[str]) -> dict[tuple[str, str], pl.DataFrame]:
    """The groups' rows of these metrics, by model and metric."""
    rows = results.metrics.filter(
        pl.col("by").is_not_null(), pl.col("class").is_null(), pl.col("metric").is_in(keys)
    )
    return rows.partition_by("model", "metric", as_dict=True)
