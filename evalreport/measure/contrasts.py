"""Each group against the other groups, and the runs of periods that differ from the others."""

from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl

from evalreport.cases import MISSING_GROUP, Cases, Grouping
from evalreport.measure.census import MIN_ROWS
from evalreport.measure.estimates import Estimate
from evalreport.measure.places import Division
from evalreport.measure.plan import Plan
from evalreport.measure.pooling import Series, Sums
from evalreport.measure.work import Ints

_EVERY_RUN = 60
"""With more periods than this, only single ones and the runs to the end are tried."""
_MOST_RUNS = 3
_WORTH_KEEPING = 0.05


def contrasts(
    cases: Cases, estimates: Mapping[str, Estimate], plan: Plan
) -> Iterator[tuple[str, pl.DataFrame]]:
    """One model's rows of the `contrasts` and `changes` tables, from its estimates by key."""
    defined = [key for key, found in estimates.items() if np.isfinite(found.value[0])]
    strength = [key for key in plan.task.strength if key in defined][:1]
    for grouping, division in zip(cases.groupings, plan.divisions[1:], strict=True):
        keys = [*strength, "rse", plan.task.level]
        if grouping.kind == "time":
            keys = [*strength, plan.task.level, "prevalence"]
        for key in (key for key in keys if key in defined and estimates[key].noise):
            found = estimates[key]
            with np.errstate(all="ignore"):
                series = _series(found, grouping, division, _means(key, estimates, plan))
                tables = list(_tables(found, series, grouping, plan)) if len(series) > 1 else []
            for name, rows in tables:
                labels = pl.Series("group", grouping.labels).gather(rows["place"] - division.first)
                yield name, rows.with_columns(labels, by=pl.lit(grouping.name), metric=pl.lit(key))


def _means(key: str, estimates: Mapping[str, Estimate], plan: Plan) -> Sums:
    """The totals that give what is predicted and observed, to go with a metric of their gap."""
    if key != plan.task.level or "observed_expected" not in estimates:
        return {}
    totals = estimates["observed_expected"].totals
    return {name: totals[name] for name in ("observed", "expected")}


def _series(found: Estimate, grouping: Grouping, division: Division, means: Sums) -> Series:
    size = division.size
    if grouping.kind == "time" and grouping.labels[-1] == MISSING_GROUP:
        size -= 1
    chosen = (found.places >= division.first) & (found.places < division.first + size)
    return Series.of(found, chosen, means)


def _tables(
    found: Estimate, series: Series, grouping: Grouping, plan: Plan
) -> Iterator[tuple[str, pl.DataFrame]]:
    each = np.arange(len(series))
    rows = series.contrasts(each, each + 1, plan.level).with_columns(place=series.places)
    if found.p_ideal is not None:
        rows = rows.with_columns(
            p_ideal=found.p_ideal[np.searchsorted(found.places, series.places)]
        )
    yield "contrasts", rows.filter(_is_large())
    if grouping.kind == "time":
        yield from (("changes", run) for run in _changes(series, plan.level))


def _is_large() -> pl.Expr:
    return (pl.col("n") >= MIN_ROWS) & (pl.col("rest_n") >= MIN_ROWS)


def _changes(series: Series, level: float) -> Iterator[pl.DataFrame]:
    """The run of periods that differs most from the others, then that of the rest, and so on.

    Each has a row for each of its periods, and a p that allows for the search.
    """
    for number in range(_MOST_RUNS):
        if len(series) < 2:
            return
        starts, stops = _runs(len(series))
        runs = series.contrasts(starts, stops, level).with_columns(start=starts, stop=stops)
        length, is_last = pl.col("stop") - pl.col("start"), pl.col("stop") == len(series)
        # The odd periods are the fewer, unless all from some period on are worse.
        fewer = (2 * length < len(series)) | (
            (2 * length == len(series)) & (is_last | _worse(series))
        )
        runs = runs.filter(_is_large(), fewer | (is_last & _worse(series)))
        # A run and its complement are equally clear, and the worse one is the news.
        clarity = pl.col("z").abs().round_sig_figs(9)
        runs = runs.filter(pl.col("p_value") * runs.height < _WORTH_KEEPING).with_columns(
            pl.col("p_value") * runs.height, run=number
        )
        if runs.is_empty():
            return
        best = runs.sort(clarity, _worse(series), descending=True, maintain_order=True).head(1)
        start, stop = best["start"][0], best["stop"][0]
        yield best.join(pl.DataFrame({"place": series.places[start:stop]}), how="cross").sort(
            "place"
        )
        series = series.without(start, stop)


def _runs(size: int) -> tuple[Ints, Ints]:
    if size <= _EVERY_RUN:
        starts, stops = np.triu_indices(size + 1, 1)
        return starts, stops
    each = np.arange(size)
    return np.append(each, each[1:-1]), np.append(each + 1, np.full(size - 2, size))


def _worse(series: Series) -> pl.Expr:
    metric, value, rest = series.metric, pl.col("value"), pl.col("rest")
    if metric.ideal is not None:
        return (value - metric.ideal).abs() > (rest - metric.ideal).abs()
    if metric.better is None:
        return pl.col("n") < 0
    return value < rest if metric.better == "higher" else value > rest
