"""How many cases each group holds, how many of them a model scored, and how recent they are."""

from collections.abc import Iterator
from datetime import date

import numpy as np
import polars as pl

from evalreport.cases import Cases, Model
from evalreport.config import Config
from evalreport.measure.inference.intervals import MIN_TRIALS
from evalreport.measure.kernels.work import Floats
from evalreport.measure.places import place_names
from evalreport.metrics import Metric
from evalreport.metrics.data import DATA_AGE, SCORED_SHARE
from evalreport.results.tables import METRICS, MIN_ROWS, conform

_KNOWN = pl.col("y").is_not_null()


def is_complete(cases: Cases) -> bool:
    """Whether every model scored every evaluated case, and each can be judged."""
    everyone = cases.population.height
    return all(model.rows.height == everyone for model in cases.models)


def census(cases: Cases) -> pl.DataFrame:
    """The `groups` table. A period that awaits its outcomes counts in its own row alone."""
    if is_complete(cases):
        counts = _scored(cases, cases.models[0]).with_columns(cases="n", awaiting=0, unscored=0)
        counts = counts.with_columns(scored_share=1.0)
        parts = [counts] * len(cases.models)
    else:
        held, unscored = _held(cases), pl.col("held") - pl.col("scored")
        whole = np.max(
            [_weights(cases, rows, rows["set_aside"]) for rows in _populations(cases)], 0
        )
        parts = []
        for model in cases.models:
            scored = _weights(cases, model.rows.collect(), False) + _weights(
                cases, model.pending.collect() if model.pending else None, True
            )
            part = (pl.lit(pl.Series(scored)) / pl.lit(pl.Series(whole))).clip(0, 1)
            share = pl.when(pl.col("n") == pl.col("cases")).then(1.0).otherwise(part)
            counts = _scored(cases, model).hstack(held)
            parts.append(counts.with_columns(unscored=unscored, scored_share=share))
    names = place_names(cases.groupings).with_columns(**_period_flags(cases))
    rarer = pl.min_horizontal("events", pl.col("n") - pl.col("events"))
    few_events = rarer < MIN_TRIALS if cases.task == "binary" else pl.lit(False)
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


def _by_place(cases: Cases, rows: pl.DataFrame, /, **sums: pl.Expr) -> pl.DataFrame:
    """The aggregates for every place, in order, and null where a place has no rows."""
    queries = [rows.lazy().select(**sums)]
    for grouping in cases.groupings:
        code = pl.col(grouping.column).cast(pl.UInt32)
        found = rows.lazy().group_by(grouping.column).agg(**sums).with_columns(code)
        every = pl.LazyFrame({grouping.column: range(len(grouping.labels))}).with_columns(code)
        queries.append(
            every.join(found, grouping.column, "left", maintain_order="left").select(*sums)
        )
    return pl.concat(pl.collect_all(queries))


def _counts(cases: Cases, rows: pl.DataFrame, /, **chosen: pl.Expr | None) -> pl.DataFrame:
    """For every place, the cases that meet each condition. None stands for all."""
    sums = {name: _count(rows, condition) for name, condition in chosen.items()}
    return _by_place(cases, rows, **sums).fill_null(0)


def _count(rows: pl.DataFrame, condition: pl.Expr | None) -> pl.Expr:
    if "f" in rows.columns:
        frequency = pl.col("f").cast(pl.Int64)
        return (frequency if condition is None else frequency * condition).sum()
    return (pl.len() if condition is None else condition.sum()).cast(pl.Int64)


def _scored(cases: Cases, model: Model) -> pl.DataFrame:
    """The model's measured cases, `n`, their events, and all that it `scored`."""
    events = {"events": pl.col("y")} if cases.task == "binary" else {}
    measured = _counts(cases, model.rows.collect(), n=None, **events).with_columns(scored="n")
    if model.pending is None:
        return measured
    pending = _counts(cases, model.pending.collect(), n=_KNOWN, **events, scored=None)
    own_period = pl.lit(_in_time(cases))
    return measured + pending.with_columns(pl.exclude("scored") * own_period)


