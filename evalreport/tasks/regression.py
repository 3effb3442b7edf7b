"""The regression task."""

from evalreport.metrics import regression
from evalreport.task import Task


class Regression(Task):
    name = "regression"
    outcome = "amount"

    metrics = regression.METRICS
    totals = regression.TOTALS
    primary = ("rmse",)
    headline = ("rmse", "mae", "r2", "bias", "wape")
    strength = ("rmse",)
    naive = ("rmse", "mae", "wape")
    level = "bias"
    judged = ("rse", "observed_expected")


TASK = Regression()
