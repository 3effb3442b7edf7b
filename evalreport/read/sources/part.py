"""What every kind of source is opened as."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from evalreport.config import Source
from evalreport.errors import ConfigKey, InputError
from evalreport.read.log import Log
from evalreport.read.wanted import Column

LINE = "line"


@dataclass(frozen=True)
class Request:
    """What is asked of a source. With no `columns`, the header is found by its shape."""

    source: Source
    key: ConfigKey
    columns: Sequence[Column]
    log: Log


@dataclass(frozen=True)
class Part:
    """One file, sheet, query or frame.

    `scan` takes positions in `header`. Its frame has those columns, named by `field`, and `LINE`,
    each row's number as the user would count it, in `unit`s.
    """

    name: str
    header: Sequence[str]
    scan: Callable[[Sequence[int]], pl.LazyFrame]
    unit: str = "row"
    file: Path | None = None


def field(position: int) -> str:
    """Our name for a column. Polars would take some of the user's names for patterns."""
    return f"f{position}"


def typed_part(name: str, frame: pl.LazyFrame, unit: str = "row") -> Part:
    """A source that knows its own column names and types."""

    def scan(positions: Sequence[int]) -> pl.LazyFrame:
        return frame.select(pl.nth(i).alias(field(i)) for i in positions).with_row_index(LINE, 1)

    return Part(name, frame.collect_schema().names(), scan, unit)


@contextmanager
def reading(name: str, key: ConfigKey) -> Iterator[None]:
    """Turn a library's complaint about a source into a fault of the input."""
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        cause = getattr(error, "strerror", None) or str(error).strip().partition("\n")[0]
        raise InputError(f"cannot read {name}: {without_secrets(cause)[:300]}", key) from None


def without_secrets(text: str) -> str:
    """The text with the user, password and signed query cut from each URL in it."""
    text = re.sub(r"(?<=://)[^/\s]*@", "", text)
    return re.sub(r"\?[^\s=]+=\S*", "", text)
