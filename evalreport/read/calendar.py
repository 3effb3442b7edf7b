"""Periods as consecutive numbers, so that their distances and the gaps between them show."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date


@dataclass(frozen=True)
class Calendar:
    """One length of period: a day's period, a period's label, and about how many days it lasts."""

    number: Callable[[date], int]
    label: Callable[[int], str]
    days: float


def _week_label(number: int) -> str:
    year, week, _ = date.fromordinal(7 * number + 1).isocalendar()
    return f"{year}-W{week:02}"


CALENDARS = {
    "day": Calendar(date.toordinal, lambda number: date.fromordinal(number).isoformat(), 1),
    # Day 1 is a Monday.
    "week": Calendar(lambda day: (day.toordinal() - 1) // 7, _week_label, 7),
    "month": Calendar(
        lambda day: 12 * day.year + day.month - 1,
        lambda number: f"{number // 12}-{number % 12 + 1:02}",
        365 / 12,
    ),
    "quarter": Calendar(
        lambda day: 4 * day.year + (day.month - 1) // 3,
        lambda number: f"{number // 4}-Q{number % 4 + 1}",
        365 / 4,
    ),
    "year": Calendar(lambda day: day.year, str, 365),
}
