"""Does the model know anything? It is set against chance, uniform guessing and a constant."""

import re
from collections.abc import Iterator
from math import isclose

from evalreport.judge.statements import Statement, quoted, rows_of
from evalreport.metrics import Metric
from evalreport.metrics.multiclass import uniform_rase, worst_rase
from evalreport.results import ModelInfo, Results, Severity
from evalreport.results.numbers import amount, in_text, percent, short, show
from evalreport.results.results import Row

_CONSTANT = {
    "binary": "always predicting the base rate",
    "multiclass": "always predicting the class frequencies",
    "regression": "always predicting the mean",
}
_FOR_ACCURACY = re.compile(r"^(default|given)$|ise (accuracy|misclassification)")
"""The rules whose decisions are meant to make few errors of either kind."""
_BLIND = 0.05
"""Catching fewer of the events is bad news, whatever the threshold was set for."""
_HIGH_ERROR = 0.25


def find_skill(results: Results) -> Iterator[Statement]:
    for model in results.study.models:
        constant = {
            row["metric"]: row
            for row in rows_of(results, "baselines", model=model.name, baseline="constant")
        }
        yield from _chance(results, model.name)
        yield from _uniform(results, model.name)
        yield from _constant(results, model.name, constant)
        yield from _decisions(results, model, constant)
        yield from _precision(results, model.name, constant)


def _standing(results: Results, metric: Metric, row: Row, key: str, bar: float) -> str:
    """`better` or `worse` than the bar where the interval shows it; else `ahead` or `behind`.

    Without intervals the value alone decides. Equal to the bar is `behind`.
    """
    sign = 1 if metric.better == "higher" else -1
    ahead = sign * (row[key] - bar) > 0 and not isclose(row[key], bar, rel_tol=1e-9)
    if results.study.confidence_level is None:
        return "better" if ahead else "behind"
    if row["low"] is not None and not row["low"] - 1e-12 <= bar <= row["high"] + 1e-12:
        return "better" if ahead else "worse"
    return "ahead" if ahead else "behind"


_SEVERITY: dict[str, Severity] = {
    "better": "good",
    "ahead": "note",
    "behind": "warning",
    "worse": "problem",
}


def _chance(results: Results, model: str) -> Iterator[Statement]:
    row = results.overall(model, "auc") or results.overall(model, "auc_ovr_macro")
    if row is None:
        return
    metric, value = results.task.by_key[row["metric"]], row["value"]
    standing = _standing(results, metric, row, "value", 0.5)
    lead = f"{metric.title} is {quoted(metric, row)}"
    binary = results.study.task == "binary"
    pair = "an event over a non-event" if binary else "a case of a class over any other case"
    doubt = (
        f"Check that {short(results.study.classes[0])} is the event, and that a higher score means "
        "the event."
        if binary
        else "Check that the probability columns belong to their classes."
    )
    clause = "it is not shown to rank better than chance"
    if standing == "better":
        text = f"{lead}, above the 0.5 of chance: it ranks {pair} {percent(value)} of the time."
        clause = f"ranks {pair} {percent(value)} of the time"
    elif standing == "ahead":
        text = f"{lead}. That is above 0.5, but better than chance is not yet shown."
    elif isclose(value, 0.5):
        text = f"{lead}: it ranks no better than chance."
    else:
        text = (
            f"{lead}, below the 0.5 of chance: it ranks {pair} only {percent(value)} of the time. "
        )
        text += doubt
        clause = "it ranks the wrong way round" if standing == "worse" else clause
    brief = show(metric, value)
    kind = "inverted" if standing == "behind" and not isclose(value, 0.5) else ""
    yield Statement("chance", _SEVERITY[standing], model, text, "ranking", kind, clause, brief)


def _uniform(results: Results, model: str) -> Iterator[Statement]:
    if (row := results.overall(model, "rase")) is None:
        return
    k, metric = len(results.study.classes), results.task.by_key["rase"]
    bar = uniform_rase(k)
    standing = _standing(results, metric, row, "value", bar)
    guess = f"{show(metric, bar)} of guessing among {k:,} classes"
    guess = "0.5 of always saying 50%" if k == 2 else guess
    ending = {
        "better": f"below the {guess}, so it beats the uniform baseline",
        "ahead": f"below the {guess}, but it is not yet shown to be better",
    }.get(standing, f"no better than the {guess}, so it does not beat the uniform baseline")
    worst = "" if k == 2 else f" The worst possible is {amount(worst_rase(k))}."
    yield Statement(
        "uniform_baseline",
        _SEVERITY[standing],
        model,
        f"RASE is {quoted(metric, row)}, {ending}.{worst}",
        "probabilities",
        clause="its probabilities do not beat uniform guessing",
        brief=show(metric, row["value"]),
    )


