"""Which columns of numbers are predictions, and which only restate one or feed it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from evalreport.errors import listed
from evalreport.read.limits import MAX_MODELS
from evalreport.starter import evidence, names
from evalreport.starter.columns import Candidate, Pool
from evalreport.starter.evidence import Numbers

# The name of a table's only prediction says nothing of the model.
_PLAIN = r"y?(pred(s|icted|ictions?)?|hat|fitted|proba?|probability|score|class|label|value)+"
_WIDE = 500


@dataclass(frozen=True)
class Outcome:
    """The target as numbers, which for a binary one are 1 in the event's rows."""

    column: Candidate
    values: Numbers
    binary: bool

    def error(self, prediction: Candidate) -> float:
        return evidence.relative_error(self.values, prediction.values)

    def on_scale(self, prediction: Candidate) -> bool:
        if self.binary:
            return prediction.is_fraction
        size = evidence.mean(np.abs(self.values))
        gap = evidence.mean(np.abs(self.values - prediction.values))
        return self.error(prediction) < 4 or gap < size / 3


def find_predictions(pool: Pool, outcome: Outcome, known: list[Candidate]) -> list[Candidate]:
    """Take the numeric predictions from the pool. `known` are scores that were found before."""
    numeric = pool.find(lambda c: c.numbers is not None and _varies_enough(c, outcome))
    likely = [c for c in numeric if _is_likely(pool, c, outcome)]
    if len(numeric) > _WIDE:
        numeric = likely
    likely.sort(key=lambda c: _preference(c, outcome))
    found: list[Candidate] = []
    for column in [*known, *likely]:
        if column not in known:
            if column not in pool:
                continue
            found.append(column)
        if len(found) <= MAX_MODELS:
            others = [c for c in numeric if c in pool and c is not column and c not in found]
            _leave_restatements(pool, column, others[:_WIDE], outcome)
    pool.claim(found)
    if fitting := [c for c in found if outcome.on_scale(c) or _is_surely_a_model(c, outcome)]:
        stray = [c for c in found if c not in fitting and not c.mentions(names.SCORED)]
        pool.leave(stray, "not on the target's scale")
        found = [c for c in found if c not in stray]
    return sorted(found, key=lambda c: c.position)


def _varies_enough(column: Candidate, outcome: Outcome) -> bool:
    """Two values are a flag or a decision."""
    return column.fractional or column.distinct > 2 or (column.is_output and not outcome.binary)


def _is_likely(pool: Pool, column: Candidate, outcome: Outcome) -> bool:
    if column.mentions(f"{names.RESIDUAL}|{names.ABOUT_PREDICTION}|{names.RANK}"):
        return False
    if column.is_output:
        return True
    trend = pool.trend(outcome.values, column.values)
    if not trend or column.mentions(f"{names.EARLIER}|{names.EXPOSURE}"):
        return False
    if outcome.binary:
        return column.mentions(names.SCORED) or (column.is_fraction and trend > 0)
    y, x = evidence.complete(outcome.values, column.values)
    centred = abs(y.mean() - x.mean()) < y.std()
    return centred and outcome.on_scale(column) and 0 < evidence.slope(y, x) < 2.5


def _is_surely_a_model(column: Candidate, outcome: Outcome) -> bool:
    if outcome.binary:
        return column.is_output
    return column.is_output and evidence.correlation(outcome.values, column.values) > 0.5


def _preference(column: Candidate, outcome: Outcome) -> tuple[bool, bool, bool, float]:
    """Of two columns that restate each other, the first in this order is the prediction."""
    bound = column.mentions(f"{names.BOUND}|{names.QUANTILE}")
    return (
        bound,
        not outcome.on_scale(column),
        not column.is_output,
        round(outcome.error(column), 6),
    )


