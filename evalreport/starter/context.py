"""The columns around the predictions: split, fold, stacked models, time, id, weight, segments."""

import datetime
import re

import polars as pl

from evalreport.config import Time
from evalreport.errors import InputError
from evalreport.read.dates import dates
from evalreport.read.limits import MAX_MODELS
from evalreport.starter.columns import Candidate, Pool
from evalreport.starter.entries import Entry, Value
from evalreport.starter.target import is_output

_TRAIN = r"train(ing)?|dev(elopment)?|analysis|in.?sample|build"
# The rows furthest from training first.
_HELD_OUT = (
    r"test(ing)?|oot|out.of.(time|sample)|hold.?out",
    r"val(id(at(e|ion))?)?|eval\w*|assessment",
)
_SPLIT_FLAG = "(is|in)?(train(ing)?|test|holdout|validation)"
_MODEL = r"model(name|id|version|type)?|algo(rithm)?|learner|estimator|wflowid|config|variable"
_DATE = (
    r"^\s*(\d{1,4}[-/. ]\w{1,9}[-/. ]\d{2,4}"
    r"|\d{4}-(\d\d|[QW]\d+)$"
    r"|[A-Za-z]{3,9} \d.*\d{4})"
)
_TIME = "date|time|timestamp|datetime|month|week|quarter|year|period|day|dt|ts"
_MOST_SEGMENTS = 5


def propose_design(pool: Pool) -> list[Entry]:
    """The entries that names and values give away before the target is known."""
    entries = [_split(pool), _fold(pool), _model_column(pool), _time(pool), _weight(pool)]
    found = [entry for entry in entries if entry]
    keys = {entry.key for entry in found}
    return [*found, *_identity(pool, "model_column" in keys, "fold" in keys)]


def _split(pool: Pool) -> Entry | None:
    for column in pool.find(lambda c: 2 <= c.distinct <= 5):
        values = list(column.classes.values())
        train = [value for value in values if re.fullmatch(_TRAIN, value.lower())]
        held = [v for pattern in _HELD_OUT for v in values if re.fullmatch(pattern, v.lower())]
        if column.classes.keys() == {"0", "1"} and column.named(_SPLIT_FLAG):
            yes, no = column.classes["1"], column.classes["0"]
            train, held = ([yes], [no]) if "train" in column.words else ([no], [yes])
        # SAS codes training rows as 1, validation rows as 0 and test rows as 2.
        if column.named("partind") and "1" in values:
            train, held = ["1"], [value for value in ("2", "0") if value in values]
        if held and (train or len(held) > 1):
            pool.claim([column])
            split: dict[str, Value] = {"column": column.name, "evaluate": held[0]}
            split["reference"] = (train or held[1:])[0]
            return Entry("split", split, "only `evaluate` rows are reported on", len(values) > 2)
    return None


def _fold(pool: Pool) -> Entry | None:
    def is_fold(c: Candidate) -> bool:
        if not 2 <= c.distinct <= 1000 or c.fractional:
            return False
        numbered = [re.match(r"(fold|resample|bootstrap)\W?\d", key) for key in c.classes]
        return c.mentions("k?fold|resample") or c.named("cv") or (any(numbered) and all(numbered))

    column = pool.take(is_fold)
    return Entry("fold", column.name, "the cross-validation fold") if column else None


def _model_column(pool: Pool) -> Entry | None:
    def is_stack(c: Candidate) -> bool:
        if not (c.named(_MODEL) and 2 <= c.distinct <= MAX_MODELS):
            return False
        # Models score much the same cases, unlike the models of a car.
        rows = sorted(c.series.drop_nulls().alias("model").value_counts()["count"])
        return bool(rows[0] >= 0.7 * rows[-1] and rows[0] > 1)

    column = pool.take(is_stack)
    return Entry("model_column", column.name, "several models, stacked") if column else None


def _time(pool: Pool) -> Entry | None:
    refused = None
    for column in sorted(pool.free, key=lambda c: not c.mentions(f"{_TIME}|at|on")):
        if column.is_vector or column.distinct < 2 or column.mentions("birth|dob|born"):
            continue
        spelt = column.series.drop_nulls().head(20)
        dated = spelt.dtype.is_temporal() or spelt.cast(pl.String).str.contains(_DATE).all()
        if not dated and not column.mentions(_TIME):
            continue
        try:
            every = _period(
                dates(column.table, column.column, Time(column=column.name, every="year"))
            )
        except InputError as error:
            if dated and not refused:
                pool.claim([column])
                refused = Entry("time", {"column": column.name}, str(error), unsure=True, off=True)
            continue
        pool.claim([column])
        time: dict[str, Value] = {"column": column.name, "every": every}
        return Entry("time", time, "day, week, month, quarter or year", not dated)
    return refused


def _period(days: pl.Series) -> str:
    """A period that the dates resolve, and that gives a readable number of points."""
    first, last = days.min(), days.max()
    if not (isinstance(first, datetime.date) and isinstance(last, datetime.date)):
        return "month"
    span, monthly = (last - first).days, (days.dt.day() == 1).all()
    if span > 3650 or (days.dt.ordinal_day() == 1).all():
        return "year"
    if span > 1200 or (monthly and (days.dt.month() % 3 == 1).all()):
        return "quarter"
    return "month" if span > 150 or monthly else "week" if span > 28 else "day"


def _weight(pool: Pool) -> Entry | None:
    def weighs(c: Candidate, pattern: str) -> bool:
        return c.named(pattern) and c.numbers is not None and (c.numbers >= 0).all()

    if column := pool.take(lambda c: weighs(c, "(case|sample|sampling|survey|row|obs)weights?")):
        return Entry("weight", column.name, "relative case weights")
    if column := pool.take(lambda c: weighs(c, "weights?|wt|wgt|w")):
        return Entry("weight", column.name, "use this if it weights the cases", True, off=True)
    return None


def _identity(pool: Pool, stacked: bool, folded: bool) -> list[Entry]:
    def is_id(c: Candidate) -> bool:
        named = c.mentions("id|uuid|key|idx") or c.named("row(index|number|num|id)?|case")
        return named and not (c.fractional or c.is_vector) and c.distinct > pool.rows / 500

    ids = sorted(pool.find(is_id), key=lambda c: -c.distinct)
    ids = [c for c in ids if c.distinct > 20 or stacked or c.distinct == pool.rows]
    pool.claim(ids)
    if ids and (stacked or folded or ids[0].distinct == pool.rows):
        return [Entry("id", ids[0].name, "identifies a case")]
    comment = "it repeats, so its rows are taken not to be independent"
    return [Entry("cluster", column.name, comment, unsure=True) for column in ids[:1]]


def propose_segments(pool: Pool) -> list[Entry]:
    """Columns with a few values that each have several rows. Words come before numbers."""

    def is_segment(c: Candidate) -> bool:
        most = min(30 if c.numbers is None else 10, max(pool.rows // 5, 2))
        derived = (is_output(c) and c.numbers is not None) or c.mentions("correct|error|warn")
        return 2 <= c.distinct <= most and not (c.fractional or derived)

    found = sorted(pool.find(is_segment), key=lambda c: c.numbers is not None)
    if not found:
        return []
    names, more = [c.name for c in found[:_MOST_SEGMENTS]], found[_MOST_SEGMENTS:]
    comment = f"also possible: {', '.join(c.name for c in more[:8])}" if more else ""
    return [Entry("segments", names, comment or "each is reported on by group")]
