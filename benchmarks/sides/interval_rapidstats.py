"""AUC with rapidstats' bootstrap interval."""

import polars as pl
from exchange import entries, hand_back, job
from rapidstats import Bootstrap

frame = pl.read_parquet(job()["data"], columns=["y", "p0"])
# The default sampling: with `sampling_method="poisson"`, rapidstats 0.4.2 can crash at 1,000 draws.
bootstrap = Bootstrap(iterations=1000, seed=0)
low, value, high = bootstrap.roc_auc(frame["y"], frame["p0"])
hand_back(entry | {"low": low, "high": high} for entry in entries("p0", None, None, {"auc": value}))
