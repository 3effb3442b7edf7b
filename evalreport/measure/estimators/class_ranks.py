"""Estimate the multiclass ranking metrics, one class against the rest at a time."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from evalreport.measure.estimators.delta import Extra
from evalreport.measure.estimators.ranks import rank
from evalreport.measure.kernels.batches import ALONE, Batch, Fit
from evalreport.measure.kernels.work import Floats, parallel
from evalreport.measure.plan import Plan
from evalreport.metrics import Metric, ranking
from evalreport.metrics.multiclass import MEANS


def estimate_class_ranks(
    batch: Batch, rows: pl.DataFrame, metrics: Sequence[Metric], plan: Plan
) -> Fit:
    means = {metric: MEANS[metric] for metric in metrics if metric in MEANS}
    per_class = [metric for metric in metrics if metric not in means]
    keys = {metric.key for metric in per_class} | {mean.of.key for mean in means.values()}
    parts = [metric for metric in ranking.METRICS if metric.key in keys]
    groups, k = len(batch.places), plan.k
    cell = batch.group * k + batch.y
    size = np.bincount(cell, batch.w, groups * k).reshape(groups, k).astype(np.float64)
    balanced = any(mean.balanced for mean in means.values())
    w = (1 if batch.w is None else batch.w) / size.ravel()[cell] if balanced else batch.w
    observed = (size > 0).sum(axis=1).astype(np.float64)
    shares = {False: (size > 0) / observed[:, None], True: size / batch.weight[:, None]}

    def some_classes(classes: range) -> Fit:
        """A small batch takes many classes in one go, each as groups of its own."""
        stacked = batch.repeated(len(classes))
        scores = np.concatenate([batch.take(rows[f"p{j}"]) for j in classes])
        is_event = (batch.y == np.array(classes, batch.y.dtype)[:, None]).ravel()
        weights = None if w is None else np.tile(w, len(classes))
        with np.errstate(all="ignore"):
            fit = rank(stacked, scores, is_event, weights, parts, plan.intervals)
            if fit.together and per_class:
                variances = stacked.variance(fit.together.at)
                for metric in per_class:
                    column, _ = fit.together.columns[metric.key]
                    fit.totals[Extra.VARIANCE.of(metric)] = variances[:, column]
        return fit

    influences = {metric: np.zeros(len(batch)) for metric in means if plan.intervals}
    found: list[dict[str, Floats]] = []
    at_once = 1 if len(batch) > ALONE // 4 else 2 * ALONE // len(batch)
    lots = [range(k)[first : first + at_once] for first in range(0, k, at_once)]
    for classes, fit in zip(lots, parallel(some_classes, lots), strict=True):
        found.append({name: values.reshape(-1, groups) for name, values in fit.totals.items()})
        if fit.together is None:
            continue
        for span in batch.spans if len(classes) == 1 else [slice(0, len(batch))]:
            own = fit.together.at(slice(span.start, span.stop * len(classes)))
            for metric, sums in influences.items():
                of = own[:, fit.together.columns[means[metric].of.key][0]].reshape(len(classes), -1)
                share = shares[means[metric].weighted][:, classes].T
                share = share if batch.single else share[:, batch.group[span]]
                # A class that a group lacks has no share there, and no influence that is defined.
                sums[span] += np.where(share > 0, of * share, 0).sum(axis=0)

    by_class = {name: np.vstack([f[name] for f in found]).T.ravel() for name in found[0]}
    values = pl.DataFrame(by_class).select(**{m.key: m.expression().fill_null(0) for m in parts})
    totals = {"observed": observed, "cases": batch.weight, "k": np.full(groups, float(k))}
    fit = Fit(totals, per_class=by_class)
    for metric, mean in means.items():
        value = values[mean.of.key].to_numpy().reshape(groups, k)
        totals[mean.total] = (value * size if mean.weighted else value).sum(axis=1)
        if plan.intervals:
            influence = influences[metric]
            if mean.weighted:
                # A row also moves its class's share.
                whole = totals[mean.total] / batch.weight
                influence += ((value - whole[:, None]) / batch.weight[:, None]).ravel()[cell]
            if balanced and w is not None:
                # A row's balanced weight comes at the cost of its classmates'.
                influence -= np.bincount(cell, influence * w, groups * k)[cell]
                influence /= size.ravel()[cell]
            fit.influences[metric.key] = influence.__getitem__
    return fit
