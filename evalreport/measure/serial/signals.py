"""The few signals whose dependence in time stands for that of all the metrics.

A signal is about each row's influence on one family of metrics. Its scale does not matter, but is
the same for every model, so that the difference of two stands for a comparison.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, chain
from typing import Self

import numpy as np
import polars as pl

from evalreport.engine import Rows, in_memory
from evalreport.engine.divisions import WHOLE, Division, Floats, Ints
from evalreport.engine.ordering import Ordering
from evalreport.engine.totals import Sums, add_up
from evalreport.measure.estimators.calibration import forecast
from evalreport.measure.plan import Plan
from evalreport.measure.serial.grid import Scores, Signal
from evalreport.measure.subjects import DESIGN, Subject, side_by_side
from evalreport.measure.tables.bands import Bands
from evalreport.metrics import Metric

OF_DECISIONS = frozenset({"target", "wrong", "sensitivity", "specificity", "precision", "npv"})
"""The kinds that follow from the event and a model's call."""

_DECISIONS = ("wrong", "sensitivity", "precision")
_BY_KEY = {
    ("level",): "observed_expected bias calibration_intercept ece",
    ("target",): "prevalence",
    ("wrong",): "accuracy misclassification_rate top_2_accuracy recall_weighted",
    ("sensitivity",): "sensitivity",
    ("specificity",): "specificity",
    ("precision",): "precision",
    ("npv",): "npv",
    ("rank", "target"): "average_precision pr_auc_trapezoid average_precision_macro tau_a",
    ("rank", "loss"): "calibration_slope",
    ("loss",): "mse rmse",
    ("absolute",): "mae median_ae",
    ("fit",): "rse r2",
    ("wape",): "wape",
    ("mape",): "mape",
}
_KINDS = {key: kinds for kinds, keys in _BY_KEY.items() for key in keys.split()}
_RANK_BANDS, _RANK_SAMPLE = 32, 50_000
_CALLS = _PASSED, _FLAGGED, _CONFUSED = range(3)
"""A model's calls: no event, the event, and one of the other classes taken for another."""


def kinds_of(metric: Metric, plan: Plan) -> tuple[str, ...]:
    """The signals that a metric moves with. It is given the widest of their factors."""
    if metric.key in _KINDS:
        return _KINDS[metric.key]
    if plan.task.name == "regression":
        return ("relative",) if metric.unit == "percent" else ("relative", "absolute")
    if metric.basis in ("ranks", "class_ranks", "class_pairs"):
        return ("rank",)
    return ("loss",) if metric.needs == "probability" else _DECISIONS


class Signals:
    """The signals of some models of the same cases, each of which is worked out on `rows`.

    `wanted` pairs a model's number with a kind. With several classes, the commonest is the event.
    """

    def __init__(
        self, subjects: Sequence[Subject], wanted: set[tuple[int, str]], plan: Plan
    ) -> None:
        event = _event(subjects[0].rows, plan.k)
        self._placements: dict[int, Floats] = {}
        prepared = []
        for i, subject in enumerate(subjects):
            rows = _with_error(subject.rows)
            if (i, "rank") in wanted:
                cells, self._placements[i] = _placements(rows, event)
                rows = rows.beside(cells)
            prepared.append(subject.on(rows))
        shared = [*DESIGN, *(division.column for division in plan.divisions)]
        rows = side_by_side(prepared, shared, "prediction", "error", "distance", "placement")
        self.with_errors = [i for i in range(len(subjects)) if f"{i}:error" in rows]
        self._errors = [_Errors(rows, i) for i in range(len(subjects))]

        deciding = {i for i, kind in wanted if kind in OF_DECISIONS}
        # Each model is paired with the first, whose own decisions are then among any pair's.
        paired = sorted(deciding - {0} or deciding)
        self._decisions = {i: _Decisions.of(rows, i, event) for i in paired}
        self.rows = rows.beside(*(pair.rows for pair in self._decisions.values()))

    def of(self, model: int, paired: bool, kind: str) -> Signal:
        """A model's signal or, if `paired`, its difference from that of the first model."""
        if kind not in OF_DECISIONS:
            signal = self._by_row(model, kind)
            return signal - self._by_row(0, kind) if paired else signal
        pair = self._decisions[model or min(self._decisions)]
        own, first = pair.signals(kind)
        if paired:
            return Scores(pair.states, own - first)
        return Scores(pair.states, own if model else first)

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
        if kind == "rank":
            placements = self._placements[model]
            return Division(f"{model}:placement", len(placements)).look_up(placements)
        return self._errors[model].signal(kind)


