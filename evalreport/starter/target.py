"""Which column is the outcome."""

import math

import polars as pl

from evalreport.read.table import count
from evalreport.starter.columns import Candidate, Pool

PREDICTED = r"pred\w*|yhat|hat|fitted|forecast\w*|estimated?|oof|output"
SCORED = r"prob|probs|proba|probas|probabilit\w+|scores?|logits?|risk|pd|p|propensity|conf\w*"
# The surest first.
_NAMES = (
    r"y?(true|truth|actual|observed|obs)(y|label|class|value)?|groundtruth",
    r"target|y(test|val|valid)?|outcome",
    r"labels?|gold|gt",
)
_WORDS = "target|true|truth|actuals?|observed|outcome|label|class|response|result"


def is_output(candidate: Candidate) -> bool:
    """Whether the name says that a model made the column."""
    return candidate.mentions(f"{PREDICTED}|{SCORED}")


def find_target(pool: Pool) -> tuple[Candidate | None, bool]:
    """The likeliest outcome, and whether its name leaves no doubt."""
    others = pool.find(lambda c: not c.is_vector)
    # SAS names its predictions after the target: P_BAD1, or P_price.
    made = [c.name.lower()[2:] for c in pool.find(lambda c: c.name.startswith("P_"))]
    for candidate in others:
        if any(n == candidate.name.lower() + k for n in made for k in ("", *_spellings(candidate))):
            return candidate, True
    if named := [c for pattern in _NAMES for c in others if c.named(pattern)]:
        return named[0], len(named) == 1
    chances = pool.find(lambda c: c.in_unit_range and c.fractional)
    if named := [c for c in others if not is_output(c) and _has_columns(c, chances)]:
        return named[0], False
    outputs = [c for c in others if is_output(c)]
    others = [c for c in others if c not in outputs]
    named = [c for c in others if c.mentions(_WORDS)]
    # A score goes with two classes, and a predicted number with a quantity.
    fits = {c: max((_fit(c, output) for output in outputs), default=0) for c in others}
    if any(fits.values()):
        return max(fits, key=lambda c: (fits[c] > 0 and c in named, fits[c])), False
    if named:
        return named[0], False
    repeating = [c for c in others if 1 < len(c.classes) < pool.rows]
    twins = (a for a in repeating for b in repeating if a is not b and shares_classes(a, b))
    pairs = [c for c in others if len(c.classes) == 2]
    only = pairs[0] if len(pairs) == 1 else others[0] if len(others) == 2 else None
    return next(twins, only), False


def _has_columns(candidate: Candidate, chances: list[Candidate]) -> bool:
    """Whether each class, a word, has a column of probabilities that is named after it."""
    return (
        2 <= len(candidate.classes) <= len(chances)
        and candidate.numbers is None
        and not candidate.classes.keys() <= {"0", "1"}
        and all(any(k in c.name.lower() for c in chances) for k in _spellings(candidate))
        and min(map(len, candidate.classes)) > 1
    )


def _spellings(candidate: Candidate) -> list[str]:
    return [label.lower() for label in candidate.classes.values()]


def shares_classes(target: Candidate, other: Candidate) -> bool:
    """Whether most of the other column's labels are the target's."""
    shared = other.classes.keys() & target.classes.keys()
    return len(shared) > len(other.classes) * 0.7


def agreement(target: Candidate, other: Candidate) -> float:
    """The share of rows where the two columns have one label."""
    if target.labels is None or other.labels is None:
        return 0
    return count(target.labels == other.labels) / len(target.labels)


def correlation(first: pl.Series, second: pl.Series) -> float:
    value = pl.DataFrame({"a": first, "b": second}).select(pl.corr("a", "b")).item()
    return abs(value) if value is not None and math.isfinite(value) else 0


def _fit(target: Candidate, output: Candidate) -> float:
    """How well a model's column goes with this outcome. Shared labels count for most."""
    named = bool(target.words) and f" {target.words} " in f" {output.words} "
    if shares_classes(target, output):
        return 2 + agreement(target, output) + 2 * named
    if output.numbers is None:
        return 0
    if target.labels is not None and len(target.classes) == 2:
        events = target.labels == next(iter(target.classes.values()))
        scored = output.in_unit_range or output.mentions(SCORED)
        return correlation(events.cast(pl.Float64), output.numbers) + scored + 2 * named
    if target.numbers is not None and output.mentions(PREDICTED):
        return correlation(target.numbers, output.numbers) * (1 + target.fractional) + 2 * named
    return 0
