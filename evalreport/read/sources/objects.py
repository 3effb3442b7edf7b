"""Columns of Python values, as databases, JSON and pandas give them."""

import datetime
import pickle
import re
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import Any

import polars as pl

from evalreport.read.sources.batches import batched_part
from evalreport.read.sources.part import Part, Request
from evalreport.read.sources.spool import Spool

_CELLS_A_BATCH = 1 << 18
_FEW_ROWS = 250
"""Rows are taken so few at a time that they die young, and cost the garbage collector nothing."""
_PLAIN = {str: pl.String, bool: pl.Boolean, float: pl.Float64, datetime.date: pl.Date}
_INTEGERS = {pl.Int64: (-(2**63), 2**63), pl.UInt64: (0, 2**64), pl.Int128: (-(2**127), 2**127)}
_NUMBER_LISTS = pl.List(pl.Float64)


class ColumnType:
    """The one type for all the values that it has seen, in however many batches.

    Values of mixed kinds become text, so that none is lost or rounded.
    """

    def __init__(self) -> None:
        self._kinds: set[type] = set()
        self._zones: set[datetime.tzinfo | None] = set()
        self._fields: dict[Any, ColumnType] = {}
        self._extremes = [0, 0]
        self._convertible = True

    def see(self, values: Sequence[Any]) -> None:
        kinds = set(map(type, values)) - {type(None)}
        self._kinds |= kinds
        if int in kinds:
            whole = [value for value in values if type(value) is int] + self._extremes
            self._extremes = [min(whole), max(whole)]
        elif kinds in ({list}, {tuple}):
            self._attempt(lambda: pl.Series(values, dtype=_NUMBER_LISTS))
        elif kinds == {dict}:
            for key in {key: None for value in values for key in value or ()}:
                self._fields.setdefault(key, ColumnType()).see(_field(values, key))
        elif kinds and all(issubclass(kind, datetime.datetime) for kind in kinds):
            times = [value for value in values if value is not None]
            self._zones |= {time.tzinfo for time in times}
            if self._is_times():
                self._attempt(lambda: _times([min(times), max(times)], *self._zones))

    @property
    def is_text(self) -> bool:
        """Whether the values are text, as they then will be whatever else is seen."""
        return bool(self._kinds) and not (self._simple() or self._is_times() or self._is_records())

    def series(self, values: Sequence[Any]) -> pl.Series:
        """Some of those values, in that type."""
        if dtype := self._simple():
            return pl.Series(values, dtype=dtype)
        if self._is_times():
            return _times(values, *self._zones)
        if self._is_records():
            fields = {str(k): kind.series(_field(values, k)) for k, kind in self._fields.items()}
            return pl.DataFrame(fields, height=len(values)).to_struct()
        return pl.Series(_texts(values), dtype=pl.String)

    def _attempt(self, conversion: Callable[[], object]) -> None:
        try:
            conversion()
        except (TypeError, OverflowError, pl.exceptions.PolarsError):
            self._convertible = False

    def _simple(self) -> Any:
        """The type to which Polars can convert the values as they are, if there is one."""
        lowest, highest = self._extremes
        fitting = [dtype for dtype, (a, b) in _INTEGERS.items() if a <= lowest and highest < b]
        if self._kinds == {int, float} and fitting:
            return pl.Float64
        if self._kinds == {int} and fitting:
            return fitting[0]
        if self._kinds in ({list}, {tuple}) and self._convertible:
            return _NUMBER_LISTS
        return _PLAIN.get(next(iter(self._kinds))) if len(self._kinds) == 1 else None

    def _is_times(self) -> bool:
        one_zone = len(self._zones) == 1 and None not in self._zones
        return one_zone and len(self._kinds) == 1 and self._convertible

    def _is_records(self) -> bool:
        return self._kinds == {dict}


def _texts(values: Sequence[Any]) -> list[str | None]:
    return [None if value is None else str(value) for value in values]


def _field(records: Sequence[Any], key: object) -> list[Any]:
    return [(record or {}).get(key) for record in records]


def _times(values: Sequence[Any], zone: object) -> pl.Series:
    if (name := zone_name(zone)) is None:
        return pl.Series([v and v.replace(tzinfo=None) for v in values], dtype=pl.Datetime)
    instants = [value and value.astimezone(datetime.UTC) for value in values]
    return pl.Series(instants, dtype=pl.Datetime("us", "UTC")).dt.convert_time_zone(name)


def zone_name(zone: object) -> str | None:
    """Polars knows a time zone only by its name. Times in any other stay as their clocks read."""
    return str(zone) if re.fullmatch(r"UTC|[A-Za-z]+/[\w/+-]+", str(zone)) else None


_Batch = tuple[int, dict[object, int]]
"""The number of rows, and the number of each column's block in the spool."""


class ObjectTable:
    """Batches of columns, which are set aside until the last has shown what type each must have."""

    def __init__(self, request: Request) -> None:
        self._spool = Spool(request.store)
        self._types: dict[object, ColumnType] = {}
        self._batches: list[_Batch] = []

    def add(self, rows: int, columns: dict[Any, list[Any]]) -> None:
        """A batch may lack a column, which is then empty there."""
        places = {}
        for key, values in columns.items():
            kind = self._types.setdefault(key, ColumnType())
            kind.see(values)
            places[key] = self._spool.add(pickle.dumps(_texts(values) if kind.is_text else values))
        self._batches.append((rows, places))

    def add_rows(self, rows: Iterable[Sequence[Any]], positions: Sequence[int]) -> None:
        """The values at these positions of all the rows."""
        rows = iter(rows)
        columns: dict[int, list[Any]] = {i: [] for i in positions}
        held = 0
        while few := list(islice(rows, _FEW_ROWS)):
            turned = list(zip(*few, strict=True))
            for i, column in columns.items():
                column.extend(turned[i])
            held += len(few)
            if held * len(positions) >= _CELLS_A_BATCH:
                self.add(held, columns)
                columns, held = {i: [] for i in positions}, 0
        self.add(held, columns)

    def part(self, name: str, header: Sequence[str], keys: Sequence[object], unit: str) -> Part:
        """`keys` has the key of each column of the header."""

        def column(i: int) -> Callable[[_Batch], pl.Series]:
            key = keys[i]

            def convert(batch: _Batch) -> pl.Series:
                rows, places = batch
                if key not in places:
                    return self._types[key].series([None] * rows)
                # Nothing is unpickled but what `add` pickled, which no other user can reach.
                return self._types[key].series(pickle.loads(self._spool.block(places[key])))

            return convert

        return batched_part(name, header, self._batches, column, unit)
