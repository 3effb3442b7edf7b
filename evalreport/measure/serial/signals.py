"""The few signals whose dependence in time stands for that of all the metrics.

A signal is about each row's influence on one family of metrics. Its scale does not matter, but is
the same for every model, so that the difference of two stands for a comparison.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Self

import polars as pl

from evalreport.engine import Rows
from evalreport.engine.totals import mean_of
from evalreport.measure.estimators.calibration import forecast
from evalreport.measure.plan import Plan
from evalreport.measure.serial import labels
from evalreport.measure.serial.classes import Decisions, Placements, event_of
from evalreport.measure.serial.grid import Scores, Signal
from evalreport.measure.subjects import DESIGN, Subject, side_by_side
from evalreport.metrics import Metric, binary
from evalreport.metrics.declare import bind, parameters
from evalreport.metrics.multilabel import COUNTS

OF_DECISIONS = frozenset(
    {"target", "selected", "wrong", "sensitivity", "specificity", "precision", "npv"}
)
"""The kinds that follow from the event and a model's call."""

_DECISIONS = ("wrong", "sensitivity", "precision")
_BY_KEY = {
    ("level",): "observed_expected bias calibration_intercept ece ici",
    ("target",): "prevalence",
    ("selected",): "selection_rate",
    ("wrong",): "accuracy misclassification_rate top_2_accuracy recall_weighted",
    ("sensitivity",): "sensitivity",
    ("specificity",): "specificity",
    ("precision",): "precision",
    ("npv",): "npv",
    ("rank", "target"): "average_precision pr_auc_trapezoid average_precision_macro tau_a",
    ("rank", "loss"): "calibration_slope",
    ("loss", "target"): "scaled_brier",
    ("target", "sensitivity", "specificity"): "net_benefit standardized_net_benefit",
    ("loss",): "mse rmse",
    ("absolute",): "mae median_ae",
    ("fit",): "rse r2",
    ("wape",): "wape",
    ("mape",): "mape",
    ("steps",): "class_mae within_one",
    ("signed steps",): "class_bias",
    ("steps", "agreement"): "quadratic_kappa linear_kappa",
    ("ranked",): "rps",
}
_KINDS = {key: kinds for kinds, keys in _BY_KEY.items() for key in keys.split()}
_CROSSED = 3
"""How many models' decisions are crossed with those of the first at a time."""


def kinds_of(metric: Metric, plan: Plan) -> tuple[str, ...]:
    """The signals that a metric moves with. It is given the widest of their factors."""
    if plan.task.outcome == "labels":
        return labels.kinds_of(metric)
    if metric.signal:
        return (metric.key,)
    if metric.key in _KINDS:
        return _KINDS[metric.key]
    if plan.task.outcome == "amount":
        return ("relative",) if metric.unit == "percent" else ("relative", "absolute")
    if metric.basis in ("ranks", "class_ranks", "class_pairs"):
        return ("rank",)
    return ("loss",) if metric.needs == "probability" else _DECISIONS


class Signals:
    """The signals of some models of the same cases, each of which is worked out on `rows`.

    `wanted` pairs a model's number with a kind.
    """

    def __init__(
        self, subjects: Sequence[Subject], wanted: set[tuple[int, str]], plan: Plan
    ) -> None:
        self._declared = {m.key: m.signal for m in plan.metrics if m.signal}
        event = event_of(subjects[0].rows, plan.k, plan.task.ordered)
        self._placements = {
            i: Placements.of(subject.rows, event, f"{i}:placement")
            for i, subject in enumerate(subjects)
            if (i, "rank") in wanted
        }
        self._decisions: dict[int, Decisions] = {}
        coded = [placements.codes for placements in self._placements.values()]
        deciding = sorted({i for i, kind in wanted if kind in OF_DECISIONS})
        while waiting := [i for i in deciding if i not in self._decisions]:
            models = [0, *[i for i in waiting if i > 0][:_CROSSED]]
            decisions = Decisions.of({i: subjects[i] for i in models}, event, f"{models[-1]}:calls")
            self._decisions = dict.fromkeys(models, decisions) | self._decisions
            coded.append(decisions.codes)

        shared = [*DESIGN, *(division.column for division in plan.divisions)]
        forecasts = [subject.on(_with_forecast(subject.rows)) for subject in subjects]
        own = sorted({name for f in self._declared.values() for name in parameters(f)} - {"y"})
        of_steps = ["prediction", "ranked_distance"] if plan.task.ordered else []
        rows = side_by_side(forecasts, shared, "said", "hit", "distance", *COUNTS, *of_steps, *own)
        rows = rows.beside(*coded)
        self.with_errors = [i for i in range(len(subjects)) if f"{i}:said" in rows]
        self.rows = rows.with_columns(**{f"{i}:error": _error(rows, i) for i in self.with_errors})
        self._errors = [_Errors(self.rows, i) for i in range(len(subjects))]

    def of(self, model: int, paired: bool, kind: str) -> Signal:
        """A model's signal or, if `paired`, its difference from that of the first model."""
        if kind not in OF_DECISIONS:
            signal = self._by_row(model, kind)
            return signal - self._by_row(0, kind) if paired else signal
        decisions = self._decisions[model]
        values = decisions.signal(model, kind)
        return Scores(decisions.classes, values - decisions.signal(0, kind) if paired else values)

    def foreseen(self, model: int, paired: bool, kind: str) -> pl.Expr | None:
        """The part of that signal that is the target's own course, if a model saw any."""
        own, first = self._errors[model], self._errors[0]
        if not paired:
            return own.foreseen(kind, own)
        of_own, of_first = own.foreseen(kind, first), first.foreseen(kind, own)
        if of_first is None:
            return of_own
        return -of_first if of_own is None else of_own - of_first

    def _by_row(self, model: int, kind: str) -> pl.Expr:
        if kind in labels.RATIOS:
            return labels.signal(self.rows, model, kind)
        if signal := self._declared.get(kind):
            own: pl.Expr = bind(signal, lambda name: pl.col(_of_model(model, name)))
            return _filled(self.rows, own.cast(pl.Float64))
        if kind == "rank":
            return self._placements[model].signal
        if kind == "ranked":
            return pl.col(f"{model}:ranked_distance")
        if kind in ("steps", "signed steps", "agreement"):
            return _of_steps(kind, self.rows, model)
        return self._errors[model].signal(kind)


