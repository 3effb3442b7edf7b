"""Exact, stable sorting that also finds the ties, at the speed of sorting plain integers.

NumPy sorts integers several times faster than it finds an order. So each value is coarsened to the
high bits of a key whose low bits hold its position. Only values that end up with the same high bits
can be tied or out of order, and only those are looked at again.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from evalreport.measure.kernels.work import Ints, by_span, gather

Flags = NDArray[np.bool_]


def rank_order(values: NDArray[Any], descending: bool = False) -> tuple[Ints, Flags]:
    """The order that sorts finite `values`, and whether each in turn equals the one before it."""
    count, sign = len(values), -1.0 if descending else 1.0
    room = max(count - 1, 1).bit_length()
    sample = _as_integers(values[:: count // 4096 + 1], sign)
    low, high = (int(sample.min()), int(sample.max())) if count else (0, 0)
    spare = max((high - low).bit_length() + room - 64, 0)
    keys = np.empty(count, np.uint64)

    def pack(span: slice) -> None:
        coarse = (_as_integers(values[span], sign).clip(low, high) - low).view(np.uint64)
        coarse >>= spare
        coarse <<= room
        np.bitwise_or(coarse, np.arange(span.start, span.stop, dtype=np.uint64), out=keys[span])

    by_span(count, pack)
    keys.sort()
    order, tied = (
        np.empty(count, np.int32 if room < 32 else np.int64),
        np.zeros(count + 1, np.bool_),
    )

    def unpack(span: slice) -> None:
        np.bitwise_and(keys[span], (1 << room) - 1, out=order[span], casting="unsafe")
        near = keys[span.start : span.stop + 1]
        tied[span.start + 1 : span.start + len(near)] = (near[1:] ^ near[:-1]) < (1 << room)

    by_span(count, unpack)
    keys = keys[:0].copy()
    doubtful = tied[1:] | tied[:-1]
    rows = order[doubtful]
    found = gather(values, rows)
    if (found[1:] > found[:-1] if descending else found[1:] < found[:-1]).any():
        mended = np.argsort(found * sign, kind="stable")
        order[doubtful], found = rows[mended], found[mended]
    tied[:-1][doubtful] = np.concatenate([[False], found[1:] == found[:-1]])[: len(found)]
    return order, tied[:-1]


def sort_order(values: NDArray[Any]) -> tuple[Ints, NDArray[Any]]:
    """The order that sorts `values`, and the sorted values."""
    order, _ = rank_order(values)
    return order, gather(values, order)


def _as_integers(values: NDArray[Any], sign: float) -> Ints:
    """Integers in the same order as `sign * values`, in which 0 and -0 are one."""
    bits: Ints = np.multiply(values, sign, dtype=np.float64).view(np.int64)
    negative = bits >> 63
    bits &= np.iinfo(np.int64).max
    bits ^= negative
    bits -= negative
    return bits
