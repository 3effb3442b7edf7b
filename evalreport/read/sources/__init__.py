"""Open a source of any kind as parts with a header and a lazy scan."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from evalreport.errors import InputError
from evalreport.read.sources.content import Content, beginning, opened, unpacked
from evalreport.read.sources.database import query_part
from evalreport.read.sources.delimited import delimited_part
from evalreport.read.sources.files import File, find_files, kind_by_name
from evalreport.read.sources.part import Part, Request, field, reading, typed_part
from evalreport.read.sources.records import json_part
from evalreport.read.sources.remote import is_url, remote_parts


def open_source(request: Request, base: Path) -> list[Part]:
    """The parts of a source, in the order given. Paths are relative to `base`."""
    if request.source.uri:
        return [query_part(request, base)]
    parts: list[Part] = []
    for given in request.source.path:
        if is_url(given):
            parts += remote_parts(given, request)
            continue
        with reading(given, request.key):
            files = find_files(given, base, request.key)
        earlier = {part.file for part in parts}
        for file in files:
            if file.path in earlier:
                raise InputError(f"{file.name} is given twice, which doubles its rows", request.key)
            with reading(file.name, request.key):
                parts.append(_file_part(file, request))
    return parts


def _file_part(file: File, request: Request) -> Part:
    inside = [column for column in request.columns if column.name not in file.partition]
    part = _content_part(file.path, file.name, replace(request, columns=inside))
    return _with_partition(replace(part, file=file.path), file.partition)


def _content_part(content: Content, name: str, request: Request) -> Part:
    content = unpacked(content, name, request)
    start = beginning(content)
    if start.startswith(b"PAR1"):
        return typed_part(name, pl.scan_parquet(content, glob=False, hive_partitioning=False))
    if start.startswith((b"ARROW1", b"\xff\xff\xff\xff")):
        return typed_part(name, _arrow(content, streamed=not start.startswith(b"ARROW1")))
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from evalreport.read.sources.workbook import workbook_part

        return workbook_part(content, name, request)
    if start.startswith(b"SQLite format 3"):
        raise InputError(
            f"{name} is a database; give `data: {{uri: sqlite:///{name}, query: SELECT ...}}`",
            request.key,
        )
    if kind_by_name(name) == "json" or re.match(rb'\s*(\[\s*)?\{\s*"', start):
        return json_part(content, name, request)
    return delimited_part(content, name, request)


def _arrow(content: Content, *, streamed: bool) -> pl.LazyFrame:
    if not streamed:
        return pl.scan_ipc(content, glob=False, hive_partitioning=False)
    with opened(content) as stream:
        return pl.read_ipc_stream(stream).lazy()


def _with_partition(part: Part, partition: dict[str, str | None]) -> Part:
    """Add the columns that the file's folders name. They stay text: `1.1` is not `1.10`."""
    extra = {column: value for column, value in partition.items() if column not in part.header}
    values = dict(enumerate(extra.values(), len(part.header)))

    def scan(positions: Sequence[int]) -> pl.LazyFrame:
        return part.scan([i for i in positions if i not in values]).with_columns(
            pl.lit(values[i], pl.String).alias(field(i)) for i in positions if i in values
        )

    return replace(part, header=[*part.header, *extra], scan=scan) if extra else part
