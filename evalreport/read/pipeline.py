"""The steps of the reading stage, in order."""

from collections.abc import Iterable, Sequence
from functools import reduce
from operator import or_
from pathlib import Path

import polars as pl

from evalreport.cases import Cases, Grouping, Model
from evalreport.config import Config, Source
from evalreport.errors import ConfigKey, InputError
from evalreport.read import identity, selection
from evalreport.read.assemble import (
    CASE,
    Rows,
    build_models,
    in_case_order,
    notice_of_loss,
    scored,
    stacked_models,
)
from evalreport.read.audit import Audit
from evalreport.read.groupings import Groups, group_rows, narrowed, periods
from evalreport.read.load import load
from evalreport.read.log import Log, counted
from evalreport.read.numbers import numbers
from evalreport.read.outputs import Outputs, declared_labels, read_outputs
from evalreport.read.selection import NO_PREDICTION, NO_TARGET
from evalreport.read.sources import open_source
from evalreport.read.sources.frames import frame_part
from evalreport.read.sources.part import Request, reading
from evalreport.read.table import Table, count
from evalreport.read.task import Sourced, settle_task
from evalreport.read.wanted import Column, Roles, model_specs
from evalreport.read.where import Condition

_IN_MEMORY = Source.model_construct()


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
        self.where = Condition(config.where) if config.where else None

    def read(self, frame: object | None) -> Cases:
        config, roles, log = self.config, self.roles, self.log
        columns = [*roles.of_main_table(), *(self.where.columns if self.where else ())]
        columns += [column for spec in self.specs if not spec.data for column in spec.columns]
        whole = self._load(config.data, ("data",), columns, frame)
        table, known = self._select(whole)
        time, awaiting = self._periods(table, known)
        table = selection.keep(table, known, NO_TARGET)
        selection.require_rows(table)

        models = [(self._own_table(i) or table, spec) for i, spec in enumerate(self.specs)]
        task = settle_task(config, table, roles.target, models)
        outputs = read_outputs(config, task, table, roles.target, models)
        rows, names = self._rows(table, whole, models, outputs)

        predicted = reduce(or_, map(scored, rows.outputs))
        log.exclude(NO_PREDICTION, table.height - count(predicted))
        used, reference = predicted, None
        if (evaluated := self._evaluated(table)) is not None:
            used, reference = predicted & evaluated, predicted & ~evaluated
            log.exclude("reference split", count(reference))
        selection.require_rows(table, used)
        if time and (whole.height > count(used)):
            kept = known.clone().scatter(known.arg_true(), used)
            time = narrowed(time, kept | time.codes.is_in(list(awaiting)), kept), time.labels
            time, labels = time
        else:
            labels = ()
        evaluated_table = table.keep(used)
        groupings = group_rows(config, roles, evaluated_table, time)
        built = self._models(table, rows, names, used, reference, groupings)
        self._notice_exclusions(whole.height)
        return Cases(
            task=task,
            target=config.target,
            classes=outputs.classes,
            models=built,
            groupings=tuple(grouping for grouping, _ in groupings),
            read=whole.height,
            used=evaluated_table.height,
            paired=not roles.model or bool(roles.ids) or len(built) == 1,
            excluded=log.excluded,
            awaiting={labels[code]: rows for code, rows in sorted(awaiting.items())},
            notices=tuple(log.notices),
            reading=tuple(log.reading),
            inputs=self.audit.inputs(),
        )

    def _load(
        self, source: Source | None, key: ConfigKey, columns: Iterable[Column], frame: object = None
    ) -> Table:
        given = source if source and frame is None else _IN_MEMORY
        request = Request(given, key, list(columns), self.log)
        if frame is None:
            parts = open_source(request, self.base)
        else:
            with reading("the data frame", ()):
                parts = [frame_part(frame)]
        self.audit.begin(parts)
        table = load(parts, request)
        self.audit.note(table)
        return table

    def _own_table(self, index: int) -> Table | None:
        spec = self.specs[index]
        columns = [*spec.columns, *self.roles.of_own_table()]
        if spec.data and self.roles.target.name in (column.name for column in spec.columns):
            columns = [c for c in columns if c.key != self.roles.target.key]
        return self._load(spec.data, (*spec.key, "data"), columns) if spec.data else None

    def _select(self, table: Table) -> tuple[Table, pl.Series]:
        """The rows that the config asks for, and which of them have a target."""
        config, roles = self.config, self.roles
        if self.where:
            table = selection.keep(table, self.where.mask(table), "outside `where`")
            selection.require_rows(table)
        if roles.split and config.split:
            table = selection.within_splits(table, roles.split, config.split)
        known = selection.has_target(table, roles.target, declared_labels(config, self.specs))
        if roles.weight:
            weighs = selection.with_weight(table, roles.weight, known)
            table, known = selection.keep(table, weighs, "weight 0"), known.filter(weighs)
        return table, known

    def _evaluated(self, table: Table) -> pl.Series | None:
        """The rows to report on, where the table also holds reference rows."""
        if self.roles.split and self.config.split and self.config.split.reference:
            return selection.in_split(table, self.roles.split, self.config.split.evaluate)
        return None

    def _periods(self, table: Table, known: pl.Series) -> tuple[Groups | None, dict[int, int]]:
        """Each row's period, and the evaluated rows of each that still lack a target."""
        if not (self.roles.time and self.config.time):
            return None, {}
        time = periods(table, self.roles.time, self.config.time)
        evaluated = self._evaluated(table)
        waiting = time.codes.filter(~known if evaluated is None else ~known & evaluated)
        return time, dict(waiting.alias("code").value_counts().iter_rows())

    def _rows(
        self, table: Table, whole: Table, models: Sequence[Sourced], outputs: Outputs
    ) -> tuple[Rows, Sequence[str]]:
        """Every model's columns row for row with the table, and the models' names."""
        roles = self.roles
        shared = {"y": outputs.y}
        if roles.weight:
            shared["w"] = numbers(table, roles.weight).cast(pl.Float64)
        frames = []
        for (own, spec), frame in zip(models, outputs.models, strict=True):
            if spec.data:
                partner = identity.join(table, whole, own, roles, spec.name)
                repeats = {}
                if roles.target in own and roles.target.name not in (c.name for c in spec.columns):
                    repeats[roles.target.name] = shared["y"], outputs.read_target(own)
                if roles.weight and roles.weight in own:
                    repeats[roles.weight.name] = shared["w"], numbers(own, roles.weight)
                for what, (ours, theirs) in repeats.items():
                    identity.refuse_disagreement(what, roles, (table, ours), (own, theirs), partner)
                frame = frame.select(pl.all().gather(partner))
            frames.append(frame)
        if not roles.model:
            return Rows(pl.DataFrame(shared), frames, None), [spec.name for spec in self.specs]
        stack = stacked_models(table, roles.model)
        return Rows(pl.DataFrame(shared), frames, stack.codes), stack.labels

    def _models(
        self,
        table: Table,
        rows: Rows,
        names: Sequence[str],
        used: pl.Series,
        reference: pl.Series | None,
        groupings: Sequence[tuple[Grouping, pl.Series]],
    ) -> tuple[Model, ...]:
        roles = self.roles
        references = None if reference is None else rows.filter(reference)
        rows, full, table = rows.filter(used), table, table.keep(used)
        shared = rows.shared.hstack([codes.alias(g.column) for g, codes in groupings])
        first = cases = None
        if rows.stack is not None and roles.ids:
            identity.require_ids(table, roles)
            columns = identity.case_columns(roles)
            first = identity.first_rows(identity.identifiers(table, columns))
            cases = identity.dense(first)
            pairs = cases.cast(pl.UInt64) * len(names) + rows.stack
            identity.refuse_duplicates(table, columns, pairs.to_frame())
        repeats = bool(roles.ids) and identity.repeated_ids(table, roles, cases)
        if clustered := [roles.cluster] if roles.cluster else roles.ids if repeats else []:
            shared = shared.with_columns(cluster=identity.cluster_codes(table, clustered, cases))
            if references and reference is not None:
                codes = identity.cluster_codes(full.keep(reference), clustered, None)
                with_codes = references.shared.with_columns(cluster=codes)
                references = Rows(with_codes, references.outputs, references.stack)
            if not roles.cluster:
                self.log.say("Ids repeat, so the intervals treat rows with one id as a cluster.")
        total = None if rows.stack is not None else table.height
        if first is not None and cases is not None:
            titles = {
                "y": roles.target.name,
                "w": self.config.weight,
                "cluster": self.config.cluster,
            }
            titles |= {grouping.column: grouping.name for grouping, _ in groupings}
            for series in shared:
                pair = table, series
                identity.refuse_disagreement(titles[series.name] or "id", roles, pair, pair, first)
            shared, total = shared.with_columns(cases.alias(CASE)), cases.n_unique()
        frames = Rows(shared, rows.outputs, rows.stack).by_model(len(names))
        if cases is not None and total:
            frames = [in_case_order(frame, total) for frame in frames]
        specs = self.specs * len(names) if roles.model else self.specs
        others = references.by_model(len(names)) if references else None
        return build_models(names, specs, frames, others, total, self.log)

    def _notice_exclusions(self, read: int) -> None:
        excluded = self.log.excluded
        asked = read - excluded.get("outside `where`", 0) - excluded.get("other split", 0)
        for reason in (NO_TARGET, NO_PREDICTION):
            if rows := excluded.get(reason):
                text = (
                    f"{counted(rows, 'row')} of {asked:,} had {reason} and could not be evaluated."
                )
                self.log.notices.append(notice_of_loss(text, rows / asked))
