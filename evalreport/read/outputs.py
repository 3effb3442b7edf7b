"""The target and each model's columns, in the types that the task needs."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import polars as pl

from evalreport.config import Config
from evalreport.errors import InputError, listed
from evalreport.read.classes import Classes, Labelled, binary_classes, multiclass_classes
from evalreport.read.labels import binary_key, in_order, outcomes
from evalreport.read.model_specs import ModelSpec
from evalreport.read.numbers import numbers
from evalreport.read.placeholders import warn_of_placeholders
from evalreport.read.probabilities import probabilities, probability
from evalreport.read.scores import checked_score
from evalreport.read.table import Table
from evalreport.read.task import Sourced, scores
from evalreport.read.wanted import Column

_SCORE_SETTINGS = {"threshold": "cuts", "score_type": "describes", "score_direction": "describes"}


@dataclass(frozen=True)
class Outputs:
    """`models` holds a frame for each model, row for row with its table, null where unscored."""

    classes: tuple[str, ...]
    y: pl.Series
    models: list[pl.DataFrame]
    read_target: Callable[[Table], pl.Series]


def declared_labels(config: Config, specs: Sequence[ModelSpec]) -> list[str]:
    """The labels that the config names."""
    named = [name for spec in specs for name in spec.probabilities]
    return [*named, *config.classes, *filter(None, [config.event])]


def read_outputs(
    config: Config,
    task: str,
    table: Table,
    target: Column,
    models: Sequence[Sourced],
    known: pl.Series,
) -> Outputs:
    """`table` holds the rows of the models' tables whose target is `known`."""
    if task == "regression":
        frames = [
            numbers(own, column).cast(pl.Float64).to_frame("prediction")
            for own, spec in models
            if (column := spec.prediction or spec.short)
        ]

        def quantity(source: Table) -> pl.Series:
            return numbers(source, target).cast(pl.Float64)

        y = quantity(table)
        table.refuse(y.is_null(), target, "which is not a number; correct it, or leave it empty")
        _refuse_totals(table, target, y, frames[0]["prediction"])
        return Outputs((), y, frames, quantity)

    named = declared_labels(config, [spec for _, spec in models])

    def labelled(source: Table, column: Column) -> Labelled:
        # A word for "missing" that is a class of the target is one in a prediction too.
        classes = named if column is target else named + observed
        return Labelled(source, column, outcomes(source, column, classes))

    truth = labelled(table, target)
    observed = in_order(set(truth.labels.values))
    chances = [
        probabilities(own, spec, config.classes, observed) if spec.has_probabilities else {}
        for own, spec in models
    ]
    decided = [
        labelled(own, column) if (column := _decisions(own, spec, task)) else None
        for own, spec in models
    ]
    predictions = [given for given in decided if given]
    declared = list(next(filter(None, chances), ()))
    if task == "multiclass":
        classes = multiclass_classes(truth, predictions, declared)
        if not declared:
            warn_of_placeholders(truth, predictions, known, classes, named)
    elif len(declared) > 2:
        raise InputError(
            f"`probabilities` names {len(declared)} classes, but `event`, `threshold` and "
            "`task: binary` are for two",
            ("probabilities",),
        )
    else:
        classes = binary_classes(truth, predictions, declared, config.event)
    y = classes.encode(truth)
    table.refuse(y.is_null(), target, "which is not a class; correct it, or leave it empty")
    frames = [
        pl.DataFrame(_columns(own, spec, classes, given, columns))
        for (own, spec), given, columns in zip(models, decided, chances, strict=True)
    ]
    _refuse_idle_settings(config, models, frames)
    return Outputs(classes.names, y, frames, lambda own: classes.encode(labelled(own, target)))


def _refuse_totals(table: Table, target: Column, y: pl.Series, prediction: pl.Series) -> None:
    """A spreadsheet's row of totals would pass for one huge case."""

    def ends_with_sum(values: pl.Series) -> bool:
        return bool(values[-1]) and math.isclose(values[-1], values[:-1].sum(), rel_tol=1e-5)

    if len(y) < 5 or not ends_with_sum(y):
        return
    # In a handful of counts, one can be the sum of the others by chance.
    towers = len(y) > 10 and (y[:-1].abs() < abs(y[-1]) / 3).all()
    if towers or (ends_with_sum(prediction) and not prediction.equals(y)):
        raise InputError(
            f"{table.place(len(y) - 1)}: `{target.name}` is the sum of the rows above, so this "
            "looks like a row of totals; remove it or, if it is a case, move it up",
            target.key,
        )


def _decisions(table: Table, spec: ModelSpec, task: str) -> Column | None:
    """The model's column of labels. A model's only column is one unless it can be a score."""
    if not spec.short or task == "multiclass":
        return spec.prediction or spec.short
    return None if scores(table, spec.short) else spec.short


def _columns(
    table: Table,
    spec: ModelSpec,
    classes: Classes,
    decided: Labelled | None,
    chances: dict[str, pl.Series],
) -> dict[str, pl.Series]:
    columns = {"prediction": classes.encode(decided)} if decided else {}
    if chances:
        by_position = {classes.position(name): series for name, series in chances.items()}
        if None in by_position or not len(chances) == len(by_position) == len(classes.names):
            raise InputError(
                f"the model `{spec.name}` has probabilities for {listed(chances)}, "
                f"but the classes are {listed(classes.names)}",
                (*spec.key, "probabilities"),
            )
        if classes.binary:
            return columns | {"score": by_position[0]}
        return columns | {f"p{i}": by_position[i] for i in range(len(by_position))}
    if spec.score:
        columns["score"] = checked_score(table, spec.score, numbers(table, spec.score), spec)
    elif spec.confidence:
        sure = probability(table, spec.confidence)
        columns["score"] = sure.zip_with(columns["prediction"].fill_null(True), _complement(sure))
    elif spec.short and not decided:
        values = numbers(table, spec.short)
        if spec.is_plain and (events := _coded_events(values, classes)) is not None:
            return {"prediction": events, "score": events.cast(pl.Float64)}
        columns["score"] = checked_score(table, spec.short, values, spec)
    return columns


def _complement(values: pl.Series) -> pl.Series:
    """1 - p, rounded so that 1 - 0.7 ties with 0.3."""
    digits = 7 if values.dtype == pl.Float32 else 15
    return (1 - values.cast(pl.Float64)).round(digits).cast(values.dtype)


def _coded_events(values: pl.Series, classes: Classes) -> pl.Series | None:
    """Numbers that are all the two classes' codes are decisions, and the crudest of scores."""
    keys = [binary_key(name) for name in classes.names]
    if all(key.removeprefix("-").isdecimal() for key in keys):
        codes = [float(key) for key in keys]
        if all(part.cast(pl.Float64).is_in(codes).all() for part in (values.head(100), values)):
            return values == codes[0]
    return None


def _refuse_idle_settings(
    config: Config, models: Sequence[Sourced], frames: Sequence[pl.DataFrame]
) -> None:
    """A setting of scores needs a score: the model's own or, if it is set overall, any model's."""
    unscored = [
        spec
        for (_, spec), frame in zip(models, frames, strict=True)
        if "score" not in frame.columns and not spec.has_probabilities
    ]
    for spec in unscored:
        for setting, verb in _SCORE_SETTINGS.items():
            is_own = spec.key and getattr(config.models[spec.name], setting)
            if is_own or (getattr(config, setting) and len(unscored) == len(models)):
                raise InputError(
                    f"`{setting}` {verb} a score, but the model `{spec.name}` has only labels",
                    (*spec.key, setting) if is_own else (setting,),
                )
