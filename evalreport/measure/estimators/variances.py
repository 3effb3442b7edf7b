"""Turn influences into variances, in one pass over the rows for all of a few models' metrics.

A metric's variance is the sum, over independent units, of the squared influence of their rows. That
of a paired difference comes from the difference of two influences.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
import polars as pl

from evalreport.engine.divisions import Division
from evalreport.engine.totals import Sums, add_up, product_name
from evalreport.measure.estimators.delta import Extra
from evalreport.measure.estimators.fit import Fit, Influences, Sample
from evalreport.measure.subjects import Subject

_CANCELLED = 1e-20


def add_variances(
    subjects: Sequence[Subject], fits: Sequence[Sequence[Fit]], sample: Sample
) -> None:
    """Give each model's fits their variances, and those of their difference from the first's."""
    influences = [[fit.influences for fit in own if fit.influences] for own in fits]
    if not any(influences):
        return
    columns = [{key: c for one in own for key, c in one.columns.items()} for own in influences]
    terms: dict[str, pl.Expr] = {}

    def term(model: int, column: str, less: tuple[str, float] | None = None) -> str:
        """Metrics that are multiples of each other share a term."""
        name, value = f"{model}:{column}", pl.col(f"{model}:{column}")
        if less:
            first = pl.col(f"0:{less[0]}")
            name, value = f"{name} - {less}", value - (first if less[1] == 1 else first * less[1])
        terms[name] = value
        return product_name(name, name)

    alone = {(i, key): term(i, c) for i, own in enumerate(columns) for key, (c, _) in own.items()}
    paired = {
        (i, key): term(i, column, (columns[0][key][0], columns[0][key][1] / factor))
        for i, own in enumerate(columns[1:], 1)
        for key, (column, factor) in own.items()
        if key in columns[0]
    }
    of_classes = {
        (i, key): [term(i, f"{key} {j}") for j in range(sample.plan.k)]
        for i, own in enumerate(influences)
        for one in own
        for key in one.per_class
    }
    weighted = {name: (value, "sum") for name, value in terms.items()}
    squares = [(name, name) for name in terms]

    def sums_in(division: Division) -> Sums:
        query = partial(_with_influences, influences, division)
        return Sums(weighted, squares, products_only=True, first=query)

    inputs = [
        subject.rows.select(**{f"{i}:{n}": e for one in own for n, e in one.inputs.items()})
        for i, (subject, own) in enumerate(zip(subjects, influences, strict=True))
        if own
    ]
    table = sample.rows.only(["y", "w", "f", "cluster", *sample.groups]).beside(*inputs)
    sums = add_up(table, sample.divisions, sums_in)

    by_key = sample.plan.task.by_key
    for i, own in enumerate(fits):
        for fit in own:
            for key, (_, factor) in fit.influences.columns.items() if fit.influences else ():
                variance = sums[alone[i, key]] * factor**2
                fit.totals[Extra.VARIANCE.of(by_key[key])] = variance
                if (i, key) in paired:
                    gap = sums[paired[i, key]] * factor**2
                    gap[gap < _CANCELLED * variance] = 0
                    fit.totals[Extra.PAIRED.of(by_key[key])] = gap
            for key in fit.influences.per_class if fit.influences else ():
                by_class = np.column_stack([sums[name] for name in of_classes[i, key]])
                fit.per_class[Extra.VARIANCE.of(by_key[key])] = by_class


def _with_influences(
    models: Sequence[Sequence[Influences]], division: Division, part: pl.LazyFrame
) -> pl.LazyFrame:
    """Each model's queries see its inputs under their plain names."""
    tables = [part]
    shared = ["y", division.column] if division.column else ["y"]
    for i, own in enumerate(models):
        if not own:
            continue
        table = part.select(*shared, **{name: f"{i}:{name}" for one in own for name in one.inputs})
        for one in own:
            table = one.query(table, division)
        added = pl.exclude(*shared, *(name for one in own for name in one.inputs))
        tables.append(table.select(added.name.prefix(f"{i}:")))
    return pl.concat(tables, how="horizontal", parallel=False)
