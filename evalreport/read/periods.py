"""The period of each row, and the rows of each period that still await their outcome."""

import datetime
from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from evalreport.config import Time
from evalreport.errors import InputError
from evalreport.read.coded import Coded, TooManyValuesError, encode
from evalreport.read.dates import dates
from evalreport.read.groupings import Groups, ranked
from evalreport.read.limits import MAX_GROUPS
from evalreport.read.table import Table
from evalreport.read.wanted import Column

_LABELS: dict[str, Callable[[datetime.date], str]] = {
    "day": datetime.date.isoformat,
    "week": lambda day: "{}-W{:02}".format(*day.isocalendar()),
    "month": lambda day: f"{day.year}-{day.month:02}",
    "quarter": lambda day: f"{day.year}-Q{(day.month + 2) // 3}",
    "year": lambda day: str(day.year),
}


@dataclass(frozen=True)
class Timeline:
    """`groups` covers the rows that have a target. `awaiting` counts evaluated rows with none."""

    groups: Groups
    awaiting: dict[str, int]

    def of(self, used: pl.Series) -> Groups:
        """The periods of the used rows, with those that have only awaiting rows listed too."""
        codes, labels = self.groups.codes.filter(used), self.groups.labels
        present = set(codes.unique())
        texts = {i: text for i, text in enumerate(labels) if i in present or text in self.awaiting}
        return ranked(Coded(codes, texts), sorted)


def timeline(
    table: Table, column: Column, time: Time, known: pl.Series, evaluated: pl.Series | None
) -> Timeline:
    days = dates(table, column, time)
    odd = ~days.is_between(datetime.date.min, datetime.date.max)
    table.refuse(odd, column, "which is not a plausible date")
    try:
        by_day = encode(days, MAX_GROUPS)
    except TooManyValuesError:
        raise InputError(
            f"`{column.name}` has more than the limit of {MAX_GROUPS:,} different days; "
            "is it a date?",
            column.key,
        ) from None
    label = _LABELS[time.every]
    texts = {c: day and label(datetime.date.fromisoformat(day)) for c, day in by_day.texts.items()}
    groups = ranked(Coded(by_day.codes, texts), sorted)
    waiting = groups.codes.filter(~known if evaluated is None else ~known & evaluated)
    counts = sorted(waiting.alias("code").value_counts().iter_rows())
    return Timeline(
        Groups(groups.codes.filter(known), groups.labels),
        {groups.labels[code]: rows for code, rows in counts},
    )
