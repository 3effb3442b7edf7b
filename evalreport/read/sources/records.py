"""JSON and JSON Lines."""

import json
import re
from contextlib import suppress
from typing import Any

import polars as pl

from evalreport.errors import InputError
from evalreport.read.sources.content import Content, as_utf8, beginning, whole
from evalreport.read.sources.frames import objects_part
from evalreport.read.sources.part import Part, Request, typed_part

_WHITESPACE = re.compile(r"\s*")


def json_part(content: Content, name: str, request: Request) -> Part:
    content = as_utf8(content, name, request)
    if re.match(rb"\{[^\n]*\}\r?\n\{", beginning(content, 1 << 20)):
        # Polars refuses mixed types and Python's NaN, and cannot name the line of a fault.
        with suppress(pl.exceptions.PolarsError):
            frame = pl.read_ndjson(whole(content), infer_schema_length=None)
            return typed_part(name, frame.lazy(), "record")
    values = _values(whole(content).decode("utf-8-sig"), name, request)
    records = _records(values[0], request) if len(values) == 1 else values
    if not records:
        raise InputError(f"{name} has no rows of data", request.key)
    for number, record in enumerate(records, 1):
        if not isinstance(record, dict):
            raise InputError(
                f"{name}, record {number}: each row must be an object, such as "
                '`{"outcome": 1, "score": 0.8}`',
                request.key,
            )
    header = list({str(key): None for record in records for key in record})
    return objects_part(name, header, lambda i: [r.get(header[i]) for r in records], "record")


def _values(text: str, name: str, request: Request) -> list[Any]:
    """The JSON values in the text, one after another."""
    decoder = json.JSONDecoder(parse_constant=lambda word: None if word == "NaN" else float(word))
    values, start, end = [], 0, 0
    try:
        while (gap := _WHITESPACE.match(text, end)) and (start := gap.end()) < len(text):
            value, end = decoder.raw_decode(text, start)
            values.append(value)
    except (ValueError, RecursionError) as error:
        # In JSON Lines, a record that was cut short shows only on the next line.
        at = start if values else getattr(error, "pos", start)
        line = text.count("\n", 0, min(at, len(text.rstrip()))) + 1
        cause = getattr(error, "msg", "it is nested too deeply, or a number is too long")
        raise InputError(
            f"{name}, line {line}: this is not valid JSON ({cause}); correct it, or export the "
            "file again if it was cut short",
            request.key,
        ) from None
    return values


def _records(document: Any, request: Request) -> list[Any]:
    """The rows of a list of records, of pandas' other layouts, or of a list inside an object."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    values = list(document.values())
    columns, data = document.get("columns"), document.get("data")
    if isinstance(columns, list) and isinstance(data, list) and _all(data, list):
        names = list(map(str, columns))
        if len(set(names)) == len(names) and all(len(row) == len(names) for row in data):
            return [dict(zip(names, row, strict=True)) for row in data]
        return data
    inner = [value for value in values if isinstance(value, list) and _all(value, dict)]
    if len(inner) == 1:
        return inner[0]
    if _all(values, list) and len(set(map(len, values))) == 1:
        return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
    if not _all(values, dict):
        return [document]
    if any(column.name in values[0] for column in request.columns):
        return values
    index = {label: None for column in values for label in column}
    return [{key: column.get(label) for key, column in document.items()} for label in index]


def _all(values: list[Any], kind: type) -> bool:
    return bool(values) and all(isinstance(value, kind) for value in values)
