"""The `where` condition: each column gets one type, and then the condition runs once."""

import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager

import polars as pl

from evalreport.config import Time
from evalreport.read.table import Table
from evalreport.read.wanted import Column
from evalreport.read.where import tree
from evalreport.read.where.comparisons import MisfitError, dtype_of, fitted
from evalreport.read.where.kinds import Uses, as_text, reads_text, typed
from evalreport.read.where.syntax import KEY, check_syntax, refusal
from evalreport.read.where.tree import Node

_AS_WRITTEN = "\0as written"


class Condition:
    """A SQL condition on the columns of one table. `time` says how to read the time column."""

    def __init__(self, sql: str, time: Time | None = None) -> None:
        self._sql, self._time = sql, time
        check_syntax(sql)
        with self._faults():
            self._expr = pl.sql_expr(unicodedata.normalize("NFC", sql))
        self.columns = [Column(name, KEY) for name in dict.fromkeys(self._expr.meta.root_names())]

    def mask(self, table: Table) -> pl.Series:
        """The rows that meet the condition."""
        with self._faults():
            root = tree.node_of(self._expr)
            if tree.role(root) == "Alias":
                raise MisfitError(f"`{root['Alias'][1]}` is left over at its end")
            if "Selector" in map(tree.role, tree.walk(root)):
                raise MisfitError("it must name each column that it uses")
            frame = self._typed(table, root).lazy()
            root = fitted(root, frame)
            if any(dtype_of(part, frame) != pl.Boolean for part in tree.conditions(root)):
                raise MisfitError("it, and each side of `and` and `or`, must be true or false")
            mask = frame.select(tree.expr_of(root)).collect().to_series()
            if len(mask) != table.height:
                raise MisfitError("it must be true or false for each row")
        return mask.fill_null(False)

    def _typed(self, table: Table, root: Node) -> pl.DataFrame:
        """Text functions are given columns of their own, which hold the cells as written."""
        for node in filter(reads_text, list(tree.walk(root))):
            tree.change_operands(node, _as_written)
        names = set(tree.expr_of(root).meta.root_names())
        kinds = Uses(root).kinds({c.name: table[c] for c in self.columns if c.name in names})
        columns = {}
        for column in self.columns:
            if column.name in names:
                time = Time(column=column.name, every="year")
                if self._time and self._time.column == column.name:
                    time = self._time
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


def _as_written(node: Node) -> Node:
    if tree.role(node) in tree.CHOICES:
        tree.change_operands(node, _as_written)
    return {"Column": node["Column"] + _AS_WRITTEN} if tree.role(node) == "Column" else node
