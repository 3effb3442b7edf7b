"""The steps of the reading stage, in order."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from evalreport.cases import Cases
from evalreport.config import Config, Source
from evalreport.errors import ConfigKey, InputError
from evalreport.read import selection
from evalreport.read.assemble import Rows, build_models, stacked_models
from evalreport.read.audit import Audit
from evalreport.read.groupings import group_rows
from evalreport.read.identity import case_columns
from evalreport.read.load import load
from evalreport.read.log import Log
from evalreport.read.model_specs import ModelSpec, model_specs
from evalreport.read.numbers import numbers
from evalreport.read.outputs import Outputs, declared_labels, read_outputs
from evalreport.read.pairing import check_agreement, joined
from evalreport.read.periods import Timeline, timeline
from evalreport.read.sources import open_source
from evalreport.read.sources.frames import frame_part
from evalreport.read.sources.part import Request
from evalreport.read.table import Table, count
from evalreport.read.task import Sourced, settle_task
from evalreport.read.wanted import Column, Roles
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

    def read(self, frame: object | None) -> Cases:
        config, roles, log = self.config, self.roles, self.log
        whole, table, time = self._selected(frame)
        models = [(self._table_of(spec, table, whole), spec) for spec in self.specs]
        task = settle_task(config, table, roles.target, models)
        outputs = read_outputs(config, task, table, roles.target, models)
        rows = self._rows(table, models, outputs)
        used, reference = self._divide(rows)
        rows = rows.keep(used)
        periods, earlier = time.of(used) if time else None, reference.table if reference else None
        groupings, twins = group_rows(config, roles, rows.table, periods, earlier)
        reference = reference and reference.with_columns(twins)
        rows = rows.with_columns({grouping.column: codes for grouping, codes in groupings.items()})
        built = build_models(rows, reference, roles, self.specs, list(groupings))
        selection.notice_exclusions(log, whole.height)
        return Cases(
            task=task,
            target=config.target,
            classes=outputs.classes,
            models=built,
            groupings=tuple(groupings),
            read=whole.height,
            used=rows.table.height,
            paired=not roles.model or bool(roles.ids) or len(built) == 1,
            rows_per_id=log.rows_per_id,
            excluded=log.excluded,
            awaiting=time.awaiting if time else {},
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
        return table

    def _selected(self, frame: object | None) -> tuple[Table, Table, Timeline | None]:
        """The ids of the whole main table, its rows that can be evaluated, and their periods."""
        config, roles = self.config, self.roles
        where = Condition(config.where) if config.where else None
        columns = [*roles.of_main_table(), *(where.columns if where else ())]
        columns += [column for spec in self.specs if not spec.data for column in spec.columns]
        table = self._load(config.data, ("data",), columns, frame)
        joins = any(spec.data for spec in self.specs)
        whole = table.only(case_columns(roles) if joins else ())
        if where:
            table = selection.keep(table, where.mask(table), selection.OUTSIDE)
        if roles.split and config.split:
            table = selection.within_splits(table, roles.split, config.split)
        known = selection.has_target(table, roles.target, declared_labels(config, self.specs))
        if roles.weight:
            weighs = selection.with_weight(table, roles.weight, known)
            table, known = selection.keep(table, weighs, "weight 0"), known.filter(weighs)
        time = None
        if roles.time and config.time:
            time = timeline(table, roles.time, config.time, known, self._evaluated(table))
        return whole, selection.keep(table, known, selection.NO_TARGET), time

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

    def _rows(self, table: Table, models: Sequence[Sourced], outputs: Outputs) -> Rows:
        roles = self.roles
        shared = {"y": outputs.y}
        if roles.weight:
            shared["w"] = numbers(table, roles.weight).cast(pl.Float64)
        for own, spec in (model for model in models if model[0] is not table):
            # A submission often names its predictions after the target.
            if roles.target in own and all(c.name != roles.target.name for c in spec.columns):
                targets = shared["y"], outputs.read_target(own)
                check_agreement(roles.target.name, roles, (table, own), targets)
            if roles.weight and roles.weight in own:
                weights = shared["w"], numbers(own, roles.weight)
                check_agreement(roles.weight.name, roles, (table, own), weights)
        stack = stacked_models(table, roles.model) if roles.model else None
        described = table.only(c for c in roles.of_main_table() if c is not roles.target)
        return Rows(described, pl.DataFrame(shared), outputs.models, stack)

    def _divide(self, rows: Rows) -> tuple[pl.Series, Rows | None]:
        """Which rows are reported on, and the reference rows."""
        used, reference = rows.predicted(), None
        self.log.exclude(selection.NO_PREDICTION, len(used) - count(used))
        if (evaluated := self._evaluated(rows.table)) is not None:
            used, reference = used & evaluated, rows.keep(used & ~evaluated)
            self.log.exclude("reference split", reference.table.height)
        selection.require_rows(rows.table, count(used))
        return used, reference
