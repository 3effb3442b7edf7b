"""Segments, folds and periods as small codes with labels in display order."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import polars as pl

from evalreport.cases import BINNED, CROSS, MISSING_GROUP, Grouping, Notice
from evalreport.config import Config
from evalreport.errors import ConfigKey, InputError, listed
from evalreport.read.coded import Coded, TooManyValuesError, coded, encode, smallest_unsigned
from evalreport.read.labels import folded, in_order
from evalreport.read.limits import MAX_GROUPS, MAX_GROUPS_TIMES_MODELS
from evalreport.read.numbers import MISSING_WORDS, numbers
from evalreport.read.table import Table
from evalreport.read.wanted import Column, Roles
from evalreport.results.numbers import plural

Kind = Literal["segment", "fold", "time"]


@dataclass(frozen=True)
class Groups:
    """Each row's position in `labels`."""

    codes: pl.Series
    labels: tuple[str, ...]


def ranked(column: Coded, order: Callable[[Iterable[str]], list[str]] = in_order) -> Groups:
    """The groups that occur, in order, with the missing one last."""
    texts = {code: text or MISSING_GROUP for code, text in column.texts.items()}
    present = set(texts.values())
    labels = (*order(present - {MISSING_GROUP}), *(present & {MISSING_GROUP}))
    positions = {label: position for position, label in enumerate(labels)}
    found = {code: positions[text] for code, text in texts.items()}
    return Groups(column.map(found, smallest_unsigned(len(labels))), labels)


def group_rows(
    config: Config,
    roles: Roles,
    table: Table,
    used: pl.Series,
    time: Groups | None,
    reference: Table | None,
) -> tuple[dict[Grouping, pl.Series], dict[str, pl.Series]]:
    """Every grouping, with its codes: the segments, then the fold, then time.

    Also the codes of the reference rows, by column, for each segment that is checked against them.
    Quantile bins are cut on the `used` rows.
    """
    plain: dict[str, Groups] = {}

    def of(column: Column) -> Groups:
        if column.name not in plain:
            plain[column.name] = plain_groups(table, column)
        return plain[column.name]

    checked = {CROSS.join(check.by) for check in config.checks if check.against == "reference"}
    checked -= {config.split.column} if config.split else set()
    found: dict[str, tuple[Kind, Groups]] = {}
    last: dict[str, tuple[Kind, Groups]] = {}
    twins: dict[str, pl.Series] = {}
    if refits := [column for column in (roles.repeat, roles.fold) if column]:
        name, parts = refits[-1].name, [plain_groups(table, c, MISSING_WORDS) for c in refits]
        last[name] = "fold", _crossed(parts, name, refits[-1].key)
    if roles.time and config.time and time:
        name = roles.time.name
        last[f"{name} ({config.time.every})" if name in last else name] = "time", time
    unbinned = {s.column[0] for s in config.all_segments if len(s.column) == 1 and not s.bins}
    for segment, columns in zip(config.all_segments, roles.segments, strict=True):
        name, edges = CROSS.join(segment.column), None
        if segment.bins:
            if name in unbinned or name in last or name in found:
                name += BINNED
            if name in found:
                raise InputError(f"`{segment.column[0]}` is binned too often", columns[0].key)
            values, bins = numbers(table, columns[0], finite=False), segment.bins
            if isinstance(bins, int):
                frequency = numbers(table, roles.frequency) if roles.frequency else None
                edges = _quantile_edges(values, frequency, used, bins)
            else:
                edges = list(bins)
            groups = _binned(values, edges)
        elif name != (config.fold or config.repeat):
            name += " (values)" if name in last else ""
            groups = _crossed(list(map(of, columns)), name, columns[0].key)
        else:
            continue
        if reference is not None and reference.height and name in checked:
            if edges is None:
                twin = _crossed([plain_groups(reference, c) for c in columns], name, columns[0].key)
            else:
                twin = _binned(numbers(reference, columns[0], finite=False), edges)
            groups, twins[name] = _in_common(groups, twin)
        found[name] = "segment", groups
    groupings = {
        Grouping(name, kind, f"g{i}", groups.labels): groups.codes
        for i, (name, (kind, groups)) in enumerate((found | last).items())
    }
    return groupings, {g.column: twins[g.name] for g in groupings if g.name in twins}


def refuse_too_many(groupings: Sequence[Grouping], models: int) -> None:
    groups = sum(len(grouping.labels) for grouping in groupings)
    if groups * models > MAX_GROUPS_TIMES_MODELS:
        largest = max(groupings, key=lambda grouping: len(grouping.labels))
        raise InputError(
            f"{groups:,} groups times {plural(models, 'model')} is over the limit of "
            f"{MAX_GROUPS_TIMES_MODELS:,}; `{largest.name}` has {len(largest.labels):,}, so make "
            "it coarser, or evaluate fewer models at a time",
            ("segments",) if largest.kind == "segment" else (largest.kind,),
        )


