"""A progress bar for a terminal.

The passes that a build makes depend on what it finds. So the bar is that of the current pass, and
there is no estimate of the time left.
"""

import threading
from typing import Self

from rich import progress as rich
from rich.console import Console

from evalreport.engine.progress import Progress

_SECONDS_UNSEEN = 2.0


class ProgressBar(Progress):
    """Within a `with` block, it appears once the build has proved to be long."""

    def __init__(self) -> None:
        self._bar = rich.Progress(
            rich.TimeElapsedColumn(),
            rich.TextColumn("{task.description}"),
            rich.BarColumn(bar_width=20),
            rich.TextColumn("{task.fields[detail]}"),
            console=Console(stderr=True),
            transient=True,
            refresh_per_second=5,
        )
        self._bar.add_task("Starting", total=None, detail="")
        self._task = self._bar.tasks[0]
        self._passes = 0
        self._timer = threading.Timer(_SECONDS_UNSEEN, self._bar.start)

    def __enter__(self) -> Self:
        self._timer.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._timer.cancel()
        self._timer.join()
        if self._bar.live.is_started:
            self._bar.stop()

    def stage(self, name: str) -> None:
        self._task.description, self._passes = name, 0
        self._show("")

    def rows_read(self, rows: int) -> None:
        self._show(f"{rows:,} rows so far")

    def partitions_done(self, done: int, total: int) -> None:
        if done == 0:
            self._passes += 1
        if done < total:
            self._show(f"{done / total:.0%} of pass {self._passes}", done, total)
        else:
            self._show("")

    def _show(self, detail: str, done: int = 0, total: int | None = None) -> None:
        """Without a total the bar only pulses, to which rich's `update` has no way back."""
        self._task.fields["detail"], self._task.completed, self._task.total = detail, done, total
