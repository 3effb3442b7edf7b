"""The steps of the reading stage, in order."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import polars as pl

from evalreport.cases import Cases
from evalreport.config import Config, Source
from evalreport.errors import ConfigKey, InputError
from evalreport.read import selection
from evalreport.read.assemble import Divided, Rows, build_models, population, stacked_models
from evalreport.read.audit import Audit
from evalreport.read.groupings import group_rows, refuse_too_many
from evalreport.read.identity import row_numbers
from evalreport.read.lists import unwrapped
from evalreport.read.load import load
from evalreport.read.log import Log
from evalreport.read.model_specs import ModelSpec, model_specs
from evalreport.read.numbers import numbers
from evalreport.read.outputs import Outputs, declared_labels, read_outputs
from evalreport.read.pairing import check_agreement, joined
from evalreport.read.periods import Periods, find_periods, read_days
from evalreport.read.sources import open_source
from evalreport.read.sources.frames import frame_part
from evalreport.read.sources.part import Request
from evalreport.read.table import Table, count
from evalreport.read.task import Sourced, settle_task
from evalreport.read.wanted import Column, Roles
from evalreport.read.weights import doubt_weights, rows_that_count, weighted
from evalreport.read.where import Condition


def read_cases(
    config: Config, base: Path, frame: object | None = None, *, audit: bool = True
) -> Cases:
    """Read and validate what the config names. Any fault in it raises InputError.

    Paths are relative to `base`. A Polars, pandas or Arrow `frame` replaces `config.data`.
    With `audit`, the sources are hashed for `Cases.inputs`.
    """
    if frame is None and config.data is None:
        raise InputError("`data` is required: the table of predictions", ("data",))
    return _Reader(config, base, Audit(audit)).read(frame)


class _Reader:
    def __init__(self, config: Config, base: Path, audit: Audit) -> None:
        self.config, self.base, self.audit = config, base, audit
        self.roles, self.specs, self.log = Roles.of(config), model_specs(config), Log()
        self.reference_rows = 0

    def read(self, frame: object | None) -> Cases:
        config, roles, log = self.config, self.roles, self.log
        whole, table, truth, known = self._selected(frame)
        models = [(self._table_of(spec, table, whole), spec) for spec in self.specs]
        labelled = truth.keep(known)
        if config.exposure:
            config = config.model_copy(update={"task": "regression"})
        task = settle_task(config, labelled, roles.target, models)
        outputs = read_outputs(config, task, labelled, roles.target, models)
        rows, reference = self._split(self._rows(table, known, models, outputs))

        periods = self._periods(rows, whole)
        used, set_aside, awaited = self._judged(rows, periods)
        groupings, twins = group_rows(
            config,
            roles,
            rows.table,
            used,
            periods.groups if periods else None,
            reference.table if reference else None,
        )
        refuse_too_many(list(groupings), len(rows.stack.labels if rows.stack else models))
        rows = rows.with_columns({grouping.column: codes for grouping, codes in groupings.items()})
        reference = reference and reference.with_columns(twins)
        divided = Divided(rows, used, rows.predicted() & ~used, set_aside, reference)
        built = build_models(divided, roles, self.specs, list(groupings))
        selection.notice_exclusions(log, whole.height, awaited)
        doubt_weights(roles, [model.rows for model in built], log)
        return Cases(
            task=task,
            target=config.target,
            classes=outputs.classes,
            models=built,
            groupings=tuple(groupings),
            population=population(divided, roles, built),
            read=whole.height,
            used=count(used),
            paired=not roles.model or bool(roles.ids) or len(built) == 1,
            reference_rows=self.reference_rows,
            rows_per_id=log.rows_per_id,
            excluded=log.excluded,
            timeline=periods.timeline if periods else None,
            notices=tuple(log.notices),
            reading=tuple(log.reading),
            inputs=self.audit.inputs(),
        )

    def _load(
        self, source: Source | None, key: ConfigKey, columns: list[Column], frame: object = None
    ) -> Table:
        if source and frame is None:
            request = Request(source, key, columns, self.log)
            parts = open_source(request, self.base)
        else:
            request = Request(Source.model_construct(), key, columns, self.log)
            parts = [frame_part(frame)]
        self.audit.begin(parts)
        table = load(parts, request)
        self.audit.note(table)
        return unwrapped(table)

    def _selected(self, frame: object | None) -> tuple[Table, Table, Table, pl.Series]:
        """What is needed of the whole main table; the rows that the config asks for; the table
        with their targets, row for row; and which of them have a target."""
        config, roles = self.config, self.roles
        where = Condition(config.where, config.time) if config.where else None
        named = {column.name for column in where.columns} if where else set()
        where_outcome = where if config.outcomes and named == {config.target} else None
        where = None if where_outcome else where
        columns = [] if config.outcomes else [roles.target]
        columns += [*roles.of_main_table(), *(where.columns if where else ())]
        columns += [column for spec in self.specs if not spec.data for column in spec.columns]
        table = self._load(config.data, ("data",), columns, frame)
        needed = roles.case if config.outcomes or any(spec.data for spec in self.specs) else []
        if roles.time and (roles.split or roles.time.name in named):
            needed.append(roles.time)
        whole = table.only(needed)

        if where:
            table = selection.keep(table, where.mask(table), selection.OUTSIDE)
        if roles.split and config.split:
            table = selection.within_splits(table, roles.split, config.split)
        truth = self._outcomes(table, whole) if config.outcomes else table
        known = selection.has_target(truth, roles.target, declared_labels(config, self.specs))

        def keep(mask: pl.Series, reason: str) -> tuple[Table, Table, pl.Series]:
            kept = selection.keep(table, mask, reason)
            return kept, kept if truth is table else truth.keep(mask), known.filter(mask)

        if where_outcome:
            table, truth, known = keep(where_outcome.mask(truth) | ~known, selection.OUTSIDE)
        for key, column in roles.factors.items():
            table, truth, known = keep(rows_that_count(table, key, column, known), f"{key} 0")
        if self._uses_unlabelled_rows():
            self.log.exclude(selection.NO_TARGET, table.height - count(known))
            selection.require_rows(table, count(known))
        else:
            table, truth, known = keep(known, selection.NO_TARGET)
        return whole, table, truth, known

    def _outcomes(self, table: Table, whole: Table) -> Table:
        columns = [*self.roles.ids, self.roles.target]
        outcomes = self._load(self.config.outcomes, ("outcomes",), columns)
        return joined(table, whole, outcomes, self.roles, None)

    def _uses_unlabelled_rows(self) -> bool:
        """They show drift in the scores, and the groups and models that checks should cover."""
        config = self.config
        has_reference = config.split is not None and bool(config.split.reference)
        by_group = any(check.by for check in config.checks)
        return bool(config.time or config.model_column) or has_reference or by_group

    def _evaluated(self, table: Table) -> pl.Series | None:
        """The rows to report on, where the table also holds reference rows."""
        if self.roles.split and self.config.split and self.config.split.reference:
            return selection.in_split(table, self.roles.split, self.config.split.evaluate)
        return None

    def _table_of(self, spec: ModelSpec, table: Table, whole: Table) -> Table:
        """The table that holds a model's columns, row for row with the main one."""
        if not spec.data:
            return table
        columns = [*spec.columns, *self.roles.of_own_table()]
        own = self._load(spec.data, (*spec.key, "data"), columns)
        return joined(table, whole, own, self.roles, spec.name)

    def _rows(
        self, table: Table, known: pl.Series, models: Sequence[Sourced], outputs: Outputs
    ) -> Rows:
        roles, y = self.roles, outputs.y
        if len(y) < len(known):
            y = y.gather((known.cum_sum() - 1).set(~known, None))
        for own, spec in (model for model in models if model[0] is not table):
            # A submission often names its predictions after the target.
            if roles.target in own and all(c.name != roles.target.name for c in spec.columns):
                targets = y, outputs.read_target(own)
                check_agreement(roles.target.name, roles, (table, own), targets)
            if roles.weight and roles.weight in own:
                weights = numbers(table, roles.weight), numbers(own, roles.weight)
                check_agreement(roles.weight.name, roles, (table, own), weights)
        shared = weighted(table, roles, y)
        if roles.time and self.config.time:
            shared["day"] = read_days(table, roles.time, self.config.time).to_physical()
        stack = stacked_models(table, roles.model) if roles.model else None
        return Rows(table.only(roles.of_main_table()), pl.DataFrame(shared), outputs.models, stack)

    def _split(self, rows: Rows) -> tuple[Rows, Rows | None]:
        """The evaluated rows, and the reference rows that can be measured."""
        known, predicted = rows.shared["y"].is_not_null(), rows.predicted()
        self.log.exclude(selection.NO_PREDICTION, count(known & ~predicted))
        if (evaluated := self._evaluated(rows.table)) is None:
            return rows, None
        reference = rows.keep(known & predicted & ~evaluated)
        self.reference_rows = rows.most_of_one_model(known & ~evaluated)
        self.log.exclude(selection.REFERENCE, reference.table.height)
        return rows.keep(evaluated), reference

    def _periods(self, rows: Rows, whole: Table) -> Periods | None:
        column, time = self.roles.time, self.config.time
        if column is None or time is None:
            return None

        def left_out() -> pl.Series:
            # A row that the config sets aside need not have a date that can be read.
            with suppress(InputError):
                if column in whole and rows.table.positions is not None:
                    evaluated = row_numbers(whole.height).is_in(rows.table.positions.implode())
                    return read_days(whole.keep(~evaluated), column, time)
            return pl.Series([], dtype=pl.Date)

        return find_periods(rows.shared, column, time, left_out)

    def _judged(self, rows: Rows, periods: Periods | None) -> tuple[pl.Series, pl.Series, int]:
        """The rows to measure, those of periods that await outcomes, and how many of them have
        none yet. The outcomes that come first are not typical, so they are not measured."""
        known = rows.shared["y"].is_not_null()
        used, set_aside = known & rows.predicted(), pl.repeat(False, len(known), eager=True)
        if periods:
            timeline = periods.timeline
            waiting = {selection.IMMATURE: timeline.immature, selection.OVERDUE: timeline.overdue}
            for reason, labels in waiting.items():
                within = periods.rows_in(labels)
                self.log.exclude(reason, count(used & within))
                used, set_aside = used & ~within, set_aside | within
        selection.require_rows(rows.table, count(used))
        return used, set_aside, count(set_aside & ~known)
