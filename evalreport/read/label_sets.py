"""The target and each model's output where a case has any number of labels.

Each becomes a rising list of the labels' positions, so that equal sets are equal lists.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import log
from os.path import commonprefix

import polars as pl

from evalreport.cases import Notice
from evalreport.config import Config
from evalreport.engine.lists import cut_into_lists, each_item
from evalreport.errors import InputError, listed
from evalreport.read.coded import is_text
from evalreport.read.label_lists import Lists, lists_of, too_many
from evalreport.read.labels import binary_key, canonical, folded, in_order, is_number, outcomes
from evalreport.read.limits import MAX_CLASSES
from evalreport.read.model_specs import ModelSpec
from evalreport.read.outputs import Outputs, declared_labels, refuse_idle_settings
from evalreport.read.probabilities import columns_of_classes
from evalreport.read.table import Table
from evalreport.read.task import Sourced
from evalreport.read.wanted import Column

_SCORES = "probabilities belong under `probabilities`"


@dataclass(frozen=True)
class _Flags:
    """A yes or no for each of the `names`, as an array in each row that is `given`."""

    names: list[str]
    cells: pl.Expr
    given: pl.Expr
    in_order: bool = False
    """Whether their order may tell which label each is, if their names do not."""


@dataclass(frozen=True)
class _Side:
    """What the target, or one model, says of each row."""

    table: Table
    column: Column
    said: Lists | _Flags


def read_label_sets(
    config: Config, table: Table, target: Column, models: Sequence[Sourced]
) -> Outputs:
    declared = [*map(canonical, declared_labels(config, [spec for _, spec in models]))]
    truth = _side(config, table, target, declared, ())
    is_closed = isinstance(truth.said, _Flags) or bool(config.classes)
    known = _known_labels(config, truth)
    _spellings(truth, known, is_closed=True)
    refuse_idle_settings(config, models, [{}] * len(models))
    sides = [_model(config, own, spec, declared, known, is_closed) for own, spec in models]
    spellings = [_spellings(side, known, is_closed) for side in sides]
    others = {label for own in spellings for label in own.values()}
    labels = known if is_closed else in_order({*known, *others})
    if len(labels) > MAX_CLASSES:
        raise too_many(max(truth, *sides, key=lambda side: len(side.said.names)).column)
    if not labels:
        raise InputError(f"no case has a label in `{target.name}`, or is given one", target.key)

    def read_target(side: _Side) -> pl.Expr:
        return _encoded(side, _spellings(side, labels, is_closed=True), labels)

    y = read_target(truth)
    frames = [{"prediction": _encoded(*own, labels)} for own in zip(sides, spellings, strict=True)]
    if table.height and labels[1:] and table.all(y.list.len() == 1):
        text = (
            f"Every case has exactly one label in `{target.name}`. If the labels exclude each "
            "other, they are classes; if a cell joins several, set `label_separator`."
        )
        table.log.notices.append(Notice("warning", text, clause="every case has just one label"))
    return Outputs(
        tuple(labels),
        y,
        frames,
        lambda own: read_target(_side(config, own, target, declared, labels)),
    )


def _known_labels(config: Config, truth: _Side) -> list[str]:
    """Those of `classes`, or else of the target."""
    names = [canonical(name) for name in config.classes]
    if len(set(names)) < len(names):
        raise InputError("`classes` names one label twice", ("classes",))
    if names and truth.column.parts and len(names) != len(truth.column.parts):
        raise InputError("`classes` needs one label for each column of `target`", ("classes",))
    return names or (truth.said.names if truth.column.parts else in_order(truth.said.names))


def _side(
    config: Config, table: Table, column: Column, declared: Sequence[str], known: Sequence[str]
) -> _Side:
    """`known` has the labels that a vector's positions stand for, unless `classes` does."""
    if column.parts:
        flags = {part: _flag(table, part) for part in column.parts}
        said = _flags(table, [part.name for part in flags], list(flags.items()))
        return _Side(table, column, replace(said, in_order=True))
    lists = lists_of(table, column, config.label_separator, declared)
    if fractions := [n for n in lists.names if is_number(n) and 0 < abs(float(n)) < 1]:
        raise InputError(
            f"`{column.name}` holds fractions, such as {listed(fractions[:2])}, where labels are "
            f"needed; {_SCORES}",
            column.key,
        )
    return _Side(table, column, _as_vectors(table, column, lists, config.classes or known) or lists)


def _flag(table: Table, column: Column) -> pl.Expr:
    """Null where the cell is empty."""
    cells, dtype = table[column], table.dtype(column)
    complaint = f"but each of several columns holds 0 or 1; {_SCORES}"
    if dtype == pl.Boolean:
        return cells
    if dtype.is_float():
        cells = cells.fill_nan(None)
        table.refuse((cells != 0) & (cells != 1), column, complaint)
        return cells == 1
    if is_text(dtype) and table.distinct(cells, MAX_CLASSES) is None:
        table.refuse(~cells.cast(pl.String).is_in(["0", "1"]), column, complaint)
    coded = outcomes(table, column, ())
    keys = {code: binary_key(text) for code, text in coded.texts.items() if text is not None}
    if not set(keys.values()) <= {"0", "1"}:
        stray = coded.where(lambda text: text is not None and binary_key(text) not in ("0", "1"))
        table.refuse(stray, column, complaint)
    return coded.map({code: key == "1" for code, key in keys.items()}, pl.Boolean)


