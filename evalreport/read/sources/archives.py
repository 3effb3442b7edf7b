"""Compressed files, unpacked a block at a time and never past a limit."""

import bz2
import gzip
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from io import BufferedIOBase
from typing import IO

from evalreport.errors import InputError
from evalreport.read.sources.content import BLOCK, Content, beginning, opened, size, spooled
from evalreport.read.sources.part import Request

ZIP = b"PK\x03\x04"
DAMAGE = (EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, gzip.BadGzipFile)
# Tables of predictions shrink 3 to 20 times. A file may unpack to the larger of these two.
_MOST_BYTES = 250_000_000
_MOST_TIMES = 50


def unpacked(content: Content, name: str, request: Request) -> tuple[Content, str]:
    """What is inside a gzip, bzip2 or xz file, or a zip of one file, and the name that it has."""
    start = beginning(content)
    most = max(_MOST_BYTES, _MOST_TIMES * size(content))

    def refuse_past_limit(total: int) -> None:
        if total > most:
            raise InputError(
                f"{name} unpacks to more than {most / 1e6:,.0f} MB, the limit for a file of its "
                "size; unpack it first, or save the table as Parquet",
                request.key,
            )

    def blocks(stream: BufferedIOBase | IO[bytes]) -> Iterator[bytes]:
        with stream:
            while block := stream.read(BLOCK):
                refuse_past_limit(stream.tell())
                yield block

    try:
        with opened(content) as packed:
            if start.startswith(b"\x1f\x8b"):
                return spooled(blocks(gzip.GzipFile(fileobj=packed)), request), name
            if re.match(rb"BZh\d1AY", start):
                return spooled(blocks(bz2.BZ2File(packed)), request), name
            if start.startswith(b"\xfd7zXZ"):
                return spooled(blocks(lzma.LZMAFile(packed)), request), name
            if start.startswith(ZIP):
                archive = zipfile.ZipFile(packed)
                refuse_past_limit(sum(member.file_size for member in archive.infolist()))
                names = members(archive)
                if len(names) == 1 and not names[0].endswith(".npy"):
                    return spooled(blocks(archive.open(names[0])), request), names[0]
    except DAMAGE:
        raise damaged(name, request) from None
    return content, name


def members(archive: zipfile.ZipFile) -> list[str]:
    return [name for name in archive.namelist() if not re.search(r"^__MACOSX|/$", name)]


def damaged(name: str, request: Request) -> InputError:
    return InputError(
        f"cannot unpack {name}: it is damaged, locked or cut short; copy it again", request.key
    )
