"""Workload W with polars-ds. One query at a time keeps its memory low."""

import polars as pl
import polars_ds as pds
from exchange import entries, groupings, hand_back, job

NAMES = {"roc_auc": "auc", "avg_precision": "average_precision"}

settings = job()
frame = pl.read_parquet(settings["data"])
found = []
for model in settings["models"]:
    event, flagged = pl.col("y") == 1, pl.col(model) >= 0.5
    queries = {
        "ranking": pds.query_binary_metrics("y", model),
        "log_loss": pds.query_log_loss("y", model),
        "brier": pds.query_l2("y", model),
        # `query_confusion_matrix` of polars-ds 0.13 panics under `group_by`.
        "tp": (event & flagged).sum(),
        "fp": (~event & flagged).sum(),
        "fn": (event & ~flagged).sum(),
        "tn": (~event & ~flagged).sum(),
    }
    for by in (None, *groupings(settings)):
        table = frame.group_by(by).agg(**queries) if by else frame.select(**queries)
        for row in table.unnest("ranking").rename(NAMES).to_dicts():
            values = {metric: row[metric] for metric in settings["metrics"]}
            found += entries(model, by, row.get(by), values)
hand_back(found)
