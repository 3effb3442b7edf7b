"""Give each constant the type of what it is compared with, and refuse unlike types."""

import datetime
import re
from typing import Any

import polars as pl

from evalreport.read.labels import binary_key
from evalreport.read.where import tree
from evalreport.read.where.kinds import NUMBER, is_date_cast, kind_of
from evalreport.read.where.tree import Node

_MIRRORED = {"Lt": "Gt", "LtEq": "GtEq", "Gt": "Lt", "GtEq": "LtEq"}


class MisfitError(Exception):
    """A part of the condition cannot mean what it was meant to."""


def fitted(node: Node, frame: pl.LazyFrame) -> Node:
    """The node as it is to run on the frame's typed columns."""
    tree.change_operands(node, lambda operand: fitted(operand, frame))
    if is_date_cast(node) and kind_of(dtype_of(tree.operands(node)[0], frame)) == "time":
        return tree.node_of(tree.expr_of(tree.operands(node)[0]).dt.date())
    if tree.role(node) in ("And", "Or", "Xor") and not tree.varies(node):
        raise MisfitError("`and` and `or` join conditions; for several values, write `a in (1, 2)`")
    return _fitted_sides(node, frame) if any(map(tree.varies, tree.alike(node))) else node


def _fitted_sides(node: Node, frame: pl.LazyFrame) -> Node:
    role, sides = tree.role(node), tree.alike(node)
    first, *others = filter(tree.varies, sides)
    column, dtype = tree.expr_of(first), dtype_of(first, frame)
    if role != "Sql.IsIn":  # There the other side is a column of lists.
        for other in others:
            _require_alike(dtype, dtype_of(other, frame), role)
    fixed = [values for side in sides if (values := tree.constants(side)) is not None]
    if not fixed:
        return node
    if role in ("Eq", "NotEq", "Sql.IsIn", *tree.ORDERINGS) and fixed[0].has_nulls():
        raise MisfitError("nothing equals null; write `is null` or `is not null`")
    if role in ("Eq", "NotEq") and fixed[0].to_list() == [""]:
        return tree.node_of(column.is_null() if role == "Eq" else column.is_not_null())
    if role == "Sql.IsIn":
        if kind_of(dtype) != "time" and kind_of(dtype) == kind_of(fixed[0].dtype):
            return node
        equal = (column == _constant(value, fixed[0].dtype, dtype, "Eq") for value in fixed[0])
        return tree.node_of(pl.any_horizontal(equal))

    def fit(side: Node) -> Node:
        values = tree.constants(side) if side in sides else None
        if values is None or values.has_nulls():
            return side
        operator = _MIRRORED.get(role, role) if side is sides[0] else role
        return tree.node_of(_constant(values[0], values.dtype, dtype, operator))

    tree.change_operands(node, fit)
    return node


def dtype_of(node: Node, frame: pl.LazyFrame) -> pl.DataType:
    return frame.select(tree.expr_of(node)).collect_schema().dtypes()[0]


def _require_alike(one: pl.DataType, other: pl.DataType, operator: str) -> None:
    kinds = {kind_of(one), kind_of(other)}
    if len(kinds) > 1 and (kinds != {"truth", "number"} or operator in tree.ORDERINGS):
        first, second = (kind_of(d).replace("other", str(d)) for d in (one, other))
        raise MisfitError(f"it compares {first} with {second}")


def _constant(value: Any, given: pl.DataType, wanted: pl.DataType, operator: str) -> pl.Expr:
    """The constant on the right of `operator`, for a left side of the type `wanted`."""
    kind = kind_of(wanted)
    if kind == "time" and kind_of(given) in ("text", "time"):
        return _moment(_time(value.strip(), operator) if isinstance(value, str) else value, wanted)
    if not isinstance(value, str):
        _require_alike(wanted, given, operator)
        return pl.lit(value)
    if kind == "text":
        return pl.lit(value)
    if kind == "number" and re.fullmatch(NUMBER, value.strip()):
        return pl.lit(int(value) if value.strip().lstrip("+-").isdecimal() else float(value))
    if kind == "truth" and binary_key(value) in ("0", "1"):
        return pl.lit(binary_key(value) == "1")
    if kind == "time of day" and re.fullmatch(r"([01]?\d|2[0-3])(:[0-5]\d){1,2}", value):
        return pl.lit(datetime.time.fromisoformat(_padded(value)))
    raise MisfitError(
        f"it compares {kind} with '{value}'; `cast(a as text)` gives a column as it was written"
    )


def _padded(text: str) -> str:
    return re.sub(r"(?<![\d.])\d(?![\d])", r"0\g<0>", text)


def _time(text: str, operator: str) -> datetime.date:
    """A date or time in ISO form. A year, quarter, month or week counts as a whole."""
    try:
        if not (period := re.fullmatch(r"(\d{4})(?:-(\d\d?)|-?Q([1-4])|-?W(\d\d?))?", text)):
            return datetime.datetime.fromisoformat(_padded(text.replace("/", "-")))
        year, month, quarter, week = (int(part or 0) for part in period.groups())
        if week:
            start, length = datetime.datetime.fromisocalendar(year, week, 1), "1w"
        elif quarter:
            start, length = datetime.datetime(year, 3 * quarter - 2, 1), "1q"
        else:
            start, length = datetime.datetime(year, month or 1, 1), "1mo" if month else "1y"
    except ValueError:
        raise MisfitError(f"write '{text}' as '2025-10-31' or '2025-10-31 22:00:00'") from None
    if operator not in tree.ORDERINGS:
        raise MisfitError(f"'{text}' is a period; write `between '{text}' and '{text}'`")
    if operator in ("Lt", "GtEq"):
        return start
    last: datetime.date = pl.Series([start]).dt.offset_by(length).dt.offset_by("-1us").item()
    return last


def _moment(value: datetime.date, wanted: pl.DataType) -> pl.Expr:
    """A time without an offset is in the column's zone."""
    zone = getattr(wanted, "time_zone", None)
    if isinstance(value, datetime.datetime) and value.tzinfo:
        if zone is None:
            raise MisfitError(f"'{value}' has an offset, but the column's times have no zone")
        return pl.lit(value.astimezone(datetime.UTC)).dt.convert_time_zone(zone)
    return pl.lit(value).cast(pl.Datetime("us")).dt.replace_time_zone(zone, ambiguous="earliest")
