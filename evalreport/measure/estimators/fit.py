"""What an estimator is given and hands on, where its metrics are not formulas of sums."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import polars as pl

from evalreport.engine import Rows
from evalreport.engine.divisions import Division, Floats
from evalreport.engine.totals import Stages, Sums, add_up
from evalreport.measure.inference.means import effective_count
from evalreport.measure.inference.repeats import copies
from evalreport.measure.plan import Plan


@dataclass(frozen=True)
class Influences:
    """How some metrics move with each row's weight.

    `inputs` are taken from the model's rows. From those, `y` and a division's column, `derive`
    gives the columns of influences. `columns` names each metric's, with a factor that scales it. A
    metric `per_class` has a column for each class, under its key and the class's position, and a
    factor for each place.
    """

    inputs: Mapping[str, pl.Expr]
    derive: Callable[[Division], Stages]
    columns: Mapping[str, tuple[str, float]]
    per_class: Mapping[str, Floats] = field(default_factory=dict)
    exact: bool = True


@dataclass(frozen=True)
class Fit:
    """One model's `totals`, by place. Those `per_class` have a column for each class.

    The latter may stop at the last place whose classes are reported.
    """

    totals: dict[str, Floats]
    influences: Influences | None = None
    per_class: dict[str, Floats] = field(default_factory=dict)


@dataclass(frozen=True)
class Sample:
    """The cases that some models share, and the divisions to measure them in."""

    rows: Rows
    divisions: tuple[Division, ...]
    plan: Plan
    weight: Floats
    """Each place's."""
    least_steps: int = 0
    """How many steps the outline of a ranking should keep, if more than usual."""

    @property
    def groups(self) -> list[str]:
        return [division.column for division in self.divisions if division.column]

    @property
    def classes_reported(self) -> int:
        """The number of places, from the first, that get any metric for each class."""
        return max(map(self.plan.reports_classes_at, self.plan.per_class), default=0)

    @cached_property
    def units(self) -> Floats:
        return effective(self.rows, self.divisions, every=pl.lit(True))["every"]

    @cached_property
    def copies(self) -> Floats:
        return copies(self.rows, self.divisions)

    @cached_property
    def sides(self) -> dict[str, Floats]:
        return effective_sides(self.rows, self.divisions)


def effective(rows: Rows, divisions: Sequence[Division], **chosen: pl.Expr) -> dict[str, Floats]:
    """Kish's effective number of independent units among the rows that meet each condition."""
    terms = {name: (condition, "sum") for name, condition in chosen.items()}
    sums = add_up(rows, divisions, Sums(terms, [(name, name) for name in chosen]))
    return {name: effective_count(sums, name).round(6) for name in chosen}


def effective_sides(rows: Rows, divisions: Sequence[Division]) -> dict[str, Floats]:
    """The effective number of `events` and of `others`."""
    return effective(rows, divisions, events=pl.col("y"), others=~pl.col("y"))
