"""Keep frames in memory while the budget allows, and on disk after that.

A frame comes back from the disk just as it was, so that its sums have the same bits.
"""

import os
from collections.abc import Sequence
from itertools import pairwise

import polars as pl

from evalreport.engine.budget import Budget
from evalreport.engine.scratch import Folder, Scratch


class _Spilled:
    """A frame's file, and what the file does not record."""

    def __init__(self, frame: pl.DataFrame, folder: Folder) -> None:
        self.file, self.height = Scratch(folder), frame.height
        # Categories keep their codes for only as long as some column has their type.
        self._empty = frame.clear()
        # Polars groups a column in another way if it knows it to be sorted.
        self._descending = {
            name: flags["SORTED_DESC"]
            for name, flags in frame.flags.items()
            if flags["SORTED_ASC"] or flags["SORTED_DESC"]
        }

    def restored(self, frame: pl.DataFrame) -> pl.DataFrame:
        frame = frame.rechunk()
        for name, descending in self._descending.items():
            if name in frame:
                column = frame[name].set_sorted(descending=descending)
                frame.replace_column(frame.get_column_index(name), column)
        return frame


class Partition:
    """One frame, which a query can scan.

    All queries share one scan, so that a query that names it several times reads its file once.
    """

    def __init__(self, kept: pl.DataFrame | _Spilled) -> None:
        self.height = kept.height
        if isinstance(kept, pl.DataFrame):
            self._scan = kept.lazy()
        else:
            # Through `restored` the query refers to the file, which therefore outlives it.
            self._scan = pl.scan_ipc(os.fspath(kept.file), glob=False).map_batches(
                kept.restored, projection_pushdown=True, validate_output_schema=False
            )

    def scan(self) -> pl.LazyFrame:
        return self._scan


class Pieces:
    """A frame that is read back piece by piece. `cuts` are rows in memory, and bytes on disk."""

    def __init__(self, kept: pl.DataFrame | _Spilled, cuts: Sequence[int]) -> None:
        self._kept, self._cuts = kept, cuts

    def piece(self, number: int) -> pl.DataFrame:
        start, stop = self._cuts[number], self._cuts[number + 1]
        if isinstance(self._kept, pl.DataFrame):
            return self._kept.slice(start, stop - start)
        return self._kept.restored(pl.read_ipc_stream(self._kept.file.read(start, stop)))


class Store:
    """`memory_limit` is in bytes. Without one, it is a share of what is free."""

    def __init__(self, memory_limit: int | None = None) -> None:
        self.budget = Budget(memory_limit)
        self.folder = Folder(self.budget)

    def keep(self, frame: pl.DataFrame) -> Partition:
        frame = frame.rechunk()
        self.budget.note_partition(int(frame.estimated_size()))
        if self._stays(frame):
            return Partition(frame)
        spilled = _Spilled(frame, self.folder)
        with spilled.file.appending() as stream:
            frame.write_ipc(stream, record_batch_size=frame.height)
        return Partition(spilled)

    def keep_pieces(self, frame: pl.DataFrame, cuts: Sequence[int]) -> Pieces:
        if self._stays(frame):
            return Pieces(frame, cuts)
        spilled, offsets = _Spilled(frame, self.folder), [0]
        with spilled.file.appending() as stream:
            for start, stop in pairwise(cuts):
                stream.write(frame.slice(start, stop - start).write_ipc_stream(None).getbuffer())
                offsets.append(stream.tell())
        return Pieces(spilled, offsets)

    def _stays(self, frame: pl.DataFrame) -> bool:
        """Python's objects cannot be written, and their owner holds them anyway."""
        if frame.is_empty() or self.budget.may_keep(int(frame.estimated_size())):
            return True
        return pl.Object in frame.dtypes
