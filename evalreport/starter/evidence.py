"""What the numbers of two columns say of each other. NaN stands for a missing value."""

import math

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.float64]
# Each row's value as a number from 0, and -1 where it is missing.
Codes = NDArray[np.int64]

# In fewer rows, columns are in the same order, or agree, by chance.
ENOUGH_ROWS = 20


def complete(first: Numbers, second: Numbers) -> tuple[Numbers, Numbers]:
    """The rows that have both values."""
    both = ~np.isnan(first + second)
    return first[both], second[both]


def mean(values: Numbers) -> float:
    known = values[~np.isnan(values)]
    return float(known.sum()) / len(known) if len(known) else math.nan


def covariance(first: Numbers, second: Numbers) -> float:
    a, b = complete(first, second)
    return mean((a - mean(a)) * (b - mean(b)))


def correlation(first: Numbers, second: Numbers) -> float:
    a, b = complete(first, second)
    return _cosine(a - mean(a), b - mean(b))


def _cosine(a: Numbers, b: Numbers) -> float:
    size = math.sqrt(float(a @ a) * float(b @ b))
    return float(a @ b) / size if size > 1e-24 else 0


def trend(first: Numbers, second: Numbers, tries: int) -> int:
    """1 where they rise together and -1 where one falls, if the best of `tries` would not do so."""
    rows = len(complete(first, second)[0])
    r = correlation(first, second)
    z = math.atanh(min(abs(r), 0.999999)) * math.sqrt(max(rows - 3, 0))
    return int(np.sign(r)) if z >= 1 + math.sqrt(2 * math.log(tries)) else 0


def relative_error(target: Numbers, prediction: Numbers) -> float:
    """The squared error over the target's variance, which is 1 - R²."""
    y, p = complete(target, prediction)
    variance = covariance(y, y)
    return mean((y - p) ** 2) / variance if variance > 0 else math.inf


def slope(target: Numbers, prediction: Numbers) -> float:
    """How much the target rises for each unit of the prediction."""
    y, p = complete(target, prediction)
    variance = covariance(p, p)
    return covariance(y, p) / variance if variance > 0 else math.nan


def calibrated(target: Numbers, prediction: Numbers) -> bool:
    """Whether the two have much the same mean, and the target rises about one for one."""
    y, p = complete(target, prediction)
    if len(y) < 3:
        return False
    slack = 3 * (y - p).std() / math.sqrt(len(y)) + 0.1 * y.std()
    return bool(abs(y.mean() - p.mean()) <= slack and 0.4 < slope(y, p) < 2.5)


def equal(first: Numbers, second: Numbers) -> bool:
    """Whether they are the same but for rounding."""
    a, b = complete(first, second)
    return len(a) > 0 and bool(np.abs(a - b).max() <= 1e-3 * (b.max() - b.min()))


def proportional(first: Numbers, second: Numbers) -> bool:
    a, b = complete(first, second)
    return len(a) >= ENOUGH_ROWS and abs(_cosine(a, b)) > 0.995


def same_order(first: Numbers, second: Numbers) -> bool:
    """Whether one only rises, or only falls, as the other rises."""
    a, b = complete(first, second)
    if len(a) < ENOUGH_ROWS or a.min() == a.max() or b.min() == b.max():
        return False
    return any((np.diff(c[np.lexsort((c, b))]) >= 0).all() for c in (a, -a))


def cuts(codes: Codes, values: Numbers, surely: bool = True) -> bool:
    """Whether each code stands for its own range of the values, as a decision or a band does.

    Without `surely`, it is enough that no row says otherwise.
    """
    known = (codes >= 0) & ~np.isnan(values)
    codes, values = codes[known], values[known]
    levels = np.unique(codes)
    if len(levels) < 2 or (surely and len(codes) < max(ENOUGH_ROWS, 4 * len(levels))):
        return not surely
    low, high = np.full(levels[-1] + 1, np.inf), np.full(levels[-1] + 1, -np.inf)
    np.minimum.at(low, codes, values)
    np.maximum.at(high, codes, values)
    order = levels[np.lexsort((high[levels], low[levels]))]
    ends, starts = high[order[:-1]], low[order[1:]]
    # Rounded scores may tie at a threshold, but in few rows.
    tied = np.isin(values, ends[ends == starts]).mean()
    return bool((ends <= starts).all() and (tied < 0.1 or not surely))


def crossed(*columns: Codes) -> Codes:
    """A code for each combination of the columns' values."""
    codes = np.zeros_like(columns[0])
    for column in columns:
        codes = np.unique(codes * (column.max() + 2) + column + 1, return_inverse=True)[1]
    return codes


def count_distinct(*columns: Codes) -> int:
    return int(crossed(*columns).max()) + 1


def determines(first: Codes, second: Codes) -> bool:
    """Whether rows that agree on the first column agree on the second."""
    return count_distinct(first, second) == count_distinct(first)
