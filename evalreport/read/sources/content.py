"""A file's bytes, wherever they are kept, and in the one form of text that Polars scans."""

import codecs
import io
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from evalreport.engine.scratch import Scratch
from evalreport.errors import InputError
from evalreport.read.sources.part import Request
from evalreport.text import encoding_of

BLOCK = 1 << 18
LINES_BLOCK = 1 << 22
"""About how many bytes of text are parsed at a time."""
_MOST_IN_MEMORY = 1 << 25
_ENCODING_SAMPLE = 1 << 22

Span = tuple[int, int]
# A file stays on disk unless it has to be changed.
Content = Path | Scratch | bytes


def opened(content: Content) -> BinaryIO:
    return io.BytesIO(content) if isinstance(content, bytes) else Path(content).open("rb")


def beginning(content: Content, size: int = 4096) -> bytes:
    with opened(content) as stream:
        return stream.read(size)


def whole(content: Content) -> bytes:
    return content if isinstance(content, bytes) else Path(content).read_bytes()


def size(content: Content) -> int:
    return len(content) if isinstance(content, bytes) else Path(content).stat().st_size


def piece(content: Content, start: int, stop: int) -> bytes:
    with opened(content) as stream:
        stream.seek(start)
        return stream.read(stop - start)


def spans_of_lines(content: Content, start: int) -> list[Span]:
    """The bytes from `start` on, in blocks of whole lines."""
    spans, end = [], size(content)
    with opened(content) as stream:
        while start < end:
            stop = min(stream.seek(start + LINES_BLOCK) + len(stream.readline()), end)
            spans.append((start, stop))
            start = stop
    return spans


def for_polars(content: Content) -> str | bytes:
    """What to give to a scan.

    Polars maps a path into memory, and the process dies of SIGBUS if the file is then cut. It
    reads a `file:` URL in the ordinary way. Windows lets nobody cut a mapped file.
    """
    if isinstance(content, bytes):
        return content
    return os.fspath(content) if os.name == "nt" else Path(content).resolve().as_uri()


def spooled(blocks: Iterator[bytes], request: Request) -> Content:
    """The blocks in memory, or in a temporary file if they are many or memory is short."""
    first = bytearray()
    for block in blocks:
        first += block
        if len(first) > _MOST_IN_MEMORY or not request.store.budget.may_keep(len(block)):
            scratch = Scratch(request.store.folder)
            scratch.append(first)
            for rest in blocks:
                scratch.append(rest)
            return scratch
    return bytes(first)


def as_utf8(content: Content, name: str, request: Request) -> Content:
    """The content as UTF-8 whose lines end in LF or CRLF."""
    encoding, key = request.source.encoding, (*request.key, "encoding")
    if encoding is None and _scannable(content):
        return content
    encoding = encoding or encoding_of(_telling_bytes(content))

    def blocks() -> Iterator[bytes]:
        line = 1
        with opened(content) as raw, io.TextIOWrapper(raw, _codec(encoding, content)) as stream:
            text = stream.read(BLOCK).removeprefix("\ufeff")
            while text:
                line += text.partition("\0")[0].count("\n")
                if "\0" in text:
                    raise InputError(
                        f"{name}, line {line}: a NUL character; the file is damaged, or not a "
                        "table in a known format, or needs `encoding` under `data`",
                        key,
                    )
                yield text.encode()
                text = stream.read(BLOCK)

    try:
        converted = spooled(blocks(), request)
    except LookupError:
        raise InputError(f"there is no encoding `{encoding}`; try `cp1252`", key) from None
    except UnicodeError:
        raise InputError(
            f"{name} is not a table in a known format, or not text in `{encoding}`; "
            "if it is text, set `encoding` under `data`",
            key,
        ) from None
    if encoding.lower() not in ("ascii", "utf-8", "utf-8-sig"):
        request.log.say(f"The text was read as {encoding}; `encoding` under `data` changes that.")
    return converted


def _telling_bytes(content: Content) -> bytes:
    """The beginning, and later lines that are not ASCII, since the first accent may come late."""
    with opened(content) as stream:
        sample = bytearray(stream.read(_ENCODING_SAMPLE))
        if b"\0" in sample:  # UTF-16 or UTF-32, which cannot be cut into lines as bytes.
            return bytes(sample)
        sample += stream.readline(BLOCK)
        while len(sample) < 2 * _ENCODING_SAMPLE and (block := stream.read(BLOCK)):
            block += stream.readline(BLOCK)
            if not block.isascii():
                sample += b"".join(line for line in block.splitlines(True) if not line.isascii())
    return bytes(sample)


def _codec(encoding: str, content: Content) -> str:
    """Python's decoders of streams refuse UTF-16 and UTF-32 without a byte-order mark."""
    codec = codecs.lookup(encoding).name
    marks = codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE
    if codec in ("utf-16", "utf-32") and not beginning(content).startswith(marks):
        return f"{codec}-le"
    return codec


def _scannable(content: Content) -> bool:
    """Whether Polars can take the file as it is."""
    if re.search(rb"\r[^\n]", beginning(content, 1 << 16)):
        return False
    decoder = codecs.getincrementaldecoder("utf-8")()
    with opened(content) as stream:
        try:
            while block := stream.read(BLOCK):
                if "\0" in decoder.decode(block):
                    return False
            decoder.decode(b"", final=True)
        except UnicodeDecodeError:
            return False
    return True
