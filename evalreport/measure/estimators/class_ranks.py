"""Estimate the multiclass ranking metrics, from each class against the rest."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from evalreport.engine import Rows, parallel, run
from evalreport.engine.divisions import Division, Floats, cell_of, renumbered, smallest_unsigned
from evalreport.engine.totals import WEIGHT, Stages, Sums, add_up
from evalreport.measure.estimators.abreast import Abreast
from evalreport.measure.estimators.fit import Fit, Influences, Sample, effective_sides
from evalreport.measure.estimators.outline import is_whole
from evalreport.measure.estimators.rank_influences import InfluenceTable
from evalreport.measure.estimators.ranks import Ranked, rank
from evalreport.measure.inference.few_mistakes import trials_an_event
from evalreport.measure.inference.small_classes import ClassScores, hidden_noise
from evalreport.measure.subjects import Subject
from evalreport.measure.tally import Tally
from evalreport.metrics import Metric, ranking
from evalreport.metrics.multiclass import MEANS, Mean, add_all


@dataclass(frozen=True)
class _Stack:
    """Some classes, ranked in one go: each of them makes each division's groups over again."""

    classes: range
    divisions: dict[Division, Division]
    ranked: Ranked

    @property
    def abreast(self) -> Abreast:
        return Abreast(len(self.classes))

    def by_class(self, total: str) -> Floats:
        """With a row for each place and a column for each class."""
        values = self.ranked.totals[total]
        parts = (values[d.places].reshape(len(self.classes), -1) for d in self.divisions.values())
        return np.hstack(list(parts)).T

    def table(self, shares: Mapping[str, tuple[Metric, Floats]], rows: int) -> InfluenceTable:
        """Each field is the influence on a class's metric, times its share by place and class."""
        fields = {}
        for name, (metric, share) in shares.items():
            own = [share[d.places][:, self.classes].T.ravel() for d in self.divisions]
            fields[name] = self.ranked.influences[metric].formula, np.concatenate(own)
        assert self.ranked.outline is not None
        return InfluenceTable(
            self.ranked.outline, self.ranked.totals, fields, rows * len(self.classes)
        )

    def codes(self, table: InfluenceTable) -> pl.Expr:
        """Each row's codes in the table, as an array."""
        each = self.abreast
        scores = each.interleaved([pl.col(f"p{j}") for j in self.classes])
        is_own = each.repeated(pl.col("y")) == each.position + self.classes.start
        return each.array(table.code(scores, is_own))

    def look_up(self, table: InfluenceTable, division: Division, codes: pl.Expr) -> pl.Expr:
        """The table's fields for those codes, as an array."""
        each = self.abreast
        group = each.position * division.size
        if division.size > 1:
            group += each.repeated(cell_of([division]))
        return each.array(table.look_up(self.divisions[division], group, each.flat(codes)))


def estimate_class_ranks(subject: Subject, metrics: Sequence[Metric], sample: Sample) -> Fit:
    k, rows = sample.plan.k, subject.rows
    means = {metric.key: MEANS[metric] for metric in metrics if metric in MEANS}
    per_class = [m for m in ranking.METRICS if m.key in {one.key for one in metrics} - {*means}]
    parts = list(dict.fromkeys([*per_class, *(mean.of for mean in means.values())]))
    sums = add_up(rows, sample.divisions, Sums({"weight": WEIGHT}), Division("y", k))
    size = sums["weight"]
    balanced = any(mean.balanced for mean in means.values())
    # Balanced weights differ from one division to the next.
    scopes = [(division,) for division in sample.divisions] if balanced else [sample.divisions]
    stacks = [_stacks(rows, scope, parts, sample, size if balanced else None) for scope in scopes]
    by_class = {
        name: np.vstack([np.hstack([stack.by_class(name) for stack in own]) for own in stacks])
        for name in stacks[0][0].ranked.totals
    }
    table = pl.DataFrame({name: values.ravel() for name, values in by_class.items()})
    values = {m: table.select(m.expression().fill_null(0)).to_numpy().reshape(-1, k) for m in parts}
    observed = (size > 0).sum(axis=1).astype(np.float64)
    totals = {"observed": observed, "cases": sample.weight, "k": np.full(len(size), float(k))}
    for mean in means.values():
        totals[mean.total] = (values[mean.of] * (size if mean.weighted else 1)).sum(axis=1)
    if not sample.plan.intervals:
        return Fit(totals, per_class=by_class)

    for metric in filter(MEANS.__contains__, metrics):
        mean = MEANS[metric]
        classes = _class_scores(mean, values[mean.of], sums, by_class)
        totals |= hidden_noise(metric, classes, sample)

    # In a weighted mean, a row also moves its class's share.
    weight = sample.weight[:, None]
    moved = {
        key: (values[mean.of] - totals[mean.total][:, None] / weight) / weight
        for key, mean in means.items()
        if mean.weighted
    }
    every = [stack for own in stacks for stack in own]
    influences = _influences(every, means, per_class, size, moved, sample)
    if balanced:
        influences = _rebalanced(influences, rows, size, sample)
    return Fit(totals, influences, by_class)


