"""The `where` condition: each column gets one type, and then the condition runs once."""

import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import polars as pl

from evalreport.config import Time
from evalreport.read.dates import time_of
from evalreport.read.table import Table
from evalreport.read.wanted import Column
from evalreport.read.where import tree
from evalreport.read.where.comparisons import MisfitError, dtype_of, fitted
from evalreport.read.where.kinds import Uses, as_text, reads_text, typed
from evalreport.read.where.syntax import KEY, check_syntax, refusal
from evalreport.read.where.tree import Node

_AS_WRITTEN = "\0as written"


class Condition:
    """A SQL condition on the rows of a table. `time` says how to read the time column."""

    def __init__(self, sql: str, time: Time | None = None) -> None:
        self._sql, self._time = sql, time
        check_syntax(sql)
        with self._faults():
            self._expr = pl.sql_expr(unicodedata.normalize("NFC", sql))
        self.columns = [Column(name, KEY) for name in dict.fromkeys(self._expr.meta.root_names())]

    def names(self, column: Column) -> bool:
        return any(own.name == column.name for own in self.columns)

    def mask(self, table: Table) -> pl.Series:
        """The rows that meet the condition."""
        with self._faults():
            root, frame = self._prepared(dict.fromkeys(self.columns, table))
            return _rows(tree.expr_of(root), frame, table.height)

    def mask_with_outcomes(
        self, table: Table, outcomes: Table, target: Column, known: pl.Series
    ) -> pl.Series:
        """The rows that meet the condition, and those that may once their target is `known`.

        The target is in `outcomes`, which is row for row with the table.
        """
        tables = {c: outcomes if c.name == target.name else table for c in self.columns}
        with self._faults():
            root, frame = self._prepared(tables)
            met = _rows(tree.expr_of(root), frame, table.height)
            awaited = _may_be(root, True, {target.name, target.name + _AS_WRITTEN})
            return met.zip_with(known, frame.select(awaited).collect().to_series()).fill_null(False)

    def _prepared(self, tables: Mapping[Column, Table]) -> tuple[Node, pl.LazyFrame]:
        """The condition as it is to run, and its columns, each from its table."""
        root = tree.node_of(self._expr)
        if tree.role(root) == "Alias":
            raise MisfitError(f"`{root['Alias'][1]}` is left over at its end")
        if "Selector" in map(tree.role, tree.walk(root)):
            raise MisfitError("it must name each column that it uses")
        frame = self._typed(tables, root).lazy()
        root = fitted(root, frame)
        if any(dtype_of(part, frame) != pl.Boolean for part in tree.conditions(root)):
            raise MisfitError("it, and each side of `and` and `or`, must be true or false")
        return root, frame

    def _typed(self, tables: Mapping[Column, Table], root: Node) -> pl.DataFrame:
        """Text functions are given columns of their own, which hold the cells as written."""
        for node in filter(reads_text, list(tree.walk(root))):
            tree.change_operands(node, _as_written)
        names = set(tree.expr_of(root).meta.root_names())
        kinds = Uses(root).kinds({c.name: tables[c][c] for c in self.columns if c.name in names})
        columns = {}
        for column, table in tables.items():
            if column.name in names:
                time = time_of(column, self._time)
                columns[column.name] = typed(table, column, kinds[column.name], time)
            if column.name + _AS_WRITTEN in names:
                columns[column.name + _AS_WRITTEN] = as_text(table.as_written(column))
        return pl.DataFrame(columns)

    @contextmanager
    def _faults(self) -> Iterator[None]:
        try:
            yield
        except MisfitError as error:
            raise refusal(self._sql, str(error)) from None
        except RecursionError:
            raise refusal(
                self._sql, "it has too many terms; `in (...)` takes a long list"
            ) from None
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            cause = str(error).strip().partition("\n")[0]
            advice = "In SQL, text goes in 'single quotes' and a column's name in \"double quotes\""
            raise refusal(self._sql, f"{cause}. {advice}") from None


def _rows(condition: pl.Expr, frame: pl.LazyFrame, height: int) -> pl.Series:
    mask = frame.select(condition).collect().to_series()
    if len(mask) != height:
        raise MisfitError("it must be true or false for each row")
    return mask.fill_null(False)


def _may_be(node: Node, wanted: bool, unknown: set[str]) -> pl.Expr:
    """Where the node can be as wanted, if each test of an unknown column can go either way."""
    role, expr = tree.role(node), tree.expr_of(node)
    if unknown.isdisjoint(expr.meta.root_names()):
        return expr == wanted
    if role == "Boolean.Not":
        return _may_be(tree.operands(node)[0], not wanted, unknown)
    if role == "Cast.Boolean":
        return _may_be(tree.operands(node)[0], wanted, unknown)
    if role not in ("And", "Or"):
        return pl.lit(True)
    left, right = (_may_be(side, wanted, unknown) for side in tree.operands(node))
    needs_both = wanted if role == "And" else not wanted
    return left & right if needs_both else left | right


def _as_written(node: Node) -> Node:
    if tree.role(node) in tree.CHOICES:
        tree.change_operands(node, _as_written)
    return {"Column": node["Column"] + _AS_WRITTEN} if tree.role(node) == "Column" else node
