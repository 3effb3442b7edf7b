"""Batches of whole groups, for the metrics that need a group's rows together.

A large group is a batch of its own, and small ones share a batch. An estimator turns a batch into a
`Fit`. The variance of a metric is then the sum, over independent units, of the squared influence of
their rows, and that of a paired difference comes from the difference of two influences.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evalreport.engine.divisions import Division
from evalreport.measure.kernels.places import arrange
from evalreport.measure.kernels.work import Floats, Ints, gather, reduce_runs, run_starts, spans

ALONE = 1 << 16
"""A group of this many rows gets its own batch."""
_ROWS_AT_ONCE = 1 << 16
_ROWS_KEPT = 8_000_000

RowInfluence = Callable[[slice], Floats]
"""For a span of a batch's rows: the derivative of their group's value by each row's weight."""


@dataclass(frozen=True)
class Influences:
    """Several metrics' influences side by side. Each key has a column, and a factor to scale it."""

    columns: dict[str, tuple[int, float]]
    at: RowInfluence

    def spelt_out(self) -> "Influences":
        """The same with a column for each key, to line up with a model that shares other ones."""
        columns, factors = (list(part) for part in zip(*self.columns.values(), strict=True))
        own = {key: (i, 1.0) for i, key in enumerate(self.columns)}
        return Influences(own, lambda span: self.at(span)[:, columns] * factors)


@dataclass
class Fit:
    """One model in one batch. Each array of `totals` has an entry for each group.

    `per_class` has one for each group and class, the class varying fastest.
    """

    totals: dict[str, Floats]
    influences: dict[str, RowInfluence] = field(default_factory=dict)
    per_class: dict[str, Floats] = field(default_factory=dict)
    together: Influences | None = None

    def pop_influences(self) -> list[Influences]:
        """All the influences, which the fit then lets go of: they are as large as the batch."""
        found = [Influences({key: (0, 1.0)}, at) for key, at in self.influences.items()]
        found += [self.together] if self.together else []
        self.influences, self.together = {}, None
        return found


