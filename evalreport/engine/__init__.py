"""Rows in partitions, and the ways to work on them. No statistics."""

from evalreport.engine.local import LocalEngine, in_memory
from evalreport.engine.rows import Rows, run

__all__ = ["LocalEngine", "Rows", "in_memory", "run"]
