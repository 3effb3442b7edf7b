"""Add up terms, and products of terms, for every place in as few passes as can be.

Groupings are crossed into cells, one pass fills the cells, and each grouping is a roll-up of them.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from itertools import groupby
from math import prod
from operator import mul

import numpy as np
import polars as pl
import polars.selectors as cs

from evalreport.engine.divisions import Division
from evalreport.measure.kernels.places import arrange, codes_of
from evalreport.measure.kernels.work import (
    Floats,
    Ints,
    columns_of,
    frequencies_of,
    parallel,
    reduce_runs,
    run,
    run_starts,
    spans,
)

MAX_CELLS = 4096
"""The most cells of one pass, for each million rows up to four."""
_ROWS_AT_ONCE = 1 << 18
_WEIGHTS = {"sum": "w", "count": "f"}
_BYTES = pl.when(cs.boolean()).then(pl.lit(1, pl.UInt8)).otherwise(pl.lit(0, pl.UInt8)).name.keep()
"""Booleans as bytes. `to_numpy` would unpack their bits more slowly, and hold the GIL meanwhile."""

Terms = Mapping[str, tuple[pl.Expr, str]]
"""Each term's expression over a row, and how it is combined: `sum`, `count` or `max`.

A sum is weighted by the column `w`, and a count by `f`, if the rows have them.
"""


def product_name(*factors: str) -> str:
    return "*".join(sorted(factors))


def add_up(
    rows: pl.DataFrame,
    divisions: Sequence[Division],
    terms: Terms,
    products: Sequence[tuple[str, ...]] = (),
) -> dict[str, Floats]:
    """Each term's total, `n`, and each product's sum over independent units, for every place."""
    clustered = bool(products) and "cluster" in rows.columns
    names = ["n", *terms, *(product_name(*factors) for factors in products)]
    is_max = np.array([name in terms and terms[name][1] == "max" for name in names])[:, None]
    rolled = {}
    most = MAX_CELLS * min(rows.height // 1_000_000 + 1, 4)
    for bundle in bundles_of(divisions, 0 if clustered else most):
        cells = np.where(is_max, -np.inf, np.zeros(prod(division.size for division in bundle)))
        filler = _Filler(rows, bundle, terms, products, clustered)
        with np.errstate(all="ignore"):
            for at, found in parallel(filler, filler.spans):
                known = cells[:, at]
                cells[:, at] = np.where(is_max, np.maximum(known, found), known + found)
            cells = cells.reshape(len(names), *(division.size for division in bundle))
            for axis, division in enumerate(bundle, 1):
                others = tuple(i for i in range(1, cells.ndim) if i != axis)
                rolled[division] = np.where(is_max, cells.max(others), cells.sum(others))
    return dict(zip(names, np.hstack([rolled[division] for division in divisions]), strict=True))


def bundles_of(divisions: Sequence[Division], most: int) -> list[list[Division]]:
    """The divisions in sets that cross into `most` cells or fewer, the smallest first."""
    bundles: list[list[Division]] = []
    for division in sorted(divisions, key=lambda d: d.size):
        size = prod(d.size for d in bundles[-1]) if bundles else 0
        if most and size and (size == 1 or size * division.size <= most):
            bundles[-1].append(division)
        else:
            bundles.append([division])
    return bundles


def _multiplied(
    values: Mapping[str, Floats], products: Sequence[tuple[str, ...]]
) -> Iterator[tuple[tuple[str, ...], Floats]]:
    """Each product of two or more values. Neighbours that begin with the same two share theirs."""
    for (a, b), alike in groupby(products, lambda factors: factors[:2]):
        pair = values[a] * values[b]
        for factors in alike:
            yield factors, reduce(mul, (values[name] for name in factors[2:]), pair)


class _Filler:
    """For a span of rows: the cells that it touches, and their totals."""

    def __init__(
        self,
        rows: pl.DataFrame,
        bundle: Sequence[Division],
        terms: Terms,
        products: Sequence[tuple[str, ...]],
        clustered: bool,
    ) -> None:
        named = (name for term, _ in terms.values() for name in term.meta.root_names())
        self.rows = columns_of(rows, ["y", "w", "f", *named])
        self.codes = [(d.size, codes_of(d, rows)) for d in bundle if d.size > 1]
        self.kind = np.min_scalar_type(prod(d.size for d in bundle))
        self.columns = [term.alias(name) for name, (term, _) in terms.items()]
        self.hows = {name: how for name, (_, how) in terms.items()}
        self.products = products
        # Putting the rows in order of cell pays off only with more than a sum or two to take.
        few = len(terms) <= 2 and not products and "max" not in self.hows.values()
        self.scattered = few and bool(self.codes)
        # Clusters must be whole within a span, and so must come together first.
        self.order = arrange(bundle[0], rows)[0] if clustered else None
        self.units = None
        if self.order is not None:
            keys = codes_of(bundle[0], rows), rows["cluster"].to_numpy()
            self.units = run_starts(*(key[self.order] for key in keys))
        self.spans = spans(rows.height, _ROWS_AT_ONCE, self.units)

    def __call__(self, span: slice) -> tuple[Ints, Floats]:
        chosen = span if self.order is None else self.order[span]
        part, cell = self.rows[chosen], np.zeros(span.stop - span.start, self.kind)
        for size, code in self.codes:
            cell = cell * size + code[chosen].astype(self.kind)
        if self.scattered:
            at = cell.astype(np.intp)
            counts = np.bincount(at, frequencies_of(part))
            sums = [np.bincount(at, values) for values in self._values(part).values()]
            return np.flatnonzero(counts), np.array([counts, *sums])[:, counts > 0]
        if self.order is None and self.codes:
            by_cell = np.argsort(cell, kind="stable")
            part, cell = part[by_cell.astype(np.uint32)], cell.take(by_cell)
        starts = within = run_starts(cell)
        values, f = self._values(part), frequencies_of(part)
        found = [np.diff(starts, append=len(cell)) if f is None else reduce_runs(f, starts)]
        with np.errstate(all="ignore"):
            found += [reduce_runs(values[name], starts, how) for name, how in self.hows.items()]
            if self.units is not None:
                units = self.units[slice(*np.searchsorted(self.units, [span.start, span.stop]))]
                values = {name: reduce_runs(v, units - span.start) for name, v in values.items()}
                within = np.searchsorted(units - span.start, starts)
            for factors, product in _multiplied(values, self.products):
                if f is not None and self.units is None:
                    # Each of the row's cases is a unit of its own, with its share of the weight.
                    product = product / f ** (len(factors) - 1)
                found.append(reduce_runs(product, within))
        return cell[starts], np.array(found)

    def _values(self, part: pl.DataFrame) -> dict[str, Floats]:
        """Each row's terms, weighted where they should be."""
        terms = run(
            part.lazy().with_columns(self.columns).select(list(self.hows)).with_columns(_BYTES)
        )
        values = {}
        for name, how in self.hows.items():
            term = terms[name].to_numpy()
            values[name] = term.view(np.bool_) if term.dtype == np.uint8 else term
            if (weight := _WEIGHTS.get(how, "")) in part.columns:
                with np.errstate(all="ignore"):
                    values[name] = values[name] * part[weight].to_numpy()
        return values
