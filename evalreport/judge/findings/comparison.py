"""Is each challenger better than the champion, and in which groups does it lose?"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import StrEnum
from operator import itemgetter

import polars as pl

from evalreport.judge.findings.materiality import FAR_WORSE, IN_A_GROUP, OVERALL, Least
from evalreport.judge.findings.segments import broken_folds
from evalreport.judge.statements import (
    LOCAL_LOSS,
    Statement,
    quoted,
    widest_first,
    with_sizes,
)
from evalreport.metrics import Metric
from evalreport.results import Results, Severity
from evalreport.results.numbers import called, in_text, joined, p_value, place, show
from evalreport.results.results import Row

_GAP = itemgetter("by", "group", "difference")
_TIE_BREAK = Least(0.002, 0.02)
SAME_RANKING = 0.005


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
_LEVEL = (Standing.SAME, Standing.SLIGHT, Standing.REFITTING)


def find_comparisons(results: Results) -> Iterator[Statement]:
    study = results.study
    if study.primary_metric is None or len(study.models) < 2:
        return
    metric = results.task.by_key[study.primary_metric]
    for model in results.models:
        if model != study.champion:
            gap = _Gap.of(results, model, metric)
            whole = _overall(results, metric, model, gap)
            yield _with_probabilities(results, whole, gap)
            yield from _groups(results, metric, whole, gap)
    if not study.paired:
        text = (
            "The models are compared unpaired, because no `id` says which rows are the same case. "
            "With one, the noise that they share would cancel, and smaller differences would show."
        )
        yield Statement("data", "note", None, text, "comparison", "unpaired")


def _alpha(results: Results) -> float:
    return 1 - (results.study.confidence_level or 1)


def _wins(metric: Metric, row: Row) -> bool:
    return bool((row["difference"] > 0) == (metric.better == "higher"))


def _p(p: float) -> str:
    shown = p_value(p)
    return f"p < {shown[1:]}" if shown.startswith("<") else f"p = {shown}"


@dataclass(frozen=True)
class _Gap:
    """A challenger's overall difference in one metric, from the champion's `base` value."""

    results: Results
    metric: Metric
    row: Row
    base: float
    folds: Row | None

    @classmethod
    def of(cls, results: Results, model: str, metric: Metric) -> "_Gap | None":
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
        return _wins(self.metric, self.row)

    @property
    def excludes_zero(self) -> bool:
        return self.row["low"] is not None and not self.row["low"] <= 0 <= self.row["high"]

    @property
    def words(self) -> str:
        text = f"the difference in {in_text(self.metric)} is "
        text += quoted(self.metric, self.row, "difference")
        if (p := self.row["p_adjusted"]) is None:
            return text
        return f"{text}, adjusted {_p(p)}" if len(self.results.models) > 2 else f"{text}, {_p(p)}"

    def is_shown(self, alpha: float) -> bool:
        p = self.row["p_adjusted"]
        return p is not None and p < alpha and (self.excludes_zero or self.row["low"] is None)

    def holds_over_folds(self) -> bool:
        """A win must pass the fold test. A loss also stands if the folds agree within their noise,
        since refitting then adds little."""
        if self.folds is None:
            return True
        same_side = _wins(self.metric, self.folds) == self.wins
        if same_side and self.folds["p_value"] < _alpha(self.results):
            return True
        return same_side and not self.wins and (self.folds["p_agreement"] or 0) > 0.1

    def least(self, least: Least) -> float:
        return least.between_models(self.results, self.metric, self.base)


def _overall(results: Results, metric: Metric, model: str, gap: _Gap | None) -> Statement:
    champion = called(results.study.champion)
    if gap is None:
        shared = results.comparisons.filter(model=model).height
        why = f"{in_text(metric)} is undefined on their shared cases"
        why = why if shared else "they share no case"
        text = f"It cannot be compared with {champion}: {why}."
        return Statement("comparison", "note", model, text, "comparison", why)
    kind, text = _standing(results, gap)
    brief = show(metric, gap.row["difference"], signed=True)
    severity: Severity = "good" if kind in WINS else "warning" if kind in LOSSES else "note"
    return Statement("comparison", severity, model, text, "comparison", kind, brief=brief)


def _standing(results: Results, gap: _Gap) -> tuple[Standing, str]:
    study, row, champion = results.study, gap.row, called(results.study.champion)
    if row["p_adjusted"] is None:
        why = f"the {'clusters' if study.clustered else 'cases'} are too few"
        why = why if gap.metric.scale else "this metric has no interval"
        why = why if study.confidence_level else "intervals are off"
        return Standing.UNTESTED, f"Against {champion}, {gap.words}; it is not tested, as {why}."
    every = results.comparisons.filter(pl.col("by").is_null(), model=row["model"])
    if ((every["low"] == 0) & (every["high"] == 0)).all() and row["low"] == 0:
        return Standing.IDENTICAL, f"It makes the same predictions as {champion}."
    folds = gap.folds
    if folds and folds["p_value"] < _alpha(results) and _wins(gap.metric, folds) != gap.wins:
        side = "better" if _wins(gap.metric, folds) else "worse"
        if abs(folds["difference"]) >= gap.least(OVERALL):
            return Standing(f"{side} in folds"), (
                f"It is {side} than {champion} within the folds: the difference in "
                f"{in_text(gap.metric)} averages {quoted(gap.metric, folds, 'difference')}, "
                f"{_p(folds['p_value'])}. The pooled rows mislead, since pooling also ranks one "
                "fit against another."
            )
    if not gap.is_shown(_alpha(results)):
        text = f"It cannot be told from {champion} overall: {gap.words}."
        if gap.excludes_zero:
            how = "allows for the other challengers" if len(results.models) > 2 else "is exact"
            text += f" The interval only just excludes 0, and the test, which {how}, does not."
        elif row["p_adjusted"] < _alpha(results):
            text += " The test and the interval fall on either side of the line."
        return Standing.SAME, text
    side = "better" if gap.wins else "worse"
    over_folds = f"the test over the folds gives {_p(gap.folds['p_value'])}" if gap.folds else ""
    if not gap.holds_over_folds():
        if folds and _wins(gap.metric, folds) != gap.wins:
            over_folds = "the folds' own differences lean the other way"
        return Standing.REFITTING, (
            f"It is {'ahead of' if gap.wins else 'behind'} {champion} in these fits: {gap.words}. "
            f"But that could be the luck of refitting: {over_folds}."
        )
    text, least = f"It is {side} than {champion} overall: {gap.words}", gap.least(OVERALL)
    if abs(row["difference"]) < least:
        small = row["low"] is not None and max(-row["low"], row["high"]) < least
        size = "which is too small to matter" if small else "though perhaps too small to matter"
        return Standing.SLIGHT, f"{text}, {size}."
    if gap.folds and gap.folds["p_value"] >= _alpha(results):
        text += f". The folds agree within their noise, though {over_folds}"
    return Standing(side), f"{text}."


def _with_probabilities(results: Results, whole: Statement, gap: _Gap | None) -> Statement:
    """Where the models rank alike, their probabilities decide. Otherwise they may be a trade-off,
    which the statement's clause then names."""
    if gap is None or gap.metric.needs == "probability" or not results.study.classes:
        return whole
    model, champion = str(whole.model), called(results.study.champion)
    losses = (_Gap.of(results, model, results.task.by_key[key]) for key in ("log_loss", "rase"))
    loss = next(filter(None, losses), None)
    # This is a second look at the same question, so it needs stronger evidence.
    if loss is None or not (loss.is_shown(_alpha(results) / 10) and loss.holds_over_folds()):
        return whole
    if abs(loss.row["difference"]) < loss.least(_TIE_BREAK):
        return whole
    side = "better" if loss.wins else "worse"
    if whole.kind in (Standing.BETTER, Standing.WORSE) and whole.kind != side:
        text = f"{whole.text} But its probabilities are {side}: {loss.words}."
        clause = f"its probabilities are {side}"
        return replace(whole, text=text, clause=clause, metric=loss.metric.key)
    ranks_worse = gap.metric.merit(gap.row["difference"]) < -SAME_RANKING
    if whole.kind not in _LEVEL or (loss.wins and ranks_worse):
        return whole
    text = (
        f"It has {side} probabilities than {champion}, and no clear difference in "
        f"{in_text(gap.metric)} ({whole.brief}): {loss.words}."
    )
    brief = show(loss.metric, loss.row["difference"], signed=True)
    severity: Severity = "good" if loss.wins else "warning"
    kind = Standing(f"{side} probabilities")
    return Statement("comparison", severity, model, text, "comparison", kind, brief=brief)


