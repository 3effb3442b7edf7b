"""CSV and its kin.

Polars scans them fast, but misreads a ragged row or a stray quote in silence. So one pass first
checks the shape of every line, and a file that needs it is rewritten by the `csv` module.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, islice

import polars as pl

from evalreport.errors import InputError
from evalreport.read.sources.content import Content, as_utf8, for_polars, opened, size
from evalreport.read.sources.dialects import SEPARATORS, Dialect, dialects
from evalreport.read.sources.header import HEAD_ROWS, find_header
from evalreport.read.sources.part import LINE, Part, Request, field
from evalreport.results.numbers import plural

_LONGEST_CELL = 2**30
# A pattern that counts more fields than this is too large to compile well.
_MOST_REPEATS = 600
_HEAD_CHARACTERS = 1_000_000
_FEWEST_HEAD_ROWS = 12


@dataclass(frozen=True)
class _Layout:
    dialect: Dialect
    header: list[str]  # One name for each field of a data row.
    written: list[str]  # The header as the file has it.
    start: int  # The number of lines before the first data row.


def delimited_part(content: Content, name: str, request: Request) -> Part:
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    content = as_utf8(content, name, request)
    layout = _layout(content, name, request)
    _check_end(content, name, request)
    skipped = _lines_to_skip(content, layout)

    def scan(positions: Sequence[int]) -> pl.LazyFrame:
        fields = [field(i) for i in positions]
        if skipped is None:
            tidy = _rewritten(content, layout, positions, name, request)
            return _scan(tidy, [LINE, *fields], Dialect(), 0).cast({LINE: pl.UInt32})
        every = [field(i) for i in range(len(layout.header))]
        frame = _scan(content, every, layout.dialect, layout.start).select(fields)
        frame = frame.with_row_index(LINE, layout.start + 1)
        return frame.filter(~pl.col(LINE).is_in(skipped)) if skipped else frame

    return Part(name, layout.header, scan, "line")


def _scan(content: Content, names: list[str], dialect: Dialect, start: int) -> pl.LazyFrame:
    return pl.scan_csv(
        for_polars(content),
        has_header=False,
        schema=dict.fromkeys(names, pl.String),
        separator=dialect.separator,
        quote_char=dialect.quote,
        skip_lines=start,
        missing_columns="insert",
        raise_if_empty=False,
        glob=False,
    )


def _lines(content: Content) -> io.TextIOWrapper:
    return io.TextIOWrapper(opened(content), "utf-8-sig", newline="")


def _head(content: Content) -> list[str]:
    """The lines in which the header is sought. Of very long ones, a few show the layout."""
    with _lines(content) as stream:
        head = stream.readlines(_HEAD_CHARACTERS)[:HEAD_ROWS]
        return [*head, *islice(stream, max(_FEWEST_HEAD_ROWS - len(head), 0))]


def _layout(content: Content, name: str, request: Request) -> _Layout:
    head = _head(content)
    if not any(line.strip() for line in head):
        raise InputError(f"{name} is empty: it has no header and no rows", request.key)
    best = -1.0
    for candidate in dialects(request):
        parsed = list(candidate.records(iter(head)))
        position, fit = find_header([row for _, row in parsed], request.columns)
        if fit > best and (candidate.separator != " " or fit == 1 or not best):
            best, dialect, records, at = fit, candidate, parsed, position
        if fit == 1:
            break
    separator = dialect.separator
    if separator != "," and best:
        request.log.say(f"Fields are separated by {SEPARATORS.get(separator, separator)}.")
    if at:
        request.log.say(f"The header is on line {records[at][0]}; the lines above it were skipped.")
    start, written = records[at][0], [cell.strip() for cell in records[at][1]]
    rows = [row for _, row in records[at + 1 :] if not _blank(row)]
    return _Layout(dialect, _full_header(written, rows, head[start:], separator), written, start)


def _full_header(
    written: list[str], rows: list[list[str]], lines: list[str], separator: str
) -> list[str]:
    """The header with a blank name for R's row names or for a separator that ends each row."""
    widths = Counter(map(len, rows))
    width = widths.most_common(1)[0][0] if rows else len(written)
    if width < len(written) and not any(written[width:]):
        return written[:width]
    if width <= len(written) or len(written) in widths:
        return written
    if not any("".join(row[len(written) :]).strip() for row in rows):
        return written + [""] * (width - len(written))
    # Unquoted decimal commas also make every row too long, and must not pass for row names.
    whole = separator != "," or lines[0].startswith('"') or re.search(r"\.\d", "".join(lines))
    if width == len(written) + 1 and whole and len({row[0] for row in rows}) == len(rows):
        return ["", *written]
    return written


