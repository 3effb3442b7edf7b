"""Cells that hold any number of labels: lists, their printed forms, or labels joined by a mark."""

import ast
import json
import re
import unicodedata
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass

import polars as pl

from evalreport.cases import Notice
from evalreport.engine.rows import detached
from evalreport.errors import InputError, listed
from evalreport.read.coded import is_text, per_distinct
from evalreport.read.labels import canonical
from evalreport.read.limits import MAX_CLASSES
from evalreport.read.numbers import missing_in
from evalreport.read.selection import has_target
from evalreport.read.table import Table
from evalreport.read.tags import SEPARATORS, joined_by
from evalreport.read.view import View
from evalreport.read.wanted import Column
from evalreport.results.numbers import plural

_BRACKETS = r"(?s)^\s*(?:\[(.*)\]|\{(.*)\}|(?:set)?\((.*)\))\s*$"
_QUOTED = r"""u?'(?:[^'\\]|\\.)*'|u?"(?:[^"\\]|\\.)*\""""
_ITEM = rf"""np\.\w+\((?:{_QUOTED}|[^()]*)\)|{_QUOTED}|[^\s,'"\[\]{{}}()][^,"\[\]{{}}]*"""
_WITH_COMMAS = rf"(?:{_ITEM})(?:\s*,\s*(?:{_ITEM}))*\s*,?"
_ITEMS = rf"^(?:{_WITH_COMMAS}|(?:{_QUOTED})(?:\s+(?:{_QUOTED}))*)?$"
# NumPy prints no commas, and leaves out the middle of a long array.
_NUMPY_NUMBERS, _ELIDED = r"^(?:(?:[-+\d.eE]+|True|False|nan)\s*)*$", r"^[^'\"]*\s\.\.\.,?\s"
_NO_ITEM = ("", "none", "null", "nan", "<na>")
_RARER_SEPARATORS = " +/"
_FIRST_CELLS = 1000


@dataclass(frozen=True)
class Lists:
    """Each row's `items`, or null where it says nothing.

    `raw` has the distinct items, and `labels` what each stands for, if anything.
    """

    items: pl.Expr
    raw: pl.Series
    labels: list[str | None]

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(label for label in self.labels if label))


def is_listed(table: Table, column: Column) -> bool:
    """Whether the cells are lists, or most are printed as lists."""
    if not is_text(dtype := table.dtype(column)):
        return isinstance(dtype, pl.List | pl.Array)
    cells = _first_filled(table, column)
    return bool(2 * cells.str.contains(_BRACKETS).sum() > len(cells))


def has_several(table: Table, column: Column, declared: Collection[str]) -> bool:
    """Whether the cells are lists of labels, some with more than one."""
    if not is_listed(table, column):
        return False
    items = table[column]
    if is_text(table.dtype(column)):
        cells = _first_filled(table, column)
        # A pair of numbers may as well name a class, as `[0, 10]` does.
        pairs = cells.str.contains(r"^\W[^,'\"]+,[^,'\"]+$").all()
        if pairs or not cells.str.contains(_BRACKETS).all() or cells.is_in(list(declared)).any():
            return False
        items = per_distinct(table, items, _printed)
    elif isinstance(table.dtype(column), pl.Array):
        items = items.arr.to_list()
    first = table.where(items.list.len() > 1).head(items, _FIRST_CELLS).explode()
    if first.is_empty() or first.dtype.is_nested():
        return False
    return not first.cast(pl.String).str.contains(r"^-?0?\.\d*[1-9]|^-?[\d.]+e-0*[1-9]").any()


def is_given(table: Table, column: Column, declared: Collection[str]) -> pl.Expr:
    """The rows that say which labels they have, even if that is none."""
    if column.parts:
        return table.computed(pl.any_horizontal(has_target(table, c, ()) for c in column.parts))
    if not is_text(table.dtype(column)):
        return has_target(table, column, declared)
    if is_listed(table, column):
        return table.computed(~missing_in(table, table[column]))
    filled = has_target(table, column, declared)
    return table.computed(filled | _is_blank(table, column)) if table.any(filled) else filled


def is_joined_text(table: Table, column: Column) -> bool:
    """Whether the labels are joined, in a file that has only the empty cell for "" and for null."""
    if column.parts or table.origins[column.name].is_typed or not is_text(table.dtype(column)):
        return False
    return not is_listed(table, column)


def _is_blank(table: Table, column: Column) -> pl.Expr:
    """Joined labels have no other way to say "none". A file of text cannot tell it from null."""
    blank = table[column].cast(pl.String).str.strip_chars() == ""
    if table.origins[column.name].is_typed:
        return blank.fill_null(False)
    return blank.fill_null(pl.col(table.position).is_not_null())


def _first_filled(table: Table, column: Column) -> pl.Series:
    text = table[column]
    return table.where(~missing_in(table, text)).head(text, _FIRST_CELLS).cast(pl.String)


