"""The results' tables that are not metrics, comparisons or the points of a figure."""
