"""Measure the dependence of each signal that some models' metrics and comparisons move with."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from evalreport.measure.kernels.work import Floats
from evalreport.measure.plan import Plan
from evalreport.measure.serial.dependence import Dependence, Series
from evalreport.measure.serial.signals import OF_DECISIONS, Signals, decisions, kinds_of
from evalreport.measure.subjects import Subject
from evalreport.metrics import Metric

Widening = dict[Metric, Dependence]


@dataclass
class _Search:
    """The kinds of signal that some metrics move with, and the dependence found in them so far."""

    kinds: dict[Metric, tuple[str, ...]]
    suspected: bool
    found: dict[str, Dependence] = field(default_factory=dict)

    @property
    def missing(self) -> set[str]:
        return {kind for kinds in self.kinds.values() for kind in kinds} - self.found.keys()

    def widening(self) -> Widening:
        return {
            metric: Dependence.widest([self.found[kind] for kind in kinds])
            for metric, kinds in self.kinds.items()
        }


@dataclass(frozen=True)
class _Model:
    """One model, `alone` and `beside` the first."""

    signals: Signals
    alone: _Search
    beside: _Search

    @property
    def missing(self) -> set[str]:
        return self.alone.missing | self.beside.missing


def widenings(subjects: Sequence[Subject], plan: Plan) -> list[tuple[Widening, Widening]]:
    """For each of some models of the same rows: each metric's dependence, by place.

    The second of a pair is that of the model's difference from the first model.
    """
    if not plan.intervals or "day" not in subjects[0].frame.columns:
        return [({}, {}) for _ in subjects]
    series = Series(subjects[0].frame, plan.divisions)
    uncertain = tuple(metric for metric in plan.metrics + plan.per_class if metric.scale)
    signals = [Signals(subject.frame) for subject in subjects]
    # Threads would gain little here, and each would hold several signals of all the rows.
    errors = [_of_errors(series, own) for own in signals]
    models = []
    for i, subject in enumerate(subjects):
        able = subject.able(uncertain)
        compared = [m for m in subjects[0].able(plan.metrics) if i and m.better and m in able]
        alone = _Search({m: kinds_of(m, plan) for m in able}, errors[i].found, {"level": errors[i]})
        beside = _Search({m: alone.kinds[m] for m in compared}, errors[i].found or errors[0].found)
        models.append(_Model(signals[i], alone, beside))
        _of_decisions(series, signals[0], models[-1])
    # One kind at a time, so that the first model's signal is made once and not held for long.
    for kind in sorted(set().union(*(model.missing for model in models))):
        shared = any(kind in model.beside.missing for model in models)
        of_first = signals[0].of(kind) if shared else None
        for model in models:
            _of_rows(series, kind, signals[0], of_first, model)
    return [(model.alone.widening(), model.beside.widening()) for model in models]


def _of_errors(series: Series, own: Signals) -> Dependence:
    if own.is_amount or {"p", "top_p"} & set(own.rows.columns):
        return series.dependence(own.of("level"))
    return Dependence.none(series.places)


def _of_decisions(series: Series, first: Signals, model: _Model) -> None:
    if not model.missing & OF_DECISIONS:
        return
    codes, own, other = decisions(model.signals, first)
    states, alone, beside = series.states(codes, own.count), model.alone, model.beside
    for kind in alone.missing & OF_DECISIONS:
        alone.found[kind] = series.dependence(own.of(kind), alone.suspected, states=states)
    for kind in beside.missing & OF_DECISIONS:
        signal = own.of(kind) - other.of(kind)
        beside.found[kind] = series.dependence(signal, beside.suspected, states=states)


@np.errstate(all="ignore")
def _of_rows(
    series: Series, kind: str, first: Signals, of_first: Floats | None, model: _Model
) -> None:
    if kind not in model.missing:
        return
    own = model.signals

    def measure(search: _Search, signal: Floats, foreseen: Floats | float) -> None:
        if np.isscalar(foreseen):
            search.found[kind] = series.dependence(signal, search.suspected)
            return
        rest = signal - foreseen
        share = np.fmin(own.spread(rest) / own.spread(signal), 1)
        search.found[kind] = series.dependence(rest, search.suspected).diluted(share)

    signal = of_first if own is first and of_first is not None else own.of(kind)
    if kind in model.alone.missing:
        measure(model.alone, signal, own.foreseen(kind, own))
    if kind in model.beside.missing and of_first is not None:
        foreseen = own.foreseen(kind, first) - first.foreseen(kind, own)
        measure(model.beside, signal - of_first, foreseen)
