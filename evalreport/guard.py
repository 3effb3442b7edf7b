"""What every public call goes through: no hang in a forked process, and no secret in an error."""

import os
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from pathlib import Path
from typing import ParamSpec, TypeVar

from evalreport.errors import InputError
from evalreport.redaction import redacted, watching

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")


def guarded(function: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
    @wraps(function)
    def call(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Returned:
        if _fork.lost_polars_threads:
            raise RuntimeError(
                "this process was forked after Polars had run, and Polars would hang in it; "
                'start workers with `multiprocessing.get_context("spawn")`, or use threads'
            )
        with watching(arguments, keywords):
            try:
                return function(*arguments, **keywords)
            except BaseException as error:  # A panic in Polars is not an Exception.
                safe = _without_secrets(error)
                if safe is error:
                    raise
        # Raised out here, it has no link to the error that it stands for.
        raise safe

    return call


def _without_secrets(error: BaseException) -> BaseException:
    """The error with its secrets hidden and no cause that holds one, or else a stand-in for it."""
    if isinstance(error, InputError) or any(map(_holds_secret, _causes(error))):
        error.__cause__ = error.__context__ = None
    if isinstance(error, KeyboardInterrupt | SystemExit) or not _holds_secret(error):
        return error
    safe: BaseException
    if isinstance(error, InputError):
        safe = InputError(redacted(str(error)), error.key)
    elif isinstance(error, OSError) and error.strerror:
        filename = redacted(str(error.filename)) if error.filename else None
        safe = OSError(error.errno, redacted(error.strerror), filename)
    else:
        safe = RuntimeError(redacted(f"{type(error).__name__}: {error}"))
    return safe.with_traceback(error.__traceback__)


def _holds_secret(error: BaseException) -> bool:
    text = "\n".join([str(error), *getattr(error, "__notes__", ())])
    return redacted(text) != text


def _causes(error: BaseException) -> list[BaseException]:
    chain = [error]
    for link in chain:
        for cause in (link.__cause__, link.__context__):
            if cause is not None and cause not in chain:
                chain.append(cause)
    return chain[1:]


class _Fork:
    """A fork copies Polars' thread pools without their threads, and work given to them never ends.

    Linux names each thread, so there it is certain whether the pools had started.
    """

    lost_polars_threads = False
    _polars_has_run = False

    def before(self) -> None:
        self._polars_has_run = "polars" in sys.modules and any(
            map(_is_polars_worker, Path("/proc/self/task").glob("*"))
        )

    def in_child(self) -> None:
        self.lost_polars_threads |= self._polars_has_run


def _is_polars_worker(thread: Path) -> bool:
    with suppress(OSError):
        return bool(re.match(rb"polars-\d", (thread / "comm").read_bytes()))
    return False


_fork = _Fork()
if sys.platform == "linux":
    os.register_at_fork(before=_fork.before, after_in_child=_fork.in_child)
