"""Add up terms, and products of terms, for every group in as few passes as can be.

Divisions are crossed into cells, and one grouped query on each partition fills them. The
partitions' cells are then merged in order, and each division is a roll-up of them.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial, reduce
from operator import and_, mul
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evalreport.engine.divisions import (
    WHOLE,
    Division,
    Floats,
    Ints,
    as_count,
    bundles_of,
    cell_of,
    cells_in,
    renumbered,
)
from evalreport.engine.rows import Rows, merged, run
from evalreport.engine.sorting import sorted_by_code

MAX_CELLS = 4096
_MOST_LONG_GROUPS = 1024
_AGGREGATES_AT_ONCE, _MOST_LOTS = 48, 16
_CELL, _UNIT, _N = "(cell)", "(unit)", "(n)"
_WEIGHTS = {"sum": "w", "count": "f"}

Terms = Mapping[str, tuple[pl.Expr, str]]
"""Each term's expression over a row, and how it is combined: `sum`, `count`, `plain` or `max`.

A sum is weighted by the column `w` and a count by `f`, if the rows have them. `plain` never is.
"""
Stages = Sequence[Mapping[str, pl.Expr]]
"""Columns to add, in sets of which each can use those before it."""
WEIGHT = (pl.lit(True), "sum")
"""The term whose total is the rows' weight."""


@dataclass(frozen=True)
class Sums:
    """What to add up, besides `n`, the number of cases.

    A product names two or more terms. It is summed over independent units: the clusters within a
    group if the rows have a `cluster`, and otherwise the cases. Terms can use the `derived`
    columns. With `products_only`, the terms' own totals are left out.
    """

    terms: Terms
    products: Sequence[tuple[str, ...]] = ()
    derived: Stages = ()
    products_only: bool = False


def product_name(*factors: str) -> str:
    return "*".join(sorted(factors))


def add_up(
    rows: Rows,
    divisions: Sequence[Division],
    sums: Sums | Callable[[Division], Sums],
    within: Division | None = None,
) -> dict[str, Floats]:
    """Each total by name, with an entry for each group of each division in turn.

    The terms may depend on the division, and one that it lacks is 0 there. `within` divides every
    group further, which gives each total a column for each of its codes.
    """
    inner = within or WHOLE
    cells, found, maxima = _add_up(rows, divisions, sums, inner)
    groups = sum(division.size for division in divisions)
    totals = {}
    for name, values in found.items():
        dense = np.full(groups * inner.size, -np.inf if name in maxima else 0.0)
        dense[cells] = values
        totals[name] = dense.reshape(groups, -1) if within else dense
    return totals


def weights_in(rows: Rows, *divisions: Division, within: Division | None = None) -> Floats:
    """The weight of each group."""
    return add_up(rows, divisions, Sums({"weight": WEIGHT}), within)["weight"]


def mean_of(rows: Rows, term: pl.Expr) -> float:
    """The weighted mean over all the rows."""
    sums = add_up(rows, [WHOLE], Sums({"total": (term, "sum"), "weight": WEIGHT}))
    return float(sums["total"][0] / sums["weight"][0])


def add_up_sparse(
    rows: Rows, divisions: Sequence[Division], sums: Sums, within: Division
) -> tuple[Ints, dict[str, Floats]]:
    """The same for just the cells that have rows, which are numbered by group and then within."""
    return _add_up(rows, divisions, sums, within)[:2]