@dataclass(frozen=True, eq=False)
class Batch:
    """Rows in order of group, and of cluster within it. No group is empty.

    `positions` says where the rows are in the table, and is None for the table as it stands.
    """

    table: pl.DataFrame
    positions: Ints | None
    places: Ints
    sizes: Ints
    _taken: dict[int, tuple[Floats, Floats]] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return int(self.sizes.sum())

    def take(self, column: pl.Series) -> NDArray[Any]:
        """A column of the table, for this batch's rows."""
        if self.positions is None:
            return column.to_numpy()
        if column.dtype == pl.Boolean:
            return column.gather(pl.Series(self.positions, dtype=pl.UInt32)).to_numpy()
        values = column.to_numpy()
        # Several estimators ask for the same scores. Holding `values` keeps its address taken.
        if (known := self._taken.get(values.ctypes.data)) is not None:
            return known[1]
        taken = gather(values, self.positions)
        if (len(self._taken) + 1) * len(self) <= _ROWS_KEPT:
            self._taken[values.ctypes.data] = values, taken
        return taken

    def repeated(self, times: int) -> "Batch":
        """The same rows several times over, each time as groups of their own."""
        if times == 1:
            return self
        positions = np.arange(len(self)) if self.positions is None else self.positions
        return Batch(self.table, *(np.tile(v, times) for v in (positions, self.places, self.sizes)))

    @property
    def single(self) -> bool:
        return len(self.places) == 1

    @cached_property
    def starts(self) -> Ints:
        return np.concatenate([[0], self.sizes.cumsum()[:-1]])

    @cached_property
    def group(self) -> Ints:
        """Each row's group, numbered within the batch."""
        if self.single:
            return np.broadcast_to(np.int64(0), len(self))
        return np.repeat(np.arange(len(self.places)), self.sizes)

    @cached_property
    def y(self) -> NDArray[Any]:
        return self.take(self.table["y"])

    @cached_property
    def w(self) -> Floats | None:
        return self.take(self.table["w"]) if "w" in self.table.columns else None

    @cached_property
    def unit_w(self) -> Floats | None:
        """Weights whose squares add up as those of the cases that the rows stand for."""
        if self.w is None or "f" not in self.table.columns:
            return self.w
        return np.asarray(self.w / np.sqrt(self.take(self.table["f"])))

    @cached_property
    def unit_starts(self) -> Ints | None:
        """Where each cluster of each group begins, or None when the rows are independent."""
        if "cluster" not in self.table.columns:
            return None
        return run_starts(self.group, self.take(self.table["cluster"]))

    @cached_property
    def spans(self) -> list[slice]:
        """Pieces that fit the processor's cache and split no cluster."""
        return spans(len(self), _ROWS_AT_ONCE, self.unit_starts)

    @cached_property
    def weight(self) -> Floats:
        return self.sizes.astype(np.float64) if self.w is None else self.total(self.w)

    def total(self, values: Floats) -> Floats:
        """The sum over each group's rows."""
        return reduce_runs(values, self.starts)

    def spread_out(self, per_group: Floats, span: slice) -> Floats:
        """Each group's value, for a span of rows."""
        return per_group[:1] if self.single else gather(per_group, self.group[span])

    def by_unit(self, values: Floats, span: slice) -> Floats:
        """A span's values, a column for each metric, weighted and summed within each unit."""
        values = values.reshape(len(values), -1)
        w = self.unit_w if self.unit_starts is None else self.w
        values = values if w is None else values * w[span, None]
        return values if self.unit_starts is None else np.add.reduceat(values, self._units(span))

    def add_squares(self, sums: Floats, by_unit: Floats, span: slice) -> None:
        """Add the squares of a span's units to their groups' sums, column by column."""
        if not self.single:
            group = self.group[span]
            group = group if self.unit_starts is None else group[self._units(span)]
            starts = run_starts(group)
            sums[group[starts]] += np.add.reduceat(by_unit * by_unit, starts)
            return
        # Long rows are summed several times faster than short ones, so 64 units make one row.
        folded, width = len(by_unit) // 64 * 64, by_unit.shape[1]
        for part in (by_unit[:folded].reshape(-1, 64 * width), by_unit[folded:]):
            if part.size:
                sums += np.einsum("ij,ij->j", part, part).reshape(-1, width).sum(0, np.float64)

    def variance(self, influence: RowInfluence) -> Floats:
        """Each group's variance: a column of them for each metric, if `influence` has several."""
        shape = influence(slice(0, 1)).shape[1:]
        sums = np.zeros((len(self.places), *(shape or (1,))))
        for span in self.spans:
            self.add_squares(sums, self.by_unit(influence(span), span), span)
        return sums.reshape(len(sums), *shape)

    def effective(self, chosen: NDArray[np.bool_]) -> Floats:
        """Kish's effective number of independent units among the chosen rows of each group."""
        weight = self.total(chosen if self.w is None else chosen * self.w)
        if self.w is None and self.unit_starts is None:
            return weight
        squares = self.variance(lambda span: chosen[span].astype(np.float64))
        return np.asarray(weight**2 / np.where(squares > 0, squares, 1)).round(6)

    def _units(self, span: slice) -> Ints:
        assert self.unit_starts is not None
        first, last = np.searchsorted(self.unit_starts, [span.start, span.stop])
        return np.asarray(self.unit_starts[first:last] - span.start)


def batches(
    table: pl.DataFrame, divisions: Sequence[Division], most_groups: int
) -> Iterator[Batch]:
    """Every non-empty group once."""
    waiting: list[tuple[Ints, Ints, Ints]] = []

    def flush() -> Iterator[Batch]:
        if waiting:
            yield Batch(table, *(np.concatenate(part) for part in zip(*waiting, strict=True)))
            waiting.clear()

    for division in divisions:
        order, sizes = arrange(division, table)
        places, sizes = division.places[sizes > 0], sizes[sizes > 0]
        stops = sizes.cumsum()
        large = sizes >= ALONE
        number = np.arange(len(sizes))
        firsts = run_starts(
            np.where(large, number, -1), stops // (2 * ALONE), number // most_groups
        )
        for first, last in zip(firsts, [*firsts[1:], len(sizes)], strict=True):
            rows = slice(stops[first] - sizes[first], stops[last - 1])
            if large[first]:
                yield from flush()
                positions = None if order is None else order[rows]
                yield Batch(table, positions, places[first:last], sizes[first:last])
                continue
            held = np.sum([(len(p), len(g)) for p, g, _ in waiting] or [(0, 0)], axis=0)
            if held[0] >= 2 * ALONE or held[1] >= most_groups:
                yield from flush()
            positions = np.arange(table.height) if order is None else order[rows]
            waiting.append((positions, places[first:last], sizes[first:last]))
    yield from flush()
