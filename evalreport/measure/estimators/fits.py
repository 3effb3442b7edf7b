"""Run the estimators that work on batches, and turn their influences into variances."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, repeat

import numpy as np
import polars as pl

from evalreport.engine.divisions import WHOLE, Division
from evalreport.measure.estimators.calibration import estimate_bins
from evalreport.measure.estimators.class_ranks import estimate_class_ranks
from evalreport.measure.estimators.classes import estimate_classes
from evalreport.measure.estimators.delta import Extra
from evalreport.measure.estimators.median import estimate_median
from evalreport.measure.estimators.ranks import estimate_ranks
from evalreport.measure.estimators.recalibration import estimate_fit
from evalreport.measure.kernels.batches import Batch, Fit, Influences, batches
from evalreport.measure.kernels.work import Floats, parallel, spans
from evalreport.measure.plan import Plan
from evalreport.measure.subjects import Subject
from evalreport.metrics import Metric
from evalreport.metrics.declare import Basis

_ESTIMATORS: dict[Basis, Callable[[Batch, pl.DataFrame, Sequence[Metric], Plan], Fit]] = {
    "ranks": estimate_ranks,
    "class_ranks": estimate_class_ranks,
    "class_pairs": estimate_class_ranks,
    "classes": estimate_classes,
    "bins": estimate_bins,
    "fit": estimate_fit,
    "median": estimate_median,
}
_MAX_CLASS_CELLS = 200_000
_ROWS_HELD = 30_000_000
_CANCELLED = 1e-20

_Job = tuple[Metric, ...]
"""The metrics that one estimator gives."""


@dataclass(frozen=True)
class Part:
    """Some metrics of one model, with the totals and extras that they need, by place."""

    metrics: Sequence[Metric]
    columns: dict[str, Floats]


def estimate_fits(subjects: Sequence[Subject], plan: Plan) -> list[list[Part]]:
    """For each of some models of the same rows, every metric that is not a formula of sums."""
    found: list[list[Part]] = [[] for _ in subjects]
    wanted = [metric for metric in plan.metrics + plan.per_class if metric.basis != "sums"]

    # The largest batches go first, so that the threads finish together.
    scopes = sorted(dict.fromkeys(map(plan.divisions_for, wanted)), key=len)
    rows = subjects[0].frame

    def work(keep: Callable[[Division], bool]) -> Iterator[tuple[Batch, list[_Job]]]:
        for divisions in scopes:
            scope = [metric for metric in wanted if plan.divisions_for(metric) == divisions]
            bases = dict.fromkeys(metric.basis for metric in scope)
            jobs = [tuple(metric for metric in scope if metric.basis == basis) for basis in bases]
            most_groups = _MAX_CLASS_CELLS // max(plan.k, 1) + 1
            chosen = sorted(filter(keep, divisions), key=lambda division: division.size)
            yield from zip(batches(rows, chosen, most_groups), repeat(jobs))

    def fit(item: tuple[Batch, list[_Job]]) -> dict[_Job, list[Fit]]:
        return {job: _fit_all(item[0], subjects, job, plan) for job in item[1]}

    fitted: dict[_Job, list[list[Fit]]] = {}
    # The whole of a very large table takes so much memory that nothing should run beside it.
    alone = [WHOLE] * (rows.height > _ROWS_HELD)
    first = map(fit, work(lambda division: division in alone))
    for piece in chain(first, parallel(fit, work(lambda division: division not in alone))):
        for job, fits in piece.items():
            fitted.setdefault(job, []).append(fits)
    for job, pieces in fitted.items():
        for i, subject in enumerate(subjects):
            found[i] += _parts(subject.able(job), [piece[i] for piece in pieces], plan)
    return found


def _parts(metrics: Sequence[Metric], fits: Sequence[Fit], plan: Plan) -> list[Part]:
    def joined(tables: Sequence[dict[str, Floats]]) -> dict[str, Floats]:
        order = np.argsort(np.concatenate([table["place"] for table in tables]), kind="stable")
        return {
            name: np.concatenate([table[name] for table in tables])[order] for name in tables[0]
        }

    parts = []
    if overall := [metric for metric in metrics if metric not in plan.per_class]:
        parts.append(Part(overall, joined([fit.totals for fit in fits])))
    if per_class := [metric for metric in metrics if metric in plan.per_class]:
        parts.append(Part(per_class, joined([fit.per_class for fit in fits])))
    return parts


def _fit_all(
    batch: Batch, subjects: Sequence[Subject], metrics: tuple[Metric, ...], plan: Plan
) -> list[Fit]:
    """Fit the models a few at a time. Only the first one's influences are kept throughout."""

    def fitted(subject: Subject) -> Fit:
        able = subject.able(metrics)
        if not able:
            return Fit({})
        with np.errstate(all="ignore"):
            fit = _ESTIMATORS[able[0].basis](batch, subject.frame, able, plan)
        fit.totals["place"] = batch.places.astype(np.float64)
        _keep_classes(fit, batch, [m for m in able if m in plan.per_class], plan)
        return fit

    first: list[Influences] = []

    def some(chosen: slice) -> list[Fit]:
        fits = list(parallel(fitted, subjects[chosen]))
        held = [(fit, fit.pop_influences()) for fit in fits]
        if chosen.start == 0:
            first.extend(held[0][1])
        for i in range(max(len(own) for _, own in held)):
            models = [(fit, own[i]) for fit, own in held if own]
            _add_variances(batch, models, first[i] if first else None, plan)
        return fits

    return [*chain.from_iterable(map(some, spans(len(subjects), max(_ROWS_HELD // len(batch), 1))))]


def _add_variances(
    batch: Batch, models: list[tuple[Fit, Influences]], first: Influences | None, plan: Plan
) -> None:
    """The variance of some metrics of each model, and of its difference from the first model."""
    every = [*(influences for _, influences in models), *filter(None, [first])]
    if any(influences.columns != every[0].columns for influences in every):
        spelt = {id(influences): influences.spelt_out() for influences in every}
        models, first = [(fit, spelt[id(own)]) for fit, own in models], spelt.get(id(first))
    with np.errstate(all="ignore"):
        width = models[0][1].at(slice(0, 1)).size

    def squares(lot: slice) -> Floats:
        sums = np.zeros((2, len(models), len(batch.places), width))
        with np.errstate(all="ignore"):
            for span in batch.spans[lot]:
                against = batch.by_unit(first.at(span), span) if first else None
                for i, (_, influences) in enumerate(models):
                    if against is not None and influences is first:
                        batch.add_squares(sums[0, i], against, span)
                        continue
                    own = batch.by_unit(influences.at(span), span)
                    batch.add_squares(sums[0, i], own, span)
                    if against is not None:
                        batch.add_squares(sums[1, i], own - against, span)
        return sums

    alone, paired = np.sum(list(parallel(squares, spans(len(batch.spans), 16))), axis=0)
    paired[paired < _CANCELLED * alone] = 0
    for i, (fit, influences) in enumerate(models):
        for key, (column, factor) in influences.columns.items():
            metric = plan.task.by_key[key]
            fit.totals[Extra.VARIANCE.of(metric)] = alone[i, :, column] * factor**2
            if first and influences is not first:
                fit.totals[Extra.PAIRED.of(metric)] = paired[i, :, column] * factor**2


def _keep_classes(fit: Fit, batch: Batch, metrics: Sequence[Metric], plan: Plan) -> None:
    """Label the per-class entries, and drop those of places that will not be reported."""
    if metrics:
        place = batch.places.repeat(plan.k).astype(np.float64)
        kept = place < max(map(plan.reports_classes_at, metrics))
        labels = {"place": place, "class": np.arange(len(place), dtype=np.float64) % plan.k}
        fit.per_class = {name: values[kept] for name, values in (fit.per_class | labels).items()}
