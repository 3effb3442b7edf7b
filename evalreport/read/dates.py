"""Dates in their common spellings. Day and month are never guessed."""

import re

import polars as pl

from evalreport.config import Time
from evalreport.errors import InputError
from evalreport.read.coded import is_text, per_value, single_values
from evalreport.read.numbers import missing_cells
from evalreport.read.table import Table, count
from evalreport.read.wanted import Column

_PERIODS = ("day", "week", "month", "quarter", "year")
# The shape of a date whose separators have become hyphens, its format, and what it resolves.
_SPELLINGS = (
    (r"^\d{4}-\d\d?-\d\d?$", "%Y-%m-%d", "day"),
    (r"^(19|20)\d{6}$", "%Y%m%d", "day"),
    (r"^\d\d?-[a-z]+-\d{4}$", "%d-%B-%Y", "day"),
    (r"^\d\d?-[a-z]+-\d\d$", "%d-%B-%y", "day"),
    (r"^\d\d[a-z]{3}\d{4}$", "%d%b%Y", "day"),
    (r"^[a-z]+-\d\d?-\d{4}$", "%B-%d-%Y", "day"),
    (r"^\d{4}-[a-z]+-\d\d?$", "%Y-%B-%d", "day"),
    (r"^\d{4}-w\d\d?$", "%G-w%V", "week"),
    (r"^\d{4}-\d\d?$", "%Y-%m", "month"),
    (r"^\d\d?-\d{4}$", "%m-%Y", "month"),
    (r"^(19|20)\d{4}$", "%Y%m", "month"),
    (r"^[a-z]{3,}-\d{4}$", "%B-%Y", "month"),
    (r"^\d{4}-q[1-4]$", "%Y-q%m", "quarter"),
    (r"^(19|20)\d\d$", "%Y", "year"),
)
_OPEN_SPELLINGS = {
    r"^\d\d?-\d\d?-\d{4}$": ("%d-%m-%Y", "%m-%d-%Y"),
    r"^\d\d?-\d\d?-\d\d$": ("%d-%m-%y", "%m-%d-%y", "%y-%m-%d"),
}
# These patterns are for text in lower case.
CLOCK = r"(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))? ?([ap]m)?"
_AFTER_DATE = r"(?:[t:]|,? +)"
_STAMP = rf"(?:^|{_AFTER_DATE}){CLOCK} ?(z|utc|gmt)?(?:([+-])(\d\d?):?(\d\d)?)?"
_EPOCH = r"^(1\d{9})(\d{3})?(\.\d+)?$"
_DATED = (
    r"^(\d{4}[-/.年]\w+[-/.月]\d\d?|\d\d?[-/. ]\w+[-/. ]\d{4}|\d\d?[-/]\w+[-/]\d\d)([^\d.-]|$)"
    r"|^(\w+, )?[a-z]{3,9}\.? (\d\w*,? )?(19|20)\d\d\b|^\d\d[a-z]{3}\d{4}"
    r"|^(19|20)\d\d(-(0?[1-9]|1[0-2])|-?[qw]\d\d?)$|^(\d\d?|q\d)[-/ ](19|20)\d\d$"
)
_DAY = 86_400_000_000  # In microseconds, as are the times of day below.
_EXCEL_EPOCH = -25569


def time_of(column: Column, time: Time | None) -> Time:
    """How to read a column of dates: as the config says if it is the `time`, else by spelling."""
    if time and time.column == column.name:
        return time
    return Time(column=column.name, every="year")


def dates(table: Table, column: Column, time: Time) -> pl.Series:
    """The column as dates, with null for what is missing."""
    series = single_values(table, column)
    if isinstance(series.dtype, pl.Date | pl.Datetime):
        return series.dt.date()
    if not is_text(series):
        series = series.cast(pl.String)
    parsed = per_value(series, lambda text: _parse(text.alias("text"), table, column, time))
    if parsed.null_count() > series.null_count():
        missing = missing_cells(series)
        advice = (
            f"which does not fit the format `{time.format}`"
            if time.format
            else "which is not a date; correct it, or give `format` under `time`: a pattern such "
            'as "%d/%m/%Y", or `excel` for a spreadsheet\'s day numbers'
        )
        table.refuse(parsed.is_null() & ~missing, column, advice)
    return parsed


