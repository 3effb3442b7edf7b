"""What an exhibit is made from."""

from dataclasses import dataclass

import polars as pl

from evalreport.measure.subjects import Subject

DIGITS = 5
"""Significant digits kept in points that are only drawn."""


@dataclass(frozen=True)
class Request:
    """One model with its whole-table metrics. Only a `featured` one gets figures of its own."""

    subject: Subject
    classes: tuple[str, ...]
    metrics: pl.DataFrame
    featured: bool
    level: float | None


def thinned(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.with_columns(pl.col(pl.Float64).round_sig_figs(DIGITS))
