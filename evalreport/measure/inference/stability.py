"""The population stability index, and its test."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from evalreport.engine import Rows
from evalreport.engine.divisions import WHOLE, Division, Floats
from evalreport.engine.ordering import Ordering
from evalreport.engine.totals import WEIGHT, Sums, add_up, product_name, weights_in
from evalreport.measure.inference.clusters import design_effects_against
from evalreport.measure.inference.intervals import MIN_UNITS
from evalreport.measure.inference.repeats import copies
from evalreport.measure.serial.dependence import TimeSeries
from evalreport.measure.serial.grid import Scores, by_row
from evalreport.measure.subjects import DESIGN
from evalreport.measure.tables.bands import Bands

_SHAPES = 4
_COMMONEST_LABELS = 20


class Shift(NamedTuple):
    code: int
    psi: float
    p_value: float
    n: float


def stability(base: Rows, rows: Rows, column: str, division: Division = WHOLE) -> list[Shift]:
    """Each group of `division` that has rows, against `base`.

    Numbers are cut at the deciles of `base`; classes are their own bands. Lists of labels are
    `_shared_out`.
    """
    if base.schema[column] == pl.List:
        base, rows = _shared_out(base, rows, column, division)
    ordered = base.schema[column].is_float()
    if ordered:
        deciles = _deciles(Ordering.of(base, column))
        bands, band = Division("band", deciles.count), deciles.code(pl.col(column)).cast(pl.UInt8)
    else:
        band = pl.col(column).cast(pl.UInt32)
        bands = Division("band", max(table.extremes(band)[1] or 0 for table in (base, rows)) + 1)
    base, rows = (table.beside(table.select(band=band).stored()) for table in (base, rows))
    return banded_stability(base, rows, bands, division, ordered)


def _shared_out(base: Rows, rows: Rows, column: str, division: Division) -> tuple[Rows, Rows]:
    """A row for each label of a case, with an equal share of it, so that the case counts once.

    The base's commonest labels have a band each. The others share one, and having none is one.
    """
    labels = pl.col(column)

    def spread(table: Rows) -> Rows:
        size = labels.list.len().clip(1)
        shares = {n: (pl.col(n) if n in table else pl.lit(1.0)) / size for n in ("w", "f")}
        own = table.only([column, division.column, *DESIGN], **shares)
        own = own.map(lambda part: part.explode(column, empty_as_null=True))
        return own.with_columns((labels + 1).fill_null(0))

    base, rows = spread(base), spread(rows)
    weights = weights_in(base, Division(column, (base.extremes(labels)[1] or 0) + 1))
    named = [0, *(np.argsort(-weights[1:], kind="stable")[:_COMMONEST_LABELS] + 1).tolist()]
    band = labels.replace_strict(named, range(len(named)), default=len(named))
    return base.with_columns(band), rows.with_columns(band)


def _deciles(ordering: Ordering) -> Bands:
    """A base with a single value gets a band for what lies above it, too."""
    bands = Bands.of(ordering)
    if len(lowest := ordering.lowest_two()) == 1:
        return Bands(np.append(bands.edges, np.nextafter(float(lowest[0]), np.inf)))
    return bands


def banded_stability(
    base: Rows, rows: Rows, bands: Division, division: Division, ordered: bool
) -> list[Shift]:
    """The same for rows that have their band. The test allows for clusters and for time."""
    [before], _ = effective_counts(base, [bands], WHOLE)
    after, sizes = effective_counts(rows, [bands], division)
    shapes = _shapes(before / before.sum() + after.sum(0) / after.sum(), ordered)
    of_base = after.sum(1) / (after.sum(1) + before.sum())
    effects, dfs = _effects(base, rows, [Scores(bands, s) for s in shapes], division, of_base)
    filled = np.flatnonzero(after.any(axis=1))
    now = after[filled]
    seen = before + now > 0
    residuals, roots = _residuals(before, now)
    chi2, bands_seen = (residuals**2).sum(axis=1), seen.sum(axis=1)
    for i in np.flatnonzero((effects[:, filled] > 1).any(axis=0) & (bands_seen > 1)):
        code, own = filled[i], roots[i, seen[i]]
        directions = _orthonormal(shapes[: len(own) - 1, seen[i]] * own, own)
        chi2[i] = _corrected(residuals[i, seen[i]], directions, effects[:, code], dfs[:, code])
    columns = filled, psi_of(before, now), _tail(chi2, before, now), sizes[filled]
    return list(map(Shift, *(column.tolist() for column in columns)))


def psi_of(before: Floats, now: Floats) -> Floats:
    """From the base's count in each band, and a row of such counts for each group."""
    old, new = before / before.sum(), now / now.sum(axis=1, keepdims=True)
    # An empty band counts as half a case, which keeps the logarithm finite, unless the other side
    # would lead one to expect even less.
    old, new = (
        np.where(own > 0, own, np.minimum(0.5 / counts.sum(axis=-1, keepdims=True), other))
        for own, other, counts in ((old, new, before), (new, old, now))
    )
    ratio = np.divide(new, old, out=np.ones_like(new), where=old > 0)
    return np.asarray(((new - old) * np.log(ratio)).sum(axis=1))


