"""Scan delimited text a block of lines at a time.

Polars scans it fast, but misreads a ragged row or a stray quote in silence. So one pass first
checks the shape of every line.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate

import polars as pl

from evalreport.engine import run
from evalreport.read.sources.batches import batched_scan, in_parallel
from evalreport.read.sources.content import Content, Span, opened, piece, spans_of_lines
from evalreport.read.sources.dialects import Dialect, Layout
from evalreport.read.sources.part import LINE, Request, field

# A pattern that counts more fields than this is too large to compile well.
_MOST_REPEATS = 600


@dataclass(frozen=True)
class _Block:
    span: Span
    lines: int
    has_odd_lines: bool


def plain_scan(
    content: Content, layout: Layout, request: Request
) -> Callable[[Sequence[int]], pl.LazyFrame] | None:
    """A part's `scan`; None unless each line is one plain record, blank, or the header again."""
    is_odd, is_harmless = _conditions(layout)

    def text_of(span: Span) -> bytes:
        return piece(content, span[0] - 1, span[1])

    def check(span: Span) -> _Block | None:
        lines = run(_lines(text_of(span)))
        odd = run(lines.lazy().filter(is_odd).select(is_harmless)).to_series()
        return _Block(span, lines.height, len(odd) > 0) if odd.all() else None

    with opened(content) as stream:
        start = sum(len(stream.readline()) for _ in range(layout.start))
    blocks = []
    for block in in_parallel(check, spans_of_lines(content, start), request):
        if block is None:
            return None
        blocks.append(block)
    firsts = list(accumulate((block.lines for block in blocks), initial=layout.start + 1))
    every = dict.fromkeys(map(field, range(len(layout.header))), pl.String())

    def batches(names: list[str]) -> Iterator[pl.DataFrame]:
        def parse(number: int) -> pl.DataFrame:
            text = text_of(blocks[number].span)
            rows = scan_block(text, every, layout.dialect).with_row_index(LINE, firsts[number])
            frame = run(rows.select(names))
            if blocks[number].has_odd_lines:
                return frame.filter(run(_lines(text).select(~is_odd)).to_series())
            return frame

        return in_parallel(parse, range(len(blocks)), request)

    return lambda positions: batched_scan(text_schema(positions), batches)


def text_schema(positions: Sequence[int]) -> dict[str, pl.DataType]:
    return {LINE: pl.UInt32(), **dict.fromkeys(map(field, positions), pl.String())}


def scan_block(text: bytes, schema: Mapping[str, pl.DataType], dialect: Dialect) -> pl.LazyFrame:
    """A block begins with a line end, so that Polars never takes it for a compressed file."""
    return pl.scan_csv(
        text,
        has_header=False,
        schema=schema,
        separator=dialect.separator,
        quote_char=dialect.quote,
        skip_lines=1,
        missing_columns="insert",
        raise_if_empty=False,
    )


def _lines(text: bytes) -> pl.LazyFrame:
    return pl.scan_lines(text, name="text").slice(1)


def _conditions(layout: Layout) -> tuple[pl.Expr, pl.Expr]:
    """Whether a line is no plain record of data, and whether it can then simply be left out."""
    dialect = layout.dialect
    mark, quote, escape = (
        f"\\x{ord(character):02x}" if character else ""
        for character in (dialect.separator, dialect.quote, dialect.escape)
    )
    cell = f"[^\\r{mark}{quote}{escape}]{'+' if dialect.separator == ' ' else '*'}"
    if quote:
        cell = f"(?:{quote}(?:[^{quote}{escape}]|{quote}{quote})*{quote}|{cell})"
    blank = f"^(?:[\\s{mark}]|{quote}{quote})*$"
    names = (f"[ {quote}]*{pl.escape_regex(name)}[ {quote}]*" for name in layout.written[:50])
    header = f"^\\x{{feff}}?{mark.join(names)}(?:{mark}|$)"
    text, marks = pl.col("text"), len(layout.header) - 1
    if marks <= _MOST_REPEATS:
        plain = text.str.contains(f"^(?:{cell}{mark}){{{marks}}}{cell}$")
    else:
        bare = text.str.replace_all(f"{quote}[^{quote}]*{quote}", "") if quote else text
        between = bare.str.count_matches(dialect.separator, literal=True)
        plain = text.str.contains(f"^(?:{cell}{mark})*{cell}$") & (between == marks)
    skip = text.str.contains(f"{blank}|{header}")
    return ~plain | skip, skip & (plain | (text == ""))
