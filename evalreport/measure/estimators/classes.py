"""Estimate the multiclass metrics that are built from each class's hits and misses."""

from collections.abc import Sequence
from functools import cached_property, partial

import numpy as np
import polars as pl

from evalreport.measure.estimators import delta
from evalreport.measure.kernels.batches import Batch, Fit
from evalreport.measure.kernels.work import Floats, Ints, reduce_runs
from evalreport.measure.plan import Plan
from evalreport.metrics import Metric
from evalreport.metrics.declare import bind
from evalreport.metrics.multiclass import CLASS_TOTALS

_KINDS = ("tp", "fn", "fp")


def estimate_classes(
    batch: Batch, rows: pl.DataFrame, metrics: Sequence[Metric], plan: Plan
) -> Fit:
    per_class = [metric for metric in metrics if metric in plan.per_class]
    overall = [metric for metric in metrics if metric not in per_class]
    outcomes = _Outcomes(batch, batch.take(rows["prediction"]), plan.k)
    counts = dict(zip(_KINDS, outcomes.add(batch.w), strict=True))
    counts["beta"] = np.full(outcomes.cells, plan.beta)
    fit = Fit({}, per_class=dict(counts))
    if per_class and plan.intervals:
        fit.per_class |= delta.uncertainty(per_class, counts, _KINDS, outcomes.products)[0]
    if not overall:
        return fit
    declared = {name: CLASS_TOTALS[name] for metric in overall for name in metric.totals}
    group = np.repeat(np.arange(len(batch.places)), plan.k)
    terms = pl.DataFrame(counts).select(**{n: bind(total.term) for n, total in declared.items()})
    starts = np.arange(0, outcomes.cells, plan.k)
    fit.totals = {term.name: reduce_runs(term.to_numpy(), starts) for term in terms}
    if plan.intervals:
        varying = [name for name, total in declared.items() if total.how == "sum"]
        by_count = delta.gradients(
            [declared[name].term for name in varying], counts, {k: counts[k] for k in _KINDS}
        )
        # MCC takes nearly equal totals from each other, so the nudge has to be finer than usual.
        nudges = {name: fit.totals[name] * 1e-3 for name in varying}
        by_total = delta.gradients([metric.value for metric in overall], fit.totals, nudges)
        for metric, gradient in zip(overall, by_total, strict=True):
            table = np.zeros((len(_KINDS) + 1, outcomes.cells))
            for name, outer in gradient.items():
                for kind, inner in by_count[varying.index(name)].items():
                    table[_KINDS.index(kind)] += outer[group] * inner
            fit.influences[metric.key] = partial(outcomes.look_up, table.ravel())
        trials = delta.trials(overall, counts, _KINDS, outcomes.products)
        present = counts["tp"] + counts["fn"] + counts["fp"] > 0
        for metric in overall:
            if (name := delta.Extra.TRIALS.of(metric)) in trials:
                sizes = np.nan_to_num(trials[name])
                averaged = present if "present" in metric.totals else sizes > 0
                fit.totals[name] = _small_class(np.where(averaged, sizes, np.inf), plan.k)
    return fit


def _small_class(sizes: Floats, k: int) -> Floats:
    """The size that four in five of each group's classes reach; infinity leaves one out.

    A mean over classes is as unsure as its small classes, however many cases the others have.
    """
    ordered = np.sort(sizes.reshape(-1, k))
    return np.asarray(ordered[np.arange(len(ordered)), np.isfinite(ordered).sum(axis=1) // 5])


class _Outcomes:
    """What each row is to its own class (tp or fn), and to the one predicted (fp or nothing).

    A slot numbers the kind of outcome, then the group, then the class.
    """

    def __init__(self, batch: Batch, prediction: Ints, k: int) -> None:
        self.batch, self.k, self.cells = batch, k, len(batch.places) * k
        right = batch.y == prediction
        self.own = batch.group * k + batch.y + ~right * self.cells
        self.other = batch.group * k + prediction + (2 + right) * self.cells

    def add(self, w: Floats | None) -> Floats:
        """The weight of each kind of outcome, by group and class."""
        sums = sum(np.bincount(slots, w, 4 * self.cells) for slots in (self.own, self.other))
        return np.reshape(sums, (4, self.cells))[:3].astype(np.float64)

    def look_up(self, table: Floats, span: slice) -> Floats:
        return np.asarray(table.take(self.own[span]) + table.take(self.other[span]))

    @cached_property
    def products(self) -> delta.Products:
        """The sums over independent units of the products of their outcomes, by group and class."""
        batch, starts = self.batch, self.batch.unit_starts
        if starts is None:
            squares = self.add(None if batch.unit_w is None else batch.unit_w**2)
            return lambda a, b: squares[_KINDS.index(a)] * (a == b)
        unit = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(batch)))
        kind, cell = np.divmod(np.concatenate([self.own, self.other]), self.cells)
        keys, entry = np.unique(np.tile(unit, 2) * self.cells + cell, return_inverse=True)
        w = None if batch.w is None else np.tile(batch.w, 2)
        sums = np.bincount(kind * len(keys) + entry, w, 4 * len(keys)).reshape(4, -1)
        return lambda a, b: np.bincount(
            keys % self.cells, sums[_KINDS.index(a)] * sums[_KINDS.index(b)], self.cells
        ).astype(np.float64)
