"""Every config key, its type and its meaning. The JSON Schema is made from these classes."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from evalreport.config.fields import MetricKey, Scalar, Section, Text, Texts, as_list
from evalreport.errors import listed
from evalreport.metrics import TASKS, TaskName

Level = Annotated[float, Field(gt=0, le=1)]


class Source(Section):
    """Where a table is: files, or a SQL query."""

    path: Texts = ()
    """A file, folder, glob or URL, or a list of them."""
    sheet: Text | None = None
    """The worksheet of a workbook."""
    separator: str | None = None
    """The character between fields, where the file leaves it open."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, where the file leaves it open."""
    encoding: str | None = None
    """The text encoding, such as cp1252."""
    uri: str | None = None
    """A database address; ${VAR} is read from the environment."""
    query: str | None = None
    """The SQL query to run at `uri`."""

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        if bool(self.path) == bool(self.uri) or bool(self.uri) != bool(self.query):
            raise ValueError("give either `path`, or `uri` with `query`")
        return self


def _source(given: Any) -> Any:
    return given if isinstance(given, Mapping | Source) else {"path": given}


Data = Annotated[Source, BeforeValidator(_source, json_schema_input_type=str | list[str] | Source)]


class Cost(Section):
    """The cost of each outcome. A profit is a negative cost."""

    fp: float = 0
    fn: float = 0
    tp: float = 0
    tn: float = 0

    @model_validator(mode="after")
    def _matters(self) -> Self:
        if self.fp == self.tn and self.fn == self.tp:
            raise ValueError("every threshold costs the same; give a cost to `fp` or `fn`")
        return self


class Threshold(Section):
    """How the score is cut into decisions. Give exactly one key."""

    value: float | None = None
    """A fixed threshold."""
    prevalence: bool | None = None
    """Cut at the event rate."""
    optimize: MetricKey | None = None
    """The decision metric to make as good as possible."""
    sensitivity: Level | None = None
    """The sensitivity to reach."""
    specificity: Level | None = None
    """The specificity to reach."""
    precision: Level | None = None
    """The precision to reach."""
    cost: Cost | None = None
    """The costs to minimise."""

    @model_validator(mode="after")
    def _one_rule(self) -> Self:
        if sum(rule is not None and rule is not False for _, rule in self) != 1:
            raise ValueError(f"give exactly one of {listed(type(self).model_fields)}")
        choices = [m.key for m in TASKS["binary"].metrics if m.needs == "decision" and m.better]
        if self.optimize and self.optimize not in choices:
            raise ValueError(
                f"no threshold can optimise `{self.optimize}`; choose from {listed(choices, 12)}"
            )
        return self


def _threshold(given: Any) -> Any:
    if isinstance(given, Mapping):
        return {"sensitivity" if key == "recall" else key: rule for key, rule in given.items()}
    if isinstance(given, Threshold):
        return given
    if given == "prevalence":
        return {"prevalence": True}
    try:
        return {"value": float(given)}
    except (TypeError, ValueError):
        raise ValueError(
            f"`{given}` is not a number, `prevalence`, or a rule such as {{optimize: f1}}"
        ) from None


ThresholdRule = Annotated[
    Threshold,
    BeforeValidator(_threshold, json_schema_input_type=float | Literal["prevalence"] | Threshold),
]


class Outputs(Section):
    """The columns that hold what one model said."""

    score: Text | None = None
    """Binary: the event's probability, or any score where higher means event."""
    prediction: Text | None = None
    """The predicted class or number."""
    probabilities: dict[Text, Text] | tuple[Text, ...] | Text | None = None
    """{class: column}, a list of columns named after the classes, or one column of lists."""
    confidence: Text | None = None
    """Binary, with `prediction`: the probability of the predicted class."""
    threshold: ThresholdRule | None = None
    """A row is predicted an event when its score is at least the threshold."""

    @property
    def names_columns(self) -> bool:
        return bool(self.score or self.prediction or self.probabilities)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.confidence and not self.prediction:
            raise ValueError("`confidence` needs `prediction`, the class that it is confident of")
        if sum(bool(x) for x in (self.score, self.probabilities, self.confidence)) > 1:
            raise ValueError("give only one of `score`, `probabilities` and `confidence`")
        return self


class ModelColumns(Outputs):
    """One of several models."""

    column: Text | None = None
    """The model's only column: a score or a prediction, as the task and its values show."""
    data: Data | None = None
    """The model's own table, joined to the main one by `id`."""

    @model_validator(mode="after")
    def _has_columns(self) -> Self:
        if self.names_columns == bool(self.column):
            raise ValueError("give `score`, `prediction` or `probabilities`, or else `column`")
        return self


def _models(given: Any) -> Any:
    if not isinstance(given, Mapping):
        names = [str(name) if isinstance(name, int) else name for name in as_list(given)]
        if not all(isinstance(name, str) for name in names):
            raise ValueError("give a list of columns, or a mapping of `name: column`")
        if twice := sorted({name for name in names if names.count(name) > 1}):
            raise ValueError(f"{listed(twice)} is listed twice")
        given = {name: name for name in names}
    return {
        name: spec if isinstance(spec, Mapping | ModelColumns) else {"column": spec}
        for name, spec in given.items()
    }