def _flags(table: Table, names: list[str], flags: Sequence[tuple[Column, pl.Expr]]) -> _Flags:
    """A row has all of them or none, since a blank could mean "no" as well as "not known"."""
    cells = table.computed(pl.concat_arr([flag for _, flag in flags]))
    blanks = table.computed(cells, _blanks)
    if table.any(partial_rows := blanks.is_between(1, len(flags) - 1)):
        row = table.first(partial_rows)
        column, flag = flags[table.at(row, cells).explode().is_null().arg_true()[0]]
        complaint = (
            "but its row has values for other labels; write 0 where a label does not apply, and "
            "leave out the rows where it is not known with `where`"
        )
        table.refuse(partial_rows & flag.is_null(), column, complaint)
    return _Flags(names, cells, blanks == 0)


def _blanks(arrays: pl.Series) -> pl.Series:
    if arrays.explode().has_nulls():
        return arrays.arr.count_matches(None)
    return pl.zeros(len(arrays), pl.UInt32, eager=True)


def _as_vectors(table: Table, column: Column, lists: Lists, known: Sequence[str]) -> _Flags | None:
    """Lists of one length that hold only 0 and 1 have a place for each label."""
    keys = [binary_key(label or "") for label in lists.labels]
    if not keys or not set(keys) <= {"0", "1"}:
        return None
    given, size = lists.items.is_not_null(), lists.items.list.len()
    sizes = table.where(given).value_counts(size)
    if max(sizes) < 2 or (max(sizes) == 2 and len(sizes) > 1):
        return None
    usual = len(known) or max(sizes, key=lambda size: (sizes[size], size))
    complaint = f"but lists of 0 and 1 need a place for each of the {usual} labels"
    table.refuse(size != usual, column, complaint)
    table.refuse(lists.items.list.drop_nulls().list.len() < size, column, complaint)
    table.log.say(f"The lists in `{column.name}` were read as a 0 or 1 for each label.")
    ones = lists.raw.filter(pl.Series(keys) == "1")
    cells = lists.items.list.eval(pl.element().is_in(ones.implode())).list.to_array(usual)
    return _Flags([*map(canonical, known)] or [*map(str, range(usual))], cells, given)


def _model(
    config: Config,
    table: Table,
    spec: ModelSpec,
    declared: Sequence[str],
    known: Sequence[str],
    is_closed: bool,
) -> _Side:
    """Its own labels stand, unless a `threshold` is set for its probabilities."""
    order = known if is_closed else ()
    column = spec.prediction or spec.short
    if column and not (spec.has_probabilities and spec.threshold):
        return _side(config, table, column, declared, order)
    threshold = spec.threshold.value if spec.threshold else 0.5
    if threshold is None or not 0 <= threshold <= 1:
        raise InputError(
            "the labels' probabilities are cut at one fixed `threshold`, a number from 0 to 1",
            ("threshold",) if spec.threshold is config.threshold else (*spec.key, "threshold"),
        )
    # The config holds the threshold of logits strictly between 0 and 1.
    cut = log(threshold / (1 - threshold)) if spec.score_type == "logit" else threshold
    found = columns_of_classes(table, spec, order, known)
    sources = [spec.vector] * len(found) if spec.vector else spec.probabilities.values()
    # Compared in the stored type: widened, a Float32 0.7 would fall below the threshold 0.7.
    flags = [own.values >= pl.lit(cut, own.dtype) for own in found.values()]
    whose = f" for `{spec.name}`" if spec.key else ""
    table.log.say(f"A label is predicted{whose} where its probability is at least {threshold:g}.")
    said = _flags(table, list(found), list(zip(sources, flags, strict=True)))
    by_column = all(name == column.name for name, column in spec.probabilities.items())
    column = Column("probabilities", (*spec.key, "probabilities"))
    return _Side(table, column, replace(said, in_order=by_column and not spec.vector))


