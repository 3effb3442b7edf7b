"""The population stability index, and its test."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from evalreport.engine.divisions import WHOLE, Division
from evalreport.measure.inference.clusters import Units
from evalreport.measure.inference.intervals import MIN_UNITS
from evalreport.measure.inference.repeats import old_copies
from evalreport.measure.kernels.places import codes_of
from evalreport.measure.kernels.work import Floats, Ints, squared_weights_of, weigh, weights_of
from evalreport.measure.serial.dependence import Series
from evalreport.measure.tables.bands import Bands

_SHAPES = 4


def stability(
    base: pl.DataFrame, rows: pl.DataFrame, column: str, division: Division = WHOLE
) -> Iterator[tuple[int, float, float]]:
    """For each group of `division` that has rows: its code, its PSI against `base`, and p.

    Numbers are cut at the deciles of `base`; classes are their own bands.
    """
    from scipy.special import chdtrc

    bands = Bands.of_frame(base, base[column]) if base[column].dtype.is_float() else None
    codes = [
        (bands.codes(table[column]) if bands else table[column].cast(pl.UInt32)).to_numpy()
        for table in (base, rows)
    ]
    width = bands.count if bands else int(max(band.max() for band in codes)) + 1
    [before] = _counts(base, codes[0], width, WHOLE)
    after = _counts(rows, codes[1], width, division)
    shapes = _shapes(before / before.sum() + after.sum(0) / after.sum(), ordered=bool(bands))
    of_base = after.sum(1) / (after.sum(1) + before.sum())
    effects, dfs = _effects(base, rows, codes, shapes, division, of_base)
    filled = np.flatnonzero(after.any(axis=1))
    now = after[filled]
    seen, size = before + now > 0, now.sum(axis=1, keepdims=True)
    # An empty band counts as half a case, which keeps the logarithm finite.
    old, new = (np.where(n > 0, n, 0.5) / n.sum(axis=-1, keepdims=True) for n in (before, now))
    psi = ((new - old) * np.log(new / old)).sum(axis=1, where=seen)
    roots = np.sqrt((before + now) / (before.sum() + size))
    gaps = (now / size - before / before.sum()) / np.sqrt(1 / before.sum() + 1 / size)
    residuals = gaps / np.where(seen, roots, 1)
    chi2, bands_seen = (residuals**2).sum(axis=1), seen.sum(axis=1)
    for i in np.flatnonzero((effects[:, filled] > 1).any(axis=0) & (bands_seen > 1)):
        code, own = filled[i], roots[i, seen[i]]
        directions = _orthonormal(shapes[: len(own) - 1, seen[i]] * own, own)
        chi2[i] = _corrected(residuals[i, seen[i]], directions, effects[:, code], dfs[:, code])
    p_values = chdtrc(np.maximum(bands_seen - 1, 1), chi2)
    yield from zip(filled.tolist(), psi.tolist(), p_values.tolist(), strict=True)


def _counts(rows: pl.DataFrame, band: Ints, width: int, division: Division) -> Floats:
    """Each group's effective number of cases in each band."""
    group = codes_of(division, rows).astype(np.uint32)
    sums = weigh(group * width + band, weights_of(rows), division.size * width)
    found = sums.reshape(-1, width) / old_copies(rows, [division])[:, None]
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


def _effects(
    base: pl.DataFrame,
    rows: pl.DataFrame,
    bands: Sequence[Ints],
    shapes: Floats,
    division: Division,
    of_base: Floats,
) -> tuple[Floats, Floats]:
    """By shape and group: the design effect of clusters and time, and its degrees of freedom.

    `of_base` is the share of each group's test variance that would come from `base`.
    """
    effects, doubts = np.ones((len(shapes), division.size)), np.zeros((len(shapes), division.size))
    # A handful of clusters, such as sites, are all that there is: a change in their mix is real.
    if "cluster" in rows.columns and rows["cluster"].n_unique() >= MIN_UNITS:
        before, after = Units(base), Units(rows, division)
        df = np.maximum(np.minimum(before.count, after.count) - 1, 1)
        for i, shape in enumerate(shapes):
            effects[i] = after.spread(shape[bands[1]]).effect_against(
                before.spread(shape[bands[0]])
            )
        doubts += (effects - 1) ** 2 / df
    samples = (base, bands[0], WHOLE, of_base), (rows, bands[1], division, 1 - of_base)
    for table, band, by, share in samples:
        series, suspected = Series(table, [by]), False
        if not series.is_dated:
            continue
        states = series.states(band, shapes.shape[1])
        for i, shape in enumerate(shapes):
            found = series.dependence(shape, suspected, diluted=False, states=states)
            effects[i] += share * (found.factor - 1)
            doubts[i] += (share * found.factor) ** 2 / found.df
            suspected |= found.found
    return effects, effects**2 / np.maximum(doubts, 1e-9)


def _corrected(residuals: Floats, directions: Floats, effects: Floats, dfs: Floats) -> float:
    """Pearson's chi-squared, with its part in each direction divided by its design effect."""
    from scipy.special import chdtri, fdtrc

    count = len(directions)
    squares = (directions @ residuals) ** 2
    squares[-1] += max(residuals @ residuals - squares.sum(), 0)
    widths = np.append(np.ones(count - 1), len(residuals) - count)
    tails = fdtrc(widths, dfs[:count], squares / effects[:count] / widths)
    return float(chdtri(widths, tails.clip(1e-300)).sum())