def homogeneity(before: Floats, now: Floats) -> Floats:
    """For such counts of independent cases, the p of each group having the base's shares."""
    return _tail((_residuals(before, now)[0] ** 2).sum(axis=1), before, now)


def _residuals(before: Floats, now: Floats) -> tuple[Floats, Floats]:
    """Those whose squares add up to chi-squared, and the roots of the pooled shares.

    One case in a very rare band convinces Pearson's test, so its residuals are shrunk to the
    likelihood ratio wherever that is less.
    """
    from scipy.special import rel_entr

    size = now.sum(axis=1, keepdims=True)
    pooled = (before + now) / (before.sum() + size)
    gaps = (now / size - before / before.sum()) / np.sqrt(1 / before.sum() + 1 / size)
    residuals = gaps / np.sqrt(np.where(pooled > 0, pooled, 1))
    pearson = (residuals**2).sum(axis=1)
    ratio = 2 * (rel_entr(now, size * pooled) + rel_entr(before, before.sum() * pooled)).sum(axis=1)
    kept = np.divide(ratio, pearson, out=np.ones_like(ratio), where=pearson > 0).clip(0, 1)
    return residuals * np.sqrt(kept)[:, None], np.sqrt(pooled)


def _tail(chi2: Floats, before: Floats, now: Floats) -> Floats:
    from scipy.special import chdtrc

    return np.asarray(chdtrc(np.maximum((before + now > 0).sum(axis=1) - 1, 1), chi2))


def effective_counts(
    rows: Rows, bands: Sequence[Division], division: Division
) -> tuple[Floats, Floats]:
    """Each group's effective number of cases in each band of each way to band, and its size."""
    weights = Sums({"weight": WEIGHT}, [("weight", "weight")])
    sums = add_up(rows.select(pl.exclude("cluster")), bands, weights, division)
    weight, squares = sums["weight"].T, sums[product_name("weight", "weight")].T
    times = copies(rows, [division])
    with np.errstate(all="ignore"):
        per_weight = np.nan_to_num(weight.sum(1) / squares.sum(1)) / times
    return weight * per_weight[:, None], sums["n"][: bands[0].size].sum(axis=0) / times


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
    base: Rows, rows: Rows, shapes: list[Scores], division: Division, of_base: Floats
) -> tuple[Floats, Floats]:
    """By shape and group: the design effect of clusters and time, and its degrees of freedom.

    `of_base` is the share of each group's test variance that would come from `base`.
    """
    effects, doubts = np.ones((len(shapes), division.size)), np.zeros((len(shapes), division.size))
    # A handful of clusters, such as sites, are all that there is: a change in their mix is real.
    if shapes and "cluster" in rows and rows.n_unique("cluster") >= MIN_UNITS:
        effects, clusters = design_effects_against(base, rows, division, [*map(by_row, shapes)])
        doubts += (effects - 1) ** 2 / np.maximum(clusters - 1, 1)
    for table, by, share in (base, WHOLE, of_base), (rows, division, 1 - of_base):
        # Dependence in one shape makes it likely in those that follow.
        in_time = TimeSeries(table, [by]).dependences(dict(enumerate(shapes)), grounds=range)
        for i, dependence in in_time.items():
            effects[i] += share * (dependence.factor - 1)
            doubts[i] += (share * dependence.factor) ** 2 / dependence.df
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