def _held(cases: Cases) -> pl.DataFrame:
    """The `cases` with an outcome, those `awaiting` one, and all rows `held`."""

    def count(rows: pl.DataFrame) -> pl.DataFrame:
        judged = ~pl.col("set_aside")
        found = _counts(
            cases, rows, held=None, known=_KNOWN, due=judged, cases=_KNOWN & judged
        ).with_columns(period=_in_time(cases))
        return found.select(
            "held",
            cases=pl.when("period").then("known").otherwise("cases"),
            awaiting=pl.when("period")
            .then(pl.col("held") - pl.col("known"))
            .otherwise(pl.col("due") - pl.col("cases")),
        )

    each = [count(rows) for rows in _populations(cases)]
    most = pl.concat(part.with_row_index("place") for part in each).group_by("place").max()
    return most.sort("place").drop("place")


def _weights(cases: Cases, rows: pl.DataFrame | None, set_aside: pl.Series | bool) -> Floats:
    """For every place, the weight of the rows that have an outcome and count there."""
    if rows is None:
        return np.zeros(len(_in_time(cases)))
    known = rows["y"].is_not_null().to_numpy() * (rows["w"].to_numpy() if "w" in rows else 1.0)
    judged = known * ~np.asarray(set_aside)
    sums = [
        np.bincount(rows[g.column].to_numpy(), known if g.kind == "time" else judged, len(g.labels))
        for g in cases.groupings
    ]
    return np.concatenate([[judged.sum()], *sums])


def _populations(cases: Cases) -> list[pl.DataFrame]:
    """Without an id, stacked models do not say which cases they share. The largest then counts."""
    rows = cases.population.collect()
    return rows.partition_by("model") if "model" in rows.columns else [rows]


def class_coverage(cases: Cases) -> Iterator[pl.DataFrame]:
    """Rows of the `coverage` table: a model can skip most of a rare class and few cases in all."""
    if not cases.classes or is_complete(cases):
        return
    position = (~pl.col("y") if cases.task == "binary" else pl.col("y")).cast(pl.UInt32)

    def by_class(rows: pl.DataFrame, name: str) -> pl.DataFrame:
        return rows.group_by(position).agg(_count(rows, None).alias(name))

    judged = (rows.filter(_KNOWN, ~pl.col("set_aside")) for rows in _populations(cases))
    held = pl.concat(by_class(rows, "cases") for rows in judged).group_by("y").max()
    for model in cases.models:
        found = held.join(by_class(model.rows.collect(), "n"), "y", "left").fill_null(0).sort("y")
        names = pl.Series("class", cases.classes).gather(found["y"])
        yield found.with_columns(names, model=pl.lit(model.name))


def data_metrics(
    cases: Cases, groups: pl.DataFrame, config: Config, today: date
) -> Iterator[pl.DataFrame]:
    """Rows of `metrics`: those that the config names, and the share scored unless it is all."""
    lacks_some = (groups["n"] < groups["cases"]).any()
    if SCORED_SHARE.key in config.named_metrics or (lacks_some and not config.metrics):
        yield _rows(SCORED_SHARE, groups.filter(pl.col("cases") > 0))
    if DATA_AGE.key in config.named_metrics:
        latest = _by_place(cases, cases.population.collect(), latest_day=pl.col("day").max())
        places = place_names(cases.groupings).hstack(latest)
        found = groups.join(places, ["by", "group"], nulls_equal=True, maintain_order="left")
        yield _rows(DATA_AGE, found.with_columns(today=pl.lit(today).cast(pl.Int32)))


def _rows(metric: Metric, totals: pl.DataFrame) -> pl.DataFrame:
    numbers = totals.with_columns(pl.col(metric.totals).cast(pl.Float64))
    found = numbers.with_columns(
        metric=pl.lit(metric.key), value=metric.expression(), note=metric.note()
    )
    return conform(found, METRICS)
