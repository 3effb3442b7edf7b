"""Ways of doing the work that give the same bits on every run, whatever the number of threads."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from itertools import chain, islice
from typing import Any, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

Floats = NDArray[Any]
Ints = NDArray[Any]
Item = TypeVar("Item")
Result = TypeVar("Result")

_worker = threading.local()


def run(query: pl.LazyFrame) -> pl.DataFrame:
    """Collect a query over rows that are already in memory, keeping their order."""
    return query.collect(engine="in-memory")


def aggregate(rows: pl.LazyFrame, key: str, hows: Mapping[str, str]) -> pl.LazyFrame:
    """The sum, or the maximum, of each named column for each run of the sorted `key`.

    A plain grouped sum is split among threads, and its last bits vary from run to run. The sum of
    a list does not.
    """
    sums = [name for name, how in hows.items() if how != "max"]
    maxima = [name for name, how in hows.items() if how == "max"]
    totals = [pl.col(sums).implode().list.sum().cast(pl.Float64), pl.col(maxima).max()]
    return rows.set_sorted(key).group_by(key, maintain_order=True).agg(totals)


def parallel(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Map on a few threads, in order, drawing an item only when a thread is free for it.

    Inside another such map, or with a single item, it is a plain loop.
    """
    items = iter(items)
    first = list(islice(items, 2))
    threads = min(pl.thread_pool_size(), 8)
    if len(first) < 2 or threads < 2 or getattr(_worker, "busy", False):
        yield from map(work, chain(_drained(first), items))
        return
    pending: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(threads, initializer=setattr, initargs=(_worker, "busy", True)) as pool:
        for item in chain(_drained(first), items):
            pending.append(pool.submit(work, item))
            del item
            running = [future for future in pending if not future.done()]
            if len(running) > threads:
                wait(running, return_when=FIRST_COMPLETED)
            while pending and pending[0].done():
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def _drained(items: list[Item]) -> Iterator[Item]:
    """The items, each let go of once it is handed on: a batch holds a great deal of memory."""
    while items:
        yield items.pop(0)


def spans(count: int, size: int, starts: Ints | None = None) -> list[slice]:
    """Cut `count` rows into spans of about `size`, and only at `starts` if they are given."""
    cuts = np.arange(0, count, size)
    if starts is not None:
        cuts = np.unique(starts[np.searchsorted(starts, cuts, "right") - 1])
    edges = [*cuts.tolist(), count]
    return [slice(edges[i], edges[i + 1]) for i in range(len(cuts))]


def run_starts(*keys: NDArray[Any]) -> Ints:
    """Where a run of equal keys begins."""
    begins = np.zeros(len(keys[0]), np.bool_)
    begins[:1] = True
    for key in keys:
        begins[1:] |= key[1:] != key[:-1]
    return np.flatnonzero(begins)


def sort_order(values: NDArray[Any]) -> tuple[Ints, NDArray[Any]]:
    """The stable order that sorts `values`, and the sorted values.

    NumPy sorts integers several times faster than it finds an order, so each value's position is
    written over its lowest bits. The few values that differed only there are then put right.
    """
    low = (1 << max(len(values) - 1, 1).bit_length()) - 1
    keys = np.empty(len(values), np.int64)
    for span in spans(len(values), 1 << 16):
        bits = np.add(values[span], 0.0, dtype=np.float64).view(np.int64)
        bits ^= (bits >> 63) & np.iinfo(np.int64).max
        bits &= ~low
        np.bitwise_or(bits, np.arange(span.start, span.stop), out=keys[span])
    keys.sort()
    order = np.empty(len(values), np.int32 if low < 2**31 else np.int64)
    np.bitwise_and(keys, low, out=order, casting="unsafe")
    ordered = gather(values, order)
    wrong = np.flatnonzero(ordered[1:] < ordered[:-1])
    if len(wrong):
        heads = keys[wrong] & ~low
        heads = heads[run_starts(heads)]
        muddled = ranges(np.searchsorted(keys, heads), np.searchsorted(keys, heads | low, "right"))
        mended = muddled[np.argsort(ordered[muddled], kind="stable")]
        order[muddled], ordered[muddled] = order[mended], ordered[mended]
    return order, ordered


def gather(values: NDArray[Any], positions: Ints) -> NDArray[Any]:
    """`values[positions]`, without widening all the positions to 64 bits at once."""
    taken = np.empty(len(positions), values.dtype)
    for span in spans(len(positions), 1 << 16):
        values.take(positions[span], out=taken[span], mode="wrap")
    return taken


def ranges(starts: Ints, stops: Ints) -> Ints:
    """Every position from each start up to its stop."""
    lengths = stops - starts
    return np.arange(lengths.sum()) + np.repeat(stops - lengths.cumsum(), lengths)


def columns_of(rows: pl.DataFrame, names: Iterable[str], **more: pl.Series) -> pl.DataFrame:
    """Those of the named columns that the rows have, and some more."""
    present = set(rows.columns)
    return pl.DataFrame({name: rows[name] for name in names if name in present} | more)
