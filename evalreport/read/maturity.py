"""Which periods await their outcomes, and which lack their rows."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import accumulate, pairwise
from math import sqrt
from statistics import median, median_low

from evalreport.config import Time
from evalreport.read.calendar import CALENDARS

_ENOUGH_ROWS = 30
_COMPLETE = 0.9
"""A period is complete with this part of the usual share of outcomes."""
_LONG_WAIT_DAYS = 190
_LONG_WEEKEND = 5


@dataclass(frozen=True)
class Volume:
    """A period's rows, and those of them that have an outcome."""

    rows: float
    labelled: float


Volumes = Mapping[int, Volume]
"""By the number of each period that has rows, in order."""


def awaiting_periods(volumes: Volumes, time: Time) -> tuple[list[int], list[int]]:
    """The immature periods, whose outcomes are yet to come, and those whose outcomes are late."""
    last = max(volumes)
    if time.matures_after is not None:
        due = {p: volume for p, volume in volumes.items() if p + time.matures_after <= last}
        usual = _usual_share(due) or 1.0
        lacking = _mostly_lacks if usual < _COMPLETE else _is_incomplete
        late = [p for p, volume in due.items() if lacking(volume, usual)]
        return [p for p in volumes if p not in due], _beyond_chance(late, due, usual)

    if not (usual := _usual_share(volumes)):
        return list(volumes), []
    waiting = [p for p, volume in volumes.items() if _mostly_lacks(volume, usual)]
    sizeable = min(median(volume.rows for volume in volumes.values()) / 2, _ENOUGH_ROWS)
    settled = [p for p, v in volumes.items() if v.rows >= sizeable and not _is_incomplete(v, usual)]
    # Outcomes come in order, so a period that a complete one has overtaken is not merely young.
    newest_settled = max(settled, default=min(volumes) - 1)
    young = [p for p in waiting if p > newest_settled]
    late = _beyond_chance([p for p in waiting if p < newest_settled], volumes, usual)
    if young and _wait_is_long(young[0], min(volumes), last, time):
        return [], late + young
    return young, late


def lacking_periods(volumes: Volumes) -> list[int]:
    """Those that lack most of the usual outcomes, and more than chance explains."""
    usual = _usual_share(volumes)
    lacking = [p for p, volume in volumes.items() if _mostly_lacks(volume, usual)]
    return _beyond_chance(lacking, volumes, usual)


def _usual_share(volumes: Volumes) -> float:
    """The share of rows that get an outcome in the end. Some users label only a sample."""
    rows = list(accumulate(volume.rows for volume in volumes.values()))
    labelled = accumulate(volume.labelled for volume in volumes.values())
    enough = min([_ENOUGH_ROWS, *(total / 10 for total in rows[-1:])])
    shares = (known / total for known, total in zip(labelled, rows, strict=True) if total >= enough)
    return max(shares, default=1.0)


def _mostly_lacks(volume: Volume, usual: float) -> bool:
    return volume.labelled < min(0.5, 0.6 * usual) * volume.rows


def _is_incomplete(volume: Volume, usual: float) -> bool:
    return volume.labelled < _COMPLETE * usual * volume.rows


def _beyond_chance(periods: list[int], volumes: Volumes, usual: float) -> list[int]:
    """Those that lack more outcomes than chance explains, unless they hold only stray rows."""

    def lacks_too_many(volume: Volume) -> bool:
        noise = sqrt(volume.rows * max(usual * (1 - usual), 0.05 * usual))
        return usual * volume.rows - volume.labelled > 4 * noise

    sure = [p for p in periods if lacks_too_many(volumes[p])]
    stray = min(_ENOUGH_ROWS, 0.05 * sum(volume.rows for volume in volumes.values()))
    return sure if sum(volumes[p].rows for p in sure) >= stray else []


def _wait_is_long(since: int, first: int, last: int, time: Time) -> bool:
    """Whether most of the data awaits its outcomes, as it would if they had stopped coming."""
    periods = last - since + 1
    long_in_days = periods * CALENDARS[time.every].days > _LONG_WAIT_DAYS
    return long_in_days and periods > max(since - first, 2)


def sparse_periods(volumes: Volumes, time: Time, elapsed: float) -> list[int]:
    """The periods with no rows, or under a tenth of the usual, where the others lead one to expect
    them. Regular gaps, such as weekends or the months between quarterly dates, do not count.

    `elapsed` is the part of the last period that the dates reach, or 0 if they do not show it.
    """
    sizes = sorted(volume.rows for volume in volumes.values())
    usual = sizes[3 * len(sizes) // 4]
    filled = [p for p, volume in volumes.items() if volume.rows >= usual / 10]
    # The last period may have only begun. One far beyond the others is a stray date.
    last = max(volumes)
    if 0 < last - filled[-1] <= filled[-1] - filled[0] + 1:
        filled.append(last)
    if len(filled) < 3:
        return []
    step = median_low(after - before for before, after in pairwise(filled))
    has_days_off = time.every == "day" and not _runs_every_weekday(filled)
    regular = max(1.5 * step, _LONG_WEEKEND if has_days_off else 0)
    sparse: list[int] = []
    for before, after in pairwise(filled):
        expected_rows = median(sizes) * ((after - before) / step - 1)
        if after - before > regular and expected_rows >= 10:
            sparse += range(before + step, after, step)
    due = elapsed * median(sizes)
    if last == filled[-1] and due >= _ENOUGH_ROWS and volumes[last].rows < due / 10:
        sparse.append(last)
    return sparse


def _runs_every_weekday(days: list[int]) -> bool:
    """A feed that takes no weekends off has no holidays either."""
    weekdays = Counter(day % 7 for day in days)
    return len(weekdays) == 7 and min(weekdays.values()) >= max(weekdays.values()) / 2
