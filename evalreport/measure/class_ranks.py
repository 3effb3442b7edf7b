"""Estimate the multiclass ranking metrics, one class against the rest at a time."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from evalreport.measure.batches import Batch, Fit
from evalreport.measure.delta import Extra
from evalreport.measure.plan import Plan
from evalreport.measure.ranks import rank
from evalreport.measure.work import Floats, parallel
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

    def one_class(j: int) -> Fit:
        fit = rank(batch, batch.take(rows[f"p{j}"]), batch.y == j, w, parts, plan.intervals)
        for metric in per_class if plan.intervals else ():
            fit.totals[Extra.VARIANCE.of(metric)] = batch.variance(fit.influences[metric.key])
        return fit

    influences = {metric: np.zeros(len(batch)) for metric in means if plan.intervals}
    found: list[dict[str, Floats]] = []
    for first in range(0, k, 4):
        for j, fit in enumerate(parallel(one_class, range(k)[first : first + 4]), first):
            found.append(fit.totals)
            for span in batch.spans:
                own = {key: np.nan_to_num(of(span)) for key, of in fit.influences.items()}
                for metric, sums in influences.items():
                    share = batch.spread_out(shares[means[metric].weighted][:, j], span)
                    sums[span] += own[means[metric].of.key] * share

    by_class = {name: np.column_stack([f[name] for f in found]).ravel() for name in found[0]}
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
