"""Change a set of files in a folder: all or none, and one writer at a time."""

import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from evalreport.signals import signals_held

Content = bytes | Callable[[BinaryIO], object]
"""A file's bytes, or a function that writes them."""

_LOCK = ".evalreport.lock"
_STAGING = ".evalreport-"


class Staging:
    """Files that wait in a hidden folder to be renamed into place."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._hidden = folder, folder / f"{_STAGING}{os.urandom(4).hex()}"
        # Not `mkdtemp`, whose owner-only access its files would inherit on Windows.
        self._hidden.mkdir()
        self._staged: dict[str, Path] = {}

    def add(self, name: str, content: Content) -> Path:
        """Put the file on disk, and return where it waits."""
        path = self._staged[name] = self._hidden / str(len(self._staged))
        with path.open("wb") as stream:
            if isinstance(content, bytes):
                stream.write(content)
            else:
                content(stream)
            stream.flush()
            os.fsync(stream.fileno())
        return path

    def publish(self, names: Iterable[str]) -> None:
        """In this order, put each name's staged file in place, or remove the name if it has none.

        If one step fails, those before it are undone.
        """
        with ExitStack() as undo:
            for i, name in enumerate(names):
                try:
                    self._change(name, self._hidden / f"earlier-{i}", undo)
                except PermissionError as error:
                    raise PermissionError(
                        error.errno,
                        "nothing was written, because this file is open in another program "
                        "or may not be changed; close it and run again",
                        str(self._folder / name),
                    ) from None
            undo.pop_all()

    def _change(self, name: str, spare: Path, undo: ExitStack) -> None:
        path = self._folder / name
        if not path.parent.exists():
            path.parent.mkdir()
            undo.callback(path.parent.rmdir)
        existed = path.exists()
        if existed:
            _link_or_copy(path, spare)
        if name in self._staged:
            self._staged[name].replace(path)
        else:
            path.unlink(missing_ok=True)
        if existed:
            undo.callback(spare.replace, path)
        else:
            undo.callback(path.unlink, missing_ok=True)


@contextmanager
def staging(folder: Path) -> Iterator[Staging]:
    """Wait for the folder's other writers, and clear what a killed one left."""
    from filelock import FileLock

    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / _LOCK)
    lock.acquire()
    with signals_held():
        try:
            _clear_staging(folder)
            yield Staging(folder)
        finally:
            _clear_staging(folder)
            # A waiting filelock starts again if the file that it gets has been unlinked, so this
            # is safe while we hold it. On Windows, the release removes the file.
            if os.name == "posix":
                with suppress(OSError):
                    (folder / _LOCK).unlink()
            lock.release()


def write_together(folder: Path, contents: Mapping[str, Content]) -> None:
    """Put every file on disk under a hidden name first, and only then rename them into place."""
    with staging(folder) as staged:
        for name, content in contents.items():
            staged.add(name, content)
        staged.publish(contents)


def _link_or_copy(path: Path, spare: Path) -> None:
    try:
        os.link(path, spare)
    except OSError:
        shutil.copyfile(path, spare)


def _clear_staging(folder: Path) -> None:
    for hidden in folder.glob(f"{_STAGING}????????"):
        if all(path.name.removeprefix("earlier-").isdigit() for path in hidden.glob("*")):
            shutil.rmtree(hidden, ignore_errors=True)