def _spellings(side: _Side, known: Sequence[str], is_closed: bool) -> dict[str, str]:
    """The label behind each name that a side uses. If `is_closed`, there are no new ones."""
    names, column = side.said.names, side.column
    found = matched(names, known, by_stem=isinstance(side.said, _Flags))
    if isinstance(side.said, _Flags) and is_closed and len(names) == len(known) > len(found):
        by_place = dict(zip(names, known, strict=True))
        if side.said.in_order and found.items() <= by_place.items():
            side.table.log.say(f"The columns {listed(names, 3)} were taken in the labels' order.")
            return by_place
    strange = [name for name in names if name not in found]
    if strange and (is_closed or (not found and min(len(names), len(known)) > 1)):
        advice = "predictions must use the target's labels"
        if isinstance(side.said, _Flags):
            advice = "give one column for each, as in `probabilities: {label: column}`"
        raise InputError(
            f"`{column.name}` has {listed(strange, 4)}, which {'are' if strange[1:] else 'is'} not "
            f"among the labels ({listed(known, 4)})"
            + ("" if column.key == ("target",) else f"; {advice}"),
            column.key,
        )
    if isinstance(side.said, _Flags) and (lacking := in_order({*known} - {*found.values()})):
        text = f"`{column.name}` has no column for {listed(lacking, 4)}"
        if is_closed:
            raise InputError(f"{text}; it needs one for each label", column.key)
        side.table.log.notices.append(Notice("warning", f"{text}, which is never predicted."))
    for name, label in found.items() if isinstance(side.said, Lists) else ():
        if name != label:
            side.table.log.say(f"The label `{name}` was read as `{label}`.")
    return {name: canonical(name) for name in strange} | found


def matched(names: Sequence[str], labels: Sequence[str], by_stem: bool) -> dict[str, str]:
    """The names that spell a label: as it is, in another case or, `by_stem`, less what they share.

    So `p_cat` and `p_dog` are `cat` and `dog`, and also `is_cat` and `is_dog`.
    """
    exact, times = set(labels), Counter(map(folded, labels))
    loose = {folded(label): label for label in labels if times[folded(label)] == 1}
    readings = [dict(zip(names, names, strict=True)), *(_stems(names) if by_stem else ())]
    lookups = [loose]
    if by_stem:
        lookups += [{folded(stem): label for label, stem in own.items()} for own in _stems(labels)]

    def found(reading: Mapping[str, str], lookup: Mapping[str, str]) -> dict[str, str]:
        pairs = ((n, s if s in exact else lookup.get(folded(s))) for n, s in reading.items())
        return {name: label for name, label in pairs if label is not None}

    return max((found(reading, lookup) for reading in readings for lookup in lookups), key=len)


def _stems(names: Sequence[str]) -> list[dict[str, str]]:
    """The names less each beginning and ending that they share, cut between words."""
    if len(names) < 2:
        return []
    before = commonprefix(list(names))  # noqa: RUF071
    after = commonprefix([name[::-1] for name in names])  # noqa: RUF071
    starts = {0, len(before), *(mark.end() for mark in re.finditer(r"[\W_]", before))}
    ends = {0, *(mark.end() for mark in re.finditer(r"[\W_]", after))}
    return [
        {name: name[start : len(name) - end] for name in names}
        for start in sorted(starts)
        for end in sorted(ends)
    ]


def _encoded(side: _Side, spellings: Mapping[str, str], labels: Sequence[str]) -> pl.Expr:
    said, k = side.said, len(labels)
    places = {label: position for position, label in enumerate(labels)}
    names = said.labels if isinstance(said, Lists) else said.names
    positions = pl.Series([name and places[spellings[name]] for name in names], dtype=pl.UInt16)
    if isinstance(said, Lists):
        return side.table.computed(said.items, partial(_of_items, said.raw, positions, k))
    lists = side.table.computed(said.cells, partial(_of_flags, positions, k))
    return lists if side.table.all(said.given) else pl.when(said.given).then(lists)


def _of_items(raw: pl.Series, positions: pl.Series, k: int, lists: pl.Series) -> pl.Series:
    def look_up(items: pl.Series) -> pl.Series:
        if items.dtype != pl.String:
            return items.replace_strict(raw, positions, default=None)
        return positions.gather(items.cast(pl.Enum(raw), strict=False).to_physical())

    lists = each_item(lists, look_up)
    items = (
        lists.to_frame("item")
        .with_row_index()
        .explode("item", empty_as_null=False, keep_nulls=False)
    )
    keys = items["index"].cast(pl.Int64) * k + items["item"]
    is_tidy = not keys.has_nulls() and (keys[1:] > keys[:-1]).all()
    return lists if is_tidy else _gathered(keys, lists, k)


def _of_flags(positions: pl.Series, k: int, arrays: pl.Series) -> pl.Series:
    ones, size = arrays.drop_nulls().explode().arg_true(), len(positions)
    rows = arrays.is_not_null().arg_true().gather(ones // size).cast(pl.Int64)
    return _gathered(rows * k + positions.gather(ones % size), arrays, k)


def _gathered(keys: pl.Series, cells: pl.Series, k: int) -> pl.Series:
    """Lists from keys of row × k + position. One sort of them all is far faster than one a row."""
    ordered = keys.drop_nulls().sort()
    ordered = ordered.filter(ordered.ne_missing(ordered.shift()))
    edges = ordered.search_sorted(pl.int_range(len(cells) + 1, eager=True) * k)
    return cut_into_lists(ordered % k, edges, cells.is_not_null())
