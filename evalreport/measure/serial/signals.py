"""The few signals whose dependence in time stands for that of all the metrics.

A signal is about each row's influence on one family of metrics. Its scale does not matter, but is
the same for every model, so that the difference of two stands for a comparison.
"""

from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from evalreport.measure.estimators.calibration import old_forecast
from evalreport.measure.kernels.tally import Ordered
from evalreport.measure.kernels.work import (
    Floats,
    Ints,
    gather,
    squared_weights_of,
    weigh,
    weights_of,
)
from evalreport.measure.plan import Plan
from evalreport.measure.tables.bands import Bands
from evalreport.metrics import Metric

OF_DECISIONS = frozenset({"target", "wrong", "sensitivity", "specificity", "precision", "npv"})
"""The kinds that `Decisions` gives. `Signals` gives the others."""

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
_RANK_BANDS = 32
_PASSED, _FLAGGED, _CONFUSED = range(3)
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


class _Weighted:
    """Some signals, each a method, with a value for each of the weights `w`."""

    w: Floats | None

    @np.errstate(all="ignore")
    def of(self, kind: str) -> Floats:
        return np.asarray(getattr(self, kind)())

    def _mean(self, values: Floats) -> float:
        return float(np.average(values, weights=self.w))

    def _ratio(self, top: Floats, bottom: Floats) -> Floats:
        """The influence on the ratio of two means."""
        size = self._mean(bottom) or 1
        return np.asarray((top - self._mean(top) / size * bottom) / size)


class Signals(_Weighted):
    """One model's signals, by row. With several classes, the commonest is the event."""

    def __init__(self, rows: pl.DataFrame) -> None:
        self.rows, self.w, self.y = rows, weights_of(rows), rows["y"].to_numpy()
        self.is_amount = rows["y"].dtype.is_float()

    def spread(self, signal: Floats) -> Floats:
        """The variance of a signal's total over independent rows, up to a constant factor."""
        squares = (signal - self._mean(signal)) ** 2
        return np.asarray(np.average(squares, weights=squared_weights_of(self.rows)))

    @cached_property
    def _label(self) -> int:
        return 1 if self.y.dtype == np.bool_ else int(np.bincount(self.y, self.w).argmax())

    @cached_property
    def event(self) -> Floats:
        return np.asarray(self.y == self._label)

    @cached_property
    def _said(self) -> Floats:
        return self.rows["prediction"].to_numpy()

    @cached_property
    def call(self) -> Ints:
        """What the model made of each row."""
        if "prediction" not in self.rows.columns:
            return np.full(len(self.y), _PASSED, np.uint8)
        call = np.asarray(self._said == self._label).astype(np.uint8)
        call[(self._said != self.y) & ~self.event & (call == _PASSED)] = _CONFUSED
        return call

    def level(self) -> Floats:
        if self.is_amount:
            return np.asarray(self._said - self.y)
        hit, stated = old_forecast(self.rows)
        return np.asarray(np.subtract(hit.to_numpy(), stated.to_numpy(), dtype=np.float64))

    def loss(self) -> Floats:
        if "distance" in self.rows.columns:
            return self.rows["distance"].to_numpy()
        return self.level() ** 2

    def rank(self) -> Floats:
        """The influence on AUC, of a score that is rounded to bands."""
        score = self.rows["score" if "score" in self.rows.columns else f"p{self._label}"]
        every = len(score) // 50_000 + 1
        sample = score.to_numpy()[::every]
        shares = np.arange(1, _RANK_BANDS) / _RANK_BANDS
        edges = np.unique(
            Ordered.of(sample, None if self.w is None else self.w[::every]).quantiles(shares)
        )
        cell = Bands(edges).codes(score).to_numpy() + self.event * np.uint8(_RANK_BANDS)
        weights = weigh(cell, self.w, 2 * _RANK_BANDS).reshape(2, -1)
        sizes = np.maximum(weights.sum(axis=1, keepdims=True), 1e-300)
        others, events = (weights.cumsum(axis=1) - weights / 2) / sizes
        placements = np.array([1 - events, others]) - weights[1] @ others / sizes[1]
        return gather((placements * (weights > 0) * sizes.sum() / sizes).ravel(), cell)

    def absolute(self) -> Floats:
        return np.abs(self.level())

    def relative(self) -> Floats:
        size = np.abs(self.y) + np.abs(self._said)
        return np.asarray(self.absolute() / np.where(size > 0, size, 1))

    def mape(self) -> Floats:
        return np.asarray(self.absolute() / np.abs(self.y))

    def fit(self) -> Floats:
        return self._ratio(self.loss(), (self.y - self._mean(self.y)) ** 2)

    def wape(self) -> Floats:
        return self._ratio(self.absolute(), np.abs(self.y))

    def foreseen(self, kind: str, by: Self) -> Floats | float:
        """The part of a signal that is the target's own course, as far as the model `by` saw it.

        A season or a trend that was forecast is no noise, however smoothly it runs.
        """
        if kind == "fit":
            mean = self._mean(self.y)
            spread = self._mean((self.y - mean) ** 2) or 1
            return np.asarray(-self._mean(self.loss()) / spread * (by._said - mean) ** 2 / spread)
        if kind == "wape":
            size = self._mean(np.abs(self.y)) or 1
            return np.asarray(-self._mean(self.absolute()) / size * np.abs(by._said) / size)
        if self.is_amount and by is not self and self._said.min() == self._said.max():
            return Signals(self.rows.with_columns(y=by._said)).of(kind)
        return 0.0


class Decisions(_Weighted):
    """The signals that follow from the event and a model's call, by state of the rows."""

    def __init__(self, event: Ints, call: Ints, w: Floats) -> None:
        self.count, self.w = len(w), w
        self._event, self._flagged, self._confused = event == 1, call == _FLAGGED, call == _CONFUSED

    def _share(self, hits: Floats, among: Floats) -> Floats:
        return self._ratio(hits & among, among)

    def target(self) -> Floats:
        return np.asarray(self._event, np.float64)

    def wrong(self) -> Floats:
        return np.asarray((self._flagged != self._event) | self._confused, np.float64)

    def sensitivity(self) -> Floats:
        return self._share(self._flagged, self._event)

    def specificity(self) -> Floats:
        return self._share(~self._flagged, ~self._event)

    def precision(self) -> Floats:
        return self._share(self._event, self._flagged)

    def npv(self) -> Floats:
        return self._share(~self._event, ~self._flagged)


def decisions(own: Signals, other: Signals) -> tuple[Ints, Decisions, Decisions]:
    """Each row's state, which is its event and the two models' calls, and each model's signals."""
    calls = 2 if own.y.dtype == np.bool_ else 3
    codes = (own.event.astype(np.uint8) * calls + own.call) * calls + other.call
    event, own_call, other_call = np.indices((2, calls, calls)).reshape(3, -1)
    w = weigh(codes, own.w, len(event))
    return codes, Decisions(event, own_call, w), Decisions(event, other_call, w)