def _in_common(groups: Groups, twin: Groups) -> tuple[Groups, pl.Series]:
    """The groups with any further labels of the twin at the end, and the twin's codes in them."""
    positions = {label: i for i, label in enumerate(dict.fromkeys(groups.labels + twin.labels))}
    kind = smallest_unsigned(len(positions))
    codes = pl.Series([positions[label] for label in twin.labels], dtype=kind).gather(twin.codes)
    return Groups(groups.codes.cast(kind), tuple(positions)), codes


def plain_groups(table: Table, column: Column, missing: Sequence[str] = ()) -> Groups:
    excess = "groups; is it an id? A continuous column needs `bins`, as in `{column: age, bins: 5}`"
    values = coded(table, column, MAX_GROUPS, excess)
    texts = {c: None if t and t.lower() in missing else t for c, t in values.texts.items()}
    groups = ranked(Coded(values.codes, texts))
    seen: dict[str, str] = {}
    for label in groups.labels:
        if (twin := seen.setdefault(folded(label).rstrip("."), label)) != label:
            text = f"`{column.name}` has groups spelt almost alike, such as {listed([twin, label])}"
            table.log.notices.append(Notice("note", f"{text}; they were kept apart."))
            break
    return groups


def _crossed(parts: Sequence[Groups], name: str, key: ConfigKey) -> Groups:
    groups = parts[0]
    for inner in parts[1:]:
        size = len(inner.labels)
        try:
            pairs = encode(groups.codes.cast(pl.UInt32) * size + inner.codes, MAX_GROUPS)
        except TooManyValuesError:
            raise InputError(
                f"`{name}` makes more than the limit of {MAX_GROUPS:,} groups; "
                "cross fewer columns, or coarser ones",
                key,
            ) from None
        numbered = ranked(pairs, lambda texts: sorted(texts, key=int))
        places = (divmod(int(number), size) for number in numbered.labels)
        labels = tuple(groups.labels[i] + CROSS + inner.labels[j] for i, j in places)
        groups = Groups(numbered.codes, labels)
    return groups


def _binned(values: pl.Series, edges: list[float]) -> Groups:
    """A bin holds its lower edge and not its upper one. The outer bins are open."""
    shown = [f"{edge + 0:,.15g}" for edge in edges]
    labels = ["all values"]
    if edges:
        inner = (f"{low} to < {high}" for low, high in pairwise(shown))
        labels = [f"< {shown[0]}", *inner, f"≥ {shown[-1]}"]
    positions = pl.Series(edges, dtype=values.dtype).search_sorted(values, side="right")
    found = encode(positions.set(values.is_null(), None), MAX_GROUPS)
    texts = {code: text and labels[int(text)] for code, text in found.texts.items()}
    return ranked(Coded(found.codes, texts), lambda present: sorted(present, key=labels.index))


def _quantile_edges(
    values: pl.Series, frequency: pl.Series | None, used: pl.Series, bins: int
) -> list[float]:
    """Edges with few digits, each within a thousandth of a bin of its quantile among the cases."""
    kept = used & values.is_finite()
    values = values.filter(kept)
    if values.is_empty():
        return []
    ordered, ends = values.sort(), pl.int_range(1, len(values) + 1, eager=True)
    if frequency is not None:
        ends = frequency.filter(kept).gather(values.arg_sort()).cast(pl.Int64).cum_sum()
    size, edges = ends[-1], set()
    slack = size // (bins * 1000)
    # Where many cases tie at the least value, the first edge comes after them.
    least = ends[ordered.search_sorted(ordered[0], side="right") - 1]
    for i in range(1, bins):
        at = max(-(-size * i // bins), least)
        if at < size:
            around = pl.Series([max(at - 1 - slack, 0), min(at + slack, size - 1)])
            below, edge = ordered.gather(ends.search_sorted(around, side="right"))
            edges.add(_shortest(below, edge, ordered.dtype))
    return sorted(edges)


def _shortest(below: float, edge: float, dtype: pl.DataType) -> float:
    """The number with the fewest digits that is above `below` and at most `edge`."""
    tried = [float(f"{x:.{n}g}") for n in range(1, 18) for x in (edge, (below + edge) / 2)]
    stored = pl.Series(tried).cast(dtype).to_list()
    return next(
        x for x, kept in zip(tried, stored, strict=True) if below < kept <= edge or kept == edge
    )