def _add_up(
    rows: Rows,
    divisions: Sequence[Division],
    sums: Sums | Callable[[Division], Sums],
    within: Division,
) -> tuple[Ints, dict[str, Floats], set[str]]:
    if isinstance(sums, Sums):
        queries = dict.fromkeys(divisions, _Query(rows, sums))
    else:
        queries = {division: _Query(rows, sums(division)) for division in divisions}
    names = {name: name in q.maxima for q in queries.values() for name in q.names}
    clustered = any(query.clustered for query in queries.values())
    rolled = {}
    for bundle in bundles_of(divisions, 0 if clustered else max(MAX_CELLS // within.size, 1)):
        crossed, own = [*bundle, within], list(dict.fromkeys(queries[d] for d in bundle))
        is_max = {query: np.array([names[name] for name in query.names]) for query in own}
        merge = partial(_merge, is_max=np.concatenate([*is_max.values()]))
        cells, values = merged(_parts(rows, own, crossed), merge, lambda part: part[1].size)
        ends = np.cumsum([len(query.names) for query in own])
        of_query = dict(zip(own, np.split(values, ends), strict=False))
        codes = np.unravel_index(cells, [division.size for division in crossed])
        for division, code in zip(bundle, codes, strict=False):
            query = queries[division]
            at, totals = _merge([(code * within.size + codes[-1], of_query[query])], is_max[query])
            rolled[division] = at, dict(zip(query.names, totals, strict=True))
    parts = [rolled[division] for division in divisions]
    firsts = [division.first * within.size for division in renumbered(divisions)]
    cells = np.concatenate([at + first for (at, _), first in zip(parts, firsts, strict=True)])
    return (
        cells,
        {
            name: np.concatenate([own[name] if name in own else 0.0 * at for at, own in parts])
            for name in names
        },
        {name for name, is_maximum in names.items() if is_maximum},
    )


def add_up_by_cluster(rows: Rows, division: Division, terms: Terms) -> Rows:
    """Each term's total for each `cluster` of each `group`, with a cluster in one partition."""
    query = _Query(rows, Sums(terms, [(name, name) for name in terms]))
    units = query.units(_with_cells(rows, [query], [division]), division.size)
    return units.select("cluster", group=_CELL, **query.fields)


_Part = tuple[Ints, Floats]
"""Some cells, and their totals: a row for each total and a column for each cell."""


def _parts(rows: Rows, queries: Sequence["_Query"], crossed: Sequence[Division]) -> Iterator[_Part]:
    """Each partition's cells, with the totals of one query after the other."""
    table, size = _with_cells(rows, queries, crossed), cells_in(crossed)
    if queries[0].clustered:
        [query] = queries
        return query.units(table, size).each(lambda units: query.fill(units, size))

    def fill(part: pl.LazyFrame) -> _Part:
        if size > 1:
            part = sorted_by_code(run(part), _CELL, size).lazy()
        found = [query.fill(query.staged(part), size) for query in queries]
        return found[0][0], np.vstack([values for _, values in found])

    return table.each(fill)


def _with_cells(rows: Rows, queries: Sequence["_Query"], crossed: Sequence[Division]) -> Rows:
    inputs = dict.fromkeys(name for query in queries for name in query.inputs)
    return rows.with_columns(cell_of(crossed).alias(_CELL)).select(*inputs, _CELL)


def _merge(parts: Sequence[_Part], is_max: NDArray[np.bool_]) -> _Part:
    cells = np.concatenate([cells for cells, _ in parts]).astype(np.int64)
    values = np.hstack([values for _, values in parts])
    if (cells[1:] > cells[:-1]).all():
        return cells, values
    order = np.argsort(cells, kind="stable")
    cells, values = cells[order], values.take(order, axis=1)
    starts = np.flatnonzero(np.diff(cells, prepend=-1))
    with np.errstate(all="ignore"):
        totals = np.add.reduceat(values, starts, axis=1)
    totals[is_max] = np.fmax.reduceat(values[is_max], starts, axis=1)
    return cells[starts], totals


class _Query:
    """Some `Sums` as a query on a partition that is in order of cell."""

    def __init__(self, rows: Rows, sums: Sums) -> None:
        self.sums, self.weights = sums, [name for name in _WEIGHTS.values() if name in rows]
        self.clustered = bool(sums.products) and "cluster" in rows
        self.fields = {name: f"(term {i})" for i, name in enumerate(sums.terms)}
        shown = {} if sums.products_only else sums.terms
        self.names = ["n", *shown, *(product_name(*factors) for factors in sums.products)]
        self.maxima = {name for name, (_, how) in shown.items() if how == "max"}
        terms = {self.fields[name]: term for name, (term, _) in sums.terms.items()}
        self.stages = [*sums.derived, terms]
        used = {n for stage in self.stages for e in stage.values() for n in e.meta.root_names()}
        used |= {*self.weights, "cluster"} if self.clustered else {*self.weights}
        self.inputs = [name for name in rows.columns if name in used]
        types = self.staged(pl.LazyFrame(schema=rows.schema)).collect_schema()
        self.flags = {name for name, field in self.fields.items() if types[field] == pl.Boolean}
        self.stages.append(self._weighted(types))
        self.count = _Total(amounts=("f",) if "f" in self.weights else ())
        self.outputs = [
            _Total(amounts=(_N,)) if self.clustered else self.count,
            *(self._total(name) for name in shown),
            *(self._total(*factors) for factors in sums.products),
        ]

    def staged(self, part: pl.LazyFrame) -> pl.LazyFrame:
        for stage in filter(None, self.stages):
            part = part.with_columns(**stage)
        return part

    def _weighted(self, types: pl.Schema) -> dict[str, pl.Expr]:
        """The terms as weighted Float64. Those that stay in `flags` are counted as they are."""
        found = {}
        for name, (_, how) in self.sums.terms.items():
            field, weight = self.fields[name], _WEIGHTS.get(how, "")
            if name in self.flags and (weight in self.weights or self.clustered):
                self.flags.remove(name)
                one = pl.col(weight) if weight in self.weights else pl.lit(1.0)
                found[field] = pl.when(field).then(one).otherwise(0.0)
            elif weight in self.weights:
                found[field] = pl.col(field) * pl.col(weight)
            elif types[field] not in (pl.Boolean, pl.Float64):
                found[field] = pl.col(field).cast(pl.Float64)
        return found

    def _total(self, *factors: str) -> "_Total":
        return _Total(
            flags=tuple(sorted({self.fields[name] for name in factors if name in self.flags})),
            amounts=tuple(self.fields[name] for name in factors if name not in self.flags),
            per_case=len(factors) - 1 if "f" in self.weights and not self.clustered else 0,
            is_max=self.sums.terms[factors[0]][1] == "max",
        )

    def units(self, table: Rows, size: int) -> Rows:
        """The terms' totals for each cluster of each cell, in order of cell."""
        totals = [_aggregate(self._total(name), True, own) for name, own in self.fields.items()]
        count, counts = (_aggregate(n, True, _N) for n in (self.count, _Total(amounts=(_N,))))

        def of_rows(part: pl.LazyFrame) -> pl.LazyFrame:
            return _per_unit(self.staged(_by_unit(part, size)), [*totals, count])

        units = table.map(of_rows)
        whole = units.together("cluster")
        if whole is units:
            return units
        return whole.map(lambda part: _per_unit(_by_unit(part, size), [*totals, counts]))

    def fill(self, ordered: pl.LazyFrame, size: int) -> _Part:
        distinct = {total: i for i, total in enumerate(dict.fromkeys(self.outputs))}
        short = size > _MOST_LONG_GROUPS
        aggregates = [_aggregate(total, short, str(i)) for total, i in distinct.items()]
        needed = {name for total in distinct for name in (*total.flags, *total.amounts)}
        ordered = ordered.select(_CELL, *sorted(needed))
        found = reduce(pl.DataFrame.hstack, _in_lots(ordered, aggregates, size))
        cells = found.drop_in_place(_CELL).to_numpy() if size > 1 else np.flatnonzero(found["0"])
        values = found.to_numpy().T.astype(np.float64, copy=False)
        return cells, values[[distinct[total] for total in self.outputs], : len(cells)]


def _in_lots(ordered: pl.LazyFrame, aggregates: list[pl.Expr], size: int) -> Iterator[pl.DataFrame]:
    """Polars holds all of a query's products at once, so very many are taken some at a time."""
    at_once = max(_AGGREGATES_AT_ONCE, len(aggregates) // _MOST_LOTS + 1)
    if len(aggregates) > at_once:
        ordered = run(ordered).lazy()
    for first in range(0, len(aggregates), at_once):
        some = aggregates[first : first + at_once]
        if size == 1:
            yield run(ordered.select(some))
        else:
            found = run(ordered.set_sorted(_CELL).group_by(_CELL, maintain_order=True).agg(some))
            yield found.drop(_CELL) if first else found


class _Total(NamedTuple):
    """The sum, or the maximum, of a product of columns. Without any, it counts the rows.

    Each of a row's `f` cases is a unit of its own, with its share of the weight, so a product is
    divided by `f` to the power `per_case`.
    """

    flags: tuple[str, ...] = ()
    amounts: tuple[str, ...] = ()
    per_case: int = 0
    is_max: bool = False


@lru_cache(maxsize=4096)
def _aggregate(total: _Total, short: bool, name: str) -> pl.Expr:
    flags = [pl.col(flag) for flag in total.flags]
    if total.amounts:
        term = reduce(mul, map(pl.col, total.amounts))
        term = term / pl.col("f") ** total.per_case if total.per_case else term
        term = pl.when(flags).then(term).otherwise(0.0) if flags else term
    elif flags:
        term = as_count(reduce(and_, flags))
    else:
        return pl.len().alias(name)
    if total.is_max:
        return term.max().alias(name)
    # Polars adds up many short groups two to five times as fast as lists.
    return (term.implode().list.sum() if short else term.sum()).alias(name)


def _by_unit(part: pl.LazyFrame, size: int) -> pl.LazyFrame:
    frame = run(part)
    clusters = (frame.select(pl.col("cluster").max()).item() or 0) + 1
    unit = pl.col(_CELL).cast(pl.UInt64) * clusters + pl.col("cluster").cast(pl.UInt64)
    return sorted_by_code(frame.with_columns(unit.alias(_UNIT)), _UNIT, size * clusters).lazy()


def _per_unit(ordered: pl.LazyFrame, totals: Sequence[pl.Expr]) -> pl.LazyFrame:
    keys = pl.col(_CELL, "cluster").first()
    return ordered.group_by(_UNIT, maintain_order=True).agg(keys, *totals).drop(_UNIT)
