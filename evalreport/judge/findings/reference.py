"""Do the evaluated rows differ from the reference split, as a whole or in one of their splits?"""

from collections.abc import Iterator
from math import hypot

import polars as pl

from evalreport.codes import CODES
from evalreport.judge.findings.lead import stand_in
from evalreport.judge.findings.materiality import OVERFIT, RATE_ODDS, odds_gap
from evalreport.judge.statements import Statement, Where, critical, rows_of
from evalreport.metrics import Metric
from evalreport.results import Results
from evalreport.results.numbers import decimals_of, in_text, percent, place, show
from evalreport.results.results import Row

_CAUSE = "it is overfitted, or these cases differ from those it was built on"
_UNTESTED = "a gap that is not tested"
_UNDECIDED = "the data cannot tell whether it has fallen by enough to matter"


def find_against_reference(results: Results) -> Iterator[Statement]:
    for model in results.study.models:
        if model.tuned:
            text = (
                f"The threshold was {model.rule} on the very rows that it is measured on, so the "
                "decision metrics are optimistic. A `split` with a `reference` avoids that."
            )
            yield Statement("overfit", "note", model.name, text, "decisions", "tuned")
        rows = rows_of(results, "reference", model=model.name, by=None)
        before = {row["metric"]: row for row in rows if row["difference"] is not None}
        keys = (results.study.primary_metric, *results.task.strength)
        if row := next((before[key] for key in keys if key in before), None):
            metric = results.task.by_key[row["metric"]]
            in_splits = list(_overfit_in_splits(results, metric, row))
            overall = _overfit(results, metric, row)
            plain = stand_in(results, metric)
            if plain and plain.key in before and overall.kind in (_UNTESTED, _UNDECIDED):
                by_case = _overfit(results, plain, before[plain.key])
                if by_case.bad:
                    metric, row, overall = plain, before[plain.key], by_case
            yield from in_splits
            # The pooled value is no all-clear when one split is worse, and no alarm when none is.
            if _any_split_fell(results, metric, row) if overall.bad else not in_splits:
                yield overall
        if model.name == results.study.champion and "prevalence" in before:
            yield from _event_rate(results, before["prevalence"])


def _overfit(results: Results, metric: Metric, row: Row) -> Statement:
    model, then, now = row["model"], row["value"], row["value"] + row["difference"]
    decimals = decimals_of(metric, [now, then])
    here, there = (show(metric, value, decimals) for value in (now, then))
    text = f"{metric.title} is {here} here, against {there} on the reference split"
    brief, least = f"{here} against {there}", OVERFIT.of(metric, then)
    fell = metric.merit(then) - metric.merit(now) >= least
    if fell and row["p_value"] is not None and row["p_value"] / 2 < _alpha(results):
        clause = "it does worse than on the reference split"
        return Statement(
            "overfit",
            "warning",
            model,
            f"{text}: {_CAUSE}.",
            "reference",
            "",
            clause,
            brief,
            cites=metric.key,
        )
    if row["difference_low"] is None:
        ending = _UNTESTED
    elif max(-metric.merit(row[end]) for end in ("difference_low", "difference_high")) < least:
        ending = "overall, the interval rules out a fall that would matter"
    else:
        ending = _UNDECIDED
    return Statement(
        "overfit",
        "note",
        model,
        f"{text}: {ending}.",
        "reference",
        ending,
        "",
        brief,
        cites=metric.key,
    )


def _any_split_fell(results: Results, metric: Metric, before: Row) -> bool:
    if results.study.splits is None:
        return True
    rows = results.metrics.filter(model=before["model"], metric=metric.key, by=results.study.splits)
    least = metric.merit(before["value"]) - OVERFIT.of(metric, before["value"])
    return any(metric.merit(value) <= least for value in rows["value"].drop_nulls())


def _alpha(results: Results) -> float:
    return CODES["overfit"].alpha / len(results.models)


def _splits_apart(results: Results, before: Row, alpha: float, sides: int) -> list[Row]:
    """The evaluated splits whose value differs from the reference's beyond doubt."""
    level = results.study.confidence_level
    if results.study.splits is None or level is None or before["se"] is None:
        return []
    rows = results.metrics.filter(
        pl.col("class").is_null(),
        pl.col("low").is_not_null(),
        model=before["model"],
        metric=before["metric"],
        by=results.study.splits,
    ).drop_nulls("se")
    z = critical(alpha, rows.height, sides)

    def noise(row: Row, towards: Row) -> float:
        """An interval can allow for more than the standard error does, as for small classes."""
        end = row["high" if towards["value"] > row["value"] else "low"]
        reach = 0 if end is None else abs(end - row["value"])
        return float(max(row["se"], reach / critical(1 - level)))

    return [
        row
        for row in rows.to_dicts()
        if abs(row["value"] - before["value"]) > z * hypot(noise(row, before), noise(before, row))
    ]


def _overfit_in_splits(results: Results, metric: Metric, before: Row) -> Iterator[Statement]:
    then = before["value"]
    for row in _splits_apart(results, before, _alpha(results), 1):
        if metric.merit(then) - metric.merit(row["value"]) >= OVERFIT.of(metric, then):
            where, now = place(row["by"], row["group"]), show(metric, row["value"])
            text = (
                f"In {where}, {in_text(metric)} is {now}, against {show(metric, then)} on the "
                f"reference split: {_CAUSE}."
            )
            clause = f"it does worse in {where} than on the reference split"
            places: dict[Where, str] = {(row["by"], row["group"]): text}
            yield Statement(
                "overfit",
                "warning",
                row["model"],
                text,
                "segments",
                "",
                clause,
                now,
                places,
                cites=metric.key,
            )


def _event_rate(results: Results, before: Row) -> Iterator[Statement]:
    rows = _splits_apart(results, before, CODES["drift"].alpha, 2)
    if before["p_value"] is not None and before["p_value"] < CODES["drift"].alpha:
        rows.append({"by": None, "group": None, "value": before["value"] + before["difference"]})
    for row in rows:
        if abs(odds_gap(row["value"], before["value"])) < RATE_ODDS:
            continue
        where = f" in {place(row['by'], row['group'])}" if row["by"] else ""
        text = (
            f"The event rate{where} is {percent(row['value'])}, against "
            f"{percent(before['value'])} in the reference split."
        )
        clause = f"the event rate{where} differs from the reference split's"
        places: dict[Where, str] = {(row["by"], row["group"]): text} if row["by"] else {}
        evidence = "segments" if row["by"] else "reference"
        yield Statement(
            "drift",
            "warning",
            None,
            text,
            evidence,
            "rate",
            clause,
            places=places,
            cites="prevalence",
        )
