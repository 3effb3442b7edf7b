"""The metric declarations, which every other stage reads. They depend on Polars alone."""

from dataclasses import replace

from evalreport.metrics.binary import BINARY
from evalreport.metrics.data import DATA_METRICS
from evalreport.metrics.declare import Metric, Task, TaskName
from evalreport.metrics.multiclass import MULTICLASS
from evalreport.metrics.regression import REGRESSION

__all__ = ["ALIASES", "METRIC_KEYS", "TASKS", "Metric", "Task", "TaskName"]

TASKS: dict[TaskName, Task] = {
    task.name: replace(task, of_data=DATA_METRICS) for task in (BINARY, MULTICLASS, REGRESSION)
}
METRIC_KEYS = tuple(dict.fromkeys(key for task in TASKS.values() for key in task.by_key))
ALIASES = {"recall": "sensitivity"}
