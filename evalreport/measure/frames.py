"""Lay estimates and differences out as the public `metrics` and `comparisons` frames."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from evalreport.cases import Cases
from evalreport.engine.divisions import Floats
from evalreport.measure.estimates import Estimate
from evalreport.measure.inference.differences import Difference
from evalreport.measure.places import place_names
from evalreport.measure.plan import Plan
from evalreport.results.tables import COMPARISONS, METRICS


def _long(
    cases: Cases,
    found: Mapping[str, Sequence[Estimate | Difference]],
    numbers: Sequence[str],
    **more: pl.Series,
) -> pl.DataFrame:
    """One row for each model, metric and place: by model, by place, and then by any `position`."""
    listed = [
        (i, entry) for i, model in enumerate(cases.models) for entry in found.get(model.name, ())
    ]
    names = place_names(cases.groupings)
    entry = np.repeat(np.arange(len(listed), dtype=np.uint32), [len(e.places) for _, e in listed])
    model = np.array([i for i, _ in listed], np.uint32)[entry]
    place = np.concatenate([e.places for _, e in listed])
    key = model * np.int64(names.height) + place
    if "position" in more:
        key = key * (len(cases.classes) + 1) + more["position"].to_numpy()
    order = np.argsort(key, kind="stable")

    def column(name: str) -> Floats:
        values = np.concatenate([getattr(e, name) for _, e in listed])[order] + 0.0
        values[np.isinf(values)] = np.nan
        return np.asarray(values)

    frame = pl.DataFrame(
        {
            "model": pl.Series([one.name for one in cases.models]).gather(model[order]),
            "metric": pl.Series([e.metric.key for _, e in listed]).gather(entry[order]),
            "n": column("n").astype(np.int64),
            **{name: column(name) for name in numbers},
            **{name: values.gather(order) for name, values in more.items()},
        },
        nan_to_null=True,
    )
    return frame.hstack(names[place[order]])


def metrics_frame(
    cases: Cases, estimates: Mapping[str, Sequence[Estimate]], plan: Plan
) -> pl.DataFrame:
    listed = [e for model in cases.models for e in estimates.get(model.name, ())]
    if not listed:
        return METRICS.to_frame()
    position = np.concatenate(
        [np.zeros(len(e.places), np.int64) if e.classes is None else e.classes + 1 for e in listed]
    )
    reported = np.concatenate(
        [(e.classes is None) | (e.places < plan.reports_classes_at(e.metric)) for e in listed]
    )
    frame = _long(
        cases,
        estimates,
        ("value", "se", "low", "high"),
        position=pl.Series(position),
        reported=pl.Series(reported),
        note=pl.concat([e.note.alias("note") for e in listed], rechunk=True),
    )
    classes = pl.Series("class", [None, *cases.classes], pl.String).gather(frame["position"])
    return frame.hstack([classes]).filter("reported")[METRICS.names()]


def in_place_order(cases: Cases, metrics: pl.DataFrame) -> pl.DataFrame:
    """Rows of `metrics` by model and then by place."""
    places = place_names(cases.groupings).with_row_index("place")
    model = pl.col("model").cast(pl.Enum([model.name for model in cases.models]))
    placed = metrics.join(places, ["by", "group"], nulls_equal=True, maintain_order="left")
    return placed.sort(model, "place", maintain_order=True).drop("place")


def comparisons_frame(
    cases: Cases, found: Mapping[str, Sequence[Difference]], against: str
) -> pl.DataFrame:
    """Holm's family is one metric: over the challengers overall, or over them and all groups."""
    if not any(found.values()):
        return COMPARISONS.to_frame()
    frame = _long(cases, found, ("difference", "se", "low", "high", "p_value"))
    family = ["metric", pl.col("by").is_null()]
    p = pl.col("p_value")
    holm = ((p.count() - p.cum_count() + 1) * p).cum_max().clip(upper_bound=1)
    return frame.with_columns(
        against=pl.lit(against), p_adjusted=holm.over(family, order_by="p_value")
    )[COMPARISONS.names()]
