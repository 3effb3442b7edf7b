"""Which rows are the same case, or the same cluster."""

from collections.abc import Mapping, Sequence

import polars as pl

from evalreport.cases import Notice
from evalreport.engine import Rows
from evalreport.read.coded import is_text, single_values
from evalreport.read.table import Table
from evalreport.read.view import count_distinct
from evalreport.read.wanted import Column, Roles
from evalreport.read.workspace import ROW
from evalreport.results.numbers import plural

Keys = dict[str, pl.Expr]


def identifiers(table: Table, columns: Sequence[Column], prefix: str = "key") -> Keys:
    """The columns as keys: text unpadded, blanks null, whole floats as integers."""
    return {f"{prefix} {i}": _key(table, single_values(table, c)) for i, c in enumerate(columns)}


def _key(table: Table, cells: pl.Expr) -> pl.Expr:
    if is_text(dtype := table.type_of(cells)):
        bare = cells.cast(pl.String).str.strip_chars()
        is_tidy = dtype == pl.String and table.all((bare == cells) & (cells != ""))
        return cells if is_tidy else pl.when(bare != "").then(bare)
    if dtype.is_float():
        cells = cells.fill_nan(None)
        whole = cells.cast(pl.Int64, strict=False)
        return whole if table.all(whole.cast(dtype).eq_missing(cells)) else cells
    return cells


def complete_keys(table: Table, roles: Roles, columns: Sequence[Column]) -> Keys:
    """The keys of columns that begin with the id, which no row may lack."""
    keys = identifiers(table, columns)
    for column, key in zip(roles.ids, keys.values(), strict=False):
        table.refuse(key.is_null(), column, "but each row needs an id to be paired by")
    return keys


def clustered(rows: Rows, keys: Sequence[str], case: str, huge: pl.DataFrame) -> Rows:
    """The rows with the `cluster` that the keys make, which is the `ROW` of one of its members.

    A `case` that lacks a key is a cluster of its own. Each cluster is then in one partition, unless
    some are `huge`: those have their code already, and their cases are spread.
    """
    code, lacks_key = pl.col("cluster"), pl.any_horizontal(pl.col(keys).is_null())
    rows = rows.with_columns(cluster=pl.when(lacks_key).then(case))
    if huge.height:
        codes = huge.lazy().rename({ROW: "huge"})
        rows = rows.map(lambda part: part.join(codes, keys, "left", maintain_order="left"))
        rows = rows.with_columns(code.fill_null(pl.col("huge"))).select(pl.exclude("huge"))
    if rows.partitions > 1:
        target = pl.when(code.is_null()).then(pl.struct(keys).hash()).otherwise(pl.col(case).hash())
        whole = () if huge.height else ("cluster",)
        rows = rows.shuffled(target % rows.partitions, rows.partitions, whole)
    return rows.with_columns(code.fill_null(pl.col(case).first().over(keys)))


def cluster_columns(table: Table, roles: Roles) -> Sequence[Column]:
    """The `cluster`, or else the id if it repeats, as in repeated cross-validation."""
    repeats = bool(roles.ids) and _ids_repeat(table, roles)
    if roles.cluster:
        return [roles.cluster]
    if repeats and roles.frequency and _once_in_each_repeat(table, roles):
        # As a cluster, all the cases that a row stands for would count as one.
        return ()
    if repeats:
        table.log.say("Ids repeat, so the intervals treat the rows of one id as a cluster.")
    return roles.ids if repeats else ()


def _once_in_each_repeat(table: Table, roles: Roles) -> bool:
    if roles.repeat is None:
        return False
    keys = identifiers(table, [*roles.ids, roles.repeat, *filter(None, [roles.model])])
    rows = _with_ids(table, roles, keys)
    return count_distinct(rows) == rows.height


def _ids_repeat(table: Table, roles: Roles) -> bool:
    """Where models are stacked, whether an id is in several cases."""
    is_whole_key = len(roles.case) == len(roles.ids)
    if roles.model and is_whole_key:
        return False
    rows = _with_ids(table, roles, identifiers(table, roles.case))
    ids = count_distinct(rows.select(*rows.columns[: len(roles.ids)]))
    if ids == rows.height:
        return False
    cases = ids if is_whole_key else count_distinct(rows)
    table.log.rows_per_id = (cases if roles.model else rows.height) / ids
    if not roles.model and (again := rows.height - cases):
        text = f"Duplicate ids: {plural(again, 'row')} with the id of an earlier row"
        table.log.notices.append(Notice("warning", f"{text}. All were kept."))
    return table.log.rows_per_id > 1


def _with_ids(table: Table, roles: Roles, keys: Mapping[str, pl.Expr]) -> Rows:
    """The keys of the rows that have an id."""
    ids = list(keys)[: len(roles.ids)]
    return table.rows(**keys).map(lambda part: part.drop_nulls(ids))
