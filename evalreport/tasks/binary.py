"""The binary task."""

from evalreport.metrics import binary
from evalreport.task import Task


class Binary(Task):
    name = "binary"
    outcome = "event"

    metrics = binary.METRICS
    totals = binary.TOTALS
    primary = ("auc", "accuracy")
    headline = (
        "auc", "average_precision", "rase", "log_loss", "misclassification_rate", "sensitivity",
        "precision",
    )  # fmt: skip
    strength = ("auc", "balanced_accuracy")
    naive = ("rase", "log_loss", "misclassification_rate")
    level = "observed_expected"
    judged = (
        "rase", "log_loss", "calibration_slope", "misclassification_rate", "sensitivity",
        "threshold", "prevalence",
    )  # fmt: skip


TASK = Binary()
