"""Cases in, numbers out: metrics, intervals, comparisons and the data behind the figures."""

from evalreport.measure.stage import Measured, measure, measure_metrics

__all__ = ["Measured", "measure", "measure_metrics"]
