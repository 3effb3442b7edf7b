"""Ways of doing the work that give the same bits on every run, whatever the number of threads."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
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

DESIGN = ("w", "f", "cluster", "repeat", "day")
"""The columns that say how much the rows count, and how they hang together."""

SPAN = 1 << 17
"""This many numbers fit the processor's cache."""

_worker = threading.local()


def run(query: pl.LazyFrame) -> pl.DataFrame:
    """Collect a query over rows that are already in memory, keeping their order."""
    return query.collect(engine="in-memory")


def reduce_runs(values: NDArray[Any], starts: Ints, how: str = "sum") -> Floats:
    """The sum or the maximum of each run of values. No run is empty.

    Polars splits a grouped sum among threads, so that its last bits vary from run to run.
    """
    if how == "max":
        return np.maximum.reduceat(values, starts)
    if values.dtype != np.bool_:
        return np.add.reduceat(values, starts, dtype=np.float64)
    if len(starts) == 1:
        return np.array([float(np.count_nonzero(values))])
    counts = np.add.reduceat(values.view(np.uint8), starts, dtype=np.uint32)
    return counts.astype(np.float64)


def totals_before(values: NDArray[Any], starts: Ints) -> NDArray[Any]:
    """For each value, the sum of those before it in its run. No value is negative."""
    before = np.zeros_like(values)
    if len(starts) == 1:
        np.cumsum(values[:-1], out=before[1:])
        return before
    # One running total serves all runs. Each is scaled to about 1 and taken off again at its end,
    # so that a light run is not lost in the rounding of a heavy one.
    lengths = np.diff(starts, append=len(values))
    sizes, exponents = np.frexp(np.nan_to_num(reduce_runs(values, starts)))
    scale = np.repeat(np.ldexp(1.0, exponents), lengths)
    before = np.concatenate([[0], np.nan_to_num(values / scale, posinf=0)[:-1]])
    before[starts[1:]] -= sizes[:-1]
    before = before.cumsum()
    return np.asarray((before - np.repeat(before[starts], lengths)) * scale)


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


def by_span(count: int, work: Callable[[slice], Result], size: int = SPAN) -> list[Result]:
    """The result for each span of `count` rows. Threads share the spans only if there are many."""
    pieces = spans(count, size)

    def some(lot: slice) -> list[Result]:
        with np.errstate(all="ignore"):
            return [work(span) for span in pieces[lot]]

    return [*chain.from_iterable(parallel(some, spans(len(pieces), 16)))]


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


def gather(values: NDArray[Any], positions: Ints) -> NDArray[Any]:
    """`values[positions]`, without widening all the positions to 64 bits at once."""
    taken = np.empty(len(positions), values.dtype)
    by_span(len(positions), lambda span: values.take(positions[span], out=taken[span], mode="wrap"))
    return taken


def weigh(codes: Ints, weights: Floats | None, size: int) -> Floats:
    """Each code's total weight: `np.bincount`, without widening all the codes at once."""
    totals = np.zeros(size)
    for span in spans(len(codes), SPAN):
        np.add.at(totals, codes[span].astype(np.intp), 1.0 if weights is None else weights[span])
    return totals


def ranges(starts: Ints, stops: Ints) -> Ints:
    """Every position from each start up to its stop."""
    lengths = stops - starts
    return np.asarray(np.arange(lengths.sum()) + np.repeat(stops - lengths.cumsum(), lengths))


def columns_of(rows: pl.DataFrame, names: Iterable[str], **more: pl.Series) -> pl.DataFrame:
    """Those of the named columns that the rows have, and some more."""
    present = set(rows.columns)
    return pl.DataFrame({name: rows[name] for name in names if name in present} | more)


def weights_of(rows: pl.DataFrame) -> Floats | None:
    """The rows' weights, if they have any."""
    return rows["w"].to_numpy() if "w" in rows.columns else None


def frequencies_of(rows: pl.DataFrame) -> Floats | None:
    """How many cases each row stands for, if any stands for several. `w` includes this."""
    return rows["f"].to_numpy() if "f" in rows.columns else None


def squared_weights_of(rows: pl.DataFrame) -> Floats | None:
    """For each row, the sum of the squared weights of the cases that it stands for."""
    w, f = weights_of(rows), frequencies_of(rows)
    if w is None:
        return None
    return w * w if f is None else w * w / f