def _event(rows: Rows, k: int) -> pl.Expr:
    """The value of `y` that counts as the event, if it holds classes."""
    if rows.schema["y"].is_integer():
        return pl.lit(int(_weights(rows, Division("y", k)).argmax()))
    return pl.lit(True)


def _weights(rows: Rows, division: Division) -> Floats:
    return add_up(rows, [division], Sums({"weight": (pl.lit(True), "sum")}))["weight"]


def _with_error(rows: Rows) -> Rows:
    if rows.schema["y"].is_float():
        return rows.with_columns(error=pl.col("prediction") - pl.col("y"))
    if "p" not in rows and "top_p" not in rows:
        return rows
    hit, stated = forecast(rows)
    return rows.with_columns(error=pl.when(hit).then(1.0).otherwise(0.0) - stated.cast(pl.Float64))


class _Errors:
    """The signals that follow from the size of a model's errors."""

    def __init__(self, rows: Rows, model: int) -> None:
        self._rows, self._model = rows, model
        self._said, self._error = pl.col(f"{model}:prediction"), pl.col(f"{model}:error")

    def signal(self, kind: str) -> pl.Expr:
        y, error = pl.col("y"), self._error
        if kind == "loss" and f"{self._model}:distance" in self._rows:
            return pl.col(f"{self._model}:distance")
        if kind in ("fit", "wape"):
            top, bottom = self._ratio(kind, y, error)
            of_top, of_bottom = self._means[kind]
            return (top - of_top / of_bottom * bottom) / of_bottom
        return _of_error(kind, y, self._said, error)

    def foreseen(self, kind: str, by: Self) -> pl.Expr | None:
        """The part of a signal that is the target's own course, as far as the model `by` saw it.

        A season or a trend that was forecast is no noise, however smoothly it runs.
        """
        if kind in ("fit", "wape"):
            _, bottom = self._ratio(kind, by._said, self._error)
            of_top, of_bottom = self._means[kind]
            return -of_top / of_bottom * bottom / of_bottom
        if self._rows.schema["y"].is_float() and by is not self and self._is_constant:
            return _of_error(kind, by._said, self._said, self._said - by._said)
        return None

    def _ratio(self, kind: str, y: pl.Expr, error: pl.Expr) -> tuple[pl.Expr, pl.Expr]:
        """The terms whose means make the relative squared error, or the WAPE."""
        if kind == "fit":
            return error**2, (y - self._mean_target) ** 2
        return error.abs(), y.abs()

    @cached_property
    def _mean_target(self) -> float:
        return self._means_of(pl.col("y"))[0]

    @cached_property
    def _means(self) -> dict[str, tuple[float, float]]:
        terms = (self._ratio(kind, pl.col("y"), self._error) for kind in ("fit", "wape"))
        loss, spread, absolute, size = self._means_of(*chain.from_iterable(terms))
        return {"fit": (loss, spread or 1), "wape": (absolute, size or 1)}

    def _means_of(self, *values: pl.Expr) -> list[float]:
        terms = {str(i): (value, "sum") for i, value in enumerate(values)}
        sums = add_up(self._rows, [WHOLE], Sums(terms | {"weight": (pl.lit(True), "sum")}))
        return [float(sums[name][0]) / float(sums["weight"][0]) for name in terms]

    @cached_property
    def _is_constant(self) -> bool:
        ends = self._rows.select(self._said.min().append(self._said.max())).collect()
        return ends.drop_nulls().n_unique() == 1


