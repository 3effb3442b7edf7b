"""The population stability index, and its test."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from evalreport.measure.bands import Bands
from evalreport.measure.clusters import cluster_effects
from evalreport.measure.dependence import Series
from evalreport.measure.places import WHOLE, Division
from evalreport.measure.repeats import copies
from evalreport.measure.work import Floats, Ints, squared_weights_of, weights_of

_SHAPES = 4


def stability(
    base: pl.DataFrame, rows: pl.DataFrame, column: str, division: Division = WHOLE
) -> Iterator[tuple[int, float, float]]:
    """For each group of `division` that has rows: its code, its PSI against `base`, and p.

    Numbers are cut at the deciles of `base`; classes are their own bands.
    """
    from scipy.special import chdtrc

    bands = Bands.of(base, base[column]) if base[column].dtype.is_float() else None
    codes = [
        (bands.codes(table[column]) if bands else table[column].cast(pl.UInt32)).to_numpy()
        for table in (base, rows)
    ]
    width = bands.count if bands else int(max(band.max() for band in codes)) + 1
    [before], after = (
        _counts(base, codes[0], width, WHOLE),
        _counts(rows, codes[1], width, division),
    )
    shapes = _shapes(before / before.sum() + after.sum(0) / after.sum(), ordered=bool(bands))
    of_base, of_rows = (
        _Effects.of(base, codes[0], shapes, WHOLE),
        _Effects.of(rows, codes[1], shapes, division),
    )
    for code, now in enumerate(after):
        seen = before + now > 0
        if not now.any():
            continue
        both = np.stack([before[seen], now[seen]])
        sizes = both.sum(axis=1)
        # An empty band counts as half a case, which keeps the logarithm finite.
        shares = np.where(both > 0, both, 0.5) / sizes[:, None]
        psi = ((shares[1] - shares[0]) * np.log(shares[1] / shares[0])).sum()
        pooled = both.sum(axis=0) / sizes.sum()
        residuals = (both[1] / sizes[1] - both[0] / sizes[0]) / np.sqrt(pooled * (1 / sizes).sum())
        factors = np.array([of_base.factor[:, 0], of_rows.factor[:, code]])
        dfs = np.array([of_base.df[:, 0], of_rows.df[:, code]])
        chi2 = residuals @ residuals
        if (factors > 1).any():
            parts = factors * sizes[::-1, None] / sizes.sum()
            chi2 = _corrected(
                residuals, shapes[:, seen] * np.sqrt(pooled), np.sqrt(pooled), parts, dfs
            )
        yield code, float(psi), float(chdtrc(max(seen.sum() - 1, 1), chi2))


def _counts(rows: pl.DataFrame, band: Ints, width: int, division: Division) -> Floats:
    """Each group's effective number of cases in each band."""
    group = division.codes(rows).astype(np.int64)
    sums = np.bincount(group * width + band, weights_of(rows), division.size * width)
    found = sums.reshape(-1, width) / copies(rows, [division])[:, None]
    if (squares := squared_weights_of(rows)) is None:
        return np.asarray(found)
    with np.errstate(all="ignore"):
        per_weight = np.bincount(group, weights_of(rows), division.size) / np.bincount(
            group, squares, division.size
        )
    return np.asarray(found * np.nan_to_num(per_weight)[:, None])


def _shapes(shares: Floats, ordered: bool) -> Floats:
    """Some ways in which the bands' shares can move, as a score for each band in each row.

    They are a shift, a spread and so on, or the commonest classes. Rows that hang together move
    the first far more than the others. The last stands for all the rest.
    """
    width, weights = len(shares), np.sqrt(shares / shares.sum()) + 1e-6
    count = min(_SHAPES, width - 1)
    if ordered:
        raw = np.linspace(-1, 1, width) ** np.arange(1, count + 1)[:, None]
    else:
        raw = np.eye(width)[np.argsort(-shares, kind="stable")[:count]]
    return np.asarray(_orthonormal(raw * weights, weights) / weights)


def _orthonormal(rows: Floats, first: Floats) -> Floats:
    """Each row less its part along `first` and the rows before it, scaled to length 1."""
    return np.asarray(np.linalg.qr(np.vstack([first, rows]).T)[0].T[1:])


@dataclass(frozen=True)
class _Effects:
    """The design effect of clusters and time, and its degrees of freedom, by shape and group."""

    factor: Floats
    df: Floats

    @classmethod
    def of(cls, rows: pl.DataFrame, band: Ints, shapes: Floats, division: Division) -> Self:
        factor = np.ones((len(shapes), division.size))
        df = np.full(factor.shape, np.inf)
        if "cluster" in rows.columns and len(shapes):
            factor, clusters = cluster_effects(rows, division, [shape[band] for shape in shapes])
            with np.errstate(all="ignore"):
                df = np.maximum(clusters - 1, 1) / (1 - 1 / factor) ** 2
        series, suspected = Series(rows, [division]), False
        for i, shape in enumerate(shapes if series.is_dated else ()):
            found = series.dependence(shape[band], suspected)
            factor[i], df[i] = factor[i] * found.factor, np.minimum(df[i], found.df)
            suspected |= found.found
        return cls(factor, df)


def _corrected(
    residuals: Floats, shapes: Floats, constant: Floats, parts: Floats, dfs: Floats
) -> float:
    """Pearson's chi-squared with each shape's component divided by its own design effect.

    `parts` are the two samples' shares of the effects, which are estimated with `dfs`.
    """
    from scipy.special import chdtri, fdtrc

    count = min(len(shapes), len(residuals) - 1)
    if not count:
        return 0.0
    squares = (_orthonormal(shapes[:count], constant) @ residuals) ** 2
    squares[-1] += max(residuals @ residuals - squares.sum(), 0)
    widths = np.append(np.ones(count - 1), len(residuals) - count)
    effects = parts.sum(axis=0)[:count]
    df = effects**2 / np.maximum((parts**2 / dfs).sum(axis=0)[:count], 1e-9)
    tails = fdtrc(widths, df, squares / effects / widths)
    return float(chdtri(widths, tails.clip(1e-300)).sum())