class Segment(Section):
    """A column, columns to cross, or a number to cut into bins."""

    column: Texts = Field(min_length=1)
    """The column, or the columns to cross."""
    bins: Annotated[int, Field(ge=2, le=1000)] | tuple[float, ...] | None = None
    """A count of quantile bins, or a list of edges."""

    @model_validator(mode="after")
    def _binnable(self) -> Self:
        if self.bins is not None and len(self.column) > 1:
            raise ValueError("`bins` cuts one column, not several")
        edges = self.bins
        if isinstance(edges, tuple) and (not edges or any(a >= b for a, b in pairwise(edges))):
            raise ValueError("the edges in `bins` must rise")
        return self


def _segment(given: Any) -> Any:
    return given if isinstance(given, Mapping | Segment) else {"column": given}


SegmentEntry = Annotated[
    Segment, BeforeValidator(_segment, json_schema_input_type=Scalar | list[Scalar] | Segment)
]


class Time(Section):
    """The column of dates, and the length of a period."""

    column: Text
    every: Literal["day", "week", "month", "quarter", "year"] = "month"
    format: str | None = None
    """A pattern such as %d/%m/%Y, where the dates leave day and month open."""


class Split(Section):
    """Which rows are reported on, and which only serve as a reference."""

    column: Text
    evaluate: Texts = Field(min_length=1)
    """The values of the rows to report on."""
    reference: Texts = ()
    """The values of the rows that supply thresholds and the comparison for drift and overfit."""

    @model_validator(mode="after")
    def _apart(self) -> Self:
        if both := sorted(set(self.evaluate) & set(self.reference)):
            raise ValueError(f"{listed(both)} is in both `evaluate` and `reference`")
        return self


class Check(Section):
    """A condition that gates the pipeline."""

    metric: MetricKey
    min: float | None = None
    max: float | None = None
    against: Literal["champion", "reference", "previous"] | None = None
    margin: float = Field(default=0, ge=0)
    """How much worse than `against` the metric may be."""
    model: Text | None = None
    """The model to check. Default: every model."""
    by: Texts = ()
    """Check every group of this segment, fold or time column."""
    min_rows: int = Field(default=30, ge=0)
    """Smaller groups are skipped."""
    severity: Literal["fail", "warn"] = "fail"
    decide_by: Literal["value", "interval"] = "value"

    @model_validator(mode="after")
    def _one_condition(self) -> Self:
        if (self.min is not None or self.max is not None) == bool(self.against):
            raise ValueError("give either a limit (`min`, `max`) or `against` with a `margin`")
        if self.margin and not self.against:
            raise ValueError("`margin` needs `against`")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("`min` is above `max`, so nothing could pass")
        return self


class Config(Outputs):
    """The settings of one evaluation."""

    title: Text | None = None
    """The report's heading."""
    notes: Text | None = None
    """The author's commentary, in Markdown."""
    data: Data | None = None
    """The table of predictions."""
    where: str | None = None
    """A SQL condition that the rows must meet."""
    task: TaskName | None = None
    """May be left out when only one reading is possible."""
    target: Text
    """The column of observed outcomes."""
    event: Text | None = None
    """The binary class of interest."""
    classes: Texts = ()
    """The class of each position, when `probabilities` is one column of lists."""
    models: Annotated[
        dict[Text, ModelColumns],
        BeforeValidator(
            _models, json_schema_input_type=str | list[Scalar] | dict[str, Scalar | ModelColumns]
        ),
    ] = Field(default_factory=dict)
    """Several models side by side."""
    model_column: Text | None = None
    """Several models stacked: the column that names the model."""
    id: Texts = ()
    """The column or columns that identify a case."""
    weight: Text | None = None
    """The column of relative case weights."""
    cluster: Text | None = None
    """Rows that share this column's value are not independent."""
    segments: Annotated[
        tuple[SegmentEntry, ...],
        BeforeValidator(as_list, json_schema_input_type=str | list[SegmentEntry]),
    ] = ()
    """The groupings to report on."""
    fold: Text | None = None
    """The column that names the cross-validation fold."""
    time: Time | None = None
    split: Split | None = None
    beta: float = Field(default=2.0, gt=0, le=1e6)
    """How many times more sensitivity counts than precision in `fbeta`."""
    metrics: Annotated[
        tuple[MetricKey, ...], BeforeValidator(as_list, json_schema_input_type=str | list[str])
    ] = ()
    """Narrows the metrics to these."""
    champion: Text | None = None
    """The model that the others are compared with. Default: the first."""
    primary_metric: MetricKey | None = None
    """The metric that ranks the models."""
    intervals: bool = True
    """Whether to compute intervals and tests."""
    confidence_level: float = Field(default=0.95, ge=0.5, lt=1)
    """The coverage of the intervals."""
    checks: tuple[Check, ...] = ()
    """Conditions that decide the exit code."""
    history: Text | None = None
    """A folder that keeps one small file per run."""
    templates: Text | None = None
    """A folder of Jinja2 templates that override or extend the built-in ones."""
    output: Text = "report"
    """The folder to write to."""

    @field_validator("time", mode="before", json_schema_input_type=str | Time)
    @classmethod
    def _time_column(cls, given: Any) -> Any:
        return {"column": given} if isinstance(given, str) else given

    @model_validator(mode="after")
    def _has_models(self) -> Self:
        if self.names_columns == bool(self.models):
            raise ValueError(
                "name the model's columns with `score`, `prediction` or `probabilities`, "
                "or else list several under `models`"
            )
        if self.models and self.model_column:
            raise ValueError("give `models` (side by side) or `model_column` (stacked), not both")
        if not self.id and any(model.data for model in self.models.values()):
            raise ValueError("a model with its own `data` needs `id`, to join its rows by")
        return self
