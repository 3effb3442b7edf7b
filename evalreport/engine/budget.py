"""Divide a memory limit between the rows that are kept and the work on them.

What is used is asked of the operating system and never added up. So shared columns count once, and
whatever the caller and the allocators hold counts too. No result depends on any answer from here.
"""

import time
from functools import cached_property
from math import ceil

import polars as pl

from evalreport.engine import machine
from evalreport.engine.threads import MOST_THREADS
from evalreport.errors import InputError

KEY = ("memory_limit",)
_MB = 1_000_000
_SHARE_OF_FREE = 0.8
_LEAST_ROOM = 300 * _MB
_SHARE_FOR_WORK = 0.7
_MOST_FOR_WORK = 4000 * _MB
_LEAST_LEFT_FREE = 600 * _MB
"""The allocators hold on to so much that under a low limit no rows are kept."""
_LEAST_FOR_A_THREAD = 200 * _MB
_AMPLE_FOR_A_THREAD = 800 * _MB
_COPIES_OF_A_PARTITION = 6
_NEAR, _PAUSE = 0.4, 0.03
_ALWAYS_KEPT = 16 * _MB
"""So that a small table never touches the disk, nor waits for the operating system."""


def megabytes(size: float) -> str:
    return f"{size / _MB:,.0f} MB"


class Budget:
    """`limit` is in bytes, for the whole process. Without one, it is a share of what is free."""

    def __init__(self, limit: int | None = None) -> None:
        self._given = limit
        self._offered = 0
        self._largest_partition = 1
        self._held_at_first = 0 if limit is None else machine.resident()
        self.require_room()

    def require_room(self, more: int = 0) -> None:
        """Refuse a limit that leaves too little to work in, where a source takes `more` bytes."""
        limit, held, room = self._given, self._held_at_first, _LEAST_ROOM + more
        if limit is not None and limit < held + room:
            enough = ceil((held + room) / (50 * _MB)) * 50
            shown = megabytes(limit) if limit >= _MB else f"{limit:,} bytes"
            raise InputError(
                f"`memory_limit` is {shown}, but it covers the whole process, which holds "
                f"{megabytes(held)} already and needs {megabytes(room)} more to work in; "
                f"give at least `{enough}MB`",
                KEY,
            )

    @cached_property
    def _plan(self) -> tuple[float, float, float]:
        held, free = machine.resident(), machine.free()
        room = _SHARE_OF_FREE * free if self._given is None else min(self._given - held, free)
        room = max(room, _LEAST_ROOM)
        for_work = min(_SHARE_FOR_WORK * room, _MOST_FOR_WORK)
        for_rows = max(room - max(for_work, _LEAST_LEFT_FREE), 0)
        return held + room, for_work, held + for_rows

    @property
    def limit(self) -> float:
        return self._plan[0]

    @property
    def for_work(self) -> float:
        """The bytes that kept rows must leave free."""
        return self._plan[1]

    @property
    def _full(self) -> float:
        """What the process holds once it keeps no more rows."""
        return self._plan[2]

    def spare(self) -> float:
        """The bytes that one more thing could take now, and still leave a thread room to work."""
        return self.limit - machine.resident() - _LEAST_FOR_A_THREAD

    def may_keep(self, size: int) -> bool:
        """Whether something of this size, which is in memory now, may stay there."""
        self._offered += size
        return self._offered < _ALWAYS_KEPT or machine.resident() < self._full

    def wait_for_room(self) -> None:
        """Near the limit, pause for as long as the allocators are giving back what was freed."""
        if self._offered < _ALWAYS_KEPT:
            return
        held, near = machine.resident(), self.limit - _NEAR * self.for_work
        while held > near:
            time.sleep(_PAUSE)
            before, held = held, machine.resident()
            if held > before - _MB:
                return

    def note_partition(self, size: int) -> None:
        self._largest_partition = max(self._largest_partition, size)

    def threads(self) -> int:
        """How many partitions can be worked on at once."""
        each = max(_LEAST_FOR_A_THREAD, _COPIES_OF_A_PARTITION * self._largest_partition)
        fitting, wanted = int(self.for_work // each), pl.thread_pool_size()
        # With room to spare, two threads more keep the cores busy while others are in Python.
        if 1 < wanted < fitting // 2:
            wanted = min(wanted + 2, fitting // 2)
        return max(min(fitting, wanted, MOST_THREADS), 1)

    def is_tight(self) -> bool:
        """Whether the threads might not all fit, should the work make very many columns."""
        threads = self.threads()
        return threads > 1 and self.for_work / threads < _AMPLE_FOR_A_THREAD

    def threads_after_a_trial(self) -> int:
        """Just after one partition was worked on, while the allocators still hold what it took."""
        held = machine.resident()
        taken = max(held - self._full, _LEAST_FOR_A_THREAD)
        return min(max(int((self.limit - held) // taken), 0) + 1, self.threads())

    def partitions_a_thread(self) -> int:
        """How many partitions each of those threads can reorder at once."""
        each = _COPIES_OF_A_PARTITION * self._largest_partition
        return max(int(self.for_work / self.threads() // each), 1)
