"""The characters that divide delimited text into fields."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass

from evalreport.errors import InputError
from evalreport.read.sources.part import Request

# Of two that fit equally the first wins, since commas and spaces also occur inside values.
SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "pipes", ",": "commas", " ": "spaces"}
_SPELT_OUT = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}


@dataclass(frozen=True)
class Dialect:
    separator: str = ","
    quote: str | None = '"'
    escape: str | None = None

    def records(self, lines: Iterator[str]) -> Iterator[tuple[int, list[str]]]:
        """Each record, with the number of its last line."""
        if self.separator == " ":
            lines = (line.strip() + "\n" for line in lines)
        reader = csv.reader(
            self._protected(lines, self.escape) if self.escape else lines,
            delimiter=self.separator,
            quotechar=self.quote,
            quoting=csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
            escapechar=self.escape,
            skipinitialspace=True,
        )
        return ((reader.line_num, row) for row in reader)

    def _protected(self, lines: Iterator[str], escape: str) -> Iterator[str]:
        r"""`csv` drops an escape before any character, which would turn the null `\N` into `N`."""
        special = f"{self.separator}{self.quote or ''}{escape}\"'\r\n"
        pair = re.compile(f"{re.escape(escape)}(.)", re.DOTALL)
        for line in lines:
            yield pair.sub(
                lambda found: found[0] if found[1] in special else escape + found[0], line
            )


@dataclass(frozen=True)
class Layout:
    dialect: Dialect
    header: list[str]  # One name for each field of a data row.
    written: list[str]  # The header as the file has it.
    start: int  # The number of lines before the first data row.


def dialects(request: Request) -> list[Dialect]:
    """What the config gives, with each separator that it leaves possible."""
    source = request.source
    quote = '"' if source.quote is None else _character(source.quote, "quote", request)
    escape = _character(source.escape or "none", "escape", request)
    if escape == quote:  # Spark's way to say that quotes are doubled.
        escape = None
    if source.separator is None:
        return [Dialect(mark, quote, escape) for mark in SEPARATORS if mark not in (quote, escape)]
    separator = _SPELT_OUT.get(source.separator, source.separator)
    if len(separator.encode()) != 1 or separator in (quote, escape, "\r", "\n"):
        raise InputError(
            "`separator` must be one character, such as `;`, or `tab`, and differ from `quote` "
            f"and `escape`, not `{separator}`",
            (*request.key, "separator"),
        )
    return [Dialect(separator, quote, escape)]


def _character(given: str, key: str, request: Request) -> str | None:
    if given.lower() == "none":
        return None
    if len(given.encode()) != 1 or given.isspace():
        raise InputError(
            f"`{key}` must be one character, or `none`, not `{given}`", (*request.key, key)
        )
    return given
