"""What each column's name and values suggest."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from evalreport.errors import InputError
from evalreport.read.coded import is_text
from evalreport.read.labels import binary_key, in_order, outcomes
from evalreport.read.numbers import try_numbers
from evalreport.read.table import Table
from evalreport.read.task import profile
from evalreport.read.wanted import Column

_INDEX = re.compile(r"Unnamed: \d+|__index_level_\d+__|index|level_0|\.\.\.1")


@dataclass(frozen=True, eq=False)
class Candidate:
    """A column of the sample."""

    table: Table
    column: Column

    @property
    def name(self) -> str:
        return self.column.name

    @property
    def series(self) -> pl.Series:
        return self.table[self.column]

    @cached_property
    def words(self) -> str:
        """The name as lower-case words: `.pred_Class1` is `pred class 1`."""
        spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", self.name)
        return " ".join(re.findall(r"[^\W\d_]+|\d+", spaced.lower()))

    def named(self, pattern: str) -> bool:
        """Whether the whole name matches, without its spaces."""
        return bool(re.fullmatch(pattern, self.words.replace(" ", "")))

    def mentions(self, pattern: str) -> bool:
        """Whether a word of the name matches."""
        return bool(re.search(rf"\b({pattern})\b", self.words))

    @cached_property
    def is_vector(self) -> bool:
        if not is_text(self.series):
            return self.series.dtype.is_nested()
        text = self.series.drop_nulls().head(20).cast(pl.String)
        return len(text) > 0 and text.str.contains(r"^\s*[\[{][-+\d.eE,\s]+[\]}]\s*$").all()

    @cached_property
    def numbers(self) -> pl.Series | None:
        with suppress(InputError):
            if not self.is_vector and profile(self.table, self.column).numeric:
                return try_numbers(self.table, self.column).cast(pl.Float64).fill_nan(None)
        return None

    @cached_property
    def fractional(self) -> bool:
        return self.numbers is not None and (self.numbers != self.numbers.round()).any()

    @cached_property
    def in_unit_range(self) -> bool:
        numbers = self.numbers
        return numbers is not None and numbers.count() > 0 and numbers.is_between(0, 1).all()

    @cached_property
    def distinct(self) -> int:
        return 0 if self.is_vector else self.series.drop_nulls().n_unique()

    @cached_property
    def labels(self) -> pl.Series | None:
        """Each row's label, where the column could hold classes."""
        with suppress(InputError):
            if not (self.is_vector or self.fractional):
                coded = outcomes(self.table, self.column, ())
                return coded.map(coded.texts, pl.String)
        return None

    @cached_property
    def classes(self) -> dict[str, str]:
        """A spelling of each class, in order, by the key that its spellings share."""
        labels: Iterable[str] = () if self.labels is None else self.labels.drop_nulls().unique()
        return {binary_key(label): label for label in in_order(labels)}


class Pool:
    """The columns that have no role yet."""

    def __init__(self, table: Table) -> None:
        every = (Candidate(table, column) for column in table.columns)
        self.free = [c for c in every if not _INDEX.fullmatch(c.name) and c.series.count()]
        self.rows = table.height

    def find(self, test: Callable[[Candidate], object]) -> list[Candidate]:
        return [candidate for candidate in self.free if test(candidate)]

    def take(self, test: Callable[[Candidate], object]) -> Candidate | None:
        """Claim the first column that passes the test."""
        found = next(filter(test, self.free), None)
        self.claim([found] if found else [])
        return found

    def claim(self, candidates: Iterable[Candidate]) -> None:
        claimed = set(candidates)
        self.free = [candidate for candidate in self.free if candidate not in claimed]
