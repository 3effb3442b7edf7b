"""AUC in `group_by().agg()`, timed on a loaded frame too. The second argument names the library."""

import sys
import time

import polars as pl
from exchange import entries, hand_back, job

if sys.argv[2] == "evalreport":
    from evalreport.expr import auc
else:
    from polars_ds import query_roc_auc as auc

frame = pl.read_parquet(job()["data"], columns=["y", "p0", "region"])
start = time.perf_counter()
table = frame.group_by("region").agg(auc("y", "p0"))
seconds = time.perf_counter() - start
hand_back(
    (e for group, value in table.rows() for e in entries("p0", "region", group, {"auc": value})),
    query_seconds=seconds,
)
