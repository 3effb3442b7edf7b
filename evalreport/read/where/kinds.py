"""The one type that each column has in a condition, from how the condition uses it."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Literal

import polars as pl

from evalreport.config import Time
from evalreport.errors import InputError
from evalreport.read.coded import is_text, per_value
from evalreport.read.dates import CLOCK, looks_dated, times, times_of_day
from evalreport.read.labels import binary_key
from evalreport.read.numbers import missing_cells, number_cells, numbers
from evalreport.read.table import Table
from evalreport.read.wanted import Column
from evalreport.read.where import tree
from evalreport.read.where.syntax import KEY
from evalreport.read.where.tree import Node

# Of a column that is only tested for null, no more than the `presence` of a value is read.
Kind = Literal["text", "number", "truth", "time", "time of day", "presence", "other"]
# An `amount` is a number or a time, and what is `ordered` may also be text. The cells decide.
Need = Kind | Literal["amount", "ordered"]

ISO_DATE = r"\d{4}-\d\d?-\d\d?(?:[T ].*)?"
NUMBER = r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"
_ARITHMETIC = ("Plus", "Minus", "Multiply", "TrueDivide", "Sql.Binary")
_TRUTH = "(?i)^(true|false)$"
_YEAR = r"\d{4}"
_FIRM: tuple[Kind, ...] = ("text", "number", "truth", "time", "time of day")


def kind_of(dtype: pl.DataType) -> Kind:
    if isinstance(dtype, pl.String | pl.Categorical):
        return "text"
    if isinstance(dtype, pl.Date | pl.Datetime):
        return "time"
    if dtype == pl.Time:
        return "time of day"
    if dtype == pl.Boolean:
        return "truth"
    return "number" if dtype.is_numeric() else "other"


def reads_text(node: Node) -> bool:
    """Whether the node takes its operands as they were written, as `like` and `lower` do."""
    return tree.role(node).startswith(("StringExpr", "Cast.String")) and not is_date_cast(node)


def is_date_cast(node: Node) -> bool:
    """`date(a)` with no format, which Polars would have to guess."""
    if tree.role(node) != "StringExpr.Strptime":
        return False
    return node["Function"]["function"]["StringExpr"]["Strptime"][1]["format"] is None


class Uses:
    """What a condition needs of each column, and which columns it compares with each other."""

    def __init__(self, root: Node) -> None:
        self._needs: dict[str, set[Need]] = defaultdict(set)
        self._peers: dict[str, set[str]] = defaultdict(set)
        # Text with a year in it, which is a label or a time according to the cells.
        self._with_year: dict[str, list[str]] = defaultdict(list)
        # How often each column stands other than in a test for null.
        self._valued = Counter(tree.expr_of(root).meta.root_names())
        for part in tree.conditions(root):
            self._add([part], "truth")
        for node in tree.walk(root):
            role = tree.role(node)
            if role in ("Boolean.IsNull", "Boolean.IsNotNull"):
                self._valued.subtract(_names(tree.operands(node)))
            elif role.startswith(("TemporalExpr", "Cast.Date")) or is_date_cast(node):
                self._add(tree.operands(node)[:1], "time")
            elif role in _ARITHMETIC:
                self._add(tree.operands(node), "amount")
            elif role.startswith(("Cast.Int", "Cast.UInt", "Cast.Float", "Cast.Decimal")):
                self._add(tree.operands(node), "number")
            elif role == "Agg":
                self._add(tree.operands(node), "ordered")
            elif sides := tree.alike(node):
                self._compare(sides, ordered=role in tree.ORDERINGS)

    def _add(self, nodes: list[Node], need: Need) -> None:
        for name in _names(nodes):
            self._needs[name].add(need)

    def _compare(self, sides: list[Node], *, ordered: bool) -> None:
        names = set(_names(sides))
        for name in names:
            self._peers[name] |= names
        if ordered:
            self._add(sides, "ordered")
        for side in sides:
            if (values := tree.constants(side)) is not None:
                need = _need(values, ordered=ordered)
                if need == "text" and (dated := values.filter(values.str.contains(_YEAR))).len():
                    for name in names:
                        self._with_year[name] += dated.to_list()
                elif need:
                    self._add(sides, need)
            elif reads_text(side) and not ordered:
                self._add(sides, "text")

    def kinds(self, written: dict[str, pl.Series]) -> dict[str, Kind | None]:
        """Each column's type, or None where nothing asks for one and its cells are only text."""
        own = {name: self._demanded(name, series) for name, series in written.items()}
        kinds = dict(own)
        for name in (name for name, kind in own.items() if kind is None):
            peers = sorted(self._peers[name] | {name})
            shown = {own[peer] for peer in peers} - {None}
            if not shown:
                shown = {_shown(written[p], "ordered" in self._needs[p]) for p in peers}
                if "ordered" in self._needs[name]:
                    shown -= {None}
            if shown == {"truth", "number"}:
                shown = {"number"}
            kinds[name] = shown.pop() if len(shown) == 1 else None
            if kinds[name] and not self._valued[name]:
                kinds[name] = "presence"
        return kinds

    def _demanded(self, name: str, series: pl.Series) -> Kind | None:
        needs, stored = self._needs[name], kind_of(series.dtype)
        if stored != "text":
            convertible = {"number": ("truth", "time"), "truth": ("number",)}.get(stored, ())
            return next((kind for kind in _FIRM if kind in needs and kind in convertible), stored)
        if constants := self._with_year[name]:
            needs = needs | {"time" if _dated_otherwise(series, constants) else "text"}
        firm = [kind for kind in _FIRM if kind in needs]
        if "amount" in needs and not {"number", "time"} & needs:
            firm.append("time" if looks_dated(series) else "number")
        if firm == ["text"] and "ordered" in needs and looks_dated(series):
            firm.append("time")
        if len(firm) > 1:
            raise InputError(
                f"`where` uses `{name}` both as {firm[0]} and as {firm[1]}, but a column has one "
                f"type; `cast({name} as text)` gives its cells as they were written",
                KEY,
            )
        return firm[0] if firm else None


