"""Work on several classes of each row with one expression, which costs far less than one for each.

A *flat* column has an entry for each class of the first row, then of the second, and so on.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl


@dataclass(frozen=True)
class Abreast:
    """For `count` classes. With one, a flat column and an array are just the column."""

    count: int

    @property
    def position(self) -> pl.Expr:
        """Flat: which of the classes each entry is for."""
        return self._entry % self.count if self.count > 1 else pl.lit(0, pl.UInt32)

    def interleaved(self, columns: Sequence[pl.Expr]) -> pl.Expr:
        """Flat, from a column for each class."""
        return self.flat(pl.concat_arr(list(columns))) if self.count > 1 else columns[0]

    def repeated(self, column: pl.Expr) -> pl.Expr:
        """Flat, from one value for each row."""
        return column.gather(self._entry // self.count) if self.count > 1 else column

    def flat(self, array: pl.Expr) -> pl.Expr:
        return array.arr.explode(empty_as_null=False) if self.count > 1 else array

    def array(self, flat: pl.Expr) -> pl.Expr:
        return flat.reshape((-1, self.count)) if self.count > 1 else flat

    def field(self, structs: pl.Expr, name: str) -> pl.Expr:
        """An array of one field, from an array of structs."""
        return self.array(self.flat(structs).struct.field(name))

    def total(self, array: pl.Expr) -> pl.Expr:
        return array.arr.sum() if self.count > 1 else array

    def entry(self, array: pl.Expr, position: int) -> pl.Expr:
        return array.arr.get(position) if self.count > 1 else array

    @property
    def _entry(self) -> pl.Expr:
        return pl.int_range(pl.len() * self.count, dtype=pl.UInt32)
