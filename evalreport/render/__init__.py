"""Results in, files out. Nothing here computes a statistic."""

from evalreport.render.output import notebook_html, save

__all__ = ["notebook_html", "save"]
