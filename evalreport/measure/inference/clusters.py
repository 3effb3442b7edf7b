"""What clusters cost in precision."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from evalreport.engine.divisions import WHOLE, Division
from evalreport.measure.kernels.places import codes_of
from evalreport.measure.kernels.work import Floats, Ints, squared_weights_of, weights_of


@dataclass(frozen=True)
class Spread:
    """The noise in each group's mean of a signal.

    `influence` is each unit's on its group's mean. `apart` is the variance of independent rows.
    """

    units: "Units"
    influence: Floats
    apart: Floats

    @property
    def variance(self) -> Floats:
        return self.units.by_group(self.influence**2)

    @property
    def effect(self) -> Floats:
        """The variance over that of independent rows, and at least 1."""
        with np.errstate(all="ignore"):
            return np.asarray(np.fmax(self.variance * self.units.small_sample / self.apart, 1))

    def effect_against(self, base: Self) -> Floats:
        """The same for each group's difference from a whole table, in which clusters may cancel."""
        of_cluster = np.zeros(max(self.units.cluster.max(), base.units.cluster.max()) + 1)
        of_cluster[base.units.cluster] = base.influence
        shared = self.units.by_group(self.influence * of_cluster[self.units.cluster])
        variance = (self.variance + base.variance - 2 * shared) * self.units.small_sample
        with np.errstate(all="ignore"):
            return np.asarray(np.fmax(variance / (self.apart + base.apart), 1))


class Units:
    """The independent units of some rows: the part of a cluster that lies in one group."""

    def __init__(self, rows: pl.DataFrame, division: Division = WHOLE) -> None:
        self.size, self.codes = division.size, codes_of(division, rows).astype(np.intp)
        key = rows["cluster"].to_numpy().astype(np.int64) * self.size + self.codes
        self.of_row: Ints = pl.Series(key).rank("dense").to_numpy() - 1
        keys = np.zeros(self.of_row.max() + 1, np.int64)
        keys[self.of_row] = key
        self.cluster, self.group = np.divmod(keys, self.size)
        self.w, self.squared_w = weights_of(rows), squared_weights_of(rows)
        weights = np.bincount(self.of_row, self.w).astype(np.float64)
        self.weight = self.by_group(weights)
        with np.errstate(all="ignore"):
            self.count: Floats = np.nan_to_num(self.weight**2 / self.by_group(weights**2))
        self.small_sample: Floats = 1 + 1 / np.maximum(self.count - 1, 1)

    def by_group(self, values: Floats) -> Floats:
        return np.bincount(self.group, values, self.size)

    def spread(self, signal: Floats) -> Spread:
        w, squared_w = (1 if values is None else values for values in (self.w, self.squared_w))
        weight = self.weight[self.codes]
        influence = (signal - np.bincount(self.codes, signal * w)[self.codes] / weight) / weight
        apart = np.bincount(self.codes, influence**2 * squared_w, self.size)
        return Spread(self, np.bincount(self.of_row, influence * w), apart)