def _leave_restatements(
    pool: Pool, prediction: Candidate, others: list[Candidate], outcome: Outcome
) -> None:
    bounds = _bounds(prediction, others, outcome)
    pool.leave(bounds, "a bound or a quantile around a prediction")
    for column in others:
        if column in pool and (relation := _relation(column, prediction, outcome)):
            pool.leave([column], f"{relation} `{prediction.name}`")


def _relation(column: Candidate, prediction: Candidate, outcome: Outcome) -> str | None:
    x, p, y = column.values, prediction.values, outcome.values
    if evidence.equal(x, p):
        return "a copy of"
    if outcome.binary and evidence.equal(x, np.maximum(p, 1 - p)):
        return "the confidence, max(p, 1 - p), of"
    if outcome.binary and evidence.equal(x, 1 - p):
        return "the complement of"
    if evidence.same_order(x, p):
        # A recalibrated model keeps the order, and is a model of its own.
        rescaled = outcome.on_scale(prediction) and not outcome.on_scale(column)
        if rescaled or not column.is_output:
            return "a rescaling or a rank of"
        return None
    gap = y - p
    if any(evidence.proportional(x, error) for error in (gap, np.abs(gap), gap**2)):
        return "the residual of"
    if outcome.binary and all(evidence.same_order(x[y == k], p[y == k]) for k in (0, 1)):
        return "the residual of"
    return None


def _bounds(forecast: Candidate, others: list[Candidate], outcome: Outcome) -> list[Candidate]:
    """Columns that stay on one side of the forecast, and are named so or have a counterpart."""
    sides: dict[bool, list[Candidate]] = {True: [], False: []}
    for column in others:
        x, p = evidence.complete(column.values, forecast.values)
        above, below = np.count_nonzero(x > p), np.count_nonzero(x < p)
        # Quantiles that were fitted one by one cross now and then.
        if min(above, below) < 0.1 * max(above, below):
            sides[bool(above > below)].append(column)
    one_sided = [*sides[True], *sides[False]]
    if any(c.mentions(names.QUANTILE) for c in one_sided):
        one_sided += [c for c in others if c.mentions(names.QUANTILE)]
    if named := [c for c in one_sided if c.mentions(f"{names.BOUND}|{names.QUANTILE}")]:
        return named
    if outcome.binary:
        return []
    pairs = [[c for c in sides[up] if _could_bound(c, forecast, outcome, up)] for up in sides]
    return [*pairs[0], *pairs[1]] if all(pairs) else []


def _could_bound(column: Candidate, forecast: Candidate, outcome: Outcome, upper: bool) -> bool:
    """One that is named as a prediction may be a biased model, unless it bounds the target too."""
    if not outcome.on_scale(column) or evidence.correlation(column.values, forecast.values) < 0.9:
        return False
    x, y = evidence.complete(column.values, outcome.values)
    return not column.is_output or bool(((x > y) == upper).mean() > 0.8)


def without_features(
    pool: Pool,
    found: list[Candidate],
    named: list[Candidate],
    convincing: Callable[[Candidate], bool],
) -> tuple[list[Candidate], str]:
    """The columns that can be taken for models, and what the user should check about them.

    A feature tracks the target too. So a column that is not named as a prediction is in doubt where
    the table holds other measurements, or names its one prediction plainly.
    """
    unnamed = [c for c in found if not c.is_output]
    if not unnamed:
        return found, ""
    measurements = pool.find(lambda c: c.numbers is not None and (c.fractional or c.distinct > 20))
    marked = [c for c in named if not c.mentions(names.ALGORITHM)]
    if marked and (measurements or all(c.named(_PLAIN) for c in marked)):
        doubtful = unnamed
    else:
        doubtful = [c for c in unnamed if measurements and not convincing(c)]
    pool.leave(doubtful, "tracks the target, as a model or a feature may")
    kept = [c for c in found if c not in doubtful]
    if doubtful:
        return kept, f"add {listed((c.name for c in doubtful), 4)} if a model made it"
    return kept, f"known only by tracking the target: {listed((c.name for c in unnamed), 4)}"
