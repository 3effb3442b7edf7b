"""Run the estimator of each family of metrics, for some models of the same cases."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from evalreport.engine.divisions import Floats
from evalreport.measure.estimators.agreement import estimate_agreement
from evalreport.measure.estimators.calibration import estimate_bins
from evalreport.measure.estimators.class_ranks import estimate_class_ranks
from evalreport.measure.estimators.classes import estimate_classes
from evalreport.measure.estimators.delta import Extra
from evalreport.measure.estimators.fit import Fit, Sample
from evalreport.measure.estimators.labels import estimate_labels
from evalreport.measure.estimators.lorenz import estimate_lorenz
from evalreport.measure.estimators.median import estimate_median
from evalreport.measure.estimators.outline import FINE_STEPS
from evalreport.measure.estimators.ranks import estimate_ranks
from evalreport.measure.estimators.recalibration import estimate_fit
from evalreport.measure.estimators.smooth import estimate_smooth
from evalreport.measure.estimators.sums import estimate_sums
from evalreport.measure.estimators.variances import add_variances
from evalreport.measure.plan import Plan
from evalreport.measure.subjects import Subject
from evalreport.metrics import Metric
from evalreport.metrics.declare import Basis

_ESTIMATORS: dict[Basis, Callable[[Subject, Sequence[Metric], Sample], Fit]] = {
    "ranks": estimate_ranks,
    "class_ranks": estimate_class_ranks,
    "class_pairs": estimate_class_ranks,
    "classes": estimate_classes,
    "grades": estimate_agreement,
    "labels": estimate_labels,
    "bins": estimate_bins,
    "smooth": estimate_smooth,
    "fit": estimate_fit,
    "median": estimate_median,
    "lorenz": estimate_lorenz,
}
_BESIDE_THE_FIRST = 4
"""How many models share a pass with the one that they are compared with."""
_CLOSE = 0.005
"""Two models are close if their difference has less than this share of one's variance."""

_Fits = dict[tuple[Metric, ...], Fit]


@dataclass(frozen=True)
class Part:
    """Some metrics of one model, with their totals and extras at the places that have rows."""

    metrics: Sequence[Metric]
    columns: dict[str, Floats]


@np.errstate(all="ignore")
def estimate_families(
    subjects: Sequence[Subject], plan: Plan
) -> list[tuple[dict[str, Floats], list[Part]]]:
    """For each model: its sums at every place, and the parts that hold all of its metrics."""
    summed = tuple(metric for metric in plan.metrics if metric.basis == "sums")
    sums: dict[int, dict[str, Floats]] = {}
    for lot in _lots(len(subjects)):
        sums |= zip(lot, estimate_sums([subjects[i] for i in lot], summed, plan), strict=True)
    n, weight = sums[0]["n"], sums[0]["weight"]
    parts = [[Part(one.able(summed), _filled(sums[i], n))] for i, one in enumerate(subjects)]

    wanted = [metric for metric in plan.metrics + plan.per_class if metric.basis != "sums"]
    samples = [
        Sample(subjects[0].rows, divisions, plan, weight[: sum(d.size for d in divisions)])
        for divisions in dict.fromkeys(map(plan.divisions_for, wanted))
    ]

    def fit(subject: Subject) -> list[_Fits]:
        """In every sample at once, while the model's ordering is fresh in the file cache."""
        fits = [_fits(wanted, sample, subject) for sample in samples]
        if not plan.drawn:
            subject.tallies.clear()
        return fits

    firsts = fit(subjects[0])
    for lot in _lots(len(subjects)):
        fitted = [fit(subjects[i]) for i in lot[1:]]
        for sample, first, *others in zip(samples, firsts, *fitted, strict=True):
            fits = [[*own.values()] for own in (first, *others)]
            add_variances([subjects[i] for i in lot], fits, sample)
            for i, own in zip(lot[1:], others, strict=True):
                if plan.drawn:
                    _compare_finely([subjects[0], subjects[i]], first, own, sample)
                parts[i] += _parts(own, n, sample)
    for sample, first in zip(samples, firsts, strict=True):
        parts[0] += _parts(first, n, sample)
    return [(sums[i], own) for i, own in enumerate(parts)]


def _lots(models: int) -> Iterator[list[int]]:
    """The models' positions, a few at a time, each time after the first's."""
    for start in range(1, max(models, 2), _BESIDE_THE_FIRST):
        yield [0, *range(models)[start : start + _BESIDE_THE_FIRST]]


def _fits(metrics: Sequence[Metric], sample: Sample, subject: Subject) -> _Fits:
    """For those of the metrics that are measured in this sample's divisions."""
    able = subject.able(m for m in metrics if sample.plan.divisions_for(m) == sample.divisions)
    families = {m.basis: tuple(other for other in able if other.basis == m.basis) for m in able}
    return {own: _ESTIMATORS[basis](subject, own, sample) for basis, own in families.items()}


def _compare_finely(pair: Sequence[Subject], first: _Fits, other: _Fits, sample: Sample) -> None:
    """Two scores that hardly differ, as a model and its port do, need a finer outline to show how
    little. Those differences are measured again."""
    fine = replace(sample, least_steps=FINE_STEPS)
    for metrics in first.keys() & other.keys():
        fits = first[metrics], other[metrics]
        if all(fit.influences is None or fit.influences.exact for fit in fits):
            continue
        totals = other[metrics].totals
        names = {Extra.PAIRED.of(m): Extra.VARIANCE.of(m) for m in metrics}
        names = {paired: own for paired, own in names.items() if paired in totals}
        if any(0 < totals[paired][0] < _CLOSE * totals[own][0] for paired, own in names.items()):
            again = [[_ESTIMATORS[metrics[0].basis](subject, metrics, fine)] for subject in pair]
            add_variances(pair, again, fine)
            totals.update({paired: again[1][0].totals[paired] for paired in names})


def _parts(fits: _Fits, n: Floats, sample: Sample) -> Iterator[Part]:
    plan, n = sample.plan, n[: len(sample.weight)]
    for metrics, fit in fits.items():
        if overall := [metric for metric in metrics if metric not in plan.per_class]:
            yield Part(overall, _filled(fit.totals, n))
        if per_class := [metric for metric in metrics if metric in plan.per_class]:
            columns = _filled(fit.per_class, n[: max(map(plan.reports_classes_at, per_class))])
            places = columns.pop("place")
            labels = {"place": places.repeat(plan.k), "class": np.tile(range(plan.k), len(places))}
            yield Part(per_class, {name: own.ravel() for name, own in columns.items()} | labels)


def _filled(totals: dict[str, Floats], n: Floats) -> dict[str, Floats]:
    places = np.flatnonzero(n)
    return {name: values[places] for name, values in totals.items()} | {"place": places}
