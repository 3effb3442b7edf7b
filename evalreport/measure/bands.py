"""Cut predictions into bands of equal weight: for calibration, gains and stability."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evalreport.measure.cells import add_up, product_name
from evalreport.measure.intervals import MIN_UNITS, normal_quantile, t_quantile, wilson
from evalreport.measure.places import WHOLE, Division
from evalreport.measure.tally import Ordered, Tally
from evalreport.measure.work import SPAN, Floats, columns_of, spans, weights_of

BANDS = 10


@dataclass(frozen=True)
class Bands:
    """Up to ten bands. Tied values share a band, and each holds its lower edge."""

    edges: NDArray[Any]

    @classmethod
    def of(cls, rows: pl.DataFrame, values: pl.Series) -> Self:
        weights = weights_of(rows)
        return cls.over(Ordered.of(values.to_numpy(), weights))

    @classmethod
    def over(cls, ordered: Ordered | Tally) -> Self:
        edges = ordered.quantiles(np.arange(1, BANDS) / BANDS)
        # Where the lowest value fills a band or more, the next band starts just above it.
        return cls(np.unique(np.maximum(edges, ordered.lowest_two()[-1])))

    @property
    def count(self) -> int:
        return len(self.edges) + 1

    def codes(self, values: pl.Series) -> pl.Series:
        stored, codes = values.to_numpy(), np.zeros(len(values), np.uint8)
        for span in spans(len(values), SPAN):
            for edge in self.edges:
                codes[span] += (stored[span] >= edge).view(np.uint8)
        return pl.Series("band", codes)


def band_table(
    rows: pl.DataFrame,
    outcome: pl.Series,
    predicted: pl.Series,
    tested: bool,
    level: float | None,
    bands: Bands | None = None,
) -> pl.DataFrame:
    """Observed against predicted in each band, from the highest band down.

    `tested` says that `predicted` is on the outcome's own scale, so that the two should agree.
    """
    bands = bands or Bands.of(rows, predicted)
    table = columns_of(rows, ["w", "cluster"], y=outcome, p=predicted, band=bands.codes(predicted))
    is_rate = outcome.dtype == pl.Boolean
    p = pl.col("p").cast(pl.Float64)
    # An amount is taken less its prediction, which keeps large targets from cancelling.
    summed = {
        "weight": pl.lit(True),
        "predicted": p,
        "y": pl.col("y") if is_rate else pl.col("y") - p,
    }
    terms = {name: (term, "sum") for name, term in summed.items()}
    terms |= {"highest": (p, "max"), "lowest": (-p, "max")}
    pairs = [("y", "y"), ("y", "weight"), ("weight", "weight")] if level else []
    sums = add_up(table, [Division("band", bands.count, 0)], terms, pairs)
    sums = {name: values[sums["n"] > 0][::-1] for name, values in sums.items()}
    weight, mean = sums["weight"], sums["y"] / sums["weight"]
    expected = sums["predicted"] / weight
    found = {
        "band": np.arange(1, len(weight) + 1),
        "n": sums["n"],
        "lowest": -sums["lowest"],
        "highest": sums["highest"],
        "share": weight / weight.sum(),
        "observed": mean if is_rate else mean + expected,
    } | ({"predicted": expected} if tested else {})
    with np.errstate(all="ignore"):
        if is_rate:
            found["gain"] = sums["y"].cumsum() / sums["y"].sum()
            found["lift"] = mean / (sums["y"].sum() / weight.sum())
        if level:
            yy, yw, ww = (sums[product_name(a, b)] for a, b in pairs)
            variance = np.maximum(yy - 2 * mean * yw + mean * mean * ww, 0) / weight**2
            test = _rate_test if is_rate else _amount_test
            low, high, p_value = test(mean, expected, variance, weight**2 / ww, level)
            found |= {"low": low, "high": high} | ({"p_value": p_value} if tested else {})
    return pl.DataFrame(found)


def _rate_test(
    rate: Floats, expected: Floats, variance: Floats, units: Floats, level: float
) -> tuple[Floats, ...]:
    """Wilson's interval, and twice the smaller binomial tail, on the effective number of cases."""
    from scipy.special import betainc

    usable = (variance > 0) & (units >= MIN_UNITS)
    trials = np.where(usable, rate * (1 - rate) / variance, units)
    hits, misses, expected = rate * trials, (1 - rate) * trials, expected.clip(0, 1)
    at_least = np.where(hits > 0, betainc(hits, misses + 1, expected), 1)
    at_most = np.where(misses > 0, betainc(misses, hits + 1, 1 - expected), 1)
    low, high = wilson(rate, trials, normal_quantile(level))
    return low.clip(0), high.clip(None, 1), np.minimum(2 * np.minimum(at_least, at_most), 1)


def _amount_test(
    gap: Floats, expected: Floats, variance: Floats, units: Floats, level: float
) -> tuple[Floats, ...]:
    from scipy.special import stdtr

    se = np.where((units >= 3) & (variance > 0), np.sqrt(variance * units / (units - 1)), np.nan)
    reach = t_quantile(level, units - 1) * se
    return expected + gap - reach, expected + gap + reach, 2 * stdtr(units - 1, -np.abs(gap / se))


def stability(
    base: pl.DataFrame, rows: pl.DataFrame, column: str, division: Division = WHOLE
) -> Iterator[tuple[int, float, float]]:
    """For each group of `division` that has rows: its code, its PSI against `base`, and p.

    Numbers are cut at the deciles of `base`; classes are their own bands.
    """
    from scipy.special import chdtrc

    bands = Bands.of(base, base[column]) if base[column].dtype.is_float() else None

    def counts(table: pl.DataFrame, by: Division) -> Floats:
        """Each group's effective number of cases in each band."""
        band = (bands.codes(table[column]) if bands else table[column].cast(pl.UInt32)).to_numpy()
        w = weights_of(table)
        group = by.codes(table).astype(np.int64)
        found = np.bincount(group * width + band, w, by.size * width).reshape(-1, width)
        if w is None:
            return found.astype(np.float64)
        with np.errstate(all="ignore"):
            per_weight: Floats = found.sum(1) / np.bincount(group, w * w, by.size)
        return np.asarray(found * np.nan_to_num(per_weight)[:, None])

    highest = max(
        table.select(pl.col(column).cast(pl.Float64).max()).item() for table in (base, rows)
    )
    width = bands.count if bands else int(highest) + 1
    [before] = counts(base, WHOLE)
    for code, now in enumerate(counts(rows, division)):
        seen = before + now > 0
        if not now.any():
            continue
        both = np.stack([before[seen], now[seen]])
        # An empty band counts as half a case, which keeps the logarithm finite.
        shares = np.where(both > 0, both, 0.5) / both.sum(axis=1, keepdims=True)
        psi = ((shares[1] - shares[0]) * np.log(shares[1] / shares[0])).sum()
        expected = np.outer(both.sum(axis=1), both.sum(axis=0)) / both.sum()
        chi2 = ((both - expected) ** 2 / expected).sum()
        yield code, float(psi), float(chdtrc(max(seen.sum() - 1, 1), chi2))
