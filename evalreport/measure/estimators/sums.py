"""Estimate the metrics that are formulas of sums over rows."""

from collections.abc import Iterator, Sequence
from functools import cache, partial
from itertools import combinations_with_replacement

import numpy as np
import polars as pl

from evalreport.engine import Rows
from evalreport.engine.divisions import WHOLE, Division, Floats
from evalreport.engine.totals import Sums, add_up, product_name
from evalreport.measure.estimators import delta
from evalreport.measure.estimators.delta import Extra, Gradient, Products
from evalreport.measure.estimators.discordance import least_variances
from evalreport.measure.inference import counts
from evalreport.measure.plan import Plan
from evalreport.measure.subjects import DESIGN, Subject, side_by_side
from evalreport.metrics import Metric, regression
from evalreport.metrics.declare import Total, bind, parameters

_SHARED = {"y", "centre", "power"}
"""Names that are the same for every model of one set of rows."""
_SELF_SCALED = (regression.RMSE, regression.RMSLE, regression.R2, *regression.RELATIVE_LOSSES)


def estimate_sums(
    subjects: Sequence[Subject], metrics: tuple[Metric, ...], plan: Plan
) -> list[dict[str, Floats]]:
    """For each of some models of the same rows: its totals and extras, by place.

    Each also gets `n`, and with intervals `units`, the effective number of independent cases.
    """
    declared = plan.task.totals
    if plan.intervals and regression.BIAS in metrics:
        # Where events are few, the interval of bias is that of observed over expected.
        metrics = tuple(dict.fromkeys([*metrics, regression.OBSERVED_EXPECTED]))
    about_centre = {name for name, total in declared.items() if "centre" in parameters(total.term)}
    centred = tuple(metric for metric in metrics if about_centre & set(metric.totals))
    plain = tuple(metric for metric in metrics if metric not in centred)
    binned = [metric for metric in plan.metrics if metric.adds_gaps]
    always = ["weight", "observed"] if centred else ["weight"]
    names = []
    for subject in subjects:
        needed = [*always, *(n for m in subject.able((*metrics, *binned)) for n in _needs(m, plan))]
        names.append([name for name in needed if name in declared and name not in about_centre])
    first = _Pass(subjects, plain, names, plan).totals()
    if not centred:
        return first
    # A row's centre is the mean of its group, so these take a second pass.
    again = [name for metric in centred for name in parameters(metric.value)]
    again = [*again, "weight"] if plan.intervals else [n for n in again if n in about_centre]
    means = first[0]["observed"] / first[0]["weight"]
    second = _Pass(subjects, centred, [again] * len(subjects), plan).totals(means)
    return [more | totals for totals, more in zip(first, second, strict=True)]


def _needs(metric: Metric, plan: Plan) -> tuple[str, ...]:
    """The totals of a metric's value, and of its interval."""
    if plan.intervals and metric.scale in ("log", "linear"):
        return metric.totals + counts.TOTALS
    return metric.totals


