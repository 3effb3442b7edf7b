"""The steps of the reading stage, in order."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from pathlib import Path

import polars as pl

from evalreport.cases import Cases
from evalreport.config import Config, Source
from evalreport.config.source import InMemory
from evalreport.engine import Engine, LocalEngine
from evalreport.errors import InputError
from evalreport.read import selection
from evalreport.read.arranged import Arranged, Reading
from evalreport.read.assemble import Validated, assemble
from evalreport.read.audit import Audit
from evalreport.read.divide import build_models, population
from evalreport.read.features import read_features, watched_features
from evalreport.read.groupings import group_rows, refuse_too_many, stacked_models
from evalreport.read.identity import complete_keys
from evalreport.read.joins import check_agreement, joined
from evalreport.read.limits import BYTES_FOR_A_SEARCH
from evalreport.read.loader import Loader
from evalreport.read.log import Log
from evalreport.read.model_specs import ModelSpec, model_specs
from evalreport.read.numbers import numbers
from evalreport.read.originals import originals, tracing_columns
from evalreport.read.outputs import Outputs
from evalreport.read.periods import Periods, distinct_days, find_periods, read_days
from evalreport.read.selected import as_outcomes, select_rows
from evalreport.read.states import EVALUATED, USED, States
from evalreport.read.table import Table
from evalreport.read.task import Sourced, refuse_unknown_metrics, settle_task
from evalreport.read.view import EVERY_ROW
from evalreport.read.wanted import Roles
from evalreport.read.weights import doubt_weights, weighted
from evalreport.read.where import Condition


def read_cases(
    config: Config,
    base: Path,
    frame: object | None = None,
    *,
    audit: bool = True,
    judged: bool = True,
    engine: Engine | None = None,
    loader: type[Loader] = Loader,
) -> Cases:
    """Read and validate what the config names. Any fault in it raises InputError.

    Paths are relative to `base`. A Polars, pandas or Arrow `frame` replaces `config.data`.
    With `audit`, the sources are hashed for `Cases.inputs`. The `engine` holds the rows, and the
    `loader` brings them to it. Unless they will be `judged`, what only a verdict needs is left out.
    """
    data = config.data if frame is None else InMemory.of(frame)
    if data is None:
        raise InputError("`data` is required: the table of predictions", ("data",))
    reader = _Reader(config, loader(base, Audit(audit), Log(), engine or LocalEngine()))
    return reader.read(data, judged)


class _Reader:
    def __init__(self, config: Config, loader: Loader) -> None:
        self.config, self.loader, self.log = config, loader, loader.log
        self.roles, self.specs = Roles.of(config), model_specs(config)

    def read(self, data: Source, judged: bool) -> Cases:
        config, roles, log = self.config, self.roles, self.log
        if config.features:
            self.loader.engine.store.budget.require_room(BYTES_FOR_A_SEARCH)
        selected = select_rows(data, config, self.specs, self.loader)
        table, labelled = selected.table, selected.labelled
        models = [(self._table_of(spec, table, selected.has_sets), spec) for spec in self.specs]
        task = settle_task(config, labelled, roles.target, models, selected.has_sets)
        refuse_unknown_metrics(config, task)
        outputs = task.read(config, labelled, roles.target, models)
        shared = self._shared(table, selected.known, models, outputs)
        reading = Reading(
            config, self.specs, table, selected.known, labelled, shared, outputs.models, judged
        )
        arranged = task.arrange(reading) or Arranged(table, shared)
        table, shared = arranged.table, arranged.shared
        stack = stacked_models(table, roles.model) if roles.model else None

        states = States.of(table, selected.known, outputs.models)
        if roles.split and config.split and config.split.reference and arranged.has_reference:
            states = states.with_reference(roles.split, config.split)
        evaluated = states.rows(EVALUATED)
        if periods := self._periods(evaluated, shared, selected.whole):
            states = states.awaiting(periods)
        used, time = states.rows(USED), periods.groups if periods else None
        main = states.rows(states.main)
        selection.require_rows(table, main.height)
        groupings, twins = group_rows(config, roles, evaluated, main, time, states.scored_reference)
        groupings = arranged.among(groupings)
        refuse_too_many(list(groupings), len(stack.labels if stack else models))

        awaited, too_new = states.awaited(), states.too_new(stack)
        reference_rows = states.reference_rows(stack)
        unscored = 0 if used.height else evaluated.height - main.height
        features = read_features(config, used, stack)
        watched = watched_features(config, states, stack, features)
        codes = features.columns | watched.columns
        traced = tracing_columns(table, roles) if config.cases else {}
        as_written = originals(table, roles) if config.cases else None
        validated = Validated(
            states, shared, outputs.models, stack, groupings, twins, codes | traced
        )
        assembled = assemble(validated, roles)
        are_the_same = watched is features
        features, assembled = features.agreed(assembled)
        watched, assembled = (features, assembled) if are_the_same else watched.agreed(assembled)
        built = build_models(assembled, self.specs, too_new, log)
        if assembled.main == USED:
            selection.notice_exclusions(log, selected.whole.height, awaited)
        elif unscored:
            selection.notice_unscored(log, unscored, assembled.heights[EVALUATED])
        doubt_weights(roles, [m.rows.select(pl.exclude(list(codes | traced))) for m in built], log)
        return Cases(
            task=task.name,
            target=roles.target.name,
            classes=outputs.classes,
            models=built,
            groupings=tuple(groupings),
            population=population(assembled, built),
            read=selected.whole.height,
            used=used.height,
            paired=not roles.model or bool(roles.ids) or len(built) == 1,
            reference_rows=reference_rows,
            dropped_unlabelled=selected.dropped,
            rows_per_id=log.rows_per_id,
            excluded=log.excluded,
            timeline=periods.timeline if periods else None,
            features=tuple(features.codes),
            unused_features=dict(features.unused),
            watched=tuple(watched.codes),
            unwatched=dict(watched.unused),
            originals=as_written,
            notices=tuple(log.notices),
            reading=tuple(log.reading),
            inputs=self.loader.audit.inputs(),
            particulars=arranged.particulars,
        )

    def _table_of(self, spec: ModelSpec, table: Table, has_sets: bool) -> Table:
        """The table that holds a model's columns, row for row with the main one."""
        if not spec.data:
            return table
        columns = [*spec.columns, *self.roles.of_own_table()]
        own = self.loader.table(spec.data, (*spec.key, "data"), columns)
        complete_keys(table, self.roles, self.roles.ids)
        return joined(table, as_outcomes(own, has_sets), self.roles, self.config.time, spec.name)

    def _shared(
        self, table: Table, known: pl.Expr, models: Sequence[Sourced], outputs: Outputs
    ) -> dict[str, pl.Expr]:
        """The columns that describe a case, on which the models' own tables must agree."""
        roles = self.roles
        y = outputs.y if known is EVERY_ROW else pl.when(known).then(outputs.y)
        names = {column.name for column in roles.target.stored}
        for own, spec in (model for model in models if model[0] is not table):
            # A submission often names its predictions after the target.
            if roles.target in own and names.isdisjoint(c.name for c in spec.columns):
                targets = y, outputs.read_target(own)
                check_agreement(roles.target.name, roles, (table, own), targets)
            if roles.weight and roles.weight in own:
                weights = numbers(table, roles.weight).values, numbers(own, roles.weight).values
                check_agreement(roles.weight.name, roles, (table, own), weights)
        shared = weighted(table, roles, y)
        if roles.time and self.config.time:
            shared["day"] = read_days(table, roles.time, self.config.time).to_physical()
        return shared

    def _periods(self, table: Table, shared: dict[str, pl.Expr], whole: Table) -> Periods | None:
        column, time = self.roles.time, self.config.time
        if column is None or time is None:
            return None
        where = self.config.where
        by_choice = self.roles.split or (where and Condition(where).names(column))

        def left_out() -> list[date]:
            # A row that the config sets aside need not have a date that can be read.
            with suppress(InputError):
                if by_choice and table.mask is not None:
                    return distinct_days(whole.keep(~table.mask.fill_null(False)), column, time)
            return []

        return find_periods(table, shared, column, time, left_out)
