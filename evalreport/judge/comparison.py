"""Is each challenger better than the champion, and in which groups does it lose?"""

from collections.abc import Iterator
from operator import itemgetter

import polars as pl

from evalreport.judge.statements import (
    LOCAL_LOSS,
    Statement,
    matters,
    quoted,
    widest_first,
    with_sizes,
)
from evalreport.metrics import Metric
from evalreport.results import Results, Severity
from evalreport.results.numbers import called, in_text, joined, p_value, place, show
from evalreport.results.results import Row

_GAP = itemgetter("by", "group", "difference")


def find_comparisons(results: Results) -> Iterator[Statement]:
    study = results.study
    if study.primary_metric is None or len(study.models) < 2:
        return
    metric = results.task.by_key[study.primary_metric]
    alpha = 1 - (study.confidence_level or 1)
    rows = results.comparisons.filter(metric=metric.key)
    overall = {row["model"]: row for row in rows.filter(pl.col("by").is_null()).to_dicts()}
    values = results.metrics.filter(
        pl.col("class").is_null(), metric=metric.key, model=study.champion
    )
    groups = (
        with_sizes(
            results, rows.filter(pl.col("p_adjusted") < alpha, pl.col("by").ne_missing(study.fold))
        )
        .filter(~pl.col("too_small"), ~pl.col("immature"))
        .join(values.select("by", "group", base="value"), ["by", "group"], maintain_order="left")
    )
    for model in results.models:
        if model != study.champion:
            whole = _overall(results, metric, model, overall.get(model), alpha)
            yield whole
            own = groups.filter(model=model).to_dicts()
            yield from _groups(results, metric, whole, overall.get(model), own)
    if not study.paired:
        text = (
            "The models are compared unpaired, because no `id` says which rows are the same case. "
            "With one, the noise that they share would cancel, and smaller differences would show."
        )
        yield Statement("data", "note", None, text, "comparison", "unpaired")


def _wins(metric: Metric, row: Row) -> bool:
    return bool((row["difference"] > 0) == (metric.better == "higher"))


def _overall(
    results: Results, metric: Metric, model: str, row: Row | None, alpha: float
) -> Statement:
    champion, name = called(results.study.champion), in_text(metric)
    base = results.overall(results.study.champion, metric.key)
    if row is None or row["difference"] is None or base is None:
        shared = row is not None and row["n"]
        why = f"{name} is undefined on their shared cases" if shared else "they share no case"
        text = f"It cannot be compared with {champion}: {why}."
        return Statement("comparison", "note", model, text, "comparison", why)
    gap = f"the difference in {name} is {quoted(metric, row, 'difference')}"
    if row["p_adjusted"] is not None:
        p, adjusted = p_value(row["p_adjusted"]), "adjusted " * (len(results.models) > 2)
        gap += f", {adjusted}p {'< ' + p[1:] if p.startswith('<') else '= ' + p}"
    severity: Severity = "note"
    if row["p_adjusted"] is None:
        why = f"the {'clusters' if results.study.clustered else 'cases'} are too few"
        why = why if metric.scale else "this metric has no interval"
        why = why if results.study.confidence_level else "intervals are off"
        kind, text = "untested", f"Against {champion}, {gap}; it is not tested, as {why}."
    elif row["p_adjusted"] >= alpha:
        kind, text = "same", f"It cannot be told from {champion} overall: {gap}."
    else:
        kind = "better" if _wins(metric, row) else "worse"
        text = f"It is {kind} than {champion} overall: {gap}."
        if matters(metric, base["value"] + row["difference"], base["value"], 0.002, 0.005):
            severity = "good" if kind == "better" else "warning"
        else:
            kind, text = "same", f"{text[:-1]}, which is real but too small to matter."
    brief = show(metric, row["difference"], signed=True)
    return Statement("comparison", severity, model, text, "comparison", kind, brief=brief)


def _groups(
    results: Results, metric: Metric, whole: Statement, gap: Row | None, rows: list[Row]
) -> Iterator[Statement]:
    champion, name = called(results.study.champion), in_text(metric)
    rows = [r for r in rows if matters(metric, r["base"] + r["difference"], r["base"], 0.02, 0.05)]

    def told(row: Row) -> str:
        return f"{place(row['by'], row['group'])} ({show(metric, row['difference'], signed=True)})"

    losses, wins = (
        widest_first([row for row in rows if _wins(metric, row) is won], _GAP)
        for won in (False, True)
    )
    if not losses:
        return
    worst = losses[0]
    large = matters(metric, worst["base"] + worst["difference"], worst["base"], 0.1, 0.25)
    # A model that is worse everywhere loses in each group by about as much as it does overall.
    general = (
        gap is not None
        and whole.kind == "worse"
        and not wins
        and all(r["low"] is None or r["low"] <= gap["difference"] <= r["high"] for r in losses)
    )
    own = {
        (row["by"], row["group"]): f"It loses to {champion} in {place(row['by'], row['group'])}: "
        f"the difference in {name} is {quoted(metric, row, 'difference')}."
        for row in losses
    }
    standing = {"same": "is level with", "better": "beats", "worse": "trails"}.get(whole.kind)
    text = own[worst["by"], worst["group"]]
    if standing:
        text = (
            f"It {standing} {champion} overall ({name} {whole.brief}), "
            f"{'and' if whole.kind == 'worse' else 'but'} loses in "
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
        whole.model,
        text,
        "comparison",
        "general loss" if general else LOCAL_LOSS,
        clause=f"it is {'far ' * large}worse in {where}",
        places=own,
    )
