"""Estimate the multiclass ranking metrics, from each class against the rest."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from evalreport.engine import Rows, run
from evalreport.engine.divisions import Division, Floats, cell_of, renumbered, smallest_unsigned
from evalreport.engine.ordering import Ordering
from evalreport.engine.totals import Stages, Sums, add_up
from evalreport.measure.estimators.fit import Fit, Influences, Sample, effective_sides
from evalreport.measure.estimators.ranks import Ranked, rank
from evalreport.measure.subjects import Subject
from evalreport.metrics import Metric, ranking
from evalreport.metrics.multiclass import MEANS, add_all


@dataclass(frozen=True)
class _Stack:
    """Some classes, ranked in one go: each of them makes each division's groups over again."""

    classes: range
    divisions: dict[Division, Division]
    ranked: Ranked

    def by_class(self, total: str) -> Floats:
        """With a row for each place and a column for each class."""
        values = self.ranked.totals[total]
        parts = (values[d.places].reshape(len(self.classes), -1) for d in self.divisions.values())
        return np.hstack(list(parts)).T


def estimate_class_ranks(subject: Subject, metrics: Sequence[Metric], sample: Sample) -> Fit:
    plan = sample.plan
    means = {metric: MEANS[metric] for metric in metrics if metric in MEANS}
    per_class = [metric.key for metric in metrics if metric not in means]
    keys = {*per_class, *(mean.of.key for mean in means.values())}
    parts = [metric for metric in ranking.METRICS if metric.key in keys]
    weight = Sums({"weight": (pl.lit(True), "sum")})
    size = add_up(subject.rows, sample.divisions, weight, Division("y", plan.k))["weight"]
    balanced = any(mean.balanced for mean in means.values())
    # Balanced weights differ from one division to the next.
    scopes = [(division,) for division in sample.divisions] if balanced else [sample.divisions]
    stacks = {
        scope: _stacks(subject.rows, scope, parts, sample, size if balanced else None)
        for scope in scopes
    }
    by_class = {
        name: np.vstack([np.hstack([s.by_class(name) for s in own]) for own in stacks.values()])
        for name in stacks[scopes[0]][0].ranked.totals
    }
    table = pl.DataFrame({name: values.ravel() for name, values in by_class.items()})
    values = {
        m: table.select(m.expression().fill_null(0)).to_numpy().reshape(-1, plan.k) for m in parts
    }
    observed = (size > 0).sum(axis=1).astype(np.float64)
    totals = {"observed": observed, "cases": sample.weight, "k": np.full(len(size), float(plan.k))}
    for mean in means.values():
        totals[mean.total] = (values[mean.of] * (size if mean.weighted else 1)).sum(axis=1)
    if not plan.intervals:
        return Fit(totals, per_class=by_class)

    shares = {False: (size > 0) / observed[:, None], True: size / sample.weight[:, None]}
    numbered = {
        scope: f"{'pair' if balanced else 'class'}_bin {i}" for i, scope in enumerate(scopes)
    }
    inputs = {
        f"{numbered[scope]} {j}": stack.ranked.table.bin(pl.col(f"p{j}"))
        for scope, own in stacks.items()
        for stack in own
        for j in stack.classes
        if stack.ranked.table
    }
    prefix = "pair " if balanced else ""

    def derive(division: Division) -> Stages:
        scope = next(scope for scope in scopes if division in scope)
        of_classes = _of_classes(division, stacks[scope], numbered[scope], prefix)
        found = {}
        for metric, mean in means.items():
            share = shares[mean.weighted]
            found[metric.key] = add_all(
                [
                    pl.col(f"{prefix}{mean.of.key} {j}") * division.at_place(share[:, j])
                    for j in range(plan.k)
                ]
            )
            if mean.weighted:
                # A row also moves its class's share.
                whole = (totals[mean.total] / sample.weight)[:, None]
                moved = (values[mean.of] - whole) / sample.weight[:, None]
                found[metric.key] += _of_own_class(moved, division)
        return [*of_classes, found]

    influences = Influences(inputs, derive, {m.key: (m.key, 1.0) for m in means}, per_class)
    if balanced:
        influences = _rebalanced(influences, subject.rows, size, sample)
    return Fit(totals, influences, by_class)


