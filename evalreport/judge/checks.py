"""Decide each check for each model and group."""

from collections.abc import Iterator
from math import hypot, inf

import polars as pl

from evalreport.cases import CROSS, Cases
from evalreport.config import Check, Config
from evalreport.errors import InputError, unknown
from evalreport.judge.statements import Statement
from evalreport.metrics import TASKS, Metric
from evalreport.results import CheckResult, Results, Status
from evalreport.results.numbers import decimals_of, plural, short, show, span
from evalreport.results.results import Row

_ROUNDING = 1e-9


def validate_checks(config: Config, cases: Cases) -> None:
    """Refuse a check that names nothing real, before any time is spent on measuring."""
    for i, check in enumerate(config.checks):
        for key, fault in _faults(check, config, cases):
            raise InputError(fault, ("checks", i, key))


def _faults(check: Check, config: Config, cases: Cases) -> Iterator[tuple[str, str]]:
    task, models = TASKS[cases.task], [model.name for model in cases.models]
    metrics = {metric.key: metric for metric in task.metrics}
    groupings = [grouping.name for grouping in cases.groupings]
    if check.metric not in metrics:
        yield "metric", unknown(f"{task.name} metric of the whole model", check.metric, metrics)
    if check.model is not None and check.model not in models:
        yield "model", unknown("model", check.model, models)
    if check.by and CROSS.join(check.by) not in groupings:
        fault = unknown("segment, fold or time column", CROSS.join(check.by), groupings)
        yield "by", fault if groupings else f"list `{CROSS.join(check.by)}` under `segments` first"
    if check.against and not metrics[check.metric].better:
        yield "against", f"`{check.metric}` has no better direction; give it a `min` or `max`"
    champion = config.champion or models[0]
    if check.against == "champion" and (len(models) == 1 or check.model == champion):
        yield "against", f"`against: champion` needs a model other than the champion, `{champion}`"
    if check.against == "reference" and not (config.split and config.split.reference):
        yield "against", "`against: reference` needs a `split` with a `reference`"
    if check.against == "previous" and not config.history:
        yield "against", "`against: previous` needs a `history` folder"
    if check.decide_by == "interval" and not config.intervals:
        yield "decide_by", "`decide_by: interval` needs intervals; remove `intervals: false`"
    if check.decide_by == "interval" and not metrics[check.metric].scale:
        yield "decide_by", f"`{check.metric}` has no interval to decide by"


def run_checks(
    results: Results, checks: tuple[Check, ...], previous: pl.DataFrame | None
) -> tuple[CheckResult, ...]:
    """`previous` holds the metrics of the last run that passed, if there is one."""
    return tuple(
        result for i, check in enumerate(checks) for result in _run(results, i, check, previous)
    )


def idle_checks(
    results: Results, checks: tuple[Check, ...], decided: tuple[CheckResult, ...]
) -> Iterator[Statement]:
    """A check that guards nothing must not look as if it did."""
    active = {c.check for c in decided if c.status != "skipped" or c.by is None}
    for i, check in enumerate(checks):
        least, most = results.task.by_key[check.metric].bounds
        if i not in active:
            text = f"by {CROSS.join(check.by)} tested nothing: every group was skipped"
        elif (check.min is None and (check.max or 0) > most) or check.margin >= most - least:
            text = f"cannot fail, as that is never above {most:g}. Write 5% as 0.05"
        else:
            continue
        text = f"The check on {check.metric} {text}."
        yield Statement("data", "warning", None, text, "checks", clause="a check guards nothing")


def _by_place(
    frame: pl.DataFrame, check: Check, by: str | None
) -> dict[tuple[str, str | None], Row]:
    rows = frame.filter(pl.col("by").eq_missing(pl.lit(by, pl.String)), metric=check.metric)
    return {(row["model"], row["group"]): row for row in rows.iter_rows(named=True)}


