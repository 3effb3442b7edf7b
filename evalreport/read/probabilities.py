"""Class probabilities, from a column for each class or from one column of lists."""

from collections.abc import Sequence
from itertools import takewhile
from math import inf

import polars as pl

from evalreport.errors import InputError, listed
from evalreport.read.labels import binary_key
from evalreport.read.limits import MAX_CLASSES
from evalreport.read.lists import vectors
from evalreport.read.model_specs import ModelSpec
from evalreport.read.numbers import numbers
from evalreport.read.placeholders import placeholders
from evalreport.read.table import Table
from evalreport.read.wanted import Column

# Half-precision arithmetic leaves this much.
_SLACK = 1e-3


def probabilities(
    table: Table, spec: ModelSpec, classes: Sequence[str], observed: Sequence[str]
) -> dict[str, pl.Series]:
    """Each class's column, checked. `classes` is the config's, `observed` the target's."""
    are_logits = spec.score_type == "logit"
    if spec.vector:
        columns = _from_lists(table, spec.vector, classes, observed)
        sources = [spec.vector] * len(columns)
    else:
        names, sources = _class_names(spec, observed), list(spec.probabilities.values())
        columns = {
            name: numbers(table, column, finite=not are_logits)
            for name, column in zip(names, sources, strict=True)
        }
    for values, column in zip(columns.values(), sources, strict=True):
        if are_logits:
            table.refuse(values == inf, column, "but a logit must be finite, or else -inf")
        else:
            _check_range(table, column, values, "; for logits, set `score_type: logit`")
    key = (*spec.key, "probabilities")
    if len(columns) < 2:
        raise InputError(
            "`probabilities` needs a column for each class; give the event's alone as `score`", key
        )
    if len(columns) > MAX_CLASSES:
        raise InputError(f"{len(columns):,} classes are over the limit of {MAX_CLASSES:,}", key)
    frame = pl.DataFrame({f"p{i}": series for i, series in enumerate(columns.values())})
    if are_logits:
        return dict(zip(columns, _softmax(frame, table, sources[0]), strict=True))
    total = frame.select(pl.sum_horizontal(pl.all(), ignore_nulls=False)).to_series()
    gap = (total - 1).abs()
    if (gap > _SLACK).any() and (wrong := gap > _SLACK + _rounding(frame)).any():
        row = wrong.arg_true()[0]
        raise InputError(
            f"{table.place(row)}: the probabilities of {listed(columns)} sum to {total[row]:.6g}, "
            "not 1; check that `probabilities` names the column of every class, and no other",
            key,
        )
    return columns


def probability(table: Table, column: Column) -> pl.Series:
    values = numbers(table, column)
    _check_range(table, column, values)
    return values


def _check_range(table: Table, column: Column, values: pl.Series, advice: str = "") -> None:
    if leaves_unit_range(values):
        complaint = f"but a probability must lie between 0 and 1{advice}"
        table.refuse(~values.is_between(0, 1), column, complaint)


def _softmax(logits: pl.DataFrame, table: Table, column: Column) -> pl.DataFrame:
    """A row that lacks one logit lacks every probability."""
    largest = logits.max_horizontal().cast(pl.Float64)
    table.refuse(largest == -inf, column, "but one of a row's logits must be finite")
    odds = logits.select((pl.all().cast(pl.Float64) - largest).exp())
    return odds.select(pl.all() / odds.sum_horizontal(ignore_nulls=False))


def leaves_unit_range(values: pl.Series) -> bool:
    low, high = values.min(), values.max()
    return isinstance(low, float) and isinstance(high, float) and (low < 0 or high > 1)


def _rounding(frame: pl.DataFrame) -> float:
    """How far a row's sum can be from 1 at the precision that the values show."""
    largest = frame.max_horizontal().cast(pl.Float64)
    for digits in range(1, 8):
        if ((largest - largest.round(digits)).abs() < 1e-7).all():
            return frame.width * 0.5 * 10.0**-digits
    return 0


def _class_names(spec: ModelSpec, observed: Sequence[str]) -> list[str]:
    """The classes as given or, for columns such as `.pred_cat`, without their shared prefix."""
    names = list(spec.probabilities)
    keys = set(map(binary_key, observed))
    if any(name != column.name for name, column in spec.probabilities.items()):
        return names
    shared = takewhile(lambda letters: len(set(letters)) == 1, zip(*names, strict=False))
    shortened = ([name[cut:] for name in names] for cut in range(len(list(shared)) + 1))
    return max(shortened, key=lambda short: len(keys.intersection(map(binary_key, short))))


def _positions(column: Column, size: int, observed: Sequence[str]) -> list[str]:
    """The classes 0, 1, 2, ... A stray label beside them is refused later, with its line."""
    positions = [str(position) for position in range(size)]
    doubtful = placeholders(observed)
    labels = [label for label in observed if label not in doubtful]
    keys = set(map(binary_key, labels))
    if keys <= set(positions) or keys > set(positions):
        return positions
    advice = f"list them ({listed(labels)}) in that order under `classes`"
    if len(keys) > size:
        advice = (
            f"list them in that order under `classes`. The target has {len(keys)} labels "
            f"({listed(labels)}), so leave out the rows of the others with `where`"
        )
    elif doubtful:
        advice += (
            f". If {listed(sorted(doubtful))} stands for an unknown outcome, leave such rows out "
            "with `where`, and otherwise list it too"
        )
    raise InputError(
        f"`{column.name}` does not say which class each of its {size} positions stands for; "
        + advice,
        column.key,
    )


def _from_lists(
    table: Table, column: Column, classes: Sequence[str], observed: Sequence[str]
) -> dict[str, pl.Series]:
    lists = table[column]
    if isinstance(lists.dtype, pl.Struct) and "values" not in lists.struct.fields:
        classes = lists.struct.fields
        lists = pl.select(pl.concat_list(*map(pl.lit, lists.struct.unnest()))).to_series()
    lists = vectors(lists, table, column)
    sizes = lists.list.len()
    if not sizes.count():
        raise InputError(f"`{column.name}` is empty in every row", column.key)
    size = len(classes) or sizes.drop_nulls().mode().max()
    assert isinstance(size, int)
    table.refuse(sizes != size, column, f"but each row needs {size} probabilities, one per class")
    if not classes:
        classes = _positions(column, size, observed)
    if len(set(classes)) < size:
        raise InputError("`classes` names one class twice", ("classes",))
    flat = lists.list.to_array(size).arr.to_struct().struct.unnest().fill_nan(None)
    return dict(zip(classes, flat, strict=True))
