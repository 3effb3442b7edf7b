"""Run the ranking metrics' influence formulas over the steps, a span of them at a time."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
import polars as pl

from evalreport.measure.kernels.steps import Steps
from evalreport.measure.kernels.work import (
    Floats,
    by_span,
    parallel,
    reduce_runs,
    run,
    spans,
    totals_before,
)
from evalreport.metrics import ranking
from evalreport.metrics.declare import bind

STEPS_AT_ONCE = 1 << 18
_MANY_SLOTS = 1 << 24

Formulas = tuple[Callable[..., Any], ...]


def step_column(single: bool, name: str) -> pl.Expr:
    """In a single group a total is one number, and so is whatever is worked out from totals."""
    return pl.col(name).first() if single and name not in ranking.STEP_COLUMNS else pl.col(name)


def combine(
    steps: Steps, totals: Mapping[str, Floats], terms: Mapping[str, tuple[pl.Expr, str]]
) -> dict[str, Floats]:
    """Work out each term, and sum it or take its maximum over each group's steps."""
    named = {name: term for name, (term, _) in terms.items()}

    def of_span(span: slice) -> list[Floats]:
        found = run(steps.table(span, totals).select(**named))
        return [
            reduce_runs(found[n].to_numpy(), steps.starts, how) for n, (_, how) in terms.items()
        ]

    parts = zip(*parallel(of_span, _spans(steps) if terms else []), strict=True)
    return {
        name: np.max(part, axis=0) if how == "max" else np.sum(part, axis=0)
        for (name, (_, how)), part in zip(terms.items(), parts, strict=True)
    }


def _spans(steps: Steps) -> list[slice]:
    """Only a group that has its batch to itself can be so large as to need several."""
    return spans(len(steps), STEPS_AT_ONCE if len(steps.starts) == 1 else len(steps))


@dataclass
class _Recipe:
    """The formulas as expressions, with what needs more than one step taken out of them."""

    largest: dict[str, tuple[pl.Expr, str]] = field(default_factory=dict)
    onward: dict[str, pl.Expr] = field(default_factory=dict)
    usual: dict[str, pl.Expr] = field(default_factory=dict)
    tied: dict[str, pl.Expr] = field(default_factory=dict)


@cache
def _recipe(formulas: Formulas, single: bool) -> _Recipe:
    recipe = _Recipe()

    def largest(term: pl.Expr) -> pl.Expr:
        name = f"largest{len(recipe.largest)}"
        recipe.largest[name] = term, "max"
        return step_column(single, name)

    def onward(term: pl.Expr) -> pl.Expr:
        known = (name for name, other in recipe.onward.items() if other.meta.eq(term))
        name = next(known, f"onward{len(recipe.onward)}")
        recipe.onward[name] = term
        return pl.col(name)

    helpers = {"largest": largest, "onward": onward}
    of_event, of_other = (step_column(single, name) for name in ("event_factor", "other_factor"))
    for i, formula in enumerate(formulas):
        event, tied, between = bind(formula, lambda n: helpers.get(n) or step_column(single, n))
        recipe.usual |= {f"between{i}": between * of_other, f"event{i}": event * of_event}
        recipe.tied[f"tied{i}"] = tied * of_other
    return recipe


def by_slot(steps: Steps, totals: dict[str, Floats], formulas: Formulas, kind: Any) -> Floats:
    """Each formula's influence for each slot. A slot's are side by side, to be fetched together."""
    recipe, count, width = _recipe(formulas, len(steps.starts) == 1), len(steps), len(formulas)
    totals = totals | combine(steps, totals, recipe.largest)
    level = np.flatnonzero(steps.beside)
    # NumPy fetches rows of a power of two bytes fastest, which is worth the room up to a point.
    room = 1 << (width - 1).bit_length() if count < _MANY_SLOTS else width
    found = np.zeros((2 * count + len(level), room), kind)
    below = dict.fromkeys(recipe.onward, 0.0)
    backwards = np.concatenate([[0], count - steps.starts[:0:-1]])
    for span in reversed(_spans(steps)):
        table = steps.table(span, totals)
        sums = {}
        for column in run(table.select(**recipe.onward)):
            term = column.to_numpy()
            sums[column.name] = (
                term + totals_before(term[::-1], backwards)[::-1] + below[column.name]
            )
            below[column.name] = sums[column.name][0]
        table = table.with_columns(pl.Series(name, values) for name, values in sums.items())
        _fill(found[2 * span.start : 2 * span.stop], table, recipe.usual, width)
        first, last = np.searchsorted(level, [span.start, span.stop])
        if last > first:
            tied = table.filter(pl.Series(steps.beside[span] > 0))
            _fill(found[2 * count + first : 2 * count + last], tied, recipe.tied, width)
    return found


def _fill(slots: Floats, table: pl.LazyFrame, columns: Mapping[str, pl.Expr], width: int) -> None:
    values = [column.to_numpy() for column in run(table.select(**columns))]
    slots = slots.reshape(len(values[0]), len(values) // width, -1)

    def interleave(span: slice) -> None:
        for (i, j), column in zip(np.ndindex(width, slots.shape[1]), values, strict=True):
            slots[span, j, i] = column[span]

    by_span(len(slots), interleave, 8192)
