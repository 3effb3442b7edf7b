"""Is each challenger better than the champion?"""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from evalreport.judge.findings.group_losses import losses_in_groups
from evalreport.judge.findings.lead import (
    LOSSES,
    WINS,
    Lead,
    Standing,
    alpha_of,
    favours,
    p_words,
)
from evalreport.judge.findings.materiality import OVERALL, Least
from evalreport.judge.statements import Statement, quoted
from evalreport.metrics import Metric
from evalreport.results import Results, Severity
from evalreport.results.numbers import in_text, named, plural, show

_TIE_BREAK = Least(0.002, 0.02)
SAME_RANKING = 0.005
_LEVEL = (Standing.SAME, Standing.SLIGHT, Standing.REFITTING)


def find_comparisons(results: Results) -> Iterator[Statement]:
    study = results.study
    if study.primary_metric is None or len(study.models) < 2:
        return
    metric = results.task.by_key[study.primary_metric]
    for model in results.models:
        if model != study.champion:
            lead = Lead.of(results, model, metric)
            whole = _overall(results, metric, model, lead)
            yield _with_probabilities(results, whole, lead)
            yield from losses_in_groups(results, metric, whole, lead)
    if not study.paired:
        text = (
            "The models are compared unpaired, because no `id` says which rows are the same case. "
            "With one, the noise that they share would cancel, and smaller differences would show."
        )
        yield Statement("data", "note", None, text, "comparison", "unpaired")


def _overall(results: Results, metric: Metric, model: str, lead: Lead | None) -> Statement:
    champion = named(results.study.champion)
    if lead is None:
        shared = results.comparisons.filter(model=model).height
        why = f"{in_text(metric)} is undefined on their shared cases"
        why = why if shared else "they share no case"
        text = f"It cannot be compared with {champion}: {why}."
        return Statement("comparison", "note", model, text, "comparison", why)
    kind, text = _standing(results, lead)
    brief = show(metric, lead.row["difference"], signed=True)
    severity: Severity = "good" if kind in WINS else "warning" if kind in LOSSES else "note"
    return Statement(
        "comparison", severity, model, text, "comparison", kind, brief=brief, cites=metric.key
    )


def _standing(results: Results, lead: Lead) -> tuple[Standing, str]:
    study, row, champion = results.study, lead.row, named(results.study.champion)
    if row["p_adjusted"] is None:
        why = f"it rests on too few {'clusters' if study.clustered else 'cases'}"
        why = why if lead.metric.scale else "this metric has no interval"
        why = why if study.confidence_level else "intervals are off"
        text = f"Against {champion}, {lead.words}; it is not tested, as {why}."
        return Standing.UNTESTED, text + _over_cases(lead)
    every = results.comparisons.filter(pl.col("by").is_null(), model=row["model"])
    if ((every["low"] == 0) & (every["high"] == 0)).all() and row["low"] == 0:
        shared = plural(row["n"], study.unit)
        where = "" if lead.covers_both else f" on the {shared} that both scored"
        if all(results.task.by_key[key].basis == "ranks" for key in every["metric"]):
            return Standing.SAME, f"It ranks exactly as {champion} does{where}."
        kind = Standing.SAME if where else Standing.IDENTICAL
        return kind, f"It makes the same predictions as {champion}{where}."
    folds = lead.folds
    if folds and folds["p_value"] < alpha_of(results) and favours(lead.metric, folds) != lead.wins:
        side = "better" if favours(lead.metric, folds) else "worse"
        if abs(folds["difference"]) >= lead.least(OVERALL):
            return Standing(f"{side} in folds"), (
                f"It is {side} than {champion} within the folds: the difference in "
                f"{in_text(lead.metric)} averages {quoted(lead.metric, folds, 'difference')}, "
                f"{p_words(folds['p_value'])}. The pooled rows mislead, since pooling also ranks "
                "one fit against another."
            )
    if not lead.is_shown(alpha_of(results)):
        text = f"It cannot be told from {champion} overall: {lead.words}."
        if lead.excludes_zero:
            text += (
                " The interval only just excludes 0, and the test, which allows for the other "
                "challengers, does not."
            )
        elif row["p_adjusted"] < alpha_of(results):
            text += " The test and the interval fall on either side of the line."
        return Standing.SAME, text + _over_cases(lead)
    side = "better" if lead.wins else "worse"
    over_folds = (
        f"the test over the folds gives {p_words(lead.folds['p_value'])}" if lead.folds else ""
    )
    if not lead.holds_over_folds():
        if folds and favours(lead.metric, folds) != lead.wins:
            over_folds = "the folds' own differences lean the other way"
        position = "ahead of" if lead.wins else "behind"
        return Standing.REFITTING, (
            f"It is {position} {champion} in these fits: {lead.words}. "
            f"But that could be the luck of refitting: {over_folds}."
        )
    text, least = f"It is {side} than {champion} overall: {lead.words}", lead.least(OVERALL)
    if abs(row["difference"]) < least:
        small = row["low"] is not None and max(-row["low"], row["high"]) < least
        size = "which is too small to matter" if small else "though perhaps too small to matter"
        return Standing.SLIGHT, f"{text}, {size}."
    if lead.folds and lead.folds["p_value"] >= alpha_of(results):
        text += f". The folds agree within their noise, though {over_folds}"
    return Standing(side), f"{text}."


def _over_cases(lead: Lead) -> str:
    if (plain := lead.by_case()) is None:
        return ""
    return (
        " A mean over classes is only as sure as its rarest. With each case counting alike, this "
        f"model is {'better' if plain.wins else 'worse'}: {plain.words}."
    )


def _with_probabilities(results: Results, whole: Statement, lead: Lead | None) -> Statement:
    """Where the models rank alike, their probabilities decide. Otherwise they may be a trade-off,
    which the statement's clause then names."""
    if lead is None or lead.metric.needs == "probability":
        return whole
    model, champion = str(whole.model), named(results.study.champion)
    losses = (Lead.of(results, model, results.task.by_key[key]) for key in results.task.tie_breaks)
    loss = next(filter(None, losses), None)
    # This is a second look at the same question, so it needs stronger evidence.
    if loss is None or not (loss.is_shown(alpha_of(results) / 10) and loss.holds_over_folds()):
        return whole
    if abs(loss.row["difference"]) < loss.least(_TIE_BREAK):
        return whole
    side = "better" if loss.wins else "worse"
    if whole.kind in (Standing.BETTER, Standing.WORSE) and whole.kind != side:
        text = f"{whole.text} But its probabilities are {side}: {loss.words}."
        clause = f"its probabilities are {side}"
        return replace(whole, text=text, clause=clause, metric=loss.metric.key)
    ranks_worse = lead.metric.merit(lead.row["difference"]) < -SAME_RANKING
    if whole.kind not in _LEVEL or (loss.wins and ranks_worse):
        return whole
    text = (
        f"It has {side} probabilities than {champion}, and no clear difference in "
        f"{in_text(lead.metric)} ({whole.brief}): {loss.words}."
    )
    brief = show(loss.metric, loss.row["difference"], signed=True)
    severity: Severity = "good" if loss.wins else "warning"
    kind = Standing(f"{side} probabilities")
    return Statement(
        "comparison", severity, model, text, "comparison", kind, brief=brief, cites=loss.metric.key
    )
