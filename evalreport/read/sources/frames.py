"""Tables that are already in memory."""

import datetime
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import polars as pl

from evalreport.errors import ConfigKey, InputError
from evalreport.read.sources.part import Part, reading, series_part, typed_part


def frame_part(frame: Any, key: ConfigKey) -> Part:
    """`key` is the setting that the frame stands for, which tells several frames apart."""
    name = f"the {key[-1]} frame"
    if key[0] == "models":
        name += f" of `{key[1]}`"
    with reading(name, key):
        if isinstance(frame, pl.DataFrame | pl.LazyFrame):
            return typed_part(name, frame.lazy())
        if hasattr(frame, "iloc") and hasattr(frame, "columns"):
            return _pandas_part(name, frame)
        if hasattr(frame, "__arrow_c_stream__") or hasattr(frame, "__arrow_c_array__"):
            return typed_part(name, pl.DataFrame(frame).lazy())
    raise InputError(
        f"the {key[-1]} must be a Polars, pandas or Arrow table, or a path, "
        f"not `{type(frame).__name__}`"
    )


def objects_part(
    name: str, header: Sequence[str], values: Callable[[int], Sequence[Any]], unit: str = "row"
) -> Part:
    """A source whose columns are lists of Python values, converted only when wanted."""
    return series_part(name, header, lambda i: _from_objects(values(i)), unit)


def _from_objects(values: Sequence[Any]) -> pl.Series:
    """Values of mixed kinds become text, so that none is lost or rounded."""
    kinds = set(map(type, values)) - {type(None)}
    with suppress(TypeError, OverflowError, pl.exceptions.PolarsError):
        if kinds == {int, float}:
            return pl.Series(values, dtype=pl.Float64)
        if kinds in ({list}, {tuple}):
            return pl.Series(values, dtype=pl.List(pl.Float64))
        if kinds == {dict}:
            keys = {key: None for value in values for key in value or ()}
            fields = {str(k): _from_objects([(v or {}).get(k) for v in values]) for k in keys}
            return pl.DataFrame(fields, height=len(values)).to_struct()
        if len(kinds) == 1 and kinds <= {str, bool, int, float, datetime.date}:
            return pl.Series(values)
        if len(kinds) == 1 and issubclass(kinds.pop(), datetime.datetime):
            zones = {value.tzinfo for value in values if value is not None}
            if len(zones) == 1 and (zone := zones.pop()):
                if name := _zone_name(zone):
                    instants = [value and value.astimezone(datetime.UTC) for value in values]
                    return pl.Series(instants).dt.convert_time_zone(name)
                return pl.Series([value and value.replace(tzinfo=None) for value in values])
    return pl.Series([None if value is None else str(value) for value in values], dtype=pl.String)


def _zone_name(zone: object) -> str | None:
    """Polars knows a time zone only by its name. Times in any other stay as their clocks read."""
    return str(zone) if re.fullmatch(r"UTC|[A-Za-z]+/[\w/+-]+", str(zone)) else None


def _pandas_part(source: str, frame: Any) -> Part:
    """Only the wanted columns are converted. A named index counts as columns."""
    names = [str(name) for name in frame.columns]
    levels = [name for name in frame.index.names if name is not None and str(name) not in names]

    def column(i: int) -> Any:
        if i < len(names):
            return frame.iloc[:, i]
        return frame.index.get_level_values(levels[i - len(names)]).to_series()

    return series_part(source, [*names, *map(str, levels)], lambda i: _from_pandas(column(i)))


def _from_pandas(column: Any) -> pl.Series:
    """Polars' own conversion needs pyarrow for all but NumPy's types."""
    dtype = column.dtype
    if dtype.kind == "M":
        zone = getattr(getattr(dtype, "pyarrow_dtype", dtype), "tz", None)
        if name := _zone_name(zone):
            instants = _from_pandas(column.dt.tz_convert("UTC").dt.tz_localize(None))
            return instants.dt.replace_time_zone("UTC").dt.convert_time_zone(name)
        local = column.dt.tz_localize(None) if zone else column
        return pl.Series(local.astype("datetime64[us]").to_numpy())
    if dtype.kind in "biuf":
        plain = getattr(dtype, "numpy_dtype", getattr(dtype, "subtype", dtype))
        if plain is dtype:
            return pl.Series(column.to_numpy())
        values = pl.Series(column.to_numpy(dtype=plain, na_value=plain.type(0)))
        return values.set(pl.Series(column.isna().to_numpy()), None)
    try:
        codes, distinct = column.factorize()
    except (TypeError, NotImplementedError):  # Lists and arrays cannot be hashed.
        return _from_cells(column.astype(object).where(column.notna(), None))
    # A missing value has the code -1.
    return _from_cells(distinct).extend_constant(None, 1).gather(pl.Series(codes))


def _from_cells(cells: Any) -> pl.Series:
    return _from_objects([c.tolist() if hasattr(c, "tolist") else c for c in cells.tolist()])