def _class_scores(
    mean: Mean, scores: Floats, sums: Mapping[str, Floats], ranked: Mapping[str, Floats]
) -> ClassScores:
    """From tables with a row for each place and a column for each class."""
    at = np.nonzero(sums["weight"])
    place, score, n = at[0], scores[at], sums["n"]
    weight = sums["weight"][at] if mean.weighted else np.ones(len(place))
    return ClassScores(
        place,
        score,
        weight=weight / np.bincount(place, weight)[place],
        rows=np.minimum(n, n.sum(axis=1, keepdims=True) - n)[at],
        units=np.minimum(ranked["events"], ranked["others"])[at],
        trials_each=trials_an_event(score) if mean.of is ranking.AUC else 1.0,
    )


def _influences(
    stacks: Sequence[_Stack],
    means: Mapping[str, Mean],
    per_class: Sequence[Metric],
    size: Floats,
    moved: Mapping[str, Floats],
    sample: Sample,
) -> Influences:
    """A row looks up its influence on each class's part of the means, and adds those up."""
    observed = (size > 0).sum(axis=1)
    equal, by_size = (size > 0) / observed[:, None], size / sample.weight[:, None]
    fields = {key: f"{mean.of.key}, {mean.weighted}" for key, mean in means.items()}
    shares = {fields[key]: (m.of, by_size if m.weighted else equal) for key, m in means.items()}
    # A class's own influence is its part of a plain mean, scaled back.
    of_class = {metric.key: f"{metric.key}, False" for metric in per_class}
    shares |= {of_class[metric.key]: (metric, equal) for metric in per_class}
    tables = [stack.table(shares, sample.rows.height) for stack in stacks]
    family = next(iter([*means, *of_class]))
    codes = {f"{family} {i}": stack.codes(tables[i]) for i, stack in enumerate(stacks)}

    def derive(division: Division) -> Stages:
        reported = of_class if division.first < sample.classes_reported else {}
        found, by_field, columns = {}, {}, dict[str, pl.Expr]()
        parts: dict[str, list[pl.Expr]] = {field: [] for field in shares}
        for name, stack, table in zip(codes, stacks, tables, strict=True):
            if division not in stack.divisions:
                continue
            each = stack.abreast
            found[f"{name} found"] = stack.look_up(table, division, pl.col(name))
            for field in shares:
                by_field[f"{name} {field}"] = each.field(pl.col(f"{name} found"), field)
                parts[field].append(each.total(pl.col(f"{name} {field}")))
            for key, field in reported.items():
                own = pl.col(f"{name} {field}")
                columns |= {f"{key} {j}": each.entry(own, i) for i, j in enumerate(stack.classes)}
        columns |= {key: add_all(parts[fields[key]]) for key in means}
        for key, own_share in moved.items():
            columns[key] += division.at_place_and_code(own_share, "y")
        return [found, by_field, columns]

    overall = {key: (key, 1.0) for key in means}
    exact = all(is_whole(s.ranked.outline) for s in stacks if s.ranked.outline is not None)
    return Influences(codes, derive, overall, dict.fromkeys(of_class, observed), exact)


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

    def stack(first: int) -> _Stack:
        classes = range(k)[first : first + at_once]
        each = Division("class", len(classes))
        crossed = renumbered([Division(f"in {d.first}", each.size * d.size) for d in divisions])
        codes = {
            str(own.column): cell_of([each, division]).cast(smallest_unsigned(own.size))
            for own, division in zip(crossed, divisions, strict=True)
        }
        table = rows.only(["y", "w", "f", "cluster", *groups, *(f"p{j}" for j in classes)])
        if balance is not None:
            table = table.with_columns(balance=divisions[0].at_place_and_code(balance, "y"))
        if at_once > 1:
            table = table.gathered()
        table = table.map(partial(_stacked, classes)).with_columns(**codes)
        if at_once > 1:
            table = table.stored()
        weighted = table
        if balance is not None:
            weighted = table.with_columns(w=(pl.col("w") if "w" in rows else 1) / pl.col("balance"))
        tally = Tally.of(weighted, "score", [str(c.column) for c in crossed if c.size > 1])
        sides = partial(effective_sides, table, crossed) if sample.plan.intervals else None
        ranked = rank(weighted, tally, crossed, metrics, sides, sample.least_steps * each.size // k)
        return _Stack(classes, dict(zip(divisions, crossed, strict=True)), ranked)

    return list(parallel(stack, range(0, k, at_once)))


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


def _rebalanced(plain: Influences, rows: Rows, size: Floats, sample: Sample) -> Influences:
    """A row's balanced weight comes at the cost of its classmates'."""
    [key] = plain.columns

    def sums_in(division: Division) -> Sums:
        return Sums({key: (pl.col(key), "sum")}, derived=plain.derive(division))

    table = rows.only(["y", "w", *sample.groups], **plain.inputs)
    mean = add_up(table, sample.divisions, sums_in, Division("y", sample.plan.k))[key] / size

    def derive(division: Division) -> Stages:
        centred = pl.col(key) - division.at_place_and_code(mean, "y")
        return [*plain.derive(division), {key: centred / division.at_place_and_code(size, "y")}]

    return replace(plain, derive=derive)
