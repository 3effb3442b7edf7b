"""In a file of text, a case with no label and one whose labels are yet to come look alike."""

from collections import Counter
from datetime import date, timedelta

import polars as pl

from evalreport.errors import InputError, listed
from evalreport.read.arranged import Reading
from evalreport.read.calendar import CALENDARS
from evalreport.read.label_lists import is_joined_text
from evalreport.read.maturity import Volume, lacking_periods
from evalreport.read.periods import period_volumes
from evalreport.read.wanted import Roles

_EPOCH = date(1970, 1, 1)


def refuse_late_blanks(reading: Reading) -> None:
    """Periods of mostly empty cells may be either, unless the config says when outcomes are due."""
    time, target = reading.config.time, Roles.of(reading.config).target
    if not time or time.matures_after is not None or not is_joined_text(reading.labelled, target):
        return
    y, calendar = reading.shared["y"], CALENDARS[time.every]
    days = reading.table.where(reading.known).rows(
        period=reading.shared["day"], y=pl.when(y.list.len() > 0).then(True)
    )
    rows, labelled = Counter[int](), Counter[int]()
    for day, volume in period_volumes(days).items():
        period = calendar.number(_EPOCH + timedelta(day))
        rows[period] += int(volume.rows)
        labelled[period] += int(volume.labelled)
    if late := lacking_periods({period: Volume(rows[period], labelled[period]) for period in rows}):
        empty = 1 - sum(labelled[period] for period in late) / sum(rows[period] for period in late)
        raise InputError(
            f"`{target.name}` is empty in {empty:.0%} of the rows of "
            f"{listed([*map(calendar.label, late)], 3)}, far more than usual. An empty cell means "
            "no label, but these outcomes may be yet to come. If so, write `NA` there, or set "
            "`time.matures_after` to the periods that they take; if not, set it to 0",
            target.key,
        )