def _blank(row: list[str]) -> bool:
    return not "".join(row).strip()


def _lines_to_skip(content: Content, layout: _Layout) -> list[int] | None:
    """The blank lines and repeated headers; None unless each other line is one plain record."""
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
    lines = pl.scan_lines(
        for_polars(content), name="text", row_index_name=LINE, row_index_offset=1, glob=False
    )
    odd = (
        lines.slice(layout.start)
        .with_columns(plain=plain, skip=text.str.contains(f"{blank}|{header}"))
        .filter(~pl.col("plain") | pl.col("skip"))
        .select(LINE, harmless=pl.col("skip") & (pl.col("plain") | (text == "")))
        .collect()
    )
    return odd[LINE].to_list() if odd["harmless"].all() else None


def _rewritten(
    content: Content, layout: _Layout, positions: Sequence[int], name: str, request: Request
) -> bytes:
    """The wanted fields as plain CSV, each row led by its line number."""
    tidy = io.StringIO()
    write = csv.writer(tidy).writerow
    width, first, line = len(layout.header), layout.written[0], layout.start
    with _lines(content) as stream:
        # A quote that is never closed swallows this last blank line, which shows it up.
        lines = chain(islice(stream, layout.start, None), ["\n", "\n"])
        row: list[str] = []
        for end, row in layout.dialect.records(lines):
            begin, line = line + 1, end + layout.start
            if _blank(row) or (row[0].strip(" \ufeff") == first and _repeats(row, layout)):
                continue
            if line > begin and (len(row) < width or _swallows_rows(row, layout)):
                break
            if len(row) != width:
                raise InputError(f"{name}, line {begin}: {_ragged(row, layout)}", request.key)
            write([begin, *[row[i] for i in positions]])
    if not _blank(row):
        raise InputError(
            f"{name}, line {begin}: a quote ({layout.dialect.quote}) opens a field and is not "
            "closed in that row; close it, or export the file again if it was cut short. If the "
            "file has no quoting, set `quote: none` under `data`; if it escapes quotes, `escape`",
            request.key,
        )
    return tidy.getvalue().encode()


def _repeats(row: list[str], layout: _Layout) -> bool:
    return [cell.strip() for cell in row[1:]] == layout.written[1:]


def _swallows_rows(row: list[str], layout: _Layout) -> bool:
    """Whether each further line of a quoted cell has as many fields as a row of the table."""
    marks, separator = len(layout.header) - 1, layout.dialect.separator
    for position, cell in enumerate(row):
        lines = cell.split("\n")
        counts = [line.count(separator) for line in lines]
        if counts == [marks - position, *[marks] * (len(lines) - 2), position] and any(
            re.search(rf"(^|{re.escape(separator)})[-\d.]+{re.escape(separator)}", x) for x in lines
        ):
            return True
    return False


def _ragged(row: list[str], layout: _Layout) -> str:
    text = f"the row has {plural(len(row), 'field')}, where {len(layout.header)} are expected"
    if len(row) < len(layout.header):
        return f"{text}; complete or remove it, or export the file again if it was cut short"
    return (
        f"{text}; put quotes around any value that holds `{layout.dialect.separator}`, or set "
        "`quote` or `escape` under `data` if the file marks such values in another way"
    )


def _check_end(content: Content, name: str, request: Request) -> None:
    """A file cut short in its last field has the right shape, but no final line end."""
    with opened(content) as stream:
        stream.seek(max(size(content) - 4096, 0))
        tail = stream.read()
    if tail.endswith(b"\n"):
        return
    if re.search(rb"\d\.$", tail) and not re.search(rb"\d\.\r?\n", tail):
        with opened(content) as stream:
            last = sum(1 for _ in stream)
        raise InputError(
            f"{name}, line {last}: the file ends in the middle of a number, so it was probably "
            "cut short; export it again",
            request.key,
        )
    request.log.say(f"The last line of {name} has no line end, as in a file that was cut short.")
