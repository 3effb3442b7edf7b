"""Arrow's stream format. Polars reads one only whole, so each batch is made a stream of its own."""

import struct
from collections.abc import Iterator
from typing import BinaryIO

import polars as pl

from evalreport.errors import InputError
from evalreport.read.sources.batches import typed_batches
from evalreport.read.sources.content import Content, opened, size
from evalreport.read.sources.part import Part, Request

# The numbers of the fields of a `Message` and a `DictionaryBatch` in Arrow's Message.fbs.
_HEADER_TYPE, _HEADER, _BODY_LENGTH = 1, 2, 3
_ID, _IS_DELTA = 0, 2
_DICTIONARY_BATCH = 2


def stream_part(content: Content, name: str, request: Request) -> Part:
    def batches() -> Iterator[pl.DataFrame]:
        try:
            with opened(content) as file:
                yield from map(pl.read_ipc_stream, _streams(file, size(content)))
        except (struct.error, EOFError):
            raise InputError(
                f"cannot read {name}: it is damaged or cut short; copy it again", request.key
            ) from None

    return typed_batches(name, next(batches()).schema, lambda _: batches())


def _streams(file: BinaryIO, length: int) -> Iterator[bytes]:
    """The schema alone, and then each batch with the schema and the dictionaries in force."""
    messages = _messages(file, length)
    _, schema = next(messages, (None, None))
    if schema is None:
        raise EOFError
    yield schema
    dictionaries: dict[int, bytes] = {}
    for about, message in messages:
        if about.number(_HEADER_TYPE, "<B") == _DICTIONARY_BATCH:
            header = about.table(_HEADER)
            key = header.number(_ID, "<q")
            earlier = dictionaries.get(key, b"") if header.number(_IS_DELTA, "<B") else b""
            dictionaries[key] = earlier + message
        else:
            yield b"".join([schema, *dictionaries.values(), message])


def _messages(file: BinaryIO, length: int) -> Iterator[tuple["_Table", bytes]]:
    def take(count: int) -> bytes:
        if not 0 <= count <= length - file.tell():
            raise EOFError
        return file.read(count)

    while file.tell() < length:
        prefix = take(8)
        if not (metadata := take(struct.unpack("<4xi", prefix)[0])):
            return
        about = _Table(metadata, 0)
        yield about, b"".join([prefix, metadata, take(about.number(_BODY_LENGTH, "<q"))])


class _Table:
    """The FlatBuffers table to which the offset at `pointer` leads. An absent field is 0."""

    def __init__(self, buffer: bytes, pointer: int) -> None:
        self._buffer = buffer
        self._start = pointer + self._at(pointer, "<I")

    def number(self, field: int, layout: str) -> int:
        offset = self._offset(field)
        return self._at(self._start + offset, layout) if offset else 0

    def table(self, field: int) -> "_Table":
        return _Table(self._buffer, self._start + self._offset(field))

    def _offset(self, field: int) -> int:
        offsets, entry = self._start - self._at(self._start, "<i"), 4 + 2 * field
        return self._at(offsets + entry, "<H") if entry < self._at(offsets, "<H") else 0

    def _at(self, position: int, layout: str) -> int:
        return int(struct.unpack_from(layout, self._buffer, position)[0])
