"""Bind a declaration's names to aggregations of raw rows, which makes it one Polars expression."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from evalreport.metrics import binary, multiclass, ranking, regression
from evalreport.metrics.declare import Metric, Task, Total, bind


@dataclass(frozen=True)
class Rows:
    """The columns that the task's declarations name, and the rows that have all of them."""

    task: Task
    columns: Mapping[str, pl.Expr]
    valid: pl.Expr
    w: pl.Expr | None
    constants: Mapping[str, float]
    probabilities: Sequence[pl.Expr] = field(default=())

    def value(self, metric: Metric) -> pl.Expr:
        names = dict(_BASES[metric.basis](self, metric))
        names |= {name: pl.lit(value) for name, value in self.constants.items()}
        return metric.expression(lambda name: names[name] if name in names else self.total(name))

    def total(self, name: str) -> pl.Expr:
        declared = self.task.totals[name]
        term = bind(declared.term, self._column)
        if declared.how == "max":
            return pl.when(self.valid).then(term).max()
        return (self if declared.how == "sum" else replace(self, w=None)).sum(term)

    def sum(self, term: pl.Expr) -> pl.Expr:
        weighted = term.cast(pl.Float64) if self.w is None else term * self.w
        return pl.when(self.valid).then(weighted).sum()

    def _column(self, name: str) -> pl.Expr:
        if name == "centre":
            return self.total("observed") / self.total("weight")
        return self.columns[name]

    def below(self, values: pl.Expr, chosen: pl.Expr, at: pl.Expr, inclusive: bool) -> pl.Expr:
        """For each of `at`: the weight of the chosen rows whose value is below it, or equal too."""
        kept = values.filter(chosen & self.valid)
        position = kept.sort().search_sorted(at, "right" if inclusive else "left")
        if self.w is None:
            return position.cast(pl.Float64)
        running = self.w.filter(chosen & self.valid).sort_by(kept).cum_sum()
        return running.extend_constant(0.0, 1).shift(fill_value=0.0).gather(position)


def _combine(totals: Mapping[str, Total], columns: Mapping[str, pl.Expr]) -> dict[str, pl.Expr]:
    terms = {name: bind(total.term, columns.__getitem__) for name, total in totals.items()}
    return {
        name: term.max() if totals[name].how == "max" else term.cast(pl.Float64).sum()
        for name, term in terms.items()
    }


def _ranks(rows: Rows, metric: Metric) -> dict[str, pl.Expr]:
    """Here every event is a step of its own, and scores are negated so that "below" is "above"."""
    y, score = rows.columns["y"], -rows.columns["score"]
    chosen = y & rows.valid
    at = score.filter(chosen).sort()
    steps = {
        "events": pl.lit(1.0)
        if rows.w is None
        else rows.w.filter(chosen).sort_by(score.filter(chosen)),
        "tp": rows.below(score, y, at, True),
        "fp": rows.below(score, ~y, at, True),
        "tp_above": rows.below(score, y, at, False),
        "fp_above": rows.below(score, ~y, at, False),
    }
    sizes = {"positives": rows.sum(y), "negatives": rows.sum(~y)}
    squares = rows.sum(pl.lit(1.0) if rows.w is None else rows.w)
    return _combine(ranking.TOTALS, steps | sizes) | sizes | {"weight_squares": squares}


def _classes(rows: Rows, metric: Metric) -> dict[str, pl.Expr]:
    y, prediction = rows.columns["y"], rows.columns["prediction"]
    classes = y.filter(rows.valid).append(prediction.filter(rows.valid)).unique().sort()

    def weight(labels: pl.Expr, chosen: pl.Expr) -> pl.Expr:
        return rows.below(labels, chosen, classes, True) - rows.below(
            labels, chosen, classes, False
        )

    counts = {
        "tp": weight(y, y == prediction),
        "fn": weight(y, y != prediction),
        "fp": weight(prediction, y != prediction),
        "beta": pl.lit(rows.constants["beta"]),
    }
    return _combine(multiclass.CLASS_TOTALS, counts)


def _class_ranks(rows: Rows, metric: Metric) -> dict[str, pl.Expr]:
    y, mean = rows.columns["y"], multiclass.MEANS[metric]
    sizes = [rows.sum(y == j) for j in range(len(rows.probabilities))]
    w = rows.w
    if mean.balanced:
        w = (1 if w is None else w) / multiclass.probability_of(y, sizes)
    values = [
        replace(rows, columns={"y": y == j, "score": p}, w=w).value(mean.of).fill_null(0)
        * (sizes[j] if mean.weighted else 1)
        for j, p in enumerate(rows.probabilities)
    ]
    observed = pl.sum_horizontal(size > 0 for size in sizes)
    return {
        mean.total: pl.sum_horizontal(values),
        "observed": observed,
        "cases": rows.total("weight"),
    }


def _bins(rows: Rows, metric: Metric) -> dict[str, pl.Expr]:
    hit, p = rows.columns["hit"], rows.columns["stated"]
    error = hit.cast(pl.Float64) - p.cast(pl.Float64)
    at = binary.calibration_bin(p.clip(0, 1).fill_nan(None))
    gaps = (rows.sum(error * (at == i)).abs() for i in range(binary.CALIBRATION_BINS))
    return {"gap": pl.sum_horizontal(gaps)}


def _median(rows: Rows, metric: Metric) -> dict[str, pl.Expr]:
    errors = (rows.columns["prediction"] - rows.columns["y"]).abs().filter(rows.valid)
    w = None if rows.w is None else rows.w.filter(rows.valid)
    return {"median_error": regression.median(errors, w)}


_BASES = {
    "sums": lambda rows, metric: {},
    "ranks": _ranks,
    "classes": _classes,
    "class_ranks": _class_ranks,
    "class_pairs": _class_ranks,
    "bins": _bins,
    "median": _median,
}
