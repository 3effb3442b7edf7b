"""Add up terms, and products of terms, for every place in as few passes as can be.

Groupings are crossed into cells, one pass fills the cells, and each grouping is a roll-up of them.
"""

from collections.abc import Mapping, Sequence
from math import prod

import numpy as np
import polars as pl

from evalreport.measure.places import Division
from evalreport.measure.work import (
    Floats,
    Ints,
    aggregate,
    columns_of,
    parallel,
    run,
    run_starts,
    spans,
)

MAX_CELLS = 4096
SPAN = 1 << 17

Terms = Mapping[str, tuple[pl.Expr, str]]
"""Each term's expression over a row, and how it is combined."""


def product_name(a: str, b: str) -> str:
    return f"{min(a, b)}*{max(a, b)}"


def add_up(
    rows: pl.DataFrame,
    divisions: Sequence[Division],
    terms: Terms,
    products: Sequence[tuple[str, str]] = (),
) -> dict[str, Floats]:
    """Each term's total, `n`, and each product's sum over independent units, for every place."""
    clustered = bool(products) and "cluster" in rows.columns
    hows = {"n": "sum"} | {name: how for name, (_, how) in terms.items()}
    hows |= {product_name(a, b): "sum" for a, b in products}
    is_max = np.array([how == "max" for how in hows.values()])
    rolled = {}
    for bundle in _bundles(divisions, 0 if clustered else MAX_CELLS):
        cells = _fill(rows, bundle, terms, products, hows, clustered)
        cells = cells.reshape(len(hows), *(division.size for division in bundle))
        for axis, division in enumerate(bundle, 1):
            others = tuple(i for i in range(1, cells.ndim) if i != axis)
            rolled[division] = np.where(is_max[:, None], cells.max(others), cells.sum(others))
    return dict(zip(hows, np.hstack([rolled[division] for division in divisions]), strict=True))


def _bundles(divisions: Sequence[Division], most: int) -> list[list[Division]]:
    bundles: list[list[Division]] = []
    for division in sorted(divisions, key=lambda d: d.size):
        size = prod(d.size for d in bundles[-1]) if bundles else 0
        if most and size and (size == 1 or size * division.size <= most):
            bundles[-1].append(division)
        else:
            bundles.append([division])
    return bundles


def _fill(
    rows: pl.DataFrame,
    bundle: Sequence[Division],
    terms: Terms,
    products: Sequence[tuple[str, str]],
    hows: Mapping[str, str],
    clustered: bool,
) -> Floats:
    """The totals of each cell, one row of the result for each name in `hows`."""
    count = prod(division.size for division in bundle)
    used = columns_of(
        rows, ["y", *(name for t, _ in terms.values() for name in t.meta.root_names())]
    )
    order = unit = starts = None
    if clustered:
        order = bundle[0].order(rows)
        starts = run_starts(bundle[0].codes(rows)[order], rows["cluster"].to_numpy()[order])
        unit = np.repeat(np.arange(len(starts), dtype=np.uint32), np.diff(starts, append=len(rows)))
    codes = [division.codes(rows) for division in bundle]
    columns = [term.alias(name) for name, (term, _) in terms.items()]
    flags = used.lazy().select(columns).collect_schema() if not clustered else {}
    crossed = [_product(a, b, flags).alias(product_name(a, b)) for a, b in products]

    def add(span: slice) -> pl.DataFrame:
        chosen: slice | Ints = span if order is None else order[span]
        cell = np.zeros(span.stop - span.start, np.uint16 if count < 2**16 else np.uint32)
        for division, code in zip(bundle, codes, strict=True):
            cell = cell * division.size + code[chosen].astype(cell.dtype)
        part = used[chosen]
        if order is None and count > 1:
            by_cell = np.argsort(cell, kind="stable").astype(np.uint32)
            part, cell = part.rechunk()[by_cell], cell[by_cell]
        query = pl.LazyFrame([*part, pl.Series("cell", cell)]).with_columns(*columns, n=True)
        if unit is not None:
            per_unit = {name: hows[name] for name in ("n", *terms)} | {"cell": "max"}
            query = aggregate(query.with_columns(unit=pl.Series(unit[span])), "unit", per_unit)
        return run(aggregate(query.with_columns(crossed), "cell", hows))

    is_max = np.array([how == "max" for how in hows.values()])[:, None]
    cells = np.where(is_max, -np.inf, np.zeros((len(hows), count)))
    for part in parallel(add, spans(rows.height, SPAN, starts)):
        at, found = part["cell"].to_numpy(), part[list(hows)].to_numpy().T
        with np.errstate(all="ignore"):
            cells[:, at] = np.where(is_max, np.maximum(cells[:, at], found), cells[:, at] + found)
    return cells


def _product(a: str, b: str, types: Mapping[str, pl.DataType]) -> pl.Expr:
    if types.get(a) == pl.Boolean and types.get(b) == pl.Boolean:
        return pl.col(a) & pl.col(b)
    return pl.col(a) * pl.col(b)