def _names(nodes: list[Node]) -> Iterator[str]:
    """The columns whose values reach these nodes unchanged."""
    for node in nodes:
        if tree.role(node) == "Column":
            yield node["Column"]
        elif tree.role(node) in tree.CHOICES:
            yield from _names(tree.alike(node))


def _need(values: pl.Series, *, ordered: bool) -> Need | None:
    """What a comparison with these constants asks of a column."""
    kind = kind_of(values.dtype)
    if kind != "text":
        return None if kind == "other" else kind
    texts = [text.strip() for text in values if text]
    if all(re.match(_TRUTH, text) for text in texts):  # Or there are none.
        return None
    if all(re.fullmatch(ISO_DATE, text) for text in texts):
        return "time"
    if not ordered:
        return "text"
    # In the order of text, '9' comes after '18', and '9:00' after '18:00'.
    if re.fullmatch(NUMBER, texts[0]):
        return "amount"
    return "time of day" if re.fullmatch(CLOCK, texts[0].lower()) else "ordered"


def _dated_otherwise(series: pl.Series, constants: list[str]) -> bool:
    """Whether the cells are dates, and a constant is in a form that none of them has.

    As text, '2025-10' picks from a column of months, but equals nothing in a column of days.
    """

    def forms(text: pl.Series) -> set[str]:
        text = text.cast(pl.String).str.strip_chars().str.replace_all(r"\d+", "0")
        return set(text.str.replace_all(r"\p{L}{3,}", "month").unique())

    return looks_dated(series) and not forms(pl.Series(constants)) <= forms(series.unique())


def _shown(series: pl.Series, ordered: bool) -> Kind | None:
    """The type that a column's cells show. In an ordering, a stray cell must not make it text."""
    cells = series.filter(~missing_cells(series)).unique().cast(pl.String).str.strip_chars()
    enough = pl.Series.any if ordered else pl.Series.all
    if cells.is_empty():
        return None
    if looks_dated(series):
        return "time"
    if cells.str.contains(_TRUTH).all():
        return "truth"
    if enough(cells.str.to_lowercase().str.contains(f"^{CLOCK}$")):
        return "time of day"
    return "number" if enough(number_cells(cells)) else None


def typed(table: Table, column: Column, kind: Kind | None, time: Time) -> pl.Series:
    """The column in that type. A cell that does not fit it is an error that names its line."""
    series = table[column]
    if kind == "time":
        return series if series.dtype.is_temporal() else times(table, column, time)
    if kind == "time of day":
        return times_of_day(table, column)
    if kind == "presence":
        return pl.select(pl.when(~missing_cells(series)).then(True)).to_series()
    if kind == "truth":
        return _truth(table, column)
    if kind == "number":
        return _number(table, column)
    return as_text(table.as_written(column)) if kind in (None, "text") else series


def as_text(series: pl.Series) -> pl.Series:
    """Without padding, and with null for a blank, as in a group's label."""
    if not is_text(series):
        return (series.fill_nan(None) if series.dtype.is_float() else series).cast(pl.String)
    return per_value(series, lambda t: t.str.strip_chars().str.normalize("NFC").replace("", None))


def _truth(table: Table, column: Column) -> pl.Series:
    if table[column].dtype == pl.Boolean:
        return table[column]
    text = as_text(table.as_written(column))
    keys = {cell: binary_key(cell) for cell in text.drop_nulls().unique().head(1000)}
    truths = {cell: key == "1" for cell, key in keys.items() if key in ("0", "1")}
    values = text.replace_strict(truths, default=None, return_dtype=pl.Boolean)
    table.refuse(values.is_null() & ~missing_cells(text), column, "which is not true or false")
    return values


def _number(table: Table, column: Column) -> pl.Series:
    series = table[column]
    if is_text(series) and as_text(series.drop_nulls().head(100)).str.contains(_TRUTH).any():
        series = _truth(table, column)
    elif is_text(series):
        # Long ids would lose their last digits as floats.
        whole = per_value(series, lambda text: text.str.strip_chars().cast(pl.Int128, strict=False))
        rest = series.filter(whole.is_null())
        if missing_cells(rest.head(100)).all() and missing_cells(rest).all():
            series = whole
    if series.dtype.is_integer() or series.dtype == pl.Boolean:
        return series.cast(pl.Int128)  # Small and unsigned types wrap around in arithmetic.
    values = numbers(table, column, finite=False)
    # Widened directly, a Float32 0.7 would fall below 0.7.
    return values.cast(pl.String).cast(pl.Float64) if values.dtype == pl.Float32 else values
