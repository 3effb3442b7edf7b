"""The steps of the reading stage, in order."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import polars as pl

from evalreport.cases import Cases
from evalreport.config import Config, Source
from evalreport.config.source import InMemory
from evalreport.engine import LocalEngine
from evalreport.errors import InputError
from evalreport.read import selection
from evalreport.read.assemble import Divided, Rows, build_models, population, stacked_models
from evalreport.read.audit import Audit
from evalreport.read.groupings import group_rows, refuse_too_many
from evalreport.read.identity import row_numbers
from evalreport.read.loader import Loader
from evalreport.read.log import Log
from evalreport.read.model_specs import ModelSpec, model_specs
from evalreport.read.numbers import numbers
from evalreport.read.outputs import Outputs, read_outputs
from evalreport.read.pairing import check_agreement, joined, require_ids
from evalreport.read.periods import Periods, find_periods, read_days
from evalreport.read.selected import select_rows
from evalreport.read.table import Table, count
from evalreport.read.task import Sourced, settle_task
from evalreport.read.wanted import Roles
from evalreport.read.weights import doubt_weights, weighted


def read_cases(
    config: Config,
    base: Path,
    frame: object | None = None,
    *,
    audit: bool = True,
    engine: LocalEngine | None = None,
) -> Cases:
    """Read and validate what the config names. Any fault in it raises InputError.

    Paths are relative to `base`. A Polars, pandas or Arrow `frame` replaces `config.data`.
    With `audit`, the sources are hashed for `Cases.inputs`. The `engine` holds the rows.
    """
    data = config.data if frame is None else InMemory.of(frame)
    if data is None:
        raise InputError("`data` is required: the table of predictions", ("data",))
    loader = Loader(base, Audit(audit), Log(), engine or LocalEngine())
    return _Reader(config, loader).read(data)


class _Reader:
    def __init__(self, config: Config, loader: Loader) -> None:
        self.config, self.loader, self.log = config, loader, loader.log
        self.roles, self.specs = Roles.of(config), model_specs(config)
        self.reference_rows = 0

    def read(self, data: Source) -> Cases:
        config, roles, log = self.config, self.roles, self.log
        selected, known = select_rows(data, config, self.specs, self.loader)
        whole, table = selected.whole, selected.table
        models = [(self._table_of(spec, table, whole), spec) for spec in self.specs]
        labelled = selected.truth.keep(known)
        if config.exposure:
            config = config.model_copy(update={"task": "regression"})
        task = settle_task(config, labelled, roles.target, models)
        outputs = read_outputs(config, task, labelled, roles.target, models, known)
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
        doubt_weights(roles, [model.rows.collect() for model in built], log)
        return Cases(
            task=task,
            target=config.target,
            classes=outputs.classes,
            models=built,
            groupings=tuple(groupings),
            population=self.loader.engine.of_frame(population(divided, roles, built)),
            read=whole.height,
            used=count(used),
            paired=not roles.model or bool(roles.ids) or len(built) == 1,
            reference_rows=self.reference_rows,
            dropped_unlabelled=log.excluded.get(selection.NO_TARGET, 0) - count(~known),
            rows_per_id=log.rows_per_id,
            excluded=log.excluded,
            timeline=periods.timeline if periods else None,
            notices=tuple(log.notices),
            reading=tuple(log.reading),
            inputs=self.loader.audit.inputs(),
        )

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
        own = self.loader.table(spec.data, (*spec.key, "data"), columns)
        require_ids(table, self.roles)
        return joined(table, whole, own, self.roles, self.config.time, spec.name)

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
