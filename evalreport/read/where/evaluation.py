"""Run a condition on partitions, although parts such as `avg(a)` look at more than one row."""

import json
from collections.abc import Callable, Mapping
from copy import deepcopy

import polars as pl

from evalreport.engine import Rows, run
from evalreport.read.view import View
from evalreport.read.where import tree
from evalreport.read.where.tree import Node
from evalreport.read.workspace import ROW

Columns = Mapping[str, pl.Expr]
"""By the names that the condition uses."""

_ROW, _VALUE = "\0row", "\0value"
_MERGES: dict[str, Callable[[pl.Expr], pl.Expr]] = {
    "Min": pl.Expr.min,
    "Max": pl.Expr.max,
    "Sum": pl.Expr.sum,
    "Count": lambda counts: counts.cast(pl.Int64).sum(),
}


def evaluated(node: Node, columns: Columns, view: View) -> pl.Expr:
    """The node's value in each row of a view that has all its rows, stored."""
    evaluation = _Evaluation(columns, view)
    return evaluation.stored(
        evaluation.rows_with(evaluation.row_wise(deepcopy(node))).select(_VALUE)
    )


class _Evaluation:
    def __init__(self, columns: Columns, view: View) -> None:
        self.columns, self.view = dict(columns), view

    def row_wise(self, node: Node) -> Node:
        """The node with a column in place of each part that looks beyond its row."""
        if self._is_row_wise(node):
            return node
        shell = deepcopy(node)
        tree.change_operands(shell, self._blank)
        if tree.operands(node) and self._is_row_wise(shell):
            tree.change_operands(node, self.row_wise)
            return node
        name = f"\0{len(self.columns)}"
        merged = self._merged(node)
        self.columns[name] = self._windowed(node) if merged is None else pl.lit(merged).first()
        return {"Column": name}

    def rows_with(self, node: Node) -> Rows:
        return self._inputs(node).with_columns(tree.expr_of(node).alias(_VALUE))

    def stored(self, rows: Rows) -> pl.Expr:
        return pl.col(self.view.space.add(rows)[_VALUE])

    def _inputs(self, node: Node) -> Rows:
        used = {name: self.columns[name] for name in tree.expr_of(node).meta.root_names()}
        return self.view.rows(**used, **{_ROW: pl.col(ROW)})

    def _blank(self, node: Node) -> Node:
        """A constant of the node's type."""
        if not tree.varies(node):
            return node
        return tree.node_of(pl.lit(None, self.rows_with(node).schema[_VALUE]))

    def _is_row_wise(self, node: Node) -> bool:
        # Polars needs to know the types, so each column is replaced by a constant.
        def typed(part: Node) -> Node:
            return self._blank(part) if part.keys() == {"Column"} else part

        constant = json.loads(json.dumps(node), object_hook=typed)
        return tree.expr_of(constant).meta.is_row_separable()

    def _merged(self, node: Node) -> pl.Series | None:
        """The one value of an aggregate, if the partitions' own give it."""
        if tree.role(node) != "Agg" or not self._is_row_wise(operand := tree.operands(node)[0]):
            return None
        kind, value = next(iter(node["Agg"])), pl.col(_VALUE)
        if merge := _MERGES.get(kind):
            parts = self._inputs(node).select(tree.expr_of(node).alias(_VALUE)).collect()
            return run(parts.lazy().select(merge(value))).to_series()
        rows = self.rows_with(operand)
        if kind != "Mean" or not rows.schema[_VALUE].is_numeric():
            return None
        total, count = rows.select(value.cast(pl.Float64).sum(), n=value.count()).collect()
        return (total.sum() / count.cast(pl.Int64).implode().list.sum()).fill_nan(None)

    def _windowed(self, node: Node) -> pl.Expr:
        """With the rows of each window in one partition. Any other function needs all of them."""
        windows = node["Over"]["partition_by"] if tree.role(node) == "Over" else []
        keys = [tree.expr_of(key) for key in windows if self._is_row_wise(key)]
        rows = self._inputs(node)
        target = pl.struct(key.alias(str(i)) for i, key in enumerate([*keys, pl.lit(0)])).hash()
        rows = rows.shuffled(target % rows.partitions, rows.partitions)
        rows = rows.with_columns(tree.expr_of(node).alias(_VALUE))
        return self.stored(self.view.space.in_place(rows.select(_VALUE, pl.col(_ROW).alias(ROW))))
