"""In which groups, or which broken fold, does a challenger lose to the champion?"""

from collections.abc import Iterator
from operator import itemgetter

import polars as pl

from evalreport.judge.findings.lead import Lead, Standing, alpha_of, favours, is_blurred, stand_in
from evalreport.judge.findings.materiality import FAR_WORSE, IN_A_GROUP, Least
from evalreport.judge.findings.segments import broken_folds
from evalreport.judge.statements import (
    LOCAL_LOSS,
    Statement,
    quoted,
    widest_first,
    with_sizes,
)
from evalreport.metrics import Metric
from evalreport.results import Results
from evalreport.results.numbers import in_text, joined, named, place, show
from evalreport.results.results import Row

_GAP = itemgetter("by", "group", "difference")


def _shown_in_groups(results: Results, metric: Metric, model: str) -> list[Row]:
    """The groups where the difference is beyond doubt, with the champion's `base` value there.

    Refitting moves every fold's difference, so only a broken fold counts. A grade is cut by one
    model's score, which then cannot rank within it.
    """
    study = results.study
    broken = [row["group"] for row in broken_folds(results, model)]
    rows = results.comparisons.filter(
        pl.col("p_adjusted") < alpha_of(results),
        pl.col("by").ne_missing(study.fold) | pl.col("group").is_in(broken),
        model=model,
        metric=metric.key,
    )
    values = results.metrics.filter(
        pl.col("class").is_null(), metric=metric.key, model=study.champion
    ).select("by", "group", base="value")
    rows = with_sizes(results, rows).filter(~pl.col("too_small"))
    rows = rows.join(values, ["by", "group"], maintain_order="left").drop_nulls("base")
    return [row for row in rows.to_dicts() if not study.is_by_grade(row["by"])]


def _is_like(whole: Lead | None, row: Row) -> bool:
    """Whether a group's difference could be that of the whole table."""
    return whole is not None and (
        row["low"] is None or row["low"] <= whole.row["difference"] <= row["high"]
    )


def losses_in_groups(
    results: Results, metric: Metric, whole: Statement, lead: Lead | None
) -> Iterator[Statement]:
    """By the primary metric, or else by the one that stands in where rare classes blur that."""
    model = str(whole.model)
    found = list(_losses(results, metric, _shown_in_groups(results, metric, model), whole, lead))
    if not found and (plain := stand_in(results, metric)):
        overall = Lead.of(results, model, plain)
        shown = _shown_where_blurred(results, metric, plain, model, overall)
        found += _losses(results, plain, shown, whole, overall)
    yield from found


def _shown_where_blurred(
    results: Results, mean: Metric, plain: Metric, model: str, overall: Lead | None
) -> list[Row]:
    """To give up some cases everywhere, and catch a rare class, is what the mean asks for."""
    rows = results.comparisons.filter(model=model, metric=mean.key).drop_nulls("difference")
    blurred = {(r["by"], r["group"]): r for r in rows.to_dicts() if is_blurred(results, r)}
    return [
        row
        for row in _shown_in_groups(results, plain, model)
        if (of_mean := blurred.get((row["by"], row["group"])))
        and not (favours(mean, of_mean) and _is_like(overall, row))
    ]


def _losses(
    results: Results, metric: Metric, shown: list[Row], whole: Statement, lead: Lead | None
) -> Iterator[Statement]:
    champion, name, model = named(results.study.champion), in_text(metric), str(whole.model)

    def reaches(row: Row, least: Least) -> bool:
        return bool(abs(row["difference"]) >= least.between_models(results, metric, row["base"]))

    def told(row: Row) -> str:
        return f"{place(row['by'], row['group'])} ({show(metric, row['difference'], signed=True)})"

    rows = [row for row in shown if reaches(row, IN_A_GROUP)]
    if whole.kind in (Standing.REFITTING, Standing.BETTER_IN_FOLDS):
        # The luck of a fit shows in every group alike, unless a broken fold is its cause.
        broken = [row for row in rows if row["by"] == results.study.fold]
        rows = broken or [row for row in rows if not _is_like(lead, row)]
    losses, wins = (
        widest_first([row for row in rows if favours(metric, row) is won], _GAP)
        for won in (False, True)
    )
    if not losses:
        return
    worst = losses[0]
    large = reaches(worst, FAR_WORSE)
    # A model that is worse everywhere loses in each group by about as much as it does overall.
    evenly = not wins and all(_is_like(lead, row) for row in losses)
    general = whole.kind == Standing.WORSE and evenly
    own = {
        (row["by"], row["group"]): f"It loses to {champion} in {place(row['by'], row['group'])}: "
        f"the difference in {name} is {quoted(metric, row, 'difference')}."
        for row in losses
    }
    standing = {"same": "cannot be told from", "better": "beats", "worse": "trails"}.get(whole.kind)
    text = own[worst["by"], worst["group"]]
    if standing and metric.key == whole.cites:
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
        cites=metric.key,
    )
