"""Results in, files out. Nothing here computes a statistic."""

from evalreport.render.output import notebook_html, refuse_to_overwrite, save

__all__ = ["notebook_html", "refuse_to_overwrite", "save"]
