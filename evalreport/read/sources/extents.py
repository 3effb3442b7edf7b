"""How far a sheet's cells reach.

The workbook reader allots memory to the whole rectangle around them, and aborts the process if
there is too little. So one stray cell has to be found before the sheet is opened.
"""

import re
import struct
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from posixpath import join, normpath
from xml.etree import ElementTree
from xml.parsers import expat

import polars as pl

from evalreport.errors import InputError
from evalreport.read.sources.content import BLOCK
from evalreport.read.sources.header import loose
from evalreport.read.sources.part import Request

# A sheet may span this many cells, or more if at least one in `_SPARSEST` of them is filled.
_MOST_CELLS = 10_000_000
_SPARSEST = 20
# A cell that has content, and so a tag that does not close itself.
_CELL = r"""<(?:\w+:)?c\s(?:[^>]*\s)?r=["'][A-Z]{1,3}\d{1,9}["'](?:[^>]*[^/>])?>"""


@dataclass
class _Extent:
    rows: int = 0
    columns: int = 0
    cells: int = 0  # Of those that are filled.

    def reach(self, row: int, column: int, cells: int) -> None:
        self.rows, self.columns = max(self.rows, row), max(self.columns, column)
        self.cells += cells


def refuse_stray_cells(book: zipfile.ZipFile, name: str, request: Request) -> None:
    """Check the sheets that will be opened. Only in `.xlsx` are the others left closed."""
    for title, extent in _extents(book, request.source.sheet):
        if extent.rows * extent.columns > max(_MOST_CELLS, _SPARSEST * extent.cells):
            raise InputError(
                f"{name}: the sheet `{title}` reaches row {extent.rows:,} and column "
                f"{_letters(extent.columns)}, and is mostly empty, which is over the limit of "
                f"{_MOST_CELLS:,} cells; delete the stray cells (Ctrl+End leads there), or copy "
                "the table to a new workbook",
                request.key,
            )


def _extents(book: zipfile.ZipFile, chosen: str | None) -> Iterator[tuple[str, _Extent]]:
    names = book.namelist()
    if "content.xml" in names:
        yield from _open_document(book).items()
    for member in names:
        if re.fullmatch(r"xl/worksheets/[^/]+\.bin", member):
            yield member, _binary(book, member)
    for title, member in _xml_sheets(book).items():
        if member in names and (chosen is None or loose(title) == loose(chosen)):
            yield title, _xml(book, member)


def _xml_sheets(book: zipfile.ZipFile) -> dict[str, str]:
    """The member that holds each sheet of an `.xlsx` file."""
    if not {"xl/workbook.xml", "xl/_rels/workbook.xml.rels"} <= set(book.namelist()):
        return {}
    links = ElementTree.fromstring(book.read("xl/_rels/workbook.xml.rels"))
    targets = {link.get("Id"): normpath(join("/xl", link.get("Target", ""))) for link in links}
    return {
        sheet.get("name", ""): targets.get(link, "").lstrip("/")
        for sheet in ElementTree.fromstring(book.read("xl/workbook.xml")).iterfind(".//{*}sheet")
        for attribute, link in sheet.items()
        if attribute.endswith("}id")
    }


def _xml(book: zipfile.ZipFile, member: str) -> _Extent:
    extent, rest = _Extent(), b""
    with book.open(member) as stream:
        while block := stream.read(16 * BLOCK):
            text, mark, tail = (rest + block).rpartition(b"<")
            rest = mark + tail
            tags = pl.Series([text.decode(errors="replace")]).str.extract_all(_CELL)[0]
            if len(tags):
                places = tags.str.extract_groups(r"""\sr=["']([A-Z]+)(\d+)""").struct.unnest()
                column = max(map(_number, places["1"].unique()))
                extent.reach(places["2"].cast(pl.Int64).to_numpy().max(), column, len(tags))
    return extent


def _binary(book: zipfile.ZipFile, member: str) -> _Extent:
    """An `.xlsb` sheet begins with its dimensions, and spends at least 10 bytes on a cell."""
    with book.open(member) as stream:
        record = re.search(rb"\x94\x01\x10(.{16})", stream.read(4096), re.DOTALL)
    _, row, _, column = struct.unpack("<4I", record[1] if record else bytes(16))
    return _Extent(row + 1, column + 1, book.getinfo(member).file_size // 10)


def _open_document(book: zipfile.ZipFile) -> dict[str, _Extent]:
    """OpenDocument has no addresses: rows and cells follow each other, and may be repeated."""
    extents: dict[str, _Extent] = {}
    extent, row, column = _Extent(), 0, 0

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal extent, row, column
        if tag == "table:table":
            extent, row = extents.setdefault(attributes.get("table:name", ""), _Extent()), 0
        elif tag == "table:table-row":
            row, column = row + int(attributes.get("table:number-rows-repeated", 1)), 0
        elif tag in ("table:table-cell", "table:covered-table-cell"):
            column += int(attributes.get("table:number-columns-repeated", 1))
            if "office:value-type" in attributes:
                extent.reach(row, column, 1)

    parser = expat.ParserCreate()
    parser.StartElementHandler = start
    with book.open("content.xml") as stream:
        parser.ParseFile(stream)
    return extents


def _number(letters: str) -> int:
    return _number(letters[:-1]) * 26 + ord(letters[-1]) - ord("A") + 1 if letters else 0


def _letters(number: int) -> str:
    return _letters((number - 1) // 26) + chr(ord("A") + (number - 1) % 26) if number else ""
