"""Which rows are the same case, or the same cluster."""

from collections.abc import Sequence

import polars as pl

from evalreport.cases import Notice
from evalreport.engine import Rows, run
from evalreport.read.coded import is_text, single_values
from evalreport.read.matching import Keys, first_rows, key_hash
from evalreport.read.pairing import CASE
from evalreport.read.table import Table
from evalreport.read.view import count_distinct
from evalreport.read.wanted import Column, Roles
from evalreport.read.workspace import ROW
from evalreport.results.numbers import plural


def identifiers(table: Table, columns: Sequence[Column], prefix: str = "key") -> Keys:
    """The columns as keys: text unpadded, blanks null, whole floats as integers."""
    return {f"{prefix} {i}": _key(table, column) for i, column in enumerate(columns)}


def _key(table: Table, column: Column) -> pl.Expr:
    cells = single_values(table, column)
    if is_text(dtype := table.type_of(cells)):
        return cells if column.name in table.once(_tidy_keys) else _unpadded(cells)
    if dtype.is_float():
        cells = cells.fill_nan(None)
        whole = cells.cast(pl.Int64, strict=False)
        return whole if table.all(whole.cast(dtype).eq_missing(cells)) else cells
    return cells


def _unpadded(text: pl.Expr) -> pl.Expr:
    bare = text.cast(pl.String).str.strip_chars()
    return pl.when(bare != "").then(bare)


def _tidy_keys(table: Table) -> set[str]:
    """The names of the ids and clusters whose text is a key as it stands."""
    texts = [c for c in table.columns if c.use == "key" and table.dtype(c) == pl.String]
    untidy = table.counts([_unpadded(table[c]).ne_missing(table[c]) for c in texts])
    return {column.name for column, rows in zip(texts, untidy, strict=True) if not rows}


def complete_keys(table: Table, roles: Roles, columns: Sequence[Column]) -> Keys:
    """The keys of columns that begin with the id, which no row may lack."""
    keys = identifiers(table, columns)
    for column, key in zip(roles.ids, keys.values(), strict=False):
        table.refuse(key.is_null(), column, "but each row needs an id to be paired by")
    return keys


def clustered(rows: Rows, keys: Sequence[str], huge: pl.DataFrame) -> Rows:
    """The rows with the `cluster` that the keys make, which is the `CASE` of one of its members.

    A case that lacks a key is a cluster of its own. Each cluster is then in one partition, unless
    some are `huge`: those have their code already, and their cases are spread.
    """
    code, lacks_key = pl.col("cluster"), pl.any_horizontal(pl.col(keys).is_null())
    rows = rows.with_columns(cluster=pl.when(lacks_key).then(CASE))
    if huge.height:
        codes = huge.lazy().rename({ROW: "huge"})
        rows = rows.map(lambda part: part.join(codes, keys, "left", maintain_order="left"))
        rows = rows.with_columns(code.fill_null(pl.col("huge"))).select(pl.exclude("huge"))
    if rows.partitions > 1:
        target = pl.when(code.is_null()).then(key_hash(keys)).otherwise(pl.col(CASE).hash())
        whole = () if huge.height else ("cluster",)
        rows = rows.shuffled(target % rows.partitions, rows.partitions, whole)

    def with_codes(part: pl.LazyFrame) -> pl.LazyFrame:
        frame = run(part)
        return frame.lazy().with_columns(
            code.fill_null(frame[CASE].gather(first_rows(frame, keys)))
        )

    return rows.map(with_codes)


def note_repeats(table: Table, roles: Roles) -> None:
    """Log how often ids repeat, where models are not stacked."""
    ids = _with_ids(table, roles, roles.ids)
    rows = ids.height
    if count_distinct(ids.select(key_hash(ids.columns))) == rows:
        return
    distinct = count_distinct(ids)
    table.log.rows_per_id = rows / distinct
    is_case = len(roles.case) == len(roles.ids)
    if again := rows - (
        distinct if is_case else count_distinct(_with_ids(table, roles, roles.case))
    ):
        text = f"Duplicate ids: {plural(again, 'row')} with the id of an earlier row"
        table.log.notices.append(Notice("warning", f"{text}. All were kept."))


def ids_are_clusters(table: Table, roles: Roles) -> bool:
    """They are if they repeat, as in repeated cross-validation, and there is no `cluster`."""
    if roles.cluster or not roles.ids or table.log.rows_per_id == 1:
        return False
    if roles.frequency and roles.repeat:
        keys = _with_ids(table, roles, [*roles.ids, roles.repeat, *filter(None, [roles.model])])
        if count_distinct(keys) == keys.height:
            return False  # As a cluster, all the cases that a row stands for would count as one.
    table.log.say("Ids repeat, so the intervals treat the rows of one id as a cluster.")
    return True


def _with_ids(table: Table, roles: Roles, columns: Sequence[Column]) -> Rows:
    """The keys of columns that begin with the id, in the rows that have one."""
    keys = identifiers(table, columns)
    ids = list(keys)[: len(roles.ids)]
    return table.rows(**keys).map(lambda part: part.drop_nulls(ids))
