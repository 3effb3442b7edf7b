"""The period of each row, and what each period lacks."""

import datetime
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from math import ceil

import polars as pl

from evalreport.cases import Timeline
from evalreport.config import Time
from evalreport.engine import Rows
from evalreport.errors import InputError
from evalreport.read.calendar import CALENDARS, Calendar
from evalreport.read.coded import Coded, TooManyValuesError, encode
from evalreport.read.dates import dates
from evalreport.read.groupings import Groups, ranked
from evalreport.read.limits import MAX_GROUPS
from evalreport.read.maturity import Volume, awaiting_periods, sparse_periods
from evalreport.read.table import Table
from evalreport.read.view import NO_ROW, View
from evalreport.read.wanted import Column


@dataclass(frozen=True)
class Periods:
    """The evaluated rows' periods. Their labels include the periods that should have had rows."""

    groups: Groups
    timeline: Timeline

    def rows_in(self, labels: Collection[str]) -> pl.Expr:
        codes = [code for code, label in enumerate(self.groups.labels) if label in labels]
        return self.groups.codes.is_in(codes) if codes else NO_ROW


def read_days(table: Table, column: Column, time: Time) -> pl.Expr:
    """Each row's date, or null."""
    days = dates(table, column, time)
    odd = ~days.is_between(datetime.date.min, datetime.date.max)
    table.refuse(odd, column, "which is not a plausible date")
    return days


def distinct_days(table: Table, column: Column, time: Time) -> list[datetime.date]:
    days = table.distinct(read_days(table, column, time), datetime.date.max.toordinal() + 1)
    return [] if days is None else days.drop_nulls().to_list()


def find_periods(
    view: View,
    columns: Mapping[str, pl.Expr],
    column: Column,
    time: Time,
    left_out: Callable[[], Iterable[datetime.date]],
) -> Periods:
    """From the columns `day`, `y` and, if it is there, `f`.

    `left_out` gives the dates of the rows that the config set aside, which make no gap.
    """
    calendar = CALENDARS[time.every]
    by_day = _encoded(view, columns["day"].cast(pl.Date), column)
    days = {code: datetime.date.fromisoformat(day) for code, day in by_day.texts.items() if day}
    numbers = {code: calendar.number(day) for code, day in days.items()}
    texts = {code: calendar.label(numbers[code]) if code in days else None for code in by_day.texts}
    if not days:
        return Periods(ranked(Coded(by_day.codes, texts)), Timeline(calendar.days))

    volumes = period_volumes(view.rows(**columns, period=by_day.map(numbers, pl.Int32)))
    immature, overdue = awaiting_periods(volumes, time)
    if sparse := sparse_periods(volumes, time, _elapsed(sorted(days.values()), calendar)):
        on_purpose = set(map(calendar.number, left_out()))
        sparse = [number for number in sparse if number not in on_purpose]
    timeline = Timeline(
        calendar.days,
        immature=tuple(map(calendar.label, immature)),
        overdue=tuple(map(calendar.label, overdue)),
        sparse=tuple(map(calendar.label, sparse)),
    )
    labels = [calendar.label(number) for number in sorted({*volumes, *sparse})]
    groups = ranked(Coded(by_day.codes, texts), lambda present: labels)
    return Periods(groups, replace(timeline, latest=max(days.values())))


def _elapsed(days: list[datetime.date], calendar: Calendar) -> float:
    """How far the last period's dates reach into it, unless each period has a single date."""
    if len(days) < 2 * len(set(map(calendar.number, days))):
        return 0
    latest, period = days[-1].toordinal(), calendar.number(days[-1])
    recent = map(datetime.date.fromordinal, range(max(latest - ceil(calendar.days), 1), latest + 1))
    return sum(calendar.number(day) == period for day in recent) / calendar.days


def _encoded(view: View, days: pl.Expr, column: Column) -> Coded:
    try:
        return encode(view, days, MAX_GROUPS)
    except TooManyValuesError:
        raise InputError(
            f"`{column.name}` has more than the limit of {MAX_GROUPS:,} different days; "
            "is it a date?",
            column.key,
        ) from None


def period_volumes(rows: Rows) -> dict[int, Volume]:
    """From the columns `period`, `y` and any `f`."""
    known = pl.col("y").is_not_null()
    sums = {"rows": pl.len().cast(pl.Int64), "labelled": known.sum().cast(pl.Int64)}
    if "f" in rows:
        sums = {"rows": pl.col("f").sum(), "labelled": (pl.col("f") * known).sum()}
    counts = rows.summary(
        lambda part: part.group_by("period").agg(**sums),
        lambda parts: parts.group_by("period").sum().drop_nulls("period").sort("period"),
    )
    return {period: Volume(*volume) for period, *volume in counts.iter_rows()}
