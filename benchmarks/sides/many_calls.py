"""Call `metric_table` many times in one process. Arguments: a Parquet file, and how often."""

import sys

import polars as pl

import evalreport

frame = pl.read_parquet(sys.argv[1])
for _ in range(int(sys.argv[2])):
    evalreport.metric_table(
        frame, target="y", score="p0", metrics=["auc", "brier", "accuracy"], intervals=False
    )
