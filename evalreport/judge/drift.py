"""What changed over time, or against the reference split?"""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from evalreport.cases import MISSING_GROUP
from evalreport.judge.calibration import odds_gap
from evalreport.judge.contrasts import Contrast, Series, grouped_metrics
from evalreport.judge.statements import (
    ALPHA,
    Place,
    Statement,
    critical,
    leaning,
    level_of,
    matters,
    rows_of,
    strength,
)
from evalreport.metrics import Metric
from evalreport.results import Results
from evalreport.results.numbers import amount, in_text, joined, percent, show

PSI = 0.1
"""A smaller shift in a distribution is too small to matter."""
_RATE_ODDS = 0.15
_EVERY_RUN = 60
_MOST_RUNS = 3


def find_drift(results: Results) -> Iterator[Statement]:
    yield from _against_reference(results)
    if results.study.time:
        yield from _over_time(results, results.study.time)
    yield from _shifts(results)


def _periods(names: Sequence[str]) -> str:
    return f"in {names[0]}" if len(names) == 1 else f"from {names[0]} to {names[-1]}"


def _changes(series: Series, tests: int) -> Iterator[Contrast]:
    """The run of periods that differs most from the others beyond doubt, then that of the rest.

    Every run after the first period is tried; with many periods, single ones and runs to the end.
    """
    for _ in range(_MOST_RUNS):
        size = len(series)
        later = np.arange(1, size)
        starts, stops = np.tile(later, 2), np.concatenate([later + 1, np.full(len(later), size)])
        if size <= _EVERY_RUN:
            starts, stops = (ends + 1 for ends in np.triu_indices(size, 1))
        found = series.contrasts(starts, stops, critical(ALPHA["drift"], tests * len(starts)))
        if not found:
            return
        yield found[0]
        series = Series(series.rows.filter(~pl.col("group").is_in(found[0].groups)))


def _said(
    time: str, model: str | None, runs: list[Contrast], kind: str, metric: Metric, what: str
) -> Statement:
    """The clearest run, and the others that lie on its side of the rest."""
    first, *others = (run for run in runs if (run.z > 0) == (runs[0].z > 0))
    clause, brief = f"{what} {_periods(first.groups)}", show(metric, first.value)
    text = f"{clause[0].upper()}{clause[1:]}: {in_text(metric) + ' is ' if model else ''}"
    text += f"{brief}, against {show(metric, first.rest)} in the other periods."
    if others:
        text += (
            f" Also {joined(f'{_periods(r.groups)} ({show(metric, r.value)})' for r in others)}."
        )
    places: dict[Place, str] = {(time, p): text for run in (first, *others) for p in run.groups}
    return Statement("drift", "warning", model, text, "time", kind, clause, brief, places)


def _over_time(results: Results, time: str) -> Iterator[Statement]:
    champion = results.study.champion
    level, _ = level_of(results, champion)
    grouped = grouped_metrics(results, {*results.task.strength, "prevalence", level.key})

    def changes(model: str, key: str) -> Iterator[Contrast]:
        if (model, key) in grouped:
            tests = 1 if key == "prevalence" else len(results.models)
            yield from _changes(Series.of(results, grouped[model, key], time), tests)

    runs = [r for r in changes(champion, "prevalence") if odds_gap(r.value, r.rest) >= _RATE_ODDS]
    if runs:
        what = f"the event rate is {'higher' if runs[0].z > 0 else 'lower'}"
        yield _said(time, None, runs, "rate", results.task.by_key["prevalence"], what)
    for model in results.models:
        if metric := strength(results, model):
            runs = [
                run
                for run in changes(model, metric.key)
                if metric.merit(run.value) < metric.merit(run.rest)
                and matters(metric, run.value, run.rest, 0.03, 0.1)
            ]
            if runs:
                what = "it ranks worse" if metric.key.startswith("auc") else "it performs worse"
                yield _said(time, model, runs, "strength", metric, what)
        _, least = level_of(results, model)
        runs = [
            run
            for run in changes(model, level.key)
            if level.merit(run.rest) - level.merit(run.value) >= least
            # Noise alone raises ECE in a small period, and the lower end allows for that.
            and (level.ideal is not None or run.lowest > run.rest)
        ]
        if runs:
            how = (
                "is less well calibrated" if level.ideal is None else leaning(level, runs[0].value)
            )
            yield _said(time, model, runs, "level", level, f"it {how}")