def looks_dated(series: pl.Series) -> bool:
    """Whether most of the first cells of a column of text have the shape of a date."""
    first = series.drop_nulls().head(1000)
    first = first.filter(~missing_cells(first)).cast(pl.String).str.strip_chars()
    return 2 * count(first.str.to_lowercase().str.contains(_DATED)) > len(first)


def times(table: Table, column: Column, time: Time) -> pl.Series:
    """A column of text or numbers as times. They are in UTC if any of them states an offset."""
    days = dates(table, column, time).cast(pl.Datetime("us"))
    text = single_values(table, column).cast(pl.String).str.strip_chars()
    zoned = False
    if time.format == "excel":
        clock = (text.cast(pl.Float64, strict=False) % 1 * 86_400_000).round() * 1000
    elif time.format and _has_clock(time.format):
        stamps = text.str.to_datetime(time.format, strict=False, time_unit="us")
        clock, zoned = stamps.to_physical() % _DAY, bool(getattr(stamps.dtype, "time_zone", None))
    elif text.str.contains(_EPOCH).any():
        seconds = text.str.replace(_EPOCH, "${1}.${2}${3}").str.replace(r"\.(\d*)\.", ".${1}")
        clock, zoned = (seconds.cast(pl.Float64, strict=False) * 1e6).round() % _DAY, True
    else:
        clocks = _clocks(text.str.to_lowercase())
        clock, zoned = clocks["clock"] % _DAY, clocks["zoned"].any()
    stamps = days + clock.fill_null(0).cast(pl.Int64).cast(pl.Duration("us"))
    return stamps.dt.replace_time_zone("UTC") if zoned else stamps


def times_of_day(table: Table, column: Column) -> pl.Series:
    text = single_values(table, column).cast(pl.String).str.strip_chars().str.to_lowercase()
    clock = _clocks(text)["clock"]
    odd = ~text.str.contains(f"^{CLOCK}$") | (clock >= _DAY)
    table.refuse(odd & ~missing_cells(text), column, "which is not a time of day")
    return (clock * 1000).cast(pl.Time)


def _clocks(text: pl.Series) -> pl.DataFrame:
    """The `clock` after each date, less any offset, and whether it is `zoned`."""
    names = ["hour", "minute", "second", "half", "utc", "sign", "hours", "minutes"]
    parts = text.str.extract_groups(_STAMP).struct.rename_fields(names).struct.unnest()

    def number(name: str) -> pl.Expr:
        return pl.col(name).str.replace(",", ".").cast(pl.Float64).fill_null(0)

    hour, half = pl.col("hour").cast(pl.Float64), pl.col("half")
    hour = (
        pl.when(half == "am")
        .then(hour % 12)
        .when(half == "pm")
        .then(hour % 12 + 12)
        .otherwise(hour)
    )
    offset = number("hours") * 60 + number("minutes")
    offset = pl.when(pl.col("sign") == "-").then(-offset).otherwise(offset)
    seconds = (hour * 60 + number("minute") - offset) * 60 + number("second")
    # Nanoseconds are cut off, as they are when a stored time is cast.
    parts = parts.with_columns(pl.col("second").str.head(len("59.999999")))
    return parts.select(
        clock=(seconds * 1e6).round().cast(pl.Int64), zoned=pl.coalesce("utc", "sign").is_not_null()
    )


def _parse(text: pl.Series, table: Table, column: Column, time: Time) -> pl.Series:
    text = text.str.strip_chars()
    if time.format == "excel":
        days = text.cast(pl.Float64, strict=False).floor() + _EXCEL_EPOCH
        return _plausible(days.cast(pl.Int32, strict=False).cast(pl.Date))
    if time.format and _has_clock(time.format):
        return _by_format(text, time.format)
    if time.format:
        parsed = _by_format(text.str.replace(r"[T ]+\d\d?:\d\d.*$", ""), time.format)
    else:
        # Without their times of day, even a million stamps are only a few different values.
        day = text.str.to_lowercase().str.replace(rf"{_AFTER_DATE}\d\d?:\d\d.*$", "")
        distinct = day.unique().drop_nulls()
        spelt = _by_spelling(distinct, table, column, time)
        parsed = day.replace_strict(distinct, spelt, default=None, return_dtype=pl.Date)
    if not text.str.contains(r"(?i):\d\d(?:[.,]\d+)? ?(?:[ap]m ?)?(?:utc|gmt)?[+-]\d").any():
        return parsed
    table.log.say(f"Times in `{column.name}` that carry an offset were converted to UTC.")
    shift = _clocks(text.str.to_lowercase())["clock"].fill_null(0) // _DAY
    return (parsed.to_physical() + shift).cast(pl.Date)


