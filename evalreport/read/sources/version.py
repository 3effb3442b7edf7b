"""Know that a file stayed the same for as long as it was read."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import polars as pl

from evalreport.errors import ConfigKey, InputError

# The kernel stamps files from a clock that moves in steps of up to this many seconds.
_TICK = 0.01


@dataclass(frozen=True)
class Version:
    """A local file, as it was when the read began."""

    path: Path
    name: str
    key: ConfigKey
    stamp: tuple[int, ...] | None

    @classmethod
    def now(cls, path: Path, name: str, key: ConfigKey) -> Self:
        version = cls(path, name, key, _stamp(path))
        # A write in the same tick as the last one would leave the stamp as it is.
        if 0 <= time.time() - path.stat().st_ctime < _TICK:
            time.sleep(_TICK)
        return version

    def check(self) -> None:
        if _stamp(self.path) != self.stamp:
            raise InputError(
                f"{self.name} changed while it was read; run again once it is complete", self.key
            )


def _stamp(path: Path) -> tuple[int, ...] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


@contextmanager
def unchanged(versions: Iterable[Version | None]) -> Iterator[None]:
    """Raise if a file has changed by the end. That is then the cause of any other fault."""
    try:
        yield
    except (Exception, pl.exceptions.PanicException):
        _check(versions)
        raise
    _check(versions)


def _check(versions: Iterable[Version | None]) -> None:
    for version in filter(None, versions):
        version.check()
