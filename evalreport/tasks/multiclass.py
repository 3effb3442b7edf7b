"""The multiclass task."""

from evalreport.metrics import multiclass
from evalreport.task import Task


class Multiclass(Task):
    name = "multiclass"
    outcome = "class"

    metrics = multiclass.METRICS
    totals = multiclass.TOTALS
    per_class = multiclass.PER_CLASS
    primary = ("log_loss", "accuracy")
    headline = (
        "log_loss", "rase", "auc_ovr_macro", "misclassification_rate", "balanced_accuracy",
        "f1_macro",
    )  # fmt: skip
    strength = ("auc_ovr_macro", "balanced_accuracy")
    naive = ("rase", "log_loss", "misclassification_rate")
    level = "ece"
    judged = ("rase", "log_loss", "misclassification_rate", "sensitivity")


TASK = Multiclass()