def _shifts(results: Results) -> Iterator[Statement]:
    """Distributions that moved, by the population stability index."""
    table = results.tables["stability"]
    moved = table.filter(
        pl.col("psi") >= PSI,
        pl.col("p_value") < ALPHA["drift"] / max(table.height, 1),
        (pl.col("of") == "score") | (pl.col("model") == results.study.champion),
    )
    whole = moved.filter(pl.col("by").is_null())
    periods = moved.filter(pl.col("group") != MISSING_GROUP)
    base = "the reference split" if table["by"].null_count() else "the earliest periods"
    for rows in (*whole.partition_by("model", "of"), *periods.partition_by("model", "of")):
        first, names = rows.row(0, named=True), rows["group"].drop_nulls().to_list()
        own = first["of"] == "score"
        what = "its predictions" if own else "the outcomes"
        when = f" in {joined(names)}" if names else ""
        text = (
            f"The distribution of {what} has shifted{when}: PSI against {base} "
            f"{'reaches' if len(names) > 1 else 'is'} {amount(max(rows['psi']), 2)}."
        )
        yield Statement(
            "drift",
            "warning",
            first["model"] if own else None,
            text,
            "time" if names else "reference",
            first["of"],
            f"{what} have shifted",
            amount(max(rows["psi"]), 2),
            {(first["by"], name): text for name in names},
        )


def _against_reference(results: Results) -> Iterator[Statement]:
    alpha = 2 * ALPHA["overfit"] / len(results.models)
    for model in results.study.models:
        if model.tuned:
            text = (
                f"The threshold was {model.rule} on the very rows that it is measured on, so the "
                "decision metrics are optimistic. A `split` with a `reference` avoids that."
            )
            yield Statement("overfit", "note", model.name, text, "decisions", "tuned")
        before = {r["metric"]: r for r in rows_of(results, "reference", model=model.name, by=None)}
        keys = (results.study.primary_metric, *results.task.strength)
        row = next(
            (before[k] for k in keys if k in before and before[k]["difference"] is not None), None
        )
        if row is not None:
            metric, now = results.task.by_key[row["metric"]], row["value"] + row["difference"]
            text = (
                f"{metric.title} is {show(metric, now)} here, against {show(metric, row['value'])} "
                "on the reference split"
            )
            brief = f"{show(metric, now)} against {show(metric, row['value'])}"
            fell = metric.merit(now) < metric.merit(row["value"])
            fell = fell and matters(metric, now, row["value"], 0.02, 0.05)
            if fell and row["p_value"] is not None and row["p_value"] < alpha:
                text += ": it is overfitted, or these cases differ from those it was built on."
                clause = "it does worse than on the reference split"
                yield Statement(
                    "overfit", "warning", model.name, text, "reference", "", clause, brief
                )
            else:
                doubt = "is not tested" if row["p_value"] is None else "chance could explain"
                ending = f"a gap that {doubt}" if fell else "no sign of overfitting"
                yield Statement(
                    "overfit",
                    "note",
                    model.name,
                    f"{text}: {ending}.",
                    "reference",
                    ending,
                    brief=brief,
                )
        rate = before.get("prevalence") if model.name == results.study.champion else None
        if rate and rate["p_value"] is not None and rate["p_value"] < ALPHA["drift"]:
            now = rate["value"] + rate["difference"]
            if odds_gap(now, rate["value"]) >= _RATE_ODDS:
                text = f"The event rate is {percent(now)}, against {percent(rate['value'])} in "
                text += "the reference split."
                clause = "the event rate differs from the reference split's"
                yield Statement("drift", "warning", None, text, "reference", "rate", clause)
