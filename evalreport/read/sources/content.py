"""A file's bytes, wherever they are kept, and in the one form of text that Polars scans."""

import codecs
import io
import os
import re
import tempfile
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from evalreport.errors import InputError
from evalreport.read.sources.part import Request
from evalreport.text import decode, encoding_of

BLOCK = 1 << 18
_MOST_IN_MEMORY = 1 << 25


class Scratch(os.PathLike[str]):
    """A private temporary file, which lasts as long as this object."""

    def __init__(self) -> None:
        descriptor, self._path = tempfile.mkstemp(prefix="evalreport-")
        os.close(descriptor)
        weakref.finalize(self, Path(self._path).unlink, missing_ok=True)

    def __fspath__(self) -> str:
        return self._path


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


def for_polars(content: Content) -> str | bytes:
    """What to give to a scan.

    Polars maps a path into memory, and the process dies of SIGBUS if the file is then cut. It
    reads a `file:` URL in the ordinary way. Windows lets nobody cut a mapped file.
    """
    if isinstance(content, bytes):
        return content
    return os.fspath(content) if os.name == "nt" else Path(content).resolve().as_uri()


def spooled(blocks: Iterator[bytes]) -> Content:
    """The blocks in memory, or in a temporary file if they are many."""
    first = bytearray()
    for block in blocks:
        first += block
        if len(first) > _MOST_IN_MEMORY:
            scratch = Scratch()
            with Path(scratch).open("wb") as stream:
                stream.write(first)
                stream.writelines(blocks)
            return scratch
    return bytes(first)


def as_utf8(content: Content, name: str, request: Request) -> Content:
    """The content as UTF-8 whose lines end in LF or CRLF."""
    encoding, key = request.source.encoding, (*request.key, "encoding")
    if encoding is None and _scannable(content):
        return content
    raw = whole(content)
    encoding = encoding or encoding_of(raw)
    try:
        text = decode(raw, encoding)
    except LookupError:
        raise InputError(f"there is no encoding `{encoding}`; try `cp1252`", key) from None
    except UnicodeError:
        raise InputError(
            f"{name} is not a table in a known format, or not text in `{encoding}`; "
            "if it is text, set `encoding` under `data`",
            key,
        ) from None
    if (at := text.find("\0")) >= 0:
        line = text.count("\n", 0, at) + 1
        raise InputError(
            f"{name}, line {line}: a NUL character; the file is damaged, or not a table in a "
            "known format, or needs `encoding` under `data`",
            key,
        )
    if encoding.lower() not in ("ascii", "utf-8", "utf-8-sig"):
        request.log.say(f"The text was read as {encoding}; `encoding` under `data` changes that.")
    # With a byte-order mark, Polars cannot take text that begins `x^` for a compressed file.
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n").encode("utf-8-sig")


def _scannable(content: Content) -> bool:
    """Whether Polars can take the file as it is, so that it need not be held in memory."""
    if re.search(rb"\r[^\n]|^x\^", beginning(content, 1 << 16)):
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
