"""Metrics of the data itself, which every task has."""

from math import inf

from evalreport.metrics.declare import Metric, Note

SCORED_SHARE = Metric(
    "scored_share", "Share scored",
    "Of the cases with an outcome, the share that the model scored.",
    "n / the n of all cases with an outcome",
    lambda scored_share: scored_share,
    needs="target", scale=None, unit="share",
)  # fmt: skip
DATA_AGE = Metric(
    "data_age_days", "Data age in days",
    "The days from the latest date in the data to the build.",
    "date of the build − latest date",
    lambda today, latest_day: today - latest_day,
    needs="target", better=None, bounds=(-inf, inf), scale=None, unit="count",
    undefined=(Note(lambda latest_day: latest_day.is_null(), "no row has a date"),),
)  # fmt: skip

DATA_METRICS = (SCORED_SHARE, DATA_AGE)

PSI = 0.1
"""A smaller population stability index is a shift too small to matter."""
