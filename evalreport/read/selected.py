"""The rows that the config asks for, each with its target."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from evalreport.config import Config, Source
from evalreport.read import selection
from evalreport.read.loader import Loader
from evalreport.read.model_specs import ModelSpec
from evalreport.read.outputs import declared_labels
from evalreport.read.pairing import joined, require_ids
from evalreport.read.table import Table, count
from evalreport.read.wanted import Column, Roles
from evalreport.read.weights import rows_that_count
from evalreport.read.where import Condition


@dataclass(frozen=True)
class Selected:
    """`whole` has every row of the main table, but only the columns that joins and periods need.

    `table` has the rows that are kept, and `truth` their targets, row for row. Without `outcomes`,
    the two are one table.
    """

    whole: Table
    table: Table
    truth: Table

    def keep(self, mask: pl.Series, reason: str) -> "Selected":
        table = selection.keep(self.table, mask, reason)
        truth = table if self.truth is self.table else self.truth.keep(mask)
        return Selected(self.whole, table, truth)


def select_rows(
    data: Source, config: Config, specs: Sequence[ModelSpec], loader: Loader
) -> tuple[Selected, pl.Series]:
    """The rows that are left, and which of them have a target."""
    roles, declared = Roles.of(config), declared_labels(config, specs)
    where = Condition(config.where, config.time) if config.where else None
    table = loader.table(data, ("data",), _main_columns(config, roles, specs, where))
    whole = table.only(_columns_of_every_row(config, roles, specs, where))
    truth = table
    if config.outcomes:
        outcomes = loader.table(config.outcomes, ("outcomes",), [*roles.ids, roles.target])
        truth = joined(table, whole, outcomes, roles, config.time, None)
    rows = Selected(whole, table, truth)

    if where and config.outcomes and where.names(roles.target):
        arrived = selection.has_target(truth, roles.target, declared)
        mask = where.mask_with_outcomes(table, truth, roles.target, arrived)
        rows = rows.keep(mask, selection.OUTSIDE)
    elif where:
        rows = rows.keep(where.mask(table), selection.OUTSIDE)
    if roles.split and config.split:
        mask = selection.within_splits(rows.table, roles.split, config.split)
        rows = rows.keep(mask, selection.OTHER_SPLIT)
    if config.outcomes:
        require_ids(rows.table, roles)

    known = selection.has_target(rows.truth, roles.target, declared)
    for key, column in roles.factors.items():
        mask = rows_that_count(rows.table, key, column, known)
        rows, known = rows.keep(mask, f"{key} 0"), known.filter(mask)
    if not _uses_unlabelled_rows(config):
        return rows.keep(known, selection.NO_TARGET), known.filter(known)
    loader.log.exclude(selection.NO_TARGET, count(~known))
    selection.require_rows(rows.table, count(known))
    return rows, known


def _main_columns(
    config: Config, roles: Roles, specs: Sequence[ModelSpec], where: Condition | None
) -> list[Column]:
    tested = where.columns if where else []
    scored = [column for spec in specs if not spec.data for column in spec.columns]
    if not config.outcomes:
        return [roles.target, *roles.of_main_table(), *tested, *scored]
    tested = [column for column in tested if column.name != roles.target.name]
    return [*roles.of_main_table(), *tested, *scored]


def _columns_of_every_row(
    config: Config, roles: Roles, specs: Sequence[ModelSpec], where: Condition | None
) -> list[Column]:
    """A join looks at the ids of rows that are set aside, and a gap in time at their dates."""
    columns = roles.case if config.outcomes or any(spec.data for spec in specs) else []
    if roles.time and (roles.split or (where and where.names(roles.time))):
        return [*columns, roles.time]
    return columns


def _uses_unlabelled_rows(config: Config) -> bool:
    """They show drift in the scores, and the groups and models that checks should cover."""
    has_reference = config.split is not None and bool(config.split.reference)
    by_group = any(check.by for check in config.checks)
    return bool(config.time or config.model_column) or has_reference or by_group