def _shown_in_groups(results: Results, metric: Metric, model: str) -> list[Row]:
    """The groups where the difference is beyond doubt, with the champion's `base` value there.

    Refitting moves every fold's difference, so only a broken fold counts.
    """
    study = results.study
    broken = [row["group"] for row in broken_folds(results, model)]
    rows = results.comparisons.filter(
        pl.col("p_adjusted") < _alpha(results),
        pl.col("by").ne_missing(study.fold) | pl.col("group").is_in(broken),
        model=model,
        metric=metric.key,
    )
    values = results.metrics.filter(
        pl.col("class").is_null(), metric=metric.key, model=study.champion
    ).select("by", "group", base="value")
    rows = with_sizes(results, rows).filter(~pl.col("too_small"))
    return rows.join(values, ["by", "group"], maintain_order="left").drop_nulls("base").to_dicts()


def _groups(
    results: Results, metric: Metric, whole: Statement, gap: _Gap | None
) -> Iterator[Statement]:
    champion, name, model = called(results.study.champion), in_text(metric), str(whole.model)

    def reaches(row: Row, least: Least) -> bool:
        return bool(abs(row["difference"]) >= least.between_models(results, metric, row["base"]))

    def told(row: Row) -> str:
        return f"{place(row['by'], row['group'])} ({show(metric, row['difference'], signed=True)})"

    def like_the_whole(row: Row) -> bool:
        return gap is not None and (
            row["low"] is None or row["low"] <= gap.row["difference"] <= row["high"]
        )

    rows = [row for row in _shown_in_groups(results, metric, model) if reaches(row, IN_A_GROUP)]
    if whole.kind in (Standing.REFITTING, Standing.BETTER_IN_FOLDS):
        # The luck of a fit shows in every group alike, unless a broken fold is its cause.
        broken = [row for row in rows if row["by"] == results.study.fold]
        rows = broken or [row for row in rows if not like_the_whole(row)]
    losses, wins = (
        widest_first([row for row in rows if _wins(metric, row) is won], _GAP)
        for won in (False, True)
    )
    if not losses:
        return
    worst = losses[0]
    large = reaches(worst, FAR_WORSE)
    # A model that is worse everywhere loses in each group by about as much as it does overall.
    general = whole.kind == Standing.WORSE and not wins and all(map(like_the_whole, losses))
    own = {
        (row["by"], row["group"]): f"It loses to {champion} in {place(row['by'], row['group'])}: "
        f"the difference in {name} is {quoted(metric, row, 'difference')}."
        for row in losses
    }
    standing = {"same": "cannot be told from", "better": "beats", "worse": "trails"}.get(whole.kind)
    text = own[worst["by"], worst["group"]]
    if standing:
        text = (
            f"It {standing} {champion} overall ({name} {whole.brief}), "
            f"{'and' if whole.kind == Standing.WORSE else 'but'} loses in "
            f"{place(worst['by'], worst['group'])}: {quoted(metric, worst, 'difference')}."
        )
    if len(losses) > 1:
        text += f" It also loses in {joined(map(told, losses[1:]), 3)}."
    if wins:
        text += f" It wins in {joined(map(told, wins), 3)}."
    where = joined((place(row["by"], row["group"]) for row in losses), 2, "other groups")
    yield Statement(
        "segment_regression",
        "problem" if large and not general else "warning",
        model,
        text,
        "folds" if worst["by"] == results.study.fold else "comparison",
        "general loss" if general else LOCAL_LOSS,
        clause=f"it is {'far worse' if large else 'worse'} in {where}",
        places=own,
    )
