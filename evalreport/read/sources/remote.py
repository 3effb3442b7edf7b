"""URLs, which Polars fetches with the credentials that it finds."""

import re
from collections.abc import Iterator
from urllib.parse import urlsplit

import polars as pl

from evalreport.errors import InputError
from evalreport.read.sources.content import Content, spooled
from evalreport.read.sources.files import File, find_files
from evalreport.read.sources.formats import kind_by_name, refuse_unread
from evalreport.read.sources.part import Part, Request, public_url, reading, typed_part
from evalreport.read.sources.stores import Bucket


def is_url(given: str) -> bool:
    return bool(re.match(r"[a-z][a-z0-9+]+://", given))


def remote_files(url: str, request: Request, listings: dict[str, list[str]]) -> list[File]:
    """A web address is one file. A bucket is listed as a folder is."""
    try:
        scheme = urlsplit(url).scheme
    except ValueError:
        raise InputError(f"`{url}` is not a valid URL", request.key) from None
    if scheme.startswith(("postgres", "mysql", "sqlite", "mssql", "oracle")):
        raise InputError("give a database as `data: {uri: ..., query: ...}`", request.key)
    name = public_url(url)
    if scheme in ("http", "https", "hf"):
        return [File(url, name, {})]
    with reading(name, request.key):
        return find_files(url, Bucket(url, listings), request.key)


def is_text(file: File) -> bool:
    return kind_by_name(file.name) in ("delimited", "json")


def _is_pattern(file: File) -> bool:
    """Hugging Face is no bucket, so its patterns are left to Polars."""
    return file.address.startswith("hf:")


def downloaded(file: File, request: Request) -> Content:
    """A file of text, fetched once. Polars unpacks it on the way."""

    def blocks() -> Iterator[bytes]:
        for lines in pl.scan_lines(file.address, glob=_is_pattern(file)).collect_batches():
            yield lines.to_series().str.join("\n").item().encode() + b"\n"

    return spooled(blocks(), request)


def columnar_part(file: File, request: Request) -> Part:
    """Only the wanted columns are fetched. Without a known ending, a file is taken for Parquet."""
    refuse_unread(file.name, b"", request.key)
    kind = kind_by_name(file.name) or "parquet"
    if kind not in ("parquet", "arrow"):
        raise InputError(
            f"{file.name} can only be read from a disk; download it and give its path", request.key
        )
    scan = pl.scan_ipc if kind == "arrow" else pl.scan_parquet
    return typed_part(
        file.name, scan(file.address, glob=_is_pattern(file), hive_partitioning=False)
    )
