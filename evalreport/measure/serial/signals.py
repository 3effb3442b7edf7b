"""The few signals whose dependence in time stands for that of all the metrics.

A signal is about each row's influence on one family of metrics. Its scale does not matter, but is
the same for every model, so that the difference of two stands for a comparison.
"""

from collections.abc import Sequence
from functools import cache, cached_property
from typing import Self

import numpy as np
import polars as pl

from evalreport.measure.estimators.calibration import forecast
from evalreport.measure.kernels.tally import Ordered
from evalreport.measure.kernels.work import Floats, parallel, squared_weights_of, weights_of
from evalreport.measure.plan import Plan
from evalreport.measure.serial.dependence import Dependence, Series
from evalreport.measure.subjects import Subject
from evalreport.measure.tables.bands import Bands
from evalreport.metrics import Metric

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


def kinds_of(metric: Metric, plan: Plan) -> tuple[str, ...]:
    """The signals that a metric moves with. It is given the widest of their factors."""
    if metric.key in _KINDS:
        return _KINDS[metric.key]
    if plan.task.name == "regression":
        return ("relative",) if metric.unit == "percent" else ("relative", "absolute")
    if metric.basis in ("ranks", "class_ranks", "class_pairs"):
        return ("rank",)
    return ("loss",) if metric.needs == "probability" else _DECISIONS


class _Signals:
    """One model's signals, each a method. With several classes, the commonest is the event."""

    def __init__(self, rows: pl.DataFrame) -> None:
        self.rows, self.w, self.y = rows, weights_of(rows), rows["y"].to_numpy()
        self.is_amount = rows["y"].dtype.is_float()

    def of(self, kind: str) -> Floats:
        return np.asarray(getattr(self, kind)())

    def spread(self, signal: Floats) -> Floats:
        """The variance of a signal's total over independent rows, up to a constant factor."""
        squares = (signal - self._mean(signal)) ** 2
        return np.asarray(np.average(squares, weights=squared_weights_of(self.rows)))

    def _mean(self, values: Floats) -> float:
        return float(np.average(values, weights=self.w))

    @cached_property
    def _label(self) -> int:
        return 1 if self.y.dtype == np.bool_ else int(np.bincount(self.y, self.w).argmax())

    @cached_property
    def _event(self) -> Floats:
        return np.asarray(self.y == self._label)

    @cached_property
    def _said(self) -> Floats:
        return self.rows["prediction"].to_numpy()

    @cached_property
    def _flagged(self) -> Floats:
        return np.asarray(self._said == self._label)

    def _ratio(self, top: Floats, bottom: Floats) -> Floats:
        """The influence on the ratio of two means."""
        size = self._mean(bottom) or 1
        return np.asarray((top - self._mean(top) / size * bottom) / size)

    def _share(self, hits: Floats, among: Floats) -> Floats:
        return self._ratio(hits & among, among)

    def level(self) -> Floats:
        if self.is_amount:
            return np.asarray(self._said - self.y)
        hit, stated = forecast(self.rows)
        return np.asarray(np.subtract(hit.to_numpy(), stated.to_numpy(), dtype=np.float64))

    def loss(self) -> Floats:
        if "distance" in self.rows.columns:
            return self.rows["distance"].to_numpy()
        return self.level() ** 2

    def target(self) -> Floats:
        return self._event.astype(np.float64)

    def wrong(self) -> Floats:
        return np.asarray(self._said != self.y, np.float64)

    def sensitivity(self) -> Floats:
        return self._share(self._flagged, self._event)

    def specificity(self) -> Floats:
        return self._share(~self._flagged, ~self._event)

    def precision(self) -> Floats:
        return self._share(self._event, self._flagged)

    def npv(self) -> Floats:
        return self._share(~self._event, ~self._flagged)

    def rank(self) -> Floats:
        """The influence on AUC, of a score that is rounded to bands."""
        score = self.rows["score" if "score" in self.rows.columns else f"p{self._label}"]
        every = len(score) // 50_000 + 1
        sample = score.to_numpy()[::every]
        shares = np.arange(1, _RANK_BANDS) / _RANK_BANDS
        edges = np.unique(
            Ordered.of(sample, None if self.w is None else self.w[::every]).quantiles(shares)
        )
        cell = Bands(edges).codes(score).to_numpy() + self._event * _RANK_BANDS
        weights = np.bincount(cell, self.w, 2 * _RANK_BANDS).reshape(2, -1)
        sizes = np.maximum(weights.sum(axis=1, keepdims=True), 1e-300)
        others, events = (weights.cumsum(axis=1) - weights / 2) / sizes
        placements = np.array([1 - events, others]) - weights[1] @ others / sizes[1]
        return np.asarray((placements * (weights > 0) * sizes.sum() / sizes).ravel()[cell])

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
            return _Signals(self.rows.with_columns(y=by._said)).of(kind)
        return 0.0


Widening = dict[Metric, Dependence]


def widenings(subjects: Sequence[Subject], plan: Plan) -> list[tuple[Widening, Widening]]:
    """For each of some models of the same rows: each metric's dependence, by place.

    The second of a pair is that of the model's difference from the first model.
    """
    if not plan.intervals or "day" not in subjects[0].rows.columns:
        return [({}, {}) for _ in subjects]
    series = Series(subjects[0].rows, plan.divisions)
    uncertain = tuple(metric for metric in plan.metrics + plan.per_class if metric.scale)
    signals = [_Signals(subject.rows) for subject in subjects]

    def measured(kind: str, own: _Signals, other: _Signals | None, suspected: bool) -> Dependence:
        with np.errstate(all="ignore"):
            signal, foreseen = own.of(kind), own.foreseen(kind, other or own)
            if other:
                signal, foreseen = signal - other.of(kind), foreseen - other.foreseen(kind, own)
            if np.isscalar(foreseen):
                return series.dependence(signal, suspected)
            rest = signal - foreseen
            return series.dependence(rest, suspected).diluted(
                np.fmin(own.spread(rest) / own.spread(signal), 1)
            )

    def of_errors(own: _Signals) -> Dependence:
        if own.is_amount or {"p", "top_p"} & set(own.rows.columns):
            return measured("level", own, None, False)
        return Dependence.none(series.places)

    errors = list(parallel(of_errors, signals))

    def of_model(i: int) -> tuple[Widening, Widening]:
        @cache
        def alone(kind: str) -> Dependence:
            return (
                errors[i] if kind == "level" else measured(kind, signals[i], None, errors[i].found)
            )

        @cache
        def beside(kind: str) -> Dependence:
            return measured(kind, signals[i], signals[0], errors[i].found or errors[0].found)

        able = subjects[i].able(uncertain)
        compared = [m for m in subjects[0].able(plan.metrics) if i and m.better and m in able]
        return (
            {m: Dependence.widest([*map(alone, kinds_of(m, plan))]) for m in able},
            {m: Dependence.widest([*map(beside, kinds_of(m, plan))]) for m in compared},
        )

    return list(parallel(of_model, range(len(subjects))))
