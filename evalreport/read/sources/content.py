"""A file's bytes: unpacked, and in the one form of text that Polars scans."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import zipfile
import zlib
from pathlib import Path
from typing import BinaryIO

from evalreport.errors import InputError
from evalreport.read.sources.part import Request
from evalreport.text import decode, encoding_of

# A file stays on disk unless it has to be changed.
Content = Path | bytes

_BLOCK = 1 << 18


def opened(content: Content) -> BinaryIO:
    return content.open("rb") if isinstance(content, Path) else io.BytesIO(content)


def beginning(content: Content, size: int = 4096) -> bytes:
    with opened(content) as stream:
        return stream.read(size)


def whole(content: Content) -> bytes:
    return content.read_bytes() if isinstance(content, Path) else content


def unpacked(content: Content, name: str, request: Request) -> Content:
    """What is inside a gzip, bzip2 or xz file, or a zip of one file."""
    start = beginning(content)
    try:
        if start.startswith(b"\x1f\x8b"):
            return gzip.decompress(whole(content))
        if re.match(rb"BZh\d1AY", start):
            return bz2.decompress(whole(content))
        if start.startswith(b"\xfd7zXZ"):
            return lzma.decompress(whole(content))
        if start.startswith(b"PK\x03\x04"):
            with opened(content) as stream, zipfile.ZipFile(stream) as archive:
                members = [m for m in archive.namelist() if not re.search(r"^__MACOSX|/$", m)]
                return archive.read(members[0]) if len(members) == 1 else content
    except (EOFError, ValueError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile):
        raise InputError(
            f"cannot unpack {name}: it is damaged, locked or cut short; copy it again", request.key
        ) from None
    return content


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
            while block := stream.read(_BLOCK):
                if "\0" in decoder.decode(block):
                    return False
            decoder.decode(b"", final=True)
        except UnicodeDecodeError:
            return False
    return True