class _Pass:
    """One pass over the rows: for each model's named totals, and these metrics' uncertainty."""

    def __init__(
        self,
        subjects: Sequence[Subject],
        metrics: tuple[Metric, ...],
        names: Sequence[Sequence[str]],
        plan: Plan,
    ) -> None:
        self.subjects, self.names, self.plan = subjects, names, plan
        self.declared = plan.task.totals
        # Only an amount has no bound on how far one case can move a total.
        self.skewed = plan.task.outcome == "amount"
        self.plain = not {"w", "cluster"} & set(subjects[0].rows.columns)
        self.uncertain = [
            [m for m in s.able(metrics) if m.scale and plan.intervals] for s in subjects
        ]

    def totals(self, centres: Floats | None = None) -> list[dict[str, Floats]]:
        """`centres` has each place's mean target, if a term needs it."""
        divisions = self.plan.divisions
        needed = [(i, name) for i, own in enumerate(self.names) for name in dict.fromkeys(own)]
        outputs = {c for _, name in needed for c in parameters(self.declared[name].term)}
        shared = [*DESIGN, *(division.column for division in divisions)]
        table = side_by_side(self.subjects, shared, *sorted(outputs - _SHARED))
        products = sorted({p for p in map(self._simplest, self._products()) if len(p) > 1})

        def sums_in(division: Division) -> Sums:
            centre = None if centres is None else division.at_place(centres)
            terms = {
                self._name(i, name): _term(self.declared[name], i, table, centre, self.plan.power)
                for i, name in needed
            }
            return Sums(terms, products)

        sums = add_up(table, divisions, sums_in(WHOLE) if centres is None else sums_in)
        by_model = []
        for i, subject in enumerate(self.subjects):
            cutoff = subject.cutoff.value
            constants = self.plan.constants | {"threshold": np.nan if cutoff is None else cutoff}
            constants["risk_threshold"] = subject.risk_threshold
            totals = {name: sums[self._name(i, name)] for name in self.names[i]} | {"n": sums["n"]}
            totals |= {name: np.full(len(sums["n"]), value) for name, value in constants.items()}
            by_model.append(totals)
        if self.plan.intervals:
            self._add_uncertainty(by_model, sums)
        return by_model

    def _name(self, model: int, total: str) -> str:
        shared = _SHARED.issuperset(parameters(self.declared[total].term))
        return f":{total}" if shared else f"{model}:{total}:"

    def _varying(self, metric: Metric) -> list[str]:
        return [name for name in parameters(metric.value) if name in self.declared]

    def _simplest(self, factors: tuple[str, ...]) -> tuple[str, ...]:
        """The factors without those that are 1 for every unit."""
        if not self.plain:
            return factors
        return tuple(name for name in factors if name != ":weight") or (":weight",)

    def _products(self) -> Iterator[tuple[str, ...]]:
        if self.plan.intervals:
            yield ":weight", ":weight"
        for i, metrics in enumerate(self.uncertain):
            for metric in metrics:
                models = {0, i} if metric in self.uncertain[0] else {i}
                names = {self._name(j, name) for j in models for name in self._varying(metric)}
                yield from combinations_with_replacement(sorted(names), 2)
                if self.skewed:
                    yield from combinations_with_replacement(sorted(names), 3)

    def _add_uncertainty(self, by_model: list[dict[str, Floats]], sums: dict[str, Floats]) -> None:
        @cache
        def products(*factors: str) -> Floats:
            return sums[product_name(*self._simplest(factors))]

        def of_model(model: int, a: str, b: str) -> Floats:
            return products(self._name(model, a), self._name(model, b))

        with np.errstate(all="ignore"):
            units = np.round(sums[":weight"] ** 2 / products(":weight", ":weight"), 6)
        first: dict[str, Gradient] = {}
        for i, (totals, metrics) in enumerate(zip(by_model, self.uncertain, strict=True)):
            totals["units"] = units
            if not metrics:
                continue
            names = {name: self._name(i, name) for m in metrics for name in self._varying(m)}
            columns, slopes = delta.uncertainty(metrics, totals, names, partial(of_model, i))
            totals |= columns
            if i > 0:
                totals |= least_variances(metrics, totals, partial(of_model, i), self.plan.level)
            for metric in metrics:
                gradient = {names[name]: slope for name, slope in slopes[metric.key].items()}
                if self.skewed:
                    totals[Extra.SKEW.of(metric)] = delta.skewness(gradient, products)
                if i == 0:
                    first[metric.key] = gradient
                elif metric.key in first:
                    if metric in _SELF_SCALED:
                        least = _if_level(gradient, first[metric.key], sums, products)
                        totals[Extra.PAIRED_LEAST.of(metric)] = least
                    for name, slope in first[metric.key].items():
                        gradient[name] = gradient.get(name, 0) - slope
                    totals[Extra.PAIRED.of(metric)] = delta.variance(gradient, products)
                    if self.skewed:
                        totals[Extra.PAIRED_SKEW.of(metric)] = delta.skewness(gradient, products)


def _if_level(own: Gradient, first: Gradient, sums: dict[str, Floats], of: Products) -> Floats:
    """The variance of a difference if the two models' squared errors were level.

    One huge target moves the difference and, the other way, the scale that it is divided by. The
    delta method then takes that single case for evidence. This fades as the models draw apart.
    """
    [a], [b] = own.keys() - first.keys(), first.keys() - own.keys()
    with np.errstate(all="ignore"):
        slope = (own[a] + first[b]) / 2
        closeness = np.minimum(sums[a], sums[b]) / np.maximum(sums[a], sums[b])
        return np.nan_to_num(delta.variance({a: slope, b: -slope}, of) * closeness**2)


def _term(
    total: Total, model: int, table: Rows, centre: pl.Expr | None, power: float
) -> tuple[pl.Expr, str]:
    def column(name: str) -> pl.Expr | float:
        if name == "power":
            return power
        if name == "centre" and centre is not None:
            return centre
        stored = name if name in _SHARED else f"{model}:{name}"
        narrow = table.schema[stored] == pl.Float32
        return pl.col(stored).cast(pl.Float64) if narrow else pl.col(stored)

    return bind(total.term, column), total.how
