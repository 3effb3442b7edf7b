"""The metric declarations, which every other stage reads. They depend on Polars alone."""

from evalreport.metrics.binary import BINARY
from evalreport.metrics.declare import Metric, Task, TaskName
from evalreport.metrics.multiclass import MULTICLASS
from evalreport.metrics.regression import REGRESSION

__all__ = ["ALIASES", "METRIC_KEYS", "TASKS", "Metric", "Task", "TaskName"]

TASKS: dict[TaskName, Task] = {task.name: task for task in (BINARY, MULTICLASS, REGRESSION)}
METRIC_KEYS = tuple(dict.fromkeys(key for task in TASKS.values() for key in task.by_key))
ALIASES = {"recall": "sensitivity"}
