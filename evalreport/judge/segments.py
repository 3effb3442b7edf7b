"""In which groups is a model worse than elsewhere?"""

from collections.abc import Iterator

import numpy as np
import polars as pl

from evalreport.cases import CROSS
from evalreport.judge.contrasts import Contrast, Series, grouped_metrics
from evalreport.judge.statements import (
    ALPHA,
    Place,
    Statement,
    critical,
    leaning,
    level_of,
    matters,
    strength,
    widest_first,
)
from evalreport.metrics import Metric
from evalreport.results import Results
from evalreport.results.numbers import in_text, joined, place, plural, show


def find_segments(results: Results) -> Iterator[Statement]:
    segments = [by for by in results.study.segments if not _circular(results, by)]
    sizes = results.tables["groups"].filter(pl.col("by").is_in(segments))
    if sizes.is_empty():
        return
    tests = sizes.filter(~pl.col("too_small")).height
    grouped = grouped_metrics(results, {*results.task.strength, "rse", "observed_expected", "bias"})

    def outliers(model: str, key: str, bar: float) -> Iterator[tuple[str, Contrast]]:
        for by in segments if (model, key) in grouped else ():
            series = Series.of(results, grouped[model, key], by)
            each = np.arange(len(series))
            yield from ((by, found) for found in series.contrasts(each, each + 1, bar))

    for model in results.models:
        if metric := strength(results, model):
            bar = critical(ALPHA["weak_segment"], tests, 1)
            weak = [
                (by, found)
                for by, found in outliers(model, metric.key, bar)
                if metric.merit(found.value) < metric.merit(found.rest)
                and matters(metric, found.value, found.rest, 0.04, 0.2)
            ]
            if (model, "rse") in grouped:
                # Larger errors are no weakness in a group whose targets vary that much more.
                high = [
                    (by, c.groups)
                    for by, c in outliers(model, "rse", bar)
                    if c.value > 1.1 * c.rest
                ]
                weak = [(by, found) for by, found in weak if (by, found.groups) in high]
            yield from _weak(model, metric, weak)
        level, least = level_of(results, model)
        if level.ideal is not None:
            found = list(outliers(model, level.key, critical(ALPHA["calibration"], tests)))
            yield from _off_level(model, level, found, 1.5 * least)
    yield from _too_small(sizes.filter("too_small", model=results.study.champion))


def _circular(results: Results, by: str) -> bool:
    """Groups that are cut by the outcome or by the score look biased or weak in any model."""
    columns = by.removesuffix(" (binned)").split(CROSS)
    return not {results.study.target, *results.models}.isdisjoint(columns)


def _weak(model: str, metric: Metric, weak: list[tuple[str, Contrast]]) -> Iterator[Statement]:
    weak = widest_first(weak, lambda e: (e[0], e[1].groups[0], e[1].value - e[1].rest))
    own: dict[Place, str] = {
        (by, found.groups[0]): f"It is weak in {place(by, found.groups[0])}: {in_text(metric)} is "
        f"{show(metric, found.value)} there, against {show(metric, found.rest)} elsewhere."
        for by, found in weak
    }
    if own:
        names = [place(*where) for where in own]
        text = next(iter(own.values()))
        text += f" It is also weak in {joined(names[1:], 3)}." if names[1:] else ""
        clause, brief = (
            f"it is weak in {joined(names, 2, 'other groups')}",
            show(metric, weak[0][1].value),
        )
        yield Statement("weak_segment", "warning", model, text, "segments", "", clause, brief, own)


def _off_level(
    model: str, metric: Metric, found: list[tuple[str, Contrast]], least: float
) -> Iterator[Statement]:
    """Groups where the predictions are at least this far off, and further than in the others."""
    own: dict[Place, str] = {
        (by, c.groups[0]): f"It {leaning(metric, c.value)} in {place(by, c.groups[0])}: "
        f"{in_text(metric)} is {show(metric, c.value)}, against {show(metric, c.rest)} elsewhere."
        for by, c in found
        if metric.merit(c.value) <= min(-least, metric.merit(c.rest) - least / 2)
    }
    if own:
        names = [place(*where) for where in own]
        text = next(iter(own.values()))
        text += f" It is also off in {joined(names[1:], 3)}." if names[1:] else ""
        clause = f"it is miscalibrated in {joined(names, 2, 'other groups')}"
        yield Statement(
            "calibration", "warning", model, text, "segments", "groups", clause, places=own
        )


def _too_small(sizes: pl.DataFrame) -> Iterator[Statement]:
    def told(by: str, group: str, n: int, events: int | None) -> str:
        held = plural(n, "row") + ("" if events is None else f", {plural(events, 'event')}")
        return f"{place(by, group)} ({held})"

    if sizes.height:
        names = [told(*row) for row in sizes.select("by", "group", "n", "events").rows()]
        text = f"Too small to judge: {joined(names, 3)}."
        yield Statement("data", "note", None, text, "segments", "too small")
