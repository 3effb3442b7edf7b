"""Keep frames in memory while they fit a budget, and in a private temporary folder after that."""

import tempfile
import threading
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count, pairwise
from pathlib import Path
from typing import BinaryIO

import polars as pl

from evalreport.errors import InputError


class _File:
    """A spilled file, which is removed when nothing refers to it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        weakref.finalize(self, path.unlink, missing_ok=True)


class Partition:
    """One frame, which a query can scan."""

    def __init__(self, kept: pl.DataFrame | _File) -> None:
        self._kept = kept

    def scan(self) -> pl.LazyFrame:
        if isinstance(self._kept, pl.DataFrame):
            return self._kept.lazy()
        # In one piece, as it was in memory, so that its sums have the same bits.
        scan = pl.scan_ipc(self._kept.path, glob=False)
        return scan.map_batches(
            pl.DataFrame.rechunk, projection_pushdown=True, validate_output_schema=False
        )


class Pieces:
    """A frame that is read back piece by piece. `cuts` are rows in memory, and bytes on disk."""

    def __init__(self, kept: pl.DataFrame | _File, cuts: Sequence[int]) -> None:
        self._kept, self._cuts = kept, cuts

    def piece(self, number: int) -> pl.DataFrame:
        start, stop = self._cuts[number], self._cuts[number + 1]
        if isinstance(self._kept, pl.DataFrame):
            return self._kept.slice(start, stop - start)
        with self._kept.path.open("rb") as file:
            file.seek(start)
            return pl.read_ipc_stream(file.read(stop - start))


class Store:
    """The folder is made when it is first needed, and only its owner can read it."""

    def __init__(self, budget: float) -> None:
        self._free = budget
        self._lock = threading.RLock()
        self._folder: tempfile.TemporaryDirectory[str] | None = None
        self._names = count()

    def keep(self, frame: pl.DataFrame) -> Partition:
        if self._hold(frame):
            return Partition(frame)
        with self._spilling() as (file, stream):
            frame.write_ipc(stream, record_batch_size=max(frame.height, 1))
        return Partition(file)

    def keep_pieces(self, frame: pl.DataFrame, cuts: Sequence[int]) -> Pieces:
        if self._hold(frame):
            return Pieces(frame, cuts)
        offsets = [0]
        with self._spilling() as (file, stream):
            for start, stop in pairwise(cuts):
                stream.write(frame.slice(start, stop - start).write_ipc_stream(None).getbuffer())
                offsets.append(stream.tell())
        return Pieces(file, offsets)

    def close(self) -> None:
        if self._folder:
            self._folder.cleanup()

    def _hold(self, frame: pl.DataFrame) -> bool:
        """Count the frame against the budget for as long as it lives, if it fits."""
        size = frame.estimated_size()
        with self._lock:
            if size > self._free:
                return False
            self._free -= size
        weakref.finalize(frame, self._release, size)
        return True

    def _release(self, size: float) -> None:
        with self._lock:
            self._free += size

    @contextmanager
    def _spilling(self) -> Iterator[tuple[_File, BinaryIO]]:
        try:
            with self._lock:
                if self._folder is None:
                    self._folder = tempfile.TemporaryDirectory(prefix="evalreport-")
                file = _File(Path(self._folder.name, f"{next(self._names)}.arrow"))
            with file.path.open("wb") as stream:
                yield file, stream
        except OSError as error:
            raise InputError(
                f"rows that do not fit the memory limit could not be written to "
                f"{tempfile.gettempdir()}: {error.strerror or error}. Make room there, set TMPDIR "
                "to a folder on a larger disk, or raise `memory_limit`"
            ) from None
