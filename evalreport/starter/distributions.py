"""Columns that give a number for each class: probabilities that sum to 1, or logits."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from os.path import commonprefix

import numpy as np
import polars as pl
from scipy.optimize import linear_sum_assignment

from evalreport.read.labels import binary_key
from evalreport.starter import evidence, names
from evalreport.starter.columns import Candidate, Pool
from evalreport.starter.evidence import Numbers

# What rounding to two decimals can leave of a sum.
_SLACK = 0.03


@dataclass(frozen=True, eq=False)
class Distribution:
    """`matrix` has a column for each class. `columns` are those, or one column of lists."""

    columns: list[Candidate]
    matrix: Numbers
    logits: bool = False

    @property
    def size(self) -> int:
        return int(self.matrix.shape[1])

    @property
    def name(self) -> str:
        return "".join(self._affixes()).strip("._-=:() ") or "model"

    def _affixes(self) -> tuple[str, str]:
        spelt = [column.name for column in self.columns]
        before = commonprefix(spelt)  # noqa: RUF071
        after = commonprefix([name[len(before) :][::-1] for name in spelt])  # noqa: RUF071
        return before, after[::-1]

    def named_classes(self, target: Candidate) -> list[str] | None:
        """Each position's class, where the names or the lists' positions give all the target's."""
        spelt = {_loose(label): label for label in target.classes.values()}
        for labels in self._readings():
            keys = {_loose(label) for label in labels}
            if spelt and spelt.keys() <= keys and len(keys) == self.size:
                return [spelt.get(_loose(label), label) for label in labels]
        return None

    def _readings(self) -> Iterator[list[str]]:
        """The names without what they share, which may include some letters of the classes."""
        if len(self.columns) == 1:
            dtype = self.columns[0].series.dtype
            if isinstance(dtype, pl.Struct):
                yield [field.name for field in dtype.fields]
            yield [str(position) for position in range(self.size)]
            return
        before, after = self._affixes()
        for start in range(len(before), -1, -1):
            for end in range(len(after), -1, -1):
                yield [c.name[start : len(c.name) - end] for c in self.columns]

    def likeliest_classes(self, target: Candidate) -> list[str]:
        """Each position's class, matched so that each rises with its own."""
        known = ~np.isnan(self.matrix).any(axis=1) & (target.codes >= 0)
        sums = np.zeros((target.distinct, self.size))
        matrix = self.matrix[known]
        np.add.at(sums, target.codes[known], matrix - matrix.mean(axis=0))
        codes = linear_sum_assignment(sums.T, maximize=True)[1]
        return [target.classes[target.keys[code]] for code in codes]

    def tracks(self, pool: Pool, target: Candidate, classes: list[str]) -> bool:
        """Whether the numbers are higher for a row's own class."""
        observed = np.column_stack([target.indicator(binary_key(label)) for label in classes])
        centred = self.matrix - [evidence.mean(column) for column in self.matrix.T]
        return pool.trend(observed.ravel(), centred.ravel()) > 0

    def restates(self, other: "Distribution") -> bool:
        """Whether these are the other's probabilities again, or their logits."""
        if self.size != other.size or other.logits:
            return False
        if self.logits:
            return bool((self.matrix.argmax(axis=1) == other.matrix.argmax(axis=1)).all())
        return evidence.equal(self.matrix.ravel(), other.matrix.ravel())

    def decides(self, labels: Candidate, surely: bool = True) -> bool:
        """Whether the labels follow from the numbers or, without `surely`, whether they could."""
        if self.size == 2:
            return evidence.cuts(labels.codes, self.matrix[:, 1] - self.matrix[:, 0], surely)
        known = ~np.isnan(self.matrix).any(axis=1) & (labels.codes >= 0)
        ranked = np.sort(self.matrix, axis=1)
        known &= ranked[:, -1] > ranked[:, -2]
        if known.sum() < (evidence.ENOUGH_ROWS if surely else 1) or labels.distinct > self.size:
            return False
        codes, top = labels.codes[known], self.matrix[known].argmax(axis=1)
        return evidence.determines(top, codes) and evidence.determines(codes, top)


def _loose(label: str) -> str:
    """Tools drop or replace the punctuation of a class that they put in a name."""
    key = binary_key(label)
    return re.sub(r"[\s._-]", "", key) if re.search(r"[^\W\d_]", key) else key


