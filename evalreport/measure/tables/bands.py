"""Cut predictions into bands of equal weight: for calibration, gains and stability."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evalreport.engine.divisions import Division
from evalreport.engine.ordering import Ordering
from evalreport.measure.inference.counts import Events
from evalreport.measure.inference.intervals import MIN_UNITS, Sampling, t_quantile, wilson
from evalreport.measure.inference.repeats import old_copies
from evalreport.measure.kernels.cells import add_up, product_name
from evalreport.measure.kernels.tally import Ordered, Tally
from evalreport.measure.kernels.work import DESIGN, SPAN, Floats, columns_of, spans, weights_of
from evalreport.measure.serial.dependence import Dependence, Series

BANDS = 10
_PAIRS = [("observed", "observed"), ("observed", "weight"), ("weight", "weight")]


@dataclass(frozen=True)
class Bands:
    """Up to ten bands. Tied values share a band, and each holds its lower edge."""

    edges: NDArray[Any]

    @classmethod
    def of(cls, ordering: Ordering) -> Self:
        return cls.over(ordering)

    @classmethod
    def of_frame(cls, rows: pl.DataFrame, values: pl.Series) -> Self:
        weights = weights_of(rows)
        return cls.over(Ordered.of(values.to_numpy(), weights))

    @classmethod
    def over(cls, ordered: Ordering | Ordered | Tally) -> Self:
        edges = ordered.quantiles(np.arange(1, BANDS) / BANDS)
        # Where the lowest value fills a band or more, the next band starts just above it.
        return cls(np.unique(np.maximum(edges, ordered.lowest_two()[-1])))

    @property
    def count(self) -> int:
        return len(self.edges) + 1

    @property
    def division(self) -> Division:
        """For rows that have their `codes` as the column `band`."""
        return Division("band", self.count, 0)

    def code(self, value: pl.Expr) -> pl.Expr:
        """The number of each value's band, from 0 for the lowest."""
        edges = pl.Series(self.edges, dtype=pl.Float64)
        return pl.lit(edges).search_sorted(value.cast(pl.Float64), "right")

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
    """The rate of a Boolean outcome against what was predicted, from the highest band down.

    `tested` says that `predicted` is a probability, so that the two should agree.
    """
    bands = bands or Bands.of_frame(rows, predicted)
    table = columns_of(rows, DESIGN, y=outcome, p=predicted, band=bands.codes(predicted))
    y, p = pl.col("y"), pl.col("p").cast(pl.Float64)
    terms = {"observed": (y, "sum"), "expected": (p, "sum"), "zero_targets": (~y, "count")}
    terms |= {"weight": (pl.lit(True), "sum"), "highest": (p, "max"), "minus_lowest": (-p, "max")}
    sums = add_up(table, [bands.division], terms, _PAIRS if level else [])
    observed, weight = sums["observed"], sums["weight"]
    with np.errstate(all="ignore"):
        found = {
            "lowest": -sums["minus_lowest"],
            "highest": sums["highest"],
            "observed": observed / weight,
            "predicted": sums["expected"] / weight,
            "gain": observed[::-1].cumsum()[::-1] / observed.sum(),
            "lift": observed / weight / (observed.sum() / weight.sum()),
        }
        if level:
            found |= _rate_test(sums, _noise(table, bands.division, sums, tested), level)
    table = laid_out(sums["n"], weight, found)
    return table if tested else table.drop("predicted", "p_value", strict=False)


def laid_out(n: Floats, weight: Floats, columns: dict[str, Floats]) -> pl.DataFrame:
    """The bands that have rows, numbered from the highest down."""
    table = pl.DataFrame({"n": n, "share": weight / weight.sum(), **columns})
    return table.filter(pl.col("n") > 0).reverse().with_row_index("band", 1)


def _noise(table: pl.DataFrame, bands: Division, sums: dict[str, Floats], tested: bool) -> Sampling:
    """The noise in each band's observed total."""
    yy, yw, ww = (sums[product_name(*pair)] for pair in _PAIRS)
    rate, times = sums["observed"] / sums["weight"], old_copies(table, [bands])
    serial = Dependence.none(bands.size)
    if "day" in table.columns:
        error = table["y"].cast(pl.Float64) - (table["p"] if tested else 0)
        serial = Series(table, [bands]).dependence(error.to_numpy())
    variance = np.maximum(yy - 2 * rate * yw + rate * rate * ww, 0) * times * serial.factor
    units = sums["weight"] ** 2 / ww / times
    return Sampling(
        variance,
        units,
        units,
        "cluster" in table.columns,
        copies=times,
        dependence=serial.factor,
        most_df=serial.df,
    )


def _rate_test(sums: dict[str, Floats], noise: Sampling, level: float) -> dict[str, Floats]:
    """Wilson's interval, and twice the smaller binomial tail, on the effective number of cases."""
    events = Events.of_rates(sums, noise)
    trials = sums["weight"] / events.size
    trials = np.where(noise.units >= MIN_UNITS, trials, np.fmin(trials, noise.units))
    q = t_quantile(level, noise.df(exact=True))
    low, high = wilson(sums["observed"] / sums["weight"], trials, q)
    return {"low": low.clip(0), "high": high.clip(None, 1), "p_value": events.p_value()}
