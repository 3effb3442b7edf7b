"""A parsed condition as a tree, by way of the JSON that Polars writes for an expression."""

import io
import json
from collections.abc import Callable, Iterator
from typing import Any

import polars as pl

Node = Any

EQUALITIES = ("Eq", "NotEq", "EqValidity", "NotEqValidity", "Sql.IsIn")
ORDERINGS = ("Lt", "LtEq", "Gt", "GtEq")
CONNECTIVES = ("And", "Or", "Xor", "Boolean.Not", "Cast.Boolean")
# These pass on one of their operands, so the operands share a type, as in a comparison.
CHOICES = ("Coalesce", "FillNull", "MinHorizontal", "MaxHorizontal", "Ternary")
_CHAINS: dict[str, Callable[..., pl.Expr]] = {
    "And": pl.Expr.and_,
    "Or": pl.Expr.or_,
    "Plus": pl.Expr.add,
}


def node_of(expr: pl.Expr) -> Node:
    return json.loads(expr.meta.serialize(format="json"))


def expr_of(node: Node) -> pl.Expr:
    # Polars reads JSON only 128 levels deep, which a long chain of terms exceeds.
    if join := _CHAINS.get(role(node)):
        return join(*map(expr_of, operands(node)))
    return pl.Expr.deserialize(io.StringIO(json.dumps(node)), format="json")


def role(node: Node) -> str:
    """What the node does, such as `Column`, `Lt`, `StringExpr.Slice` or `Cast.Date`."""
    kind = _tag(node)
    if kind == "BinaryExpr":
        return str(node[kind]["op"])
    if kind == "Cast":
        return f"Cast.{_tag(node[kind]['dtype']['Literal'])}"
    if kind != "Function":
        return kind
    function = node[kind]["function"]
    family = _tag(function)
    if family in ("Sql", "Boolean", "StringExpr", "TemporalExpr"):
        return f"{family}.{_tag(function[family])}"
    return family


def _tag(value: Any) -> str:
    return value if isinstance(value, str) else str(next(iter(value)))


def _places(node: Node) -> list[tuple[Any, Any]]:
    """The container and key of each operand."""
    kind = _tag(node)
    if kind == "Function":
        return [(node[kind]["input"], i) for i in range(len(node[kind]["input"]))]
    if kind == "Agg":
        name = _tag(node[kind])
        body = node[kind][name]
        holders = [key for key in ("input", "expr") if isinstance(body, dict) and key in body]
        if isinstance(body, list):
            return [(body, 0)]
        return [(body, holders[0])] if holders else [(node[kind], name)]
    keys = {
        "BinaryExpr": ("left", "right"),
        "Cast": ("expr",),
        "Ternary": ("predicate", "truthy", "falsy"),
        "Over": ("function",),
    }
    return [(node[kind], key) for key in keys.get(kind, ())]


def operands(node: Node) -> list[Node]:
    return [container[key] for container, key in _places(node)]


def change_operands(node: Node, change: Callable[[Node], Node]) -> None:
    for container, key in _places(node):
        container[key] = change(container[key])


def walk(node: Node) -> Iterator[Node]:
    yield node
    for operand in operands(node):
        yield from walk(operand)


def alike(node: Node) -> list[Node]:
    """The operands that must share one type."""
    if role(node) == "Ternary":
        return operands(node)[1:]
    return operands(node) if role(node) in (*EQUALITIES, *ORDERINGS, *CHOICES) else []


def conditions(node: Node) -> Iterator[Node]:
    """The parts that must be true or false."""
    predicates = [operands(inner)[0] for inner in walk(node) if role(inner) == "Ternary"]
    pending = [node, *predicates]
    while pending:
        part = pending.pop()
        if role(part) in CONNECTIVES:
            pending += operands(part)
        else:
            yield part


def varies(node: Node) -> bool:
    """Whether the node's value depends on the table."""
    fixed = ("Literal", "Function", "BinaryExpr", "Cast", "Ternary")
    return any(_tag(inner) not in fixed for inner in walk(node))


def constants(node: Node) -> pl.Series | None:
    """The value of a node that does not vary, or the values of its list."""
    if varies(node):
        return None
    values = pl.select(expr_of(node)).to_series()
    return values.explode() if values.dtype == pl.List else values