def _of_error(kind: str, y: pl.Expr, said: pl.Expr, error: pl.Expr) -> pl.Expr:
    if kind == "relative":
        size = y.abs() + said.abs()
        return error.abs() / pl.when(size > 0).then(size).otherwise(1.0)
    if kind == "mape":
        return error.abs() / y.abs()
    if kind == "absolute":
        return error.abs()
    return error**2 if kind == "loss" else error


def _placements(rows: Rows, event: pl.Expr) -> tuple[Rows, Floats]:
    """The influence on AUC of a score that is rounded to bands: each row's code, and its value."""
    score = pl.col("score" if "score" in rows else f"p{pl.select(event).item()}")
    shares = np.arange(1, _RANK_BANDS) / _RANK_BANDS
    sample = in_memory(_thinned(rows.only(["w"], score=score), _RANK_SAMPLE))
    bands = Bands(np.unique(Ordering.of(sample, "score").quantiles(shares)))
    code = bands.code(score) + pl.when(pl.col("y") == event).then(_RANK_BANDS).otherwise(0)
    codes = rows.select(placement=code.cast(pl.UInt8)).stored()
    weights = _weights(rows.beside(codes), Division("placement", 2 * _RANK_BANDS)).reshape(2, -1)
    sizes = np.maximum(weights.sum(axis=1, keepdims=True), 1e-300)
    others, events = (weights.cumsum(axis=1) - weights / 2) / sizes
    placements = np.array([1 - events, others]) - weights[1] @ others / sizes[1]
    return codes, (placements * (weights > 0) * sizes.sum() / sizes).ravel()


def _thinned(rows: Rows, most: int) -> pl.DataFrame:
    """Rows at even steps, which are the same ones however the table is partitioned."""
    heights = rows.select(pl.len()).collect().to_series()
    *firsts, count = accumulate(heights, initial=0)
    step = count // most + 1
    return rows.map_numbered(lambda part, i: part.gather_every(step, -firsts[i] % step)).collect()


@dataclass(frozen=True)
class _Decisions:
    """The rows' `states`, which cross the event with the calls of a model and of the first."""

    rows: Rows
    states: Division
    weights: Floats

    @classmethod
    def of(cls, rows: Rows, model: int, event: pl.Expr) -> Self:
        y = pl.col("y")
        code = pl.when(y == event).then(1).otherwise(0)
        for column in (f"{model}:prediction", "0:prediction"):
            code = code * len(_CALLS)
            if column in rows:
                said = pl.col(column)
                call = pl.when(said == event).then(_FLAGGED).when(said != y, y != event)
                code = code + call.then(_CONFUSED).otherwise(_PASSED)
        states = Division(f"{model}:state", 2 * len(_CALLS) ** 2)
        codes = rows.select(code.cast(pl.UInt8).alias(f"{model}:state")).stored()
        return cls(codes, states, _weights(rows.beside(codes), states))

    def signals(self, kind: str) -> tuple[Floats, Floats]:
        """Each state's signal for the model, and for the first."""
        event, own, first = np.indices((2, len(_CALLS), len(_CALLS))).reshape(3, -1)
        return self._signal(kind, event == 1, own), self._signal(kind, event == 1, first)

    def _signal(self, kind: str, event: Ints, call: Ints) -> Floats:
        flagged = call == _FLAGGED
        if kind == "target":
            return event.astype(np.float64)
        if kind == "wrong":
            return np.asarray((flagged != event) | (call == _CONFUSED), np.float64)
        hits, among = {
            "sensitivity": (flagged, event),
            "specificity": (~flagged, ~event),
            "precision": (event, flagged),
            "npv": (~event, ~flagged),
        }[kind]
        # The influence on the share of hits.
        shares = self.weights / self.weights.sum()
        size = shares[among].sum() or 1
        return np.asarray(among * (hits - shares[hits & among].sum() / size) / size)