def lists_of(
    table: Table, column: Column, separator: str | None, declared: Collection[str]
) -> Lists:
    """`declared` has the labels that the config names."""
    cells, dtype = table[column], table.dtype(column)
    label_of = _label
    if dtype.is_nested():
        items = _native(table, column)
    elif is_listed(table, column) and not separator:
        items, label_of = table.computed(per_distinct(table, cells, _printed)), _printed_label
        complaint = "which is not a whole list of labels, such as `['a', 'b']` or `[]`"
        table.refuse(items.is_null() & ~missing_in(table, cells), column, complaint)
    else:
        items = _split(table, column, separator, declared)
    raw = pl.concat(table.each(_distinct_items, items)).unique(maintain_order=True)
    if len(raw) > 2 * MAX_CLASSES:
        raise too_many(column)
    return Lists(items, raw, [label_of(str(item)) for item in raw.cast(pl.String)])


def too_many(column: Column) -> InputError:
    return InputError(
        f"`{column.name}` holds over {MAX_CLASSES:,} different labels, which is the limit; if they "
        "are the labels' probabilities, give the column as `probabilities`",
        column.key,
    )


def _distinct_items(lists: pl.Series) -> pl.Series:
    items = lists.explode().drop_nulls().unique(maintain_order=True).head(2 * MAX_CLASSES + 1)
    items = detached(items.to_frame()).to_series()
    return items.drop_nans() if items.dtype.is_float() else items


def _native(table: Table, column: Column) -> pl.Expr:
    dtype = table.dtype(column)
    if not isinstance(dtype, pl.List | pl.Array) or dtype.inner.is_nested():
        raise InputError(
            f"`{column.name}` holds objects or lists of lists, where each case needs a list of "
            "labels; a probability for each label belongs under `probabilities`",
            column.key,
        )
    inner = dtype.inner
    is_plain = inner.is_integer() or inner in (pl.Float32, pl.Float64, pl.Boolean)
    return table[column].cast(pl.List(inner if is_plain else pl.String))


def _printed(_: View, text: pl.Expr) -> pl.Expr:
    """The items as they are spelt, or null where the cell is no list."""
    body = text.str.replace(_BRACKETS, "${1}${2}${3}").str.strip_chars()
    is_list = text.str.contains(_BRACKETS) & body.str.contains(_ITEMS) & ~body.str.contains(_ELIDED)
    numbers = body.str.extract_all(r"\S+")
    items = pl.when(body.str.contains(_NUMPY_NUMBERS)).then(numbers)
    return pl.when(is_list).then(items.otherwise(body.str.extract_all(_ITEM)))


def _label(item: str) -> str | None:
    return canonical(unicodedata.normalize("NFC", item)) or None


def _printed_label(item: str) -> str | None:
    item = re.sub(r"(?s)^np\.\w+\((.*)\)$", r"\1", item.strip())
    if not re.fullmatch(_QUOTED, item):
        return None if item.lower() in _NO_ITEM else _label(item)
    # JSON writes one character past U+FFFF as two escapes, which Python's syntax would not join.
    for unquote in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError):
            return _label(unquote(item))
    return _label(item[1:-1])


def _split(
    table: Table, column: Column, separator: str | None, declared: Collection[str]
) -> pl.Expr:
    _refuse_lost_rows(table, column)
    given = is_given(table, column, declared)
    text = table.as_written(column).cast(pl.String)
    separator = separator or _separator(table.where(given), column, text, declared)
    if is_text(table.dtype(column)) and (blank := table.count(given & _is_blank(table, column))):
        said = (
            f"`{column.name}` is empty in {plural(blank, 'row')}, which was read as no label. "
            "Write NA where the labels are not known."
        )
        table.log.notices.append(Notice("note", said))
    items = pl.concat_list(text)
    if separator:
        table.log.say(f"The labels in `{column.name}` were split at `{separator}`.")
        items = text.fill_null("").str.split(separator)
    return table.computed(pl.when(given).then(items))


def _refuse_lost_rows(table: Table, column: Column) -> None:
    """A row of empty cells is skipped as blank. With only labels in the file, it may be a case."""
    outcomes = {own.name for own in table.columns if own.use == "outcome"}
    for part in table.parts:
        if len(part.header) <= len(outcomes) and part.skips_empty_rows():
            raise InputError(
                f"{part.name} has rows whose cells are all empty, which may be cases with no label "
                "or no cases at all; add a column such as an id, or write lists such as `[]`",
                column.key,
            )


def _separator(
    table: Table, column: Column, text: pl.Expr, declared: Collection[str]
) -> str | None:
    """The one usual mark that the cells hold, and the declared labels do not."""
    marks = [mark for mark in SEPARATORS if not any(mark in label for label in declared)]
    counts = table.counts([text.str.contains(mark, literal=True) for mark in marks])
    found = [mark for mark, count in zip(marks, counts, strict=True) if count]
    if found[1:]:
        doubt = f"holds {listed(found)}, and any of them may join its labels or be part of one"
    elif found:
        return found[0]
    elif mark := joined_by(table.head(text, _FIRST_CELLS), _RARER_SEPARATORS, declared):
        doubt, found = f"seems to hold labels that are joined by `{mark}`", [mark]
    else:
        return None
    raise InputError(
        f'`{column.name}` {doubt}; say what joins them, as in `label_separator: "{found[0]}"`',
        column.key,
    )
