"""What a declaration is made of.

A formula is a function that returns a Polars expression, and its parameter names say what it needs:
`lambda tp, fn: tp / (tp + fn)`. A report binds those names to columns of totals, and
`evalreport.expr` binds them to aggregations of the user's rows. Both run the same formula.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from math import inf
from typing import Any, Literal

import polars as pl

Formula = Callable[..., pl.Expr]

Needs = Literal[
    "target", "decision", "score", "probability", "quantiles", "interval", "risk_threshold"
]  # fmt: skip
"""What a model must supply for the metric to apply. The last is a threshold on its probability."""

Basis = Literal[
    "sums", "ranks", "bins", "smooth", "fit", "classes", "class_ranks", "class_pairs", "median",
    "lorenz", "grades", "labels",
]  # fmt: skip
"""The summary of the rows that the metric's totals are taken from."""

Scale = Literal["wilson", "logit", "log", "linear"]
"""The scale on which the metric's interval is built."""

EPSILON = 2.0**-52


def parameters(formula: Callable[..., Any]) -> tuple[str, ...]:
    """The names that a formula needs."""
    return formula.__code__.co_varnames[: formula.__code__.co_argcount]


def bind(formula: Callable[..., Any], lookup: Callable[[str], Any] = pl.col) -> Any:
    """Run a formula on what `lookup` gives for each of its names: by default, that column."""
    return _on_columns(formula) if lookup is pl.col else formula(*map(lookup, parameters(formula)))


@lru_cache(maxsize=1024)
def _on_columns(formula: Callable[..., Any]) -> Any:
    return formula(*map(pl.col, parameters(formula)))


def ratio(top: pl.Expr, bottom: pl.Expr, otherwise: float = 0.0) -> pl.Expr:
    """A quotient with a stated value for division by zero."""
    return pl.when(bottom != 0).then(top / bottom).otherwise(otherwise)


def counted(count: pl.Expr, one: str, many: str, rest: str) -> pl.Expr:
    """A note that begins with a count, such as "1 target is 0" or "2 targets are 0"."""
    words = pl.when(count == 1).then(pl.lit(f" {one} {rest}")).otherwise(pl.lit(f" {many} {rest}"))
    return count.cast(pl.Int64).cast(pl.String) + words


@dataclass(frozen=True)
class Total:
    """One number per group, made by combining a term over rows, classes or steps.

    A `sum` over rows is weighted. A `count` never is, and neither it nor a `max` is given a
    sampling error. For a classifier's loss, `mistake` gives about what one adds, among k classes.
    """

    term: Formula
    how: Literal["sum", "count", "max"] = "sum"
    mistake: Callable[[int], float] | None = None

    def over_table(self, lookup: Callable[[str], pl.Expr] = pl.col) -> pl.Expr:
        """The total over a table of classes or steps, whose terms hold the weights already."""
        term: pl.Expr = bind(self.term, lookup)
        return term.max() if self.how == "max" else term.cast(pl.Float64).sum()


@dataclass(frozen=True)
class Note:
    """Words that stand beside the value wherever `when` holds."""

    when: Formula
    text: str | Formula


@dataclass(frozen=True)
class Influence:
    """How a ranking metric moves with one row's weight.

    `formula` takes the columns of the steps table and the group's totals. It gives the derivative
    for an event at the step, and for a non-event. `factor` lets a rescaled metric share the work of
    another, and `untied` one that equals another wherever no pair is tied.
    """

    formula: Callable[..., tuple[pl.Expr, pl.Expr]]
    factor: float = 1.0
    untied: "Influence | None" = None


@dataclass(frozen=True, eq=False)
class Metric:
    """Everything that is known about one metric.

    `better` is None for counts and descriptions, and `ideal` goes with "closer". `trials` counts
    the cases that the value rests on, which sizes the interval of a perfect score. `undefined`
    lists where there is no value and why; `remarks` qualify a value that stands. A metric that is
    `costly` is computed for the whole table only, unless the config names it. An `optional` one is
    computed only if the config asks for it. A `signal` is the number in each row whose dependence
    in time is the metric's. One that leaves out cases `rests_on` the share that this key gives.
    """

    key: str
    title: str
    meaning: str
    definition: str
    value: Formula
    needs: Needs = "decision"
    basis: Basis = "sums"
    better: Literal["higher", "lower", "closer"] | None = "higher"
    ideal: float | None = None
    bounds: tuple[float, float] = (0, 1)
    scale: Scale | None = "logit"
    trials: Formula | None = None
    undefined: tuple[Note, ...] = ()
    remarks: tuple[Note, ...] = ()
    influence: Influence | None = None
    unit: Literal["share", "index", "count", "percent", "amount"] = "index"
    costly: bool = False
    optional: bool = False
    signal: Formula | None = None
    rests_on: str | None = None

    @cached_property
    def totals(self) -> tuple[str, ...]:
        """Every name that the value, its reasons and its remarks need."""
        return tuple(dict.fromkeys(n for formula in self._formulas() for n in parameters(formula)))

    @property
    def compares_totals(self) -> bool:
        """Whether it sets the predicted total against the observed one, as a ratio or a gap."""
        return self.ideal is not None and not {"expected", "error"}.isdisjoint(self.totals)

    @property
    def adds_gaps(self) -> bool:
        """Whether it is a sum of absolute gaps in calibration, which noise alone raises."""
        return self.basis in ("bins", "smooth")

    def _formulas(self) -> Iterator[Formula]:
        yield self.value
        for note in self.undefined + self.remarks:
            yield note.when
            if callable(note.text):
                yield note.text

    def expression(self, lookup: Callable[[str], pl.Expr] = pl.col) -> pl.Expr:
        """The value, null where it is undefined, and held to its range against rounding."""
        value: pl.Expr = bind(self.value, lookup)
        low, high = (None if abs(bound) == inf else bound for bound in self.bounds)
        defined = value.is_finite()
        for reason in self.undefined:
            defined &= ~bind(reason.when, lookup)
        return pl.when(defined).then(value if low is high is None else value.clip(low, high))

    def note(self) -> pl.Expr:
        """The first reason or remark that holds."""
        words = pl.lit(None, pl.String)
        for note in reversed(self.undefined + self.remarks):
            text = bind(note.text) if callable(note.text) else pl.lit(note.text)
            words = pl.when(bind(note.when)).then(text).otherwise(words)
        return words

    def merit(self, value: float) -> float:
        """The value on a scale where higher is always better."""
        if self.ideal is not None:
            return -abs(value - self.ideal)
        return -value if self.better == "lower" else value
