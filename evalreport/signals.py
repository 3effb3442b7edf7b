"""Finish a step that must not be cut short."""

import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from types import FrameType

_SIGNALS = [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP")]


@contextmanager
def signals_held() -> Iterator[None]:
    """Let signals take effect afterwards. Python allows that in the main thread only.

    A signal mask would not do, since the signal would then go to one of Polars' threads.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    arrived: dict[int, FrameType | None] = {}

    def deliver() -> None:
        for number, frame in arrived.items():
            if callable(handler := signal.getsignal(number)):
                handler(number, frame)
            else:
                signal.raise_signal(number)

    with ExitStack() as afterwards:
        afterwards.callback(deliver)
        for number in _SIGNALS:
            # None is a handler from outside Python, which could not be put back.
            if signal.getsignal(number) is not None:
                handler = signal.signal(number, arrived.__setitem__)
                afterwards.callback(signal.signal, number, handler)
        yield
