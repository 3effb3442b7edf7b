"""Fit a model on two folds and score the other three as if live, on simulated dates."""

from pathlib import Path

import numpy as np
import polars as pl

from examples.rand_hie import FEATURES, load, logistic, out_of_fold

data = load()
development, live = data.filter(pl.col("fold") <= 2), data.filter(pl.col("fold") > 2)
model = logistic().fit(development[FEATURES].to_numpy(), development["saw_doctor"].to_numpy())
rng = np.random.default_rng(0)


def scored(rows: pl.DataFrame, stage: str, year: int, score: np.ndarray) -> pl.DataFrame:
    return rows.select(
        "person", "sex", "coinsurance", "saw_doctor",
        stage=pl.lit(stage),
        scored_on=np.datetime64(f"{year}-01-01") + rng.integers(365, size=len(rows)),
        logistic=score,
    )  # fmt: skip


live_scores = model.predict_proba(live[FEATURES].to_numpy())[:, 1].round(4)
parts = [
    scored(development, "development", 2024, out_of_fold(logistic(), development, "saw_doctor")),
    scored(live, "live", 2025, live_scores),
]
pl.concat(parts).write_parquet(Path(__file__).with_name("predictions.parquet"))
