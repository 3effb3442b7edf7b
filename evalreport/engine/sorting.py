"""The one NumPy kernel: an exact, stable sort of a partition, several times as fast as Polars'.

NumPy sorts plain integers far faster than anything finds an order. So each row becomes one integer,
with its key in the high bits and its position in the low ones.
"""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

RANK = "rank"


def sorted_by_code(frame: pl.DataFrame, column: str, size: int) -> pl.DataFrame:
    """In order of a column of whole numbers from 0 to below `size`.

    Polars groups a column that it knows to be sorted by slicing. That is ten times as fast as its
    hashing, and adds each group's rows in their order.
    """
    codes = frame[column]
    if size == 2 and not codes.is_sorted():
        frame = pl.concat([frame.filter(codes == code) for code in (0, 1)], rechunk=True)
    elif not codes.is_sorted():
        room = frame.height.bit_length()
        bits = room + int(size - 1).bit_length()
        if bits > 64:
            return frame.sort(column, maintain_order=True)
        keys: NDArray[Any] = codes.to_numpy().astype(np.uint32 if bits <= 32 else np.uint64)
        order = _sort_packed(keys, room)
        frame = _reordered(frame, order, pl.Series(column, keys >> room))
    return frame.with_columns(frame[column].set_sorted())


def sorted_by_value(frame: pl.DataFrame, column: str) -> pl.DataFrame:
    """In order of a column of finite floats, with each row's `rank` among the distinct values.

    A value is coarsened to fit its key. Only neighbours whose keys then agree can be tied or out of
    order, and only those are looked at again.
    """
    if frame.is_empty():
        return frame.with_columns(pl.Series(RANK, [], pl.UInt32))
    values, room = frame[column].to_numpy(), frame.height.bit_length()
    keys = _as_integers(values)
    keys -= keys.min()
    keys >>= max(int(keys.max()).bit_length() + room - 64, 0)
    order = _sort_packed(keys, room)
    keys >>= room
    alike = np.flatnonzero(keys[1:] == keys[:-1])
    ordered = values.take(order)
    if (ordered[alike] > ordered[alike + 1]).any():
        doubtful = np.zeros(len(order), np.bool_)
        doubtful[alike] = doubtful[alike + 1] = True
        mended = np.argsort(ordered[doubtful], kind="stable")
        order[doubtful], ordered[doubtful] = order[doubtful][mended], ordered[doubtful][mended]
    rank = np.zeros(len(order), np.uint32)
    np.cumsum(ordered[1:] != ordered[:-1], out=rank[1:])
    return _reordered(frame, order, pl.Series(column, ordered)).with_columns(pl.Series(RANK, rank))


def _sort_packed(keys: NDArray[Any], room: int) -> NDArray[np.uint32]:
    """Sort the keys in place, moved up by `room` bits, and give the position that each had."""
    keys <<= room
    keys |= np.arange(len(keys), dtype=keys.dtype)
    keys.sort()
    return keys.astype(np.uint32) & np.uint32((1 << room) - 1)


def _reordered(frame: pl.DataFrame, order: NDArray[np.uint32], key: pl.Series) -> pl.DataFrame:
    """`key` is in order already."""
    return frame.drop(key.name)[pl.Series(order)].with_columns(key)[frame.columns]


def _as_integers(values: NDArray[Any]) -> NDArray[np.uint64]:
    """Integers in the same order as the values, in which 0 and -0 are one."""
    bits: NDArray[np.int64] = np.add(values, 0.0, dtype=np.float64).view(np.int64)
    bits ^= (bits >> 63) | np.int64(-1 << 63)
    return bits.view(np.uint64)
