"""Lay estimates and differences out as the public `metrics` and `comparisons` frames."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from evalreport.cases import Cases
from evalreport.measure.estimates import Estimate
from evalreport.measure.inference.differences import Difference
from evalreport.measure.kernels.places import place_names
from evalreport.measure.plan import Plan
from evalreport.results.tables import COMPARISONS, METRICS


def _long(
    cases: Cases, found: Mapping[str, Sequence[Estimate | Difference]], numbers: Sequence[str]
) -> pl.DataFrame:
    """One row for each model, metric and place, with the models in the order given."""
    listed = [
        (i, entry) for i, model in enumerate(cases.models) for entry in found.get(model.name, ())
    ]
    entry = np.repeat(np.arange(len(listed)), [len(e.places) for _, e in listed])
    order = np.array([i for i, _ in listed])[entry]
    place = np.concatenate([e.places for _, e in listed])
    columns = {name: np.concatenate([getattr(e, name) for _, e in listed]) for name in numbers}
    frame = pl.DataFrame(
        {
            "order": order,
            "place": place,
            "model": pl.Series([model.name for model in cases.models]).gather(order),
            "metric": pl.Series([e.metric.key for _, e in listed]).gather(entry),
            "n": np.concatenate([e.n for _, e in listed]).astype(np.int64),
            **{name: np.where(np.isfinite(v), v + 0.0, np.nan) for name, v in columns.items()},
        },
        nan_to_null=True,
    )
    return frame.hstack(place_names(cases.groupings)[place])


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
    frame = _long(cases, estimates, ("value", "se", "low", "high")).hstack(
        [
            pl.Series("position", position),
            pl.Series("class", [None, *cases.classes], pl.String).gather(position),
            pl.concat([e.note.alias("note") for e in listed], rechunk=True),
        ]
    )
    frame = frame.filter(pl.Series(reported)).sort(
        "order", "place", "position", maintain_order=True
    )
    return frame[METRICS.names()]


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
    ).sort("order", "place", maintain_order=True)[COMPARISONS.names()]