def find_distributions(pool: Pool) -> list[Distribution]:
    found = list(_lists(pool))
    for given in _logits(pool):
        if all(set(given.columns).isdisjoint(other.columns) for other in found):
            found.append(given)
    # A flag among the features is no class's probability.
    loose = pool.find(lambda c: c.within(0, 1) and (c.fractional or c.is_output or c.within(0, 0)))
    # One model's columns stand together, or begin alike, or end alike.
    for order in (lambda c: c.position, lambda c: c.name, lambda c: c.name[::-1]):
        for run in _runs(sorted(loose, key=order)):
            found.append(_of_columns(run))
            members = set(run)
            loose = [column for column in loose if column not in members]
    return sorted(found, key=lambda distribution: distribution.columns[0].position)


def _of_columns(columns: list[Candidate], logits: bool = False) -> Distribution:
    columns = sorted(columns, key=lambda c: c.position)
    return Distribution(columns, np.column_stack([c.values for c in columns]), logits)


def _gap(total: Numbers) -> float:
    """How far the rows' sums are from 1."""
    return float(np.fmax.reduce(np.abs(total - 1)))


def _runs(columns: list[Candidate]) -> Iterator[list[Candidate]]:
    """Neighbours that sum to 1 in every row."""
    if not columns:
        return
    means = np.cumsum([0, *(np.nan_to_num(evidence.mean(c.values)) for c in columns)])
    heads = np.nan_to_num([c.values[:50] for c in columns])
    sums = np.cumsum([np.zeros_like(heads[0]), *heads], axis=0)
    taken = 0
    for start, end in enumerate(np.searchsorted(means, means + 1 - _SLACK)):
        # The means must come to 1 before one of the first rows passes it. This spares wide tables.
        possible = end < len(means) and (sums[end] - sums[start]).max() <= 1 + _SLACK
        if possible and start >= taken and (run := _run_from(columns, start)):
            taken = start + len(run)
            yield run


def _run_from(columns: list[Candidate], start: int) -> list[Candidate]:
    first = columns[start]
    total = best = first.values
    end, least = start, _SLACK
    for last in range(start + 1, len(columns)):
        total = total + columns[last].values
        if not np.fmax.reduce(total) <= 1 + _SLACK:
            break
        if _gap(total) <= least and _belongs(columns[last], first):
            end, least, best = last + 1, _gap(total), total
    # A small number before the run, such as a penalty, is not part of it.
    if _gap(best - first.values) < least or not _belongs(first, columns[end - 1]):
        return []
    return columns[start:end]


def _belongs(column: Candidate, other: Candidate) -> bool:
    """Zeros fit any sum, so such a column must be named like the others."""
    return not column.within(0, 0) or column.name[:2] == other.name[:2]


def _are_log_probabilities(matrix: Numbers) -> bool:
    return _gap(np.exp(np.minimum(matrix, 1)).sum(axis=1)) <= _SLACK


def _logits(pool: Pool) -> Iterator[Distribution]:
    """Columns that are named as logits or after a column's classes, or are log probabilities."""
    families = defaultdict(list)
    for column in pool.find(lambda c: c.fractional):
        named = column.mentions(names.LOGIT)
        if named or column.within(-np.inf, 0):
            # The class is the name's last word, or its first.
            for word in (r"[^\W_]+$", r"^[^\W_]+"):
                families[named, word, re.sub(word, "", column.name)].append(column)
    for (named, *_), columns in families.items():
        if len(columns) > 1:
            given = _of_columns(columns, logits=True)
            # Two models' logits rise together, and two classes' do not.
            opposed = named and evidence.correlation(columns[0].values, columns[1].values) < 0.3
            if opposed or _are_log_probabilities(given.matrix):
                yield given
    by_name = {_loose(c.name): c for c in pool.free if c.fractional and not c.within(0, np.inf)}
    for target in pool.find(lambda c: 1 < len(c.keys) <= len(by_name)):
        classes = [label for label in target.classes.values() if _loose(label) in by_name]
        if len(classes) == target.distinct:
            classes.sort(key=lambda label: by_name[_loose(label)].position)
            given = _of_columns([by_name[_loose(label)] for label in classes], logits=True)
            if given.tracks(pool, target, classes):
                yield given


def _lists(pool: Pool) -> Iterator[Distribution]:
    for column in pool.find(lambda c: c.is_vector):
        if (matrix := column.matrix) is None:
            continue
        named = column.mentions(names.LOGIT) or column.named("predictions?|outputs?")
        if not (matrix < 0).any() and _gap(matrix.sum(axis=1)) <= _SLACK:
            yield Distribution([column], matrix)
        elif named or _are_log_probabilities(matrix):
            yield Distribution([column], matrix, logits=True)
