"""The columns that a config asks of each table."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal

from evalreport.config import Config, ModelColumns, Source, Threshold
from evalreport.errors import ConfigKey, InputError
from evalreport.read.limits import MAX_MODELS

# How a column of text is best held in memory. It affects speed, never a value.
Use = Literal["number", "label", "outcome", "free"]


@dataclass(frozen=True)
class Column:
    """A column as the config spells it, and the entry that names it."""

    name: str
    key: ConfigKey = ()
    use: Use = "free"
    optional: bool = False


@dataclass(frozen=True)
class ModelSpec:
    """The columns of one model, or of all the stacked ones."""

    name: str
    key: ConfigKey
    data: Source | None
    threshold: Threshold | None
    score: Column | None
    prediction: Column | None
    confidence: Column | None
    short: Column | None
    vector: Column | None
    probabilities: Mapping[str, Column]

    @property
    def has_probabilities(self) -> bool:
        return bool(self.vector or self.probabilities)

    @property
    def columns(self) -> list[Column]:
        single = (self.score, self.prediction, self.confidence, self.short, self.vector)
        return [*filter(None, single), *self.probabilities.values()]


@dataclass(frozen=True)
class Roles:
    """The columns that describe a case, whichever model scored it."""

    target: Column
    ids: tuple[Column, ...]
    weight: Column | None
    cluster: Column | None
    fold: Column | None
    time: Column | None
    split: Column | None
    model: Column | None
    segments: tuple[tuple[Column, ...], ...]

    @classmethod
    def of(cls, config: Config) -> "Roles":
        return cls(
            target=Column(config.target, ("target",), "outcome"),
            ids=tuple(Column(name, ("id", i)) for i, name in enumerate(config.id)),
            weight=_column(config.weight, ("weight",), "number"),
            cluster=_column(config.cluster, ("cluster",), "free"),
            fold=_column(config.fold, ("fold",), "label"),
            time=_column(config.time.column if config.time else None, ("time",), "free"),
            split=_column(
                config.split.column if config.split else None, ("split", "column"), "label"
            ),
            model=_column(config.model_column, ("model_column",), "label"),
            segments=tuple(
                tuple(
                    Column(name, ("segments", i), "number" if segment.bins else "label")
                    for name in segment.column
                )
                for i, segment in enumerate(config.segments)
            ),
        )

    def of_main_table(self) -> Iterator[Column]:
        yield self.target
        yield from self.ids
        single = (self.weight, self.cluster, self.fold, self.time, self.split, self.model)
        yield from filter(None, single)
        for columns in self.segments:
            yield from columns

    def of_own_table(self) -> Iterator[Column]:
        """A model's own table needs the id, and what else it repeats must agree."""
        yield from self.ids
        for column in filter(None, (self.target, self.weight, self.fold, self.split)):
            yield replace(column, optional=True)


def model_specs(config: Config) -> list[ModelSpec]:
    """One entry for each model side by side, or else a single one."""
    if len(config.models) > MAX_MODELS:
        raise InputError(
            f"{len(config.models):,} models are over the limit of {MAX_MODELS}; "
            "columns of class probabilities belong under `probabilities`",
            ("models",),
        )
    if not config.models:
        return [_spec(config.score or config.prediction or "model", (), config, config)]
    return [_spec(name, ("models", name), model, config) for name, model in config.models.items()]


def _column(name: str | None, key: ConfigKey, use: Use) -> Column | None:
    return Column(name, key, use) if name else None


def _spec(name: str, key: ConfigKey, given: Config | ModelColumns, config: Config) -> ModelSpec:
    listing, at = given.probabilities, (*key, "probabilities")
    if isinstance(listing, dict):
        columns = {k: Column(column, (*at, k), "number") for k, column in listing.items()}
    elif isinstance(listing, tuple):
        columns = {k: Column(k, (*at, i), "number") for i, k in enumerate(listing)}
    else:
        columns = {}
    if columns and len({column.name for column in columns.values()}) != len(listing or ()):
        raise InputError("`probabilities` names one column twice", at)
    own = given if isinstance(given, ModelColumns) else None
    spec = ModelSpec(
        name=name,
        key=key,
        data=own.data if own else None,
        threshold=given.threshold or config.threshold,
        score=_column(given.score, (*key, "score"), "number"),
        prediction=_column(given.prediction, (*key, "prediction"), "outcome"),
        confidence=_column(given.confidence, (*key, "confidence"), "number"),
        short=_column(own.column if own else None, key, "outcome"),
        vector=_column(listing if isinstance(listing, str) else None, at, "free"),
        probabilities=columns,
    )
    for column in spec.columns:
        if column.name == config.target and not spec.data:
            raise InputError(
                f"`{column.name}` is the target, so it cannot also be a model's column", column.key
            )
    return spec