def _has_clock(pattern: str) -> bool:
    return bool(re.search("%-?[HIT]", pattern))


def _plausible(parsed: pl.Series) -> pl.Series:
    return parsed.set(~parsed.dt.year().is_between(1000, 9999).fill_null(True), None)


def _by_format(text: pl.Series, pattern: str) -> pl.Series:
    try:
        return _plausible(text.str.to_datetime(pattern, strict=False).dt.date())
    except pl.exceptions.PolarsError:
        raise InputError(
            f'`{pattern}` is not a date format such as "%d/%m/%Y"', ("time", "format")
        ) from None


def _by_spelling(written: pl.Series, table: Table, column: Column, time: Time) -> pl.Series:
    text = (
        written.str.replace(r"^(\d{4,})\.0+$", "${1}")
        .str.replace(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ", "")
        .str.replace(r"(\d)(st|nd|rd|th)\b", "${1}")
        .str.replace(r"\bsept\b", "sep")
        .str.replace_all(r"[-/.,\s年月日]+", "-")
        .str.strip_chars("-")
        .str.replace(r"^(\d{4})([qw]\d+)$|^(q\d)-?(\d{4})$", "${1}${4}-${2}${3}")
        .str.replace(r"^(\d{4})m(\d\d?)$", "${1}-${2}")
    )
    parsed = _by_epoch(written)
    for shape, pattern, period in _SPELLINGS:
        if (fits := text.str.contains(shape)).any():
            found = _first_day(text.set(~fits, None), pattern, period)
            if found.count() and period != time.every and _coarser(period, time.every):
                raise InputError(
                    f"`{column.name}` holds {period}s, such as `{written.filter(fits)[0]}`, "
                    f"so set `every: {period}` under `time`",
                    column.key,
                )
            parsed = parsed.fill_null(found)
    for shape, patterns in _OPEN_SPELLINGS.items():
        if (fits := text.str.contains(shape)).any():
            example = written.filter(fits).sort()[0]
            found = _only_reading(text.set(~fits, None), patterns, example, table, column)
            parsed = parsed.fill_null(found)
    return parsed


def _coarser(period: str, other: str) -> bool:
    return _PERIODS.index(period) > _PERIODS.index(other)


def _by_epoch(text: pl.Series) -> pl.Series:
    """Seconds or milliseconds since 1970, for the years 2001 to 2033."""
    seconds = text.str.extract(_EPOCH).cast(pl.Int64)
    return (seconds // 86_400).cast(pl.Date)


def _first_day(text: pl.Series, pattern: str, period: str) -> pl.Series:
    rest = {"day": ("", ""), "week": ("-1", "-%u"), "year": ("-1-1", "-%m-%d")}
    cells, fields = rest.get(period, ("-1", "-%d"))
    if period == "quarter":
        text = text.str.replace_many(["q2", "q3", "q4"], ["q4", "q7", "q10"])
    return (text + cells).str.to_date(pattern + fields, strict=False)


def _only_reading(
    text: pl.Series, patterns: tuple[str, ...], example: str, table: Table, column: Column
) -> pl.Series:
    """The order of day and month that reads the most values, unless two do and differ."""
    readings = {pattern: text.str.to_date(pattern, strict=False) for pattern in patterns}
    most = max(reading.count() for reading in readings.values())
    best = [pattern for pattern, reading in readings.items() if reading.count() == most]
    mark = re.findall(r"\D", example)[0]
    if not all(readings[pattern].equals(readings[best[0]]) for pattern in best):
        choices = " or ".join(f'`format: "{pattern.replace("-", mark)}"`' for pattern in best)
        raise InputError(
            f"{table.name}: the dates in `{column.name}`, such as `{example}`, leave open which "
            f"is the day and which the month; under `time`, give {choices}",
            column.key,
        )
    table.log.say(f"Dates in `{column.name}` were read as `{best[0].replace('-', mark)}`.")
    return readings[best[0]]
