"""What the finders produce, and the few things that they all need."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from math import hypot
from statistics import NormalDist
from typing import TypeVar

import polars as pl

from evalreport.cases import CROSS
from evalreport.metrics import Metric
from evalreport.results import Results, Severity
from evalreport.results.numbers import decimals_of, show, span
from evalreport.results.results import Row

Place = tuple[str | None, str | None]
_Entry = TypeVar("_Entry")

ALPHA = {
    "weak_segment": 0.01,
    "calibration": 0.003,
    "drift": 0.003,
    "overfit": 0.005,
}
"""The chance of a false alarm that each test may spend in one report, over all models and groups.

With the comparisons, which use the confidence level, they keep a clean report quiet 9 times in 10.
"""

LOCAL_LOSS = "local loss"
"""The kind of a loss in some groups that the overall result does not already tell of."""


@dataclass(frozen=True)
class Statement:
    """A sentence about one model, which becomes a finding for each of its `places`.

    Statements of the same code, severity, `kind` and places say the same of different models, and
    are merged on the first screen. All but the first then give only their `brief` figure.
    `clause` is what the verdict says of it, and `evidence` names the section to link to. A
    place may have its own sentence.
    """

    code: str
    severity: Severity
    model: str | None
    text: str
    evidence: str
    kind: str = ""
    clause: str = ""
    brief: str = ""
    places: dict[Place, str] = field(default_factory=dict)

    @property
    def bad(self) -> bool:
        return self.severity in ("warning", "problem")


Finder = Callable[[Results], Iterator[Statement]]


def critical(alpha: float, tests: int = 1, sides: int = 2) -> float:
    """The z that one of `tests` tests must pass, by Bonferroni."""
    return -NormalDist().inv_cdf(alpha / max(tests, 1) / sides)


def matters(metric: Metric, value: float, other: float, points: float, part: float) -> bool:
    """Whether a gap reaches `points` on a bounded scale, or else this `part` of the other value."""
    if metric.scale == "log" and metric.better == "lower":
        return abs(value - other) >= part * abs(other)
    return abs(value - other) >= points


def widest_first(
    entries: Sequence[_Entry], gap_of: Callable[[_Entry], tuple[str, str, float]]
) -> list[_Entry]:
    """By the size of the gap, but a crossed group that only repeats a wider one comes last."""
    gaps = {(by, group): abs(gap) for by, group, gap in map(gap_of, entries)}

    def rank(entry: _Entry) -> tuple[bool, float]:
        by, group, gap = gap_of(entry)
        parts = zip(by.split(CROSS), group.split(CROSS), strict=False) if CROSS in by else ()
        return any(1.5 * gaps.get(part, 0) > abs(gap) for part in parts), -abs(gap)

    return sorted(entries, key=rank)


def quoted(metric: Metric, row: Row, key: str = "value") -> str:
    """A value or a difference, followed by its interval if it has one."""
    signed = key == "difference"
    decimals = decimals_of(metric, [row[key], row["low"], row["high"]], signed)
    interval = span(metric, row["low"], row["high"], decimals, signed)
    return show(metric, row[key], decimals, signed) + (f" ({interval})" if interval else "")


def rows_of(results: Results, table: str, **equal: object) -> list[Row]:
    """The rows of one of the results' tables that have these values."""
    return results.table(table, **equal).to_dicts()


def strength(results: Results, model: str) -> Metric | None:
    """The metric by which this model's groups and periods are compared with each other."""
    keys = (key for key in results.task.strength if results.overall(model, key))
    return next((results.task.by_key[key] for key in keys), None)


def with_sizes(results: Results, frame: pl.DataFrame) -> pl.DataFrame:
    """Rows about groups, with `too_small` and `immature` beside them."""
    sizes = results.tables["groups"].select(
        "model", "by", "group", "too_small", immature=pl.col("immature") | pl.col("overdue")
    )
    return frame.join(sizes, ["model", "by", "group"], maintain_order="left")


def typical_error(results: Results, model: str) -> float:
    """The size of a regression's errors. If `metrics` leaves it out, the histogram shows it."""
    if results.study.task != "regression":
        return 0.0
    if row := results.overall(model, "rmse"):
        return float(row["value"])
    bars = rows_of(results, "histograms", model=model)
    return hypot(*((bar["low"] + bar["high"]) / 2 * bar["share"] ** 0.5 for bar in bars))


def level_of(results: Results, model: str) -> tuple[Metric, float]:
    """The metric of the predictions' level, and the least shift in it that matters."""
    key, least = {
        "binary": ("observed_expected", 0.12),
        "multiclass": ("ece", 0.03),
        "regression": ("bias", typical_error(results, model) / 5),
    }[results.study.task]
    return results.task.by_key[key], least


def leaning(metric: Metric, value: float) -> str:
    """Which way a bias, or a ratio of observed to expected, is off."""
    over = value > 0 if metric.key == "bias" else value < 1
    return "over-predicts" if over else "under-predicts"
