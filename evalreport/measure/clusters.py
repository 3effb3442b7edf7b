"""What clusters cost in precision."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from evalreport.measure.cells import add_up, product_name
from evalreport.measure.places import Division
from evalreport.measure.work import Floats, columns_of


def spread_of_means(
    rows: pl.DataFrame, division: Division, signals: Sequence[Floats]
) -> tuple[Floats, Floats]:
    """The variance of each signal's weighted total about its mean, and the units, by group."""
    names = [f"signal{i}" for i in range(len(signals))]
    own = {name: pl.Series(signal) for name, signal in zip(names, signals, strict=True)}
    table = columns_of(rows, ["w", "f", "cluster", division.column or "w"], **own)
    terms = {name: (pl.col(name), "sum") for name in names} | {"one": (pl.lit(True), "sum")}
    pairs = [("one", "one"), *((name, other) for name in names for other in (name, "one"))]
    sums = add_up(table, [division], terms, pairs)
    squares, found = sums[product_name("one", "one")], []
    with np.errstate(all="ignore"):
        for name in names:
            mean = sums[name] / sums["one"]
            about = mean * (mean * squares - 2 * sums[product_name(name, "one")])
            found.append(sums[product_name(name, name)] + about)
        return np.nan_to_num(found).clip(0), np.nan_to_num(sums["one"] ** 2 / squares)


def cluster_effects(
    rows: pl.DataFrame, division: Division, signals: Sequence[Floats]
) -> tuple[Floats, Floats]:
    """For each signal and group, the variance of its mean over that of independent rows.

    Also each group's effective number of clusters. Where a signal is constant, the effect is the
    most that it could be.
    """
    clustered, clusters = spread_of_means(rows, division, signals)
    apart, cases = spread_of_means(rows.drop("cluster"), division, signals)
    with np.errstate(all="ignore"):
        varies = (apart > 1e-9 * apart.max(axis=1, keepdims=True)) & (clusters > 1)
        effect = np.where(varies, clustered / apart * clusters / (clusters - 1), cases / clusters)
    return np.fmax(effect, 1), clusters
