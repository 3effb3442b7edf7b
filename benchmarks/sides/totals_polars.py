"""Brier score and true positives in plain Polars, as a check where no peer fits in memory."""

import polars as pl
from exchange import entries, hand_back, job

settings, y = job(), pl.col("y")
found = []
for model in settings["models"]:
    p = pl.col(model)
    query = pl.scan_parquet(settings["data"]).select(
        brier=((p - y) ** 2).mean(), tp=((p >= 0.5) & (y == 1)).sum()
    )
    found += entries(model, None, None, query.collect(engine="streaming").row(0, named=True))
hand_back(found)
