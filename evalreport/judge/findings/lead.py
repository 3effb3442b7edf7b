"""A challenger's lead over the champion, which may be negative, and what it can come to."""

from dataclasses import dataclass
from enum import StrEnum

import polars as pl

from evalreport.judge.findings.materiality import Least
from evalreport.judge.statements import critical, quoted
from evalreport.metrics import Metric
from evalreport.metrics.multiclass import is_mean_over_classes
from evalreport.results import Results
from evalreport.results.numbers import in_text, p_value
from evalreport.results.results import Row


class Standing(StrEnum):
    """The kind of a comparison's statement."""

    BETTER = "better"
    WORSE = "worse"
    BETTER_PROBABILITIES = "better probabilities"
    WORSE_PROBABILITIES = "worse probabilities"
    SAME = "same"
    IDENTICAL = "identical"
    SLIGHT = "slight"
    """The difference is real, but not shown to be large enough to matter."""
    REFITTING = "refitting"
    """The difference is real in these rows, but could be the luck of these fits."""
    BETTER_IN_FOLDS = "better in folds"
    WORSE_IN_FOLDS = "worse in folds"
    """The folds show one thing beyond doubt, and their pooled rows the opposite."""
    UNTESTED = "untested"


WINS = (Standing.BETTER, Standing.BETTER_IN_FOLDS, Standing.BETTER_PROBABILITIES)
LOSSES = (Standing.WORSE, Standing.WORSE_IN_FOLDS, Standing.WORSE_PROBABILITIES)


def alpha_of(results: Results) -> float:
    return 1 - (results.study.confidence_level or 1)


def favours(metric: Metric, row: Row) -> bool:
    return bool((row["difference"] > 0) == (metric.better == "higher"))


def stand_in(results: Results, mean: Metric) -> Metric | None:
    """What can speak for a mean over classes, where a rare class makes that too noisy to test."""
    key = results.task.by_case
    return results.task.by_key[key] if key and is_mean_over_classes(mean) else None


def is_blurred(results: Results, row: Row) -> bool:
    """Whether a difference has no interval, or one over twice as wide as its `se` makes it."""
    if row["low"] is None or row["se"] is None:
        return True
    return bool(row["high"] - row["low"] > 4 * critical(alpha_of(results)) * row["se"])


def p_words(p: float) -> str:
    shown = p_value(p)
    return f"p < {shown[1:]}" if shown.startswith("<") else f"p = {shown}"


@dataclass(frozen=True)
class Lead:
    """A challenger's overall difference in one metric, from the champion's `base` value."""

    results: Results
    metric: Metric
    row: Row
    base: float
    folds: Row | None

    @classmethod
    def of(cls, results: Results, model: str, metric: Metric) -> "Lead | None":
        rows = results.comparisons.filter(pl.col("by").is_null(), model=model, metric=metric.key)
        base = results.overall(results.study.champion, metric.key)
        if base is None or rows["difference"].count() == 0:
            return None
        folds = results.table("fold_tests", model=model, metric=metric.key).drop_nulls("p_value")
        return cls(
            results,
            metric,
            rows.row(0, named=True),
            base["value"],
            next(iter(folds.to_dicts()), None),
        )

    @property
    def wins(self) -> bool:
        return favours(self.metric, self.row)

    @property
    def covers_both(self) -> bool:
        """Whether the compared cases are all those that either model scored."""
        pair = (self.row["model"], self.row["against"])
        own_rows = (self.results.overall(model, self.metric.key) for model in pair)
        return all(own is not None and own["n"] == self.row["n"] for own in own_rows)

    @property
    def excludes_zero(self) -> bool:
        return self.row["low"] is not None and not self.row["low"] <= 0 <= self.row["high"]

    @property
    def words(self) -> str:
        text = f"the difference in {in_text(self.metric)} is "
        text += quoted(self.metric, self.row, "difference")
        if (p := self.row["p_adjusted"]) is None:
            return text
        return (
            f"{text}, adjusted {p_words(p)}"
            if len(self.results.models) > 2
            else f"{text}, {p_words(p)}"
        )

    def is_shown(self, alpha: float) -> bool:
        p = self.row["p_adjusted"]
        return p is not None and p < alpha and (self.excludes_zero or self.row["low"] is None)

    def holds_over_folds(self) -> bool:
        """A win must pass the fold test. A loss also stands if the folds agree within their noise,
        since refitting then adds little."""
        if self.folds is None:
            return True
        same_side = favours(self.metric, self.folds) == self.wins
        if same_side and self.folds["p_value"] < alpha_of(self.results):
            return True
        return same_side and not self.wins and (self.folds["p_agreement"] or 0) > 0.1

    def by_case(self) -> "Lead | None":
        """The lead that the cases show beyond doubt, if a rare class leaves this one undecided."""
        metric, alpha = stand_in(self.results, self.metric), alpha_of(self.results)
        if metric is None or self.is_shown(alpha) or not is_blurred(self.results, self.row):
            return None
        lead = Lead.of(self.results, self.row["model"], metric)
        return lead if lead and lead.is_shown(alpha) else None

    def least(self, least: Least) -> float:
        return least.between_models(self.results, self.metric, self.base)
