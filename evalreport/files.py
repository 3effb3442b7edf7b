"""Write a set of files so that a failure leaves the earlier ones whole."""

import os
import shutil
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import BinaryIO

Content = bytes | Callable[[BinaryIO], object]
"""A file's bytes, or a function that writes them."""


def write_together(folder: Path, contents: Mapping[str, Content]) -> None:
    """Put every file on disk under a hidden name first, and only then rename them into place."""
    folder.mkdir(parents=True, exist_ok=True)
    staging = Path(tempfile.mkdtemp(prefix=".evalreport-", dir=folder))
    try:
        for i, content in enumerate(contents.values()):
            with (staging / str(i)).open("wb") as stream:
                if isinstance(content, bytes):
                    stream.write(content)
                else:
                    content(stream)
                stream.flush()
                os.fsync(stream.fileno())
        for name in contents:
            (folder / name).parent.mkdir(exist_ok=True)
        for i, name in enumerate(contents):
            (staging / str(i)).replace(folder / name)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