def _run(
    results: Results, number: int, check: Check, previous: pl.DataFrame | None
) -> Iterator[CheckResult]:
    study, metric = results.study, results.task.by_key[check.metric]
    by = CROSS.join(check.by) or None
    metrics = results.metrics.filter(pl.col("class").is_null())
    now = _by_place(metrics, check, by)
    paired = _by_place(results.comparisons, check, by) if check.against == "champion" else {}
    # A period or a fold of the evaluated rows has no twin, so it is held to the whole reference.
    twin = by if check.against != "reference" or by in study.segments else None
    others = {"champion": metrics, "reference": results.tables["reference"], "previous": previous}
    source = others[check.against] if check.against else None
    bases = {} if source is None else _by_place(source, check, twin)
    sizes = results.tables["groups"].filter(pl.col("by").eq_missing(pl.lit(by, pl.String)))
    groups = {row["group"]: row for row in sizes.iter_rows(named=True)}
    undefined: Status = "inconclusive" if by else "fail"
    models = [check.model] if check.model else results.models
    for model in (m for m in models if check.against != "champion" or m != study.champion):
        rival = study.champion if check.against == "champion" else model
        if len(results.models) == 1 == len({name for name, _ in bases}):
            # A lone model is named after its column, which may have been renamed since.
            rival = next(iter(bases))[0]
        for group, size in groups.items():
            row = now.get((model, group)) or {
                "value": None,
                "n": size["n"],
                "note": "it scored no rows here",
            }
            base = bases.get((rival, group if twin else None))
            status: Status = "skipped"
            if size["immature"]:
                note = "most outcomes of this period are still missing"
            elif by and row["n"] < check.min_rows:
                note = f"{plural(row['n'], 'row')}, fewer than {check.min_rows:,}"
            elif row["value"] is None:
                status, note = undefined, f"undefined: {row['note']}"
            elif by and base and check.against == "reference" and base["n"] < check.min_rows:
                note = f"{plural(base['n'], 'reference row')}, fewer than {check.min_rows:,}"
            elif not check.against:
                status, note = _limit(check, metric, row)
            elif base is None and check.against == "previous":
                note = (
                    "no earlier run has passed" if previous is None else "not in the previous run"
                )
            else:
                decided, note = _margin(check, metric, row, base, paired.get((model, group)))
                status = decided or undefined
            yield CheckResult(
                number, check.metric, model, by, group, row["value"], status, check.severity,
                _rule(check, metric, study.champion), note,
            )  # fmt: skip


def _rule(check: Check, metric: Metric, champion: str) -> str:
    """In words, with the limits in the units in which the report shows the metric."""
    scale = 100 if metric.unit == "share" else 1
    unit = (" pp" if check.against else "%") * (metric.unit in ("share", "percent"))
    if check.against:
        rival = {
            "champion": short(champion),
            "reference": "the reference split",
            "previous": "the previous run",
        }
        rule = f"no worse than {rival[check.against]}" + (
            f" by over {check.margin * scale:,.12g}{unit}" if check.margin else ""
        )
    else:
        limits = (("at least", check.min), ("at most", check.max))
        rule = " and ".join(
            f"{words} {limit * scale:,.12g}{unit}" for words, limit in limits if limit is not None
        )
    return rule + (", by the whole interval" if check.decide_by == "interval" else "")


def _decide(
    check: Check,
    value: float,
    ends: tuple[float | None, float | None],
    least: float,
    most: float,
    size: float,
) -> Status:
    low, high = ends if check.decide_by == "interval" else (value, value)
    if low is None or high is None:
        return "inconclusive"
    least, most = least - _ROUNDING * abs(size), most + _ROUNDING * abs(size)
    if least <= low and high <= most:
        return "pass"
    return "fail" if high < least or low > most else "inconclusive"


def _limit(check: Check, metric: Metric, row: Row) -> tuple[Status, str]:
    least, most = -inf if check.min is None else check.min, inf if check.max is None else check.max
    status = _decide(check, row["value"], (row["low"], row["high"]), least, most, row["value"])
    interval = span(metric, row["low"], row["high"])
    return status, f"interval {interval}" if interval else row["note"] or ""


def _margin(
    check: Check, metric: Metric, row: Row, base: Row | None, paired: Row | None
) -> tuple[Status | None, str]:
    """There is no status where the other side of the comparison is undefined."""
    if base is None or base["value"] is None:
        return None, f"undefined for the {check.against}"
    if check.against == "champion" and (paired is None or paired["difference"] is None):
        return None, "undefined on the cases that both models scored"
    sides = [1 if metric.better == "higher" else -1] * 2
    if metric.ideal is not None:
        sides = [1 if r["value"] < metric.ideal else -1 for r in (row, base)]
    gain = metric.merit(row["value"]) - metric.merit(base["value"])
    ends: tuple[float | None, float | None] = (None, None)
    if paired and sides[0] == sides[1]:
        gain = sides[0] * paired["difference"]
        if paired["low"] is not None:
            ends = (
                (paired["low"], paired["high"])
                if sides[0] > 0
                else (-paired["high"], -paired["low"])
            )
    elif None not in (row["low"], base["low"]):
        # Two independent estimates: each one's own distances to its ends, added in quadrature.
        own, other = (
            (r["value"] - r["low"], r["high"] - r["value"])[::side]
            for r, side in zip((row, base), sides, strict=True)
        )
        ends = (gain - hypot(own[0], other[1]), gain + hypot(own[1], other[0]))
    status = _decide(check, gain, ends, -check.margin, inf, row["value"])
    decimals = decimals_of(metric, [row["value"], base["value"]])
    change = show(metric, abs(gain), decimals, signed=True).lstrip("+")
    note = f"{change} {'better' if gain > 0 else 'worse'} than" if gain else "the same as"
    note += f" {show(metric, base['value'], decimals)}"
    if check.decide_by == "interval" and ends[0] is not None:
        note += f"; the gain lies from {span(metric, *ends, decimals, signed=True)}"
    return status, note
