"""URLs, which Polars fetches with the credentials that it finds."""

import re
from dataclasses import replace
from urllib.parse import urlsplit

import polars as pl

from evalreport.errors import InputError
from evalreport.read.sources.delimited import delimited_part
from evalreport.read.sources.files import kind_by_name
from evalreport.read.sources.part import Part, Request, reading, typed_part, without_secrets


def is_url(given: str) -> bool:
    return bool(re.match(r"[a-z][a-z0-9+]+://", given))


def remote_parts(url: str, request: Request) -> list[Part]:
    """The name tells the format. Without a known ending, it is taken for a folder of Parquet."""
    try:
        address = urlsplit(url)
    except ValueError:
        raise InputError(f"`{without_secrets(url)}` is not a valid URL", request.key) from None
    name = without_secrets(url).partition("?")[0]
    if address.scheme == "file":
        name = address.path.rstrip("/").rpartition("/")[2]
    if address.scheme.startswith(("postgres", "mysql", "sqlite", "mssql", "oracle")):
        raise InputError("give a database as `data: {uri: ..., query: ...}`", request.key)
    kind, glob = kind_by_name(address.path), not address.scheme.startswith("http")
    with reading(name, request.key):
        if kind == "workbook":
            raise InputError(f"{name} is a workbook; download it and give its path", request.key)
        if kind == "delimited":
            lines = pl.scan_lines(url, name="text", include_file_paths="file", glob=glob).collect()
            files = lines.partition_by("file") or [lines]
            texts = (f"{file['text'].str.join(chr(10)).item()}\n".encode() for file in files)
            parts = [delimited_part(text, name, request) for text in texts]
            if len(parts) == 1:
                return parts
            return [replace(part, name=f"{name} (file {i})") for i, part in enumerate(parts, 1)]
        if kind == "json":
            return [typed_part(name, pl.scan_ndjson(url, infer_schema_length=None), "record")]
        scan = pl.scan_ipc if kind == "arrow" else pl.scan_parquet
        inside = scan(url, glob=glob, hive_partitioning=False)
        if not glob:
            return [typed_part(name, inside)]
        # Partition columns stay text, or `1.1` and `1.10` would merge.
        own, every = inside.collect_schema(), scan(url, hive_partitioning=True).collect_schema()
        folders = {column: pl.String() for column in every if column not in own}
        frame = scan(url, hive_partitioning=True, hive_schema=folders) if folders else inside
        return [typed_part(name, frame)]