def _constant(results: Results, model: str, constant: dict[str, Row]) -> Iterator[Statement]:
    """The first of the task's losses that was measured, against the constant model's."""
    losses = [key for key in results.task.naive if key != "misclassification_rate"]
    known = {key for key, row in constant.items() if row["difference"] is not None}
    key = next((k for k in losses if k in known and results.overall(model, k)), None)
    if key is None or (row := results.overall(model, key)) is None or not constant[key]["value"]:
        return
    metric, base = results.task.by_key[key], constant[key]
    standing = _standing(results, metric, base, "difference", 0)
    rival = _CONSTANT[results.study.task]
    if rate := constant.get("average_precision"):
        rival += f" of {percent(rate['value'])}"
    change = percent(abs(row["value"] / base["value"] - 1))
    rse = results.overall(model, "rse")
    lead = f"{metric.title} is {show(metric, row['value'])} against {show(metric, base['value'])}"
    ending = {
        "better": f"{change} lower, so it beats that constant model",
        "ahead": f"{change} lower, but it is not yet shown to beat that model",
        "worse": f"{change} higher, so that constant model does better",
    }.get(standing, "that constant model does at least as well")
    if rse:
        side = "below 1" if standing in ("better", "ahead") else "not below 1"
        ending += f" (RSE {amount(rse['value'])}, {side})"
    clause = f"its {in_text(metric)} is no better than that of {_CONSTANT[results.study.task]}"
    if standing == "better":
        clause = f"has {change} less {in_text(metric)} than {_CONSTANT[results.study.task]}"
        if rse:
            clause += f", so it accounts for {percent(1 - rse['value'])} of the variance"
    yield Statement(
        "naive_baseline",
        _SEVERITY[standing],
        model,
        f"{lead} for {rival}: {ending}.",
        "errors" if results.study.task == "regression" else "probabilities",
        "loss",
        clause,
        show(metric, row["value"]),
    )


def _decisions(results: Results, model: ModelInfo, constant: dict[str, Row]) -> Iterator[Statement]:
    row = results.overall(model.name, "misclassification_rate")
    if model.no_decisions:
        text = f"There are no decisions to measure: {model.no_decisions}."
        severity: Severity = "note" if "probability" in model.no_decisions else "warning"
        yield Statement(
            "data", severity, model.name, text, "metrics", "no decisions", "it has no threshold"
        )
    if row is None or not constant["misclassification_rate"]["value"]:
        return
    metric, base = results.task.by_key[row["metric"]], constant["misclassification_rate"]
    standing = _standing(results, metric, base, "difference", 0)
    cut, caught = (results.overall(model.name, key) for key in ("threshold", "sensitivity"))
    at = ""
    if cut:
        at = f" at the {'uninformative ' * (model.rule == 'default')}threshold {cut['value']:.4g}"
    text = (
        f"{percent(row['value'])} of cases are misclassified{at}, against "
        f"{percent(base['value'])} for always predicting the majority class"
    )
    severity = _SEVERITY[standing]
    barely = row["value"] > 0.95 * base["value"]
    blind = caught is not None and caught["value"] < _BLIND
    if barely and not blind and not _FOR_ACCURACY.search(model.rule):
        # Whoever sets a threshold is trading one kind of error for the other.
        text, severity = text + ", which this threshold was not set to beat.", "note"
    elif barely and (standing in ("behind", "worse") or (caught and caught["value"] < 0.2)):
        if row["value"] < max(1.1 * base["value"], _HIGH_ERROR):
            text += f", so an accuracy of {percent(1 - row['value'])} means little."
        else:
            text += ", so that rule makes fewer errors."
        severity = "warning" if cut else max(severity, "warning", key=_SEVERITY_ORDER.index)
    else:
        text += ": it is not yet shown to do better." if standing == "ahead" else "."
    if caught:
        only = "only " if severity != "good" and 0 < caught["value"] < 0.5 else ""
        text += f" It catches {only}{percent(caught['value'])} of events."
    clause = "its decisions do no better than always predicting the majority class"
    if cut and barely:
        gain = "little" if row["value"] < base["value"] else "nothing"
        clause = f"the threshold {cut['value']:.4g} gains {gain} over the majority class"
    if severity == "good":
        clause = (
            f"makes {percent(1 - row['value'] / base['value'])} fewer errors than the majority rule"
        )
    brief = f"{percent(row['value'])} wrong"
    brief += f", {percent(caught['value'])} caught" if caught else ""
    yield Statement(
        "naive_baseline", severity, model.name, text, "decisions", "decisions", clause, brief
    )


_SEVERITY_ORDER = list(_SEVERITY.values())


def _precision(results: Results, model: str, constant: dict[str, Row]) -> Iterator[Statement]:
    row = results.overall(model, "average_precision")
    if row is None or (rate := constant["average_precision"]["value"]) == 1:
        return
    metric = results.task.by_key["average_precision"]
    standing = _standing(results, metric, row, "value", rate)
    # Chance also scores above the event rate in a small sample, so AUC has to agree.
    if standing == "better" and (auc := results.overall(model, "auc")):
        shown = _standing(results, results.task.by_key["auc"], auc, "value", 0.5) == "better"
        standing = "better" if shown else "ahead"
    ending = {
        "better": f"{amount(row['value'] / rate, 2)} times",
        "ahead": "not yet shown to be above",
    }.get(standing, "no higher than")
    text = (
        f"Average precision is {quoted(metric, row)}, {ending} the event rate of "
        f"{amount(rate)} that chance would score."
    )
    severity, brief = _SEVERITY[standing], show(metric, row["value"])
    yield Statement("naive_baseline", severity, model, text, "ranking", "precision", brief=brief)
