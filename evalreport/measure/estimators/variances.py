"""Turn influences into variances, in one pass over the rows for all of a few models' metrics.

A metric's variance is the sum, over independent units, of the squared influence of their rows. That
of a paired difference also takes the products of two models' influences.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from evalreport.engine.divisions import Division, Floats
from evalreport.engine.totals import Sums, add_up, product_name
from evalreport.measure.estimators.delta import CANCELLED, Extra
from evalreport.measure.estimators.fit import Fit, Influences, Sample
from evalreport.measure.subjects import Subject


def add_variances(
    subjects: Sequence[Subject], fits: Sequence[Sequence[Fit]], sample: Sample
) -> None:
    """Give each model's fits their variances, and those of their difference from the first's."""
    influences = [[fit.influences for fit in own if fit.influences] for own in fits]
    if not any(influences):
        return
    columns = [{key: c for one in own for key, c in one.columns.items()} for own in influences]
    k, by_key = sample.plan.k, sample.plan.task.by_key
    paired = {
        (f"0:{columns[0][key][0]}", f"{i}:{own[key][0]}")
        for i, own in enumerate(columns[1:], 1)
        for key in own.keys() & columns[0]
    }

    def sums_in(division: Division) -> Sums:
        derived: list[Mapping[str, pl.Expr]] = []
        terms: dict[str, tuple[pl.Expr, str]] = {}
        for i, own in enumerate(influences):
            # Each model in turn works under plain names.
            names = _names(own, k if division.first < sample.classes_reported else 0)
            derived.append({name: pl.col(f"{i}:{name}") for one in own for name in one.inputs})
            derived += [stage for one in own for stage in one.derive(division)]
            derived.append({f"{i}:{name}": pl.col(name) for name in names})
            terms |= {name: (pl.col(name), "sum") for name in derived[-1]}
        products = [*((name, name) for name in terms), *sorted(paired)]
        return Sums(terms, products, derived, products_only=True)

    inputs = [
        subject.rows.select(**{f"{i}:{n}": e for one in own for n, e in one.inputs.items()})
        for i, (subject, own) in enumerate(zip(subjects, influences, strict=True))
        if own
    ]
    table = sample.rows.only(["y", "w", "f", "cluster", *sample.groups]).beside(*inputs)
    sums = add_up(table, sample.divisions, sums_in)

    def covariance(key: str, i: int, j: int) -> Floats:
        (a, times_a), (b, times_b) = columns[i][key], columns[j][key]
        return sums[product_name(f"{i}:{a}", f"{j}:{b}")] * times_a * times_b

    def record(i: int, fit: Fit, own: Influences) -> None:
        for key in own.columns:
            fit.totals[Extra.VARIANCE.of(by_key[key])] = covariance(key, i, i)
            if i and key in columns[0]:
                apart = covariance(key, i, i) + covariance(key, 0, 0)
                gap = apart - 2 * covariance(key, i, 0)
                gap[gap < CANCELLED * apart] = 0
                fit.totals[Extra.PAIRED.of(by_key[key])] = gap
        for key, factor in own.per_class.items():
            each = (f"{i}:{key} {j}" for j in range(k))
            by_class = np.column_stack([sums[product_name(name, name)] for name in each])
            fit.per_class[Extra.VARIANCE.of(by_key[key])] = by_class * factor[:, None] ** 2

    for i, of_model in enumerate(fits):
        for fit in of_model:
            if fit.influences:
                record(i, fit, fit.influences)


def _names(influences: Sequence[Influences], k: int) -> list[str]:
    """The columns that hold one model's influences."""
    overall = [name for one in influences for name, _ in one.columns.values()]
    return overall + [f"{key} {j}" for one in influences for key in one.per_class for j in range(k)]
