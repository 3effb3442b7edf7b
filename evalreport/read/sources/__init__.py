"""Open a source of any kind as parts with a header and a lazy scan."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from evalreport.errors import InputError
from evalreport.read.sources.content import Content, beginning, unpacked
from evalreport.read.sources.delimited import delimited_part
from evalreport.read.sources.files import File, find_files
from evalreport.read.sources.part import Part, Request, field, reading, typed_part


def open_source(request: Request, base: Path) -> list[Part]:
    parts: list[Part] = []
    for given in request.source.path:
        with reading(given, request.key):
            files = find_files(given, base, request.key)
        for file in files:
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
    return delimited_part(content, name, request)


def _with_partition(part: Part, partition: dict[str, str | None]) -> Part:
    """Add the columns that the file's folders name. They stay text: `1.1` is not `1.10`."""
    extra = {column: value for column, value in partition.items() if column not in part.header}
    values = dict(enumerate(extra.values(), len(part.header)))

    def scan(positions: Sequence[int]) -> pl.LazyFrame:
        return part.scan([i for i in positions if i not in values]).with_columns(
            pl.lit(values[i], pl.String).alias(field(i)) for i in positions if i in values
        )

    return replace(part, header=[*part.header, *extra], scan=scan) if extra else part
