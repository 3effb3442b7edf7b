"""The metric declarations, which the tasks list and every stage reads. They need Polars alone."""

from evalreport.metrics.declare import Metric

__all__ = ["ALIASES", "Metric"]

ALIASES = {"recall": "sensitivity"}
