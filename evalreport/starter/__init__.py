"""`evalreport init`: look at a table, and write a config for it."""

from evalreport.starter.write import Starter, write_starter

__all__ = ["Starter", "write_starter"]
