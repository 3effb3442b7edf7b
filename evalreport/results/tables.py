"""The columns of every table in the results. `docs/reference/results.md` says what they mean."""

from collections.abc import Iterable, Mapping
from typing import Any

import polars as pl

MIN_ROWS = 30
"""A smaller group is shown, but no finding rests on it, and by default a check skips it."""


def _schema(
    text: str = "", whole: str = "", real: str = "", flags: str = "", notes: str = ""
) -> pl.Schema:
    kinds = zip(
        (text, whole, real, flags, notes),
        (pl.String, pl.Int64, pl.Float64, pl.Boolean, pl.String),
        strict=True,
    )
    return pl.Schema({name: kind for names, kind in kinds for name in names.split()})


METRICS = pl.Schema(
    _schema("model by group class metric", real="value se low high")
    | _schema(whole="n", notes="note")
)
COMPARISONS = pl.Schema(
    _schema("model against by group metric", real="difference se low high p_value p_adjusted")
    | _schema(whole="n")
)

_CONTRAST = "value lowest rest low high p_value predicted observed rest_predicted rest_observed"

TABLES = {
    "groups": _schema(
        "model by group",
        "n events awaiting cases unscored volume",
        "scored_share volume_share",
        flags="too_small immature overdue sparse",
    ),
    "coverage": _schema("model class", "n cases"),
    "baselines": _schema("model metric baseline", "n", "value difference low high p_value"),
    "leaderboard": _schema("model", "rank", "value low high gap p_adjusted", "like_best"),
    "disagreements": _schema(
        "model against",
        real="cases differ model_right against_right model_flags model_flags_right",
    ),
    "class_comparisons": _schema(
        "model against class metric", "n", "value against_value difference low high p_value"
    ),
    "folds": _schema("model metric", "folds", "mean sd"),
    "fold_tests": _schema(
        "model against metric", "folds", "difference low high p_value p_agreement"
    ),
    "reference": _schema(
        "model by group class metric",
        "n",
        "value se low high difference difference_low difference_high p_value",
    ),
    "levels": _schema("model class", "n", "predicted observed low high ratio p_value error spread"),
    "contrasts": _schema(
        "model by group metric", "n left_out", f"{_CONTRAST} p_ideal z_independent"
    ),
    "changes": _schema("model by group metric", "run stretch n left_out", _CONTRAST),
    "disparities": _schema(
        "model by group reference metric",
        "n",
        "rate rate_low rate_high value se low high p_value",
        "all_scored",
        "note",
    ),
    "subgroups": _schema(
        "model condition description fault class metric", "n", "value against p_value"
    ),
    "search": _schema("model faults", "n sampled features conditions slices"),
    "unsearched": _schema("feature kind reason"),
    "stability": _schema("model of by group", "n base_n", "psi p_value", "is_base"),
    "feature_drift": _schema(
        "feature model by group",
        "n base_n",
        "psi p_value missing base_missing new higher",
        "is_base shifted missing_changed has_new",
    ),
    "feature_bins": _schema("feature by group bin", real="share base_share"),
    "unwatched": _schema("feature reason"),
    "expected_from": _schema("model metric source", "n", "value"),
    "backtests": _schema("model metric group", real="expected observed z", flags="inside"),
    "curves": _schema("model class", real="sensitivity false_alarms precision"),
    "sweep": _schema(
        "model", real="threshold sensitivity specificity precision f1 net_benefit treat_all"
    ),
    "histograms": _schema("model of", real="low high share"),
    "bands": _schema(
        "model",
        "band n",
        "lowest highest share predicted observed low high p_value gain lift",
    ),
    "grades": _schema(
        "model grade",
        "n events",
        "share score predicted observed low high p_value jeffreys_p",
        "graded",
    ),
    "grade_inversions": _schema("model grade safer", real="p_value"),
    "approvals": _schema("model", real="approval_rate cutoff bad_rate low high", flags="listed"),
    "swap_sets": _schema(
        "model against", "n", "approval_rate swapped bad_rate_in bad_rate_out difference low high"
    ),
    "costs": _schema("model", real="total low high no_events all_events"),
    "smoothed": _schema("model", real="predicted observed low high"),
    "net_gains": _schema(
        "model by group treat", "n", "threshold value baseline perfect rate p_value"
    ),
    "brier_parts": _schema("model", real="miscalibration discrimination uncertainty"),
    "classes": _schema("model class", "n predicted", "weight predicted_weight"),
    "confusion": _schema("model observed predicted", real="count share", flags="drawn"),
    "scale": _schema("model class", "n end", "observed given stated bias low high"),
    "leanings": _schema("model of source", "n", "observed gap low high p_value"),
    "densities": _schema("model of", real="x y share"),
    "experience": _schema("model by group", "n", "exposure actual expected ratio low high"),
    "lorenz": _schema("model", real="exposure actual"),
    "double_lift": _schema(
        "model against",
        "band n",
        "lowest highest share predicted against_predicted observed low high",
    ),
    "quantiles": _schema(
        "model by group", "n", "lower upper nominal share strict low high p_fewer p_more"
    ),
    "courses": _schema("model at", "n", "step observed predicted lower upper"),
    "horizons": _schema("model group metric", real="naive"),
    "unlike_periods": _schema("model group"),
    "near_zero": _schema("model", "n", "limit share mape_without"),
    "case_lists": _schema("kind model against order", "list n among", "expected"),
    "cases": _schema("model observed predicted place", "list rank row", "target value weight"),
    "case_cells": _schema("column value", "row"),
    "history": _schema("run created model metric", real="value low high", flags="passed"),
}


def conform(frame: pl.DataFrame, schema: pl.Schema) -> pl.DataFrame:
    """The frame with exactly the schema's columns, and null for NaN or infinity."""
    present = set(frame.columns)
    columns = []
    for name, kind in schema.items():
        column = (pl.col(name) if name in present else pl.lit(None)).cast(kind)
        columns.append(
            (pl.when(column.is_finite()).then(column) if kind == pl.Float64 else column).alias(name)
        )
    return frame.with_columns(columns)[schema.names()] if frame.height else schema.to_frame()


def table(name: str, parts: Iterable[pl.DataFrame | Mapping[str, Any]]) -> pl.DataFrame:
    """One of `TABLES`, from frames or single rows that may leave columns out."""
    schema, parts = TABLES[name], list(parts)
    frames = [part for part in parts if isinstance(part, pl.DataFrame)]
    if rows := [part for part in parts if not isinstance(part, pl.DataFrame)]:
        frames.append(pl.DataFrame({key: [row.get(key) for row in rows] for key in schema}, schema))
    return pl.concat([conform(frame, schema) for frame in frames] or [schema.to_frame()])