def _of_steps(kind: str, rows: Rows, model: int) -> pl.Expr:
    """The signals of classes that have an order."""
    y, said = pl.col("y").cast(pl.Float64), pl.col(f"{model}:prediction").cast(pl.Float64)
    if kind == "agreement":
        return (y - mean_of(rows, y)) * (said - mean_of(rows, said))
    return (said - y).abs() if kind == "steps" else said - y


def _of_model(model: int, column: str) -> str:
    return column if column == "y" else f"{model}:{column}"


def _filled(rows: Rows, signal: pl.Expr) -> pl.Expr:
    """A row that a metric leaves out moves it no more than one at the mean would."""
    if (known := mean_of(rows, signal.is_not_null())) == 1:
        return signal
    return signal.fill_null(mean_of(rows, signal.fill_null(0)) / known if known else 0.0)


def _with_forecast(rows: Rows) -> Rows:
    """With any amount or probability that the model `said`, and whether the latter was a `hit`."""
    if rows.schema["y"].is_float():
        return rows.with_columns(said="prediction")
    if "p" not in rows and "top_p" not in rows:
        return rows
    hit, stated = forecast(rows)
    return rows.with_columns(said=stated, hit=hit)


def _error(rows: Rows, model: int) -> pl.Expr:
    said = pl.col(f"{model}:said").cast(pl.Float64)
    if f"{model}:hit" in rows:
        return binary.error(pl.col(f"{model}:hit"), said)
    return said - pl.col("y")


class _Errors:
    """The signals that follow from the size of a model's errors."""

    def __init__(self, rows: Rows, model: int) -> None:
        self._rows, self._distance = rows, f"{model}:distance"
        self._is_amount = rows.schema["y"].is_float()
        self._said, self._error = pl.col(f"{model}:said"), pl.col(f"{model}:error")
        self._means: dict[str, tuple[float, float]] = {}

    def signal(self, kind: str) -> pl.Expr:
        if kind == "loss" and self._distance in self._rows:
            return pl.col(self._distance)
        if kind in ("fit", "wape"):
            top, bottom = self._ratio(kind, pl.col("y"))
            of_top, of_bottom = self._means_of(kind)
            return (top - of_top / of_bottom * bottom) / of_bottom
        return _of_error(kind, pl.col("y"), self._said, self._error)

    def foreseen(self, kind: str, by: Self) -> pl.Expr | None:
        """The part of a signal that is the target's own course, as far as the model `by` saw it.

        A season or a trend that was forecast is no noise, however smoothly it runs.
        """
        if kind in ("fit", "wape"):
            _, bottom = self._ratio(kind, by._said)
            of_top, of_bottom = self._means_of(kind)
            return -of_top / of_bottom * bottom / of_bottom
        if self._is_amount and by is not self and self._is_constant:
            return _of_error(kind, by._said, self._said, self._said - by._said)
        return None

    def _ratio(self, kind: str, y: pl.Expr) -> tuple[pl.Expr, pl.Expr]:
        """The terms whose means make the relative squared error, or the WAPE."""
        if kind == "fit":
            return self._error**2, (y - self._mean_target) ** 2
        return self._error.abs(), y.abs()

    def _means_of(self, kind: str) -> tuple[float, float]:
        if kind not in self._means:
            top, bottom = (mean_of(self._rows, term) for term in self._ratio(kind, pl.col("y")))
            self._means[kind] = top, bottom or 1
        return self._means[kind]

    @cached_property
    def _mean_target(self) -> float:
        return mean_of(self._rows, pl.col("y"))

    @cached_property
    def _is_constant(self) -> bool:
        lowest, highest = self._rows.extremes(self._said)
        return bool(lowest == highest)


def _of_error(kind: str, y: pl.Expr, said: pl.Expr, error: pl.Expr) -> pl.Expr:
    if kind == "relative":
        size = y.abs() + said.abs()
        return error.abs() / pl.when(size > 0).then(size).otherwise(1.0)
    if kind == "mape":
        return error.abs() / y.abs()
    if kind == "absolute":
        return error.abs()
    return error**2 if kind == "loss" else error
