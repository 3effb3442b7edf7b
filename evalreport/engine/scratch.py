"""A private temporary folder, for what does not fit in memory."""

import os
import shutil
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from queue import SimpleQueue
from typing import BinaryIO

from evalreport.engine import machine
from evalreport.engine.budget import Budget
from evalreport.errors import InputError
from evalreport.signals import signals_held

_USUALLY_ON_DISK = Path("/var/tmp")
_folders: weakref.WeakSet["Folder"] = weakref.WeakSet()


def remove_all() -> None:
    """For a process that is about to be ended by a signal."""
    for folder in list(_folders):
        folder.close()


class Folder:
    """It is made when first needed, and removed by `close` or when its last file is forgotten."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._lock = threading.RLock()
        self._names = count()
        self._path: Path | None = None
        self._remove: Callable[[], object] = lambda: None
        self._in_memory = self._closed = False
        self._size = 0
        self._forgotten = SimpleQueue[Path | None]()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            if self._path:
                # The finalizer counts as done as soon as it is called.
                with signals_held():
                    self._remove()

    def new_path(self) -> Path:
        with self._lock, _faults():
            if self._closed:
                raise RuntimeError("the engine that held these rows has been closed")
            if self._path is None:
                _folders.add(self)
                self._path = Path(tempfile.mkdtemp(prefix="evalreport-", dir=_place())).absolute()
                self._remove = weakref.finalize(self, _remove_folder, self._path, self._forgotten)
                threading.Thread(target=_remove_files, args=[self._forgotten], daemon=True).start()
                self._in_memory = machine.is_ram_disk(self._path)
            path = self._path / str(next(self._names))
            path.touch(0o600)
            return path

    def grew(self, size: int) -> None:
        """What is on a RAM disk counts against the limit."""
        with self._lock:
            self._size += size
        if self._in_memory and self._size > self._budget.spare():
            raise InputError(
                f"the rows do not fit the memory limit, and the temporary folder {_place()} is "
                "itself in memory (tmpfs); set TMPDIR to a folder on a disk, or raise "
                "`memory_limit`"
            )

    def remove(self, path: Path) -> None:
        with self._lock, suppress(OSError):
            self._size -= path.stat().st_size
            self._forgotten.put(path)


def _remove_files(paths: SimpleQueue[Path | None]) -> None:
    """Until the None. A disk can take seconds to free gigabytes, for which no pass need wait."""
    for path in iter(paths.get, None):
        with suppress(OSError):
            path.unlink()


def _remove_folder(path: Path, forgotten: SimpleQueue[Path | None]) -> None:
    with signals_held():
        forgotten.put(None)
        shutil.rmtree(path, ignore_errors=True)


class Scratch(os.PathLike[str]):
    """A file in the folder, which is removed when nothing refers to this object."""

    def __init__(self, folder: Folder) -> None:
        self._folder, self._path = folder, folder.new_path()
        self.size = 0
        weakref.finalize(self, folder.remove, self._path)

    def __fspath__(self) -> str:
        return str(self._path)

    @contextmanager
    def appending(self) -> Iterator[BinaryIO]:
        with _faults():
            # This mode never makes the file anew in a folder that is being removed.
            with self._path.open("r+b") as stream:
                stream.seek(self.size)
                yield stream
            before, self.size = self.size, self._path.stat().st_size
        self._folder.grew(self.size - before)

    def append(self, block: bytes | bytearray) -> None:
        with self.appending() as stream:
            stream.write(block)

    def read(self, start: int, stop: int) -> bytes:
        with self._path.open("rb", buffering=0) as stream:
            stream.seek(start)
            return stream.read(stop - start)


def _place() -> Path:
    """The system's temporary folder, unless that is a RAM disk which the user did not choose."""
    if chosen := os.environ.get("TMPDIR"):
        return Path(chosen)
    usual, other = Path(tempfile.gettempdir()), _USUALLY_ON_DISK
    if not machine.is_ram_disk(usual):
        return usual
    return other if os.access(other, os.W_OK) and not machine.is_ram_disk(other) else usual


@contextmanager
def _faults() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = error.strerror or str(error).partition(" (os error")[0]
        place = _place() if tempfile.tempdir or os.environ.get("TMPDIR") else "a temporary folder"
        raise InputError(
            f"the rows do not fit in memory, and cannot be written to {place}: {cause}; make room "
            "there, set TMPDIR to a folder on a larger disk, or raise `memory_limit`"
        ) from None