def _of_own_class(values: Floats, division: Division) -> pl.Expr:
    """For each row, the entry of its place and its class."""
    cell = cell_of([division, Division("y", values.shape[1])])
    return pl.lit(pl.Series(values[division.places].ravel())).gather(cell)


def _stacks(
    rows: Rows,
    divisions: Sequence[Division],
    metrics: Sequence[Metric],
    sample: Sample,
    balance: Floats | None,
) -> list[_Stack]:
    """A short table takes many classes at a time. `balance` has the classes' weights by place."""
    k, at_once = sample.plan.k, max(rows.partition_rows // max(rows.height, 1), 1)
    groups = [division.column for division in divisions if division.column]
    found = []
    for first in range(0, k, at_once):
        classes = range(k)[first : first + at_once]
        each = Division("class", len(classes))
        crossed = renumbered([Division(f"in {d.first}", each.size * d.size) for d in divisions])
        codes = {
            str(own.column): cell_of([each, division]).cast(smallest_unsigned(own.size))
            for own, division in zip(crossed, divisions, strict=True)
        }
        table = rows.only(["y", "w", "f", "cluster", *groups, *(f"p{j}" for j in classes)])
        if balance is not None:
            table = table.with_columns(balance=_of_own_class(balance, divisions[0]))
        table = table.map(partial(_stacked, classes)).with_columns(**codes)
        weighted = table
        if balance is not None:
            weighted = table.with_columns(w=(pl.col("w") if "w" in rows else 1) / pl.col("balance"))
        ordering = Ordering.of(
            weighted, "score", ["y", *(str(c.column) for c in crossed if c.size > 1)]
        )
        sides = partial(effective_sides, table, crossed) if sample.plan.intervals else None
        ranked = rank(weighted, ordering, crossed, metrics, sides)
        found.append(_Stack(classes, dict(zip(divisions, crossed, strict=True)), ranked))
    return found


def _stacked(classes: range, part: pl.LazyFrame) -> pl.LazyFrame:
    """The rows once for each class, with its probability as `score`, and `y` for being of it."""
    rows, names = run(part), [f"p{j}" for j in classes]
    stacked = pl.concat([rows.drop(names)] * len(classes), rechunk=True).lazy()
    number = pl.int_range(pl.len(), dtype=pl.UInt32) // max(rows.height, 1)
    kind = pl.Float32 if set(rows[names].dtypes) == {pl.Float32} else pl.Float64
    scores = pl.concat([rows[name].cast(kind) for name in names], rechunk=True)
    return stacked.with_columns(
        number.alias("class"), y=pl.col("y") == number + classes.start, score=scores
    )


def _of_classes(division: Division, stacks: Sequence[_Stack], bins: str, prefix: str) -> Stages:
    """Each row's influence on each class's metrics."""
    structs, influences = {}, {}
    for stack in stacks:
        table = stack.ranked.table
        assert table is not None
        for i, j in enumerate(stack.classes):
            group, ranks = cell_of([division]) + i * division.size, f"{prefix}ranks {j}"
            own = stack.divisions[division]
            structs[ranks] = table.look_up(own, group, pl.col(f"{bins} {j}"), pl.col("y") == j)
            for metric, influence in stack.ranked.influences.items():
                name = f"{prefix}{metric.key} {j}"
                influences[name] = pl.col(ranks).struct.field(influence.formula.__name__)
    return [structs, influences]


def _rebalanced(plain: Influences, rows: Rows, size: Floats, sample: Sample) -> Influences:
    """A row's balanced weight comes at the cost of its classmates'."""
    [key] = plain.columns

    def sums_in(division: Division) -> Sums:
        return Sums({key: (pl.col(key), "sum")}, derived=plain.derive(division))

    table = rows.only(["y", "w", *sample.groups], **plain.inputs)
    mean = add_up(table, sample.divisions, sums_in, Division("y", sample.plan.k))[key] / size

    def derive(division: Division) -> Stages:
        centred = pl.col(key) - _of_own_class(mean, division)
        return [*plain.derive(division), {key: centred / _of_own_class(size, division)}]

    return replace(plain, derive=derive)
