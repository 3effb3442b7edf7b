"""How many cases each group holds, how many of them a model scored, and how recent they are."""

from collections.abc import Iterator
from datetime import date

import numpy as np
import polars as pl

from evalreport.cases import Cases, Model
from evalreport.config import Config
from evalreport.engine import Rows
from evalreport.engine.divisions import WHOLE, Division, Floats
from evalreport.engine.totals import Sums, Terms, add_up
from evalreport.measure.inference.intervals import MIN_TRIALS
from evalreport.measure.places import divisions_of, place_names
from evalreport.metrics import Metric
from evalreport.metrics.data import DATA_AGE, SCORED_SHARE
from evalreport.results.tables import METRICS, MIN_ROWS, conform
from evalreport.task import TASKS

_KNOWN = pl.col("y").is_not_null()


def is_complete(cases: Cases) -> bool:
    """Whether every model scored every evaluated case, and each can be judged."""
    everyone = cases.population.height
    return all(model.rows.height == everyone for model in cases.models)


def census(cases: Cases) -> pl.DataFrame:
    """The `groups` table. A period that awaits its outcomes counts in its own row alone."""
    if is_complete(cases):
        counts = _scored(cases, cases.models[0])
        parts = [counts.with_columns(cases="n", awaiting=0, unscored=0, scored_share=1.0)]
        parts *= len(cases.models)
    else:
        held, unscored = _held(cases), pl.col("held") - pl.col("scored")
        part = (pl.col("scored_weight") / pl.col("weight")).clip(0, 1)
        share = pl.when(pl.col("n") == pl.col("cases")).then(1.0).otherwise(part)
        parts = [
            _scored(cases, model).hstack(held).with_columns(unscored=unscored, scored_share=share)
            for model in cases.models
        ]
    names = place_names(cases.groupings).with_columns(**_period_flags(cases))
    rarer = pl.min_horizontal("events", pl.col("n") - pl.col("events"))
    few_events = rarer < MIN_TRIALS if TASKS[cases.task].outcome == "event" else pl.lit(False)
    occurs = pl.col("by").is_null() | pl.any_horizontal(
        pl.col("cases", "awaiting") > 0, "immature", "overdue", "sparse"
    )
    return pl.concat(
        names.hstack(counts)
        .with_columns(pl.col("awaiting") + pl.col("by").is_null() * cases.dropped_unlabelled)
        .with_columns(model=pl.lit(model.name), too_small=(pl.col("n") < MIN_ROWS) | few_events)
        .filter(occurs)
        for model, counts in zip(cases.models, parts, strict=True)
    )


def _in_time(cases: Cases) -> pl.Series:
    """Which places are periods."""
    return pl.Series([False, *(g.kind == "time" for g in cases.groupings for _ in g.labels)])


def _period_flags(cases: Cases) -> dict[str, pl.Expr]:
    return {
        state: pl.lit(_in_time(cases))
        & pl.col("group").is_in(list(getattr(cases.timeline, state, ()))).fill_null(False)
        for state in ("immature", "overdue", "sparse")
    }


def _by_place(cases: Cases, rows: Rows, terms: Terms) -> pl.DataFrame:
    return pl.DataFrame(add_up(rows, divisions_of(cases.groupings), Sums(terms)))


def _scored(cases: Cases, model: Model) -> pl.DataFrame:
    """The model's measured cases, `n`, their events and weight, and all that it `scored`."""
    terms = {"known": (_KNOWN, "count"), "scored_weight": (_KNOWN, "sum")}
    if TASKS[cases.task].outcome == "event":
        terms["events"] = (pl.col("y"), "count")
    found = _by_place(cases, model.rows, terms)
    if model.pending is not None:
        own_period = pl.lit(_in_time(cases))
        found += _by_place(cases, model.pending, terms).with_columns(pl.exclude("n") * own_period)
    return found.rename({"n": "scored", "known": "n"})


def _held(cases: Cases) -> pl.DataFrame:
    """The `cases` with an outcome and their `weight`, those `awaiting` one, and all rows `held`."""
    due = ~pl.col("set_aside")
    terms = {
        "due": (due, "count"),
        "known": (_KNOWN, "count"),
        "judged": (_KNOWN & due, "count"),
        "known_weight": (_KNOWN, "sum"),
        "judged_weight": (_KNOWN & due, "sum"),
    }
    sums = add_up(cases.population, divisions_of(cases.groupings), Sums(terms), _stacks(cases))
    period = _in_time(cases).to_numpy()[:, None]
    found = {
        "held": sums["n"],
        "cases": np.where(period, sums["known"], sums["judged"]),
        "weight": np.where(period, sums["known_weight"], sums["judged_weight"]),
        "awaiting": np.where(period, sums["n"] - sums["known"], sums["due"] - sums["judged"]),
    }
    return pl.DataFrame({name: counts.max(axis=1) for name, counts in found.items()})


def _stacks(cases: Cases) -> Division:
    """Without an id, stacked models do not say which cases they share. The largest then counts."""
    return Division("model", len(cases.models)) if "model" in cases.population else WHOLE


def class_position(rows: Rows) -> pl.Expr:
    """Each row's place in `Cases.classes`, where the event comes first."""
    y = pl.col("y")
    if rows.schema["y"] == pl.Boolean:
        return pl.when(y).then(pl.lit(0, pl.UInt8)).otherwise(pl.lit(1, pl.UInt8))
    return y


def class_coverage(cases: Cases) -> Iterator[pl.DataFrame]:
    """Rows of the `coverage` table: a model can skip most of a rare class and few cases in all."""
    if not cases.classes or is_complete(cases):
        return

    def by_class(rows: Rows, within: Division | None = None) -> Floats:
        placed = rows.with_columns(position=class_position(rows))
        return add_up(placed, [Division("position", len(cases.classes))], Sums({}), within)["n"]

    judged = cases.population.filter(_KNOWN, ~pl.col("set_aside"))
    held = by_class(judged, _stacks(cases)).max(axis=1)
    for model in cases.models:
        counts = {"class": cases.classes, "n": by_class(model.rows), "cases": held}
        yield pl.DataFrame({"model": model.name, **counts}).filter(pl.col("cases") > 0)


def data_metrics(
    cases: Cases, groups: pl.DataFrame, config: Config, today: date
) -> Iterator[pl.DataFrame]:
    """Rows of `metrics`: those that the config names, and the share scored unless it is all."""
    lacks_some = (groups["n"] < groups["cases"]).any()
    if SCORED_SHARE.key in config.named_metrics or (lacks_some and not config.metrics):
        yield _rows(SCORED_SHARE, groups.filter(pl.col("cases") > 0))
    if DATA_AGE.key in config.named_metrics:
        days = _by_place(cases, cases.population, {"latest_day": (pl.col("day"), "max")})
        latest = pl.when(pl.col("latest_day").is_finite()).then("latest_day")
        places = place_names(cases.groupings).hstack(days.select(latest))
        found = groups.join(places, ["by", "group"], nulls_equal=True, maintain_order="left")
        yield _rows(DATA_AGE, found.with_columns(today=pl.lit(today).cast(pl.Int32)))


def _rows(metric: Metric, totals: pl.DataFrame) -> pl.DataFrame:
    numbers = totals.with_columns(pl.col(metric.totals).cast(pl.Float64))
    found = numbers.with_columns(
        metric=pl.lit(metric.key), value=metric.expression(), note=metric.note()
    )
    return conform(found, METRICS)
