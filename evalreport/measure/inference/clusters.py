"""What clusters cost in precision.

A design effect is the variance of a group's mean over that which independent rows would give, and
at least 1. Each function takes some signals, and gives a row for each and a column for each group.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl

from evalreport.engine import Rows
from evalreport.engine.divisions import Division, Floats, cell_of
from evalreport.engine.totals import WEIGHT, Sums, Terms, add_up, add_up_by_cluster, product_name
from evalreport.measure.inference.means import effective_count


def independent_variances(rows: Rows, division: Division, signals: Sequence[pl.Expr]) -> Floats:
    """The variance of each group's mean, if its rows were independent."""
    return _variances_apart(rows, division, _influences(rows, division, signals))


def design_effects(rows: Rows, division: Division, signals: Sequence[pl.Expr]) -> Floats:
    """Those of each group's mean."""
    influences = _influences(rows, division, signals)
    terms = {**influences, "weight": WEIGHT}
    sums = add_up(rows, [division], Sums(terms, [(name, name) for name in terms]))
    variances = np.array([sums[product_name(name, name)] for name in influences])
    return _effects(variances, _variances_apart(rows, division, influences), effective_count(sums))


def design_effects_against(
    base: Rows, rows: Rows, division: Division, signals: Sequence[pl.Expr]
) -> tuple[Floats, Floats]:
    """Those of each group's difference from the mean of `base`, in which clusters may cancel.

    With them comes the effective number of clusters, in the group or in `base` if that has fewer.
    """
    named = {f"x{i}": signal for i, signal in enumerate(signals)}
    # The base becomes one more group, the last.
    groups, design = Division("group", division.size + 1), ["w", "f", "cluster"]
    both = rows.only(design, group=cell_of([division]), **named).followed_by(
        base.only(design, group=pl.lit(division.size, pl.UInt32), **named)
    )
    influences = _influences(both, groups, [pl.col(name) for name in named])
    units = add_up_by_cluster(both, groups, {**influences, "weight": WEIGHT})

    terms = {name: (pl.col(name), "plain") for name in (*influences, "weight")}
    products = [(name, name) for name in terms]
    for name in influences:
        in_base = pl.when(pl.col("group") == division.size).then(name).otherwise(0.0)
        units = units.with_columns(in_base.sum().over("cluster").alias(f"base {name}"))
        terms[f"base {name}"] = pl.col(f"base {name}"), "plain"
        products.append((name, f"base {name}"))
    sums = add_up(units.select(pl.exclude("cluster")), [groups], Sums(terms, products))

    own = np.array([sums[product_name(name, name)] for name in influences])
    shared = np.array([sums[product_name(name, f"base {name}")] for name in influences])
    apart, clusters = _variances_apart(both, groups, influences), effective_count(sums)
    effects = _effects(own + own[:, -1:] - 2 * shared, apart + apart[:, -1:], clusters)
    return effects[:, :-1], np.minimum(clusters[:-1], clusters[-1])


@np.errstate(all="ignore")
def _influences(rows: Rows, division: Division, signals: Sequence[pl.Expr]) -> Terms:
    """Each row's influence on its group's mean."""
    named = {f"influence {i}": signal for i, signal in enumerate(signals)}
    terms = {name: (signal, "sum") for name, signal in named.items()}
    sums = add_up(rows, [division], Sums({**terms, "weight": WEIGHT}))
    weight = division.look_up(sums["weight"])
    return {
        name: ((signal - division.look_up(sums[name] / sums["weight"])) / weight, "sum")
        for name, signal in named.items()
    }


def _variances_apart(rows: Rows, division: Division, influences: Terms) -> Floats:
    squares = Sums(influences, [(name, name) for name in influences], products_only=True)
    sums = add_up(rows.select(pl.exclude("cluster")), [division], squares)
    return np.array([sums[product_name(name, name)] for name in influences])


@np.errstate(all="ignore")
def _effects(variances: Floats, apart: Floats, clusters: Floats) -> Floats:
    small_sample = 1 + 1 / np.maximum(clusters - 1, 1)
    return np.asarray(np.fmax(variances * small_sample / apart, 1))
