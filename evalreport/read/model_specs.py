"""The columns that a config asks for of each model."""

from collections.abc import Mapping
from dataclasses import dataclass

from evalreport.config import Config, ModelColumns, Source, Threshold
from evalreport.errors import ConfigKey, InputError
from evalreport.read.limits import MAX_MODELS
from evalreport.read.wanted import Column, optional_column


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
        score=optional_column(given.score, (*key, "score"), "number"),
        prediction=optional_column(given.prediction, (*key, "prediction"), "outcome"),
        confidence=optional_column(given.confidence, (*key, "confidence"), "number"),
        short=optional_column(own.column if own else None, key, "outcome"),
        vector=optional_column(listing if isinstance(listing, str) else None, at, "free"),
        probabilities=columns,
    )
    for column in spec.columns:
        if column.name == config.target and not spec.data:
            raise InputError(
                f"`{column.name}` is the target, so it cannot also be a model's column", column.key
            )
    return spec
