"""Grouping, sorting and adding, with the same bits on every run. No statistics."""
