"""Cut predictions into bands of equal weight: for calibration, gains and stability."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evalreport.measure.cells import add_up, product_name
from evalreport.measure.dependence import Dependence, Series
from evalreport.measure.intervals import MIN_UNITS, Sampling, t_quantile, wilson
from evalreport.measure.places import Division
from evalreport.measure.repeats import copies
from evalreport.measure.tally import Ordered, Tally
from evalreport.measure.work import DESIGN, SPAN, Floats, columns_of, spans, weights_of
from evalreport.metrics import regression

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
    table = columns_of(rows, DESIGN, y=outcome, p=predicted, band=bands.codes(predicted))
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
    division = Division("band", bands.count, 0)
    sums = add_up(table, [division], terms, pairs)
    if level:
        sums |= _design(table, division, tested)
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
            times, units = sums["copies"], weight**2 / ww / sums["copies"]
            noise = Sampling(
                variance * times * sums["factor"],
                units,
                units,
                "cluster" in rows.columns,
                dependence=sums["factor"],
                dependence_df=sums["df"],
            )
            low, high, p_value = test(mean, expected, noise, level)
            found |= {"low": low, "high": high} | ({"p_value": p_value} if tested else {})
    return pl.DataFrame(found)


def _design(table: pl.DataFrame, division: Division, tested: bool) -> dict[str, Floats]:
    """What repeats and dependence in time do to the variance of each band's mean."""
    found = Dependence.none(division.size)
    if "day" in table.columns:
        error = table["y"].cast(pl.Float64) - (table["p"] if tested else 0)
        found = Series(table, [division]).dependence(error.to_numpy())
    return {"copies": copies(table, [division]), "factor": found.factor, "df": found.df}


def _rate_test(rate: Floats, expected: Floats, noise: Sampling, level: float) -> tuple[Floats, ...]:
    """Wilson's interval, and twice the smaller binomial tail, on the effective number of cases."""
    from scipy.special import betainc, ndtri

    usable = (noise.variance > 0) & (noise.units >= MIN_UNITS)
    trials = np.where(usable, rate * (1 - rate) / noise.variance, noise.units / noise.dependence)
    hits, misses, expected = rate * trials, (1 - rate) * trials, expected.clip(0, 1)
    at_least = np.where(hits > 0, betainc(hits, misses + 1, expected), 1)
    at_most = np.where(misses > 0, betainc(misses, hits + 1, 1 - expected), 1)
    df = noise.df(exact=True)
    low, high = wilson(rate, trials, t_quantile(level, df))
    z = ndtri(np.minimum(at_least, at_most).clip(1e-300, 0.5))
    return low.clip(0), high.clip(None, 1), noise.p_value(z, df)


def _amount_test(
    gap: Floats, expected: Floats, noise: Sampling, level: float
) -> tuple[Floats, ...]:
    usable = (noise.units >= 3) & (noise.variance > 0)
    se = np.where(usable, noise.se(regression.BIAS), np.nan)
    below, above = noise.reaches(level, noise.df()) * se
    return expected + gap - below, expected + gap + above, noise.p_value(gap / se, noise.df())
