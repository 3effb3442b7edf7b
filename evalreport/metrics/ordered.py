"""What can be read off values that are in order. Reports and `evalreport.expr` both use it."""

from dataclasses import dataclass

import polars as pl

SLACK = 1e-12
"""Added to a share of the weight, it keeps an exact half exact when the weights are rescaled."""
MEDIAN = (0.5 - 2 * SLACK, 0.5)
"""The median is the mean of the quantiles at these shares."""


@dataclass(frozen=True)
class Ordered:
    """Values in rising order, with their weights if they have any."""

    values: pl.Expr
    w: pl.Expr | None = None

    def weight(self, power: int = 1) -> pl.Expr:
        return self.values.len().cast(pl.Float64) if self.w is None else (self.w**power).sum()

    def distinct(self) -> pl.Expr:
        """The position of the first of each distinct value."""
        return self.values.ne_missing(self.values.shift()).arg_true()

    def weight_from(self, positions: pl.Expr) -> pl.Expr:
        """The weight of the values from each position on."""
        if self.w is None:
            return self.weight() - positions
        return self.w.cum_sum(reverse=True).extend_constant(0.0, 1).gather(positions)

    def reaching(self, at: pl.Expr, strictly: bool = False) -> pl.Expr:
        """For each of `at`, the weight of the values at or above it, or strictly above it."""
        return self.weight_from(self.values.search_sorted(at, "right" if strictly else "left"))

    def value_past(self, weights: pl.Expr) -> pl.Expr:
        """The first value that takes the running weight past each of `weights`, or the last."""
        if self.w is None:
            positions = weights.floor().cast(pl.Int64)
        else:
            positions = self.w.cum_sum().search_sorted(weights, "right").cast(pl.Int64)
        last = self.values.len().cast(pl.Int64) - 1
        return self.values.gather(positions.clip(upper_bound=last), null_on_oob=True)

    def median(self) -> pl.Expr:
        return self.value_past((pl.lit(pl.Series(MEDIAN)) + SLACK) * self.weight()).mean()
