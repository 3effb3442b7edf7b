"""What the reading stage hands on: validated rows under our own column names."""

from dataclasses import dataclass, field
from typing import Literal

import polars as pl

from evalreport.config import Threshold
from evalreport.config.models import Direction, ScoreType
from evalreport.metrics import TaskName

MISSING_GROUP = "(missing)"
CROSS = " × "


@dataclass(frozen=True)
class Grouping:
    """One way to divide the rows.

    `column` holds each row's position in `labels`, as a small unsigned integer. Labels are in
    display order: numbers by value, bins and periods ascending, `(missing)` last.
    """

    name: str
    kind: Literal["segment", "fold", "time"]
    column: str
    labels: tuple[str, ...]


@dataclass(frozen=True)
class Model:
    """One model and the rows that it scored. No column holds a null, a NaN or an infinity.

    | Column | When | Holds |
    |---|---|---|
    | `y` | always | Boolean (the event), the class's position (unsigned), or Float64 |
    | `prediction` | if given; always in regression | the same type as `y` |
    | `score` | binary, if given or implied by `confidence` | Float32 as stored, or Float64 |
    | `p0`, `p1`, ... | multiclass, if given | each class's probability, Float32 or Float64 |
    | `w` | with `weight` | Float64 above 0 |
    | `cluster` | with `cluster`, or an id that repeats | UInt32, the same code for every model |
    | `case` | paired models, where this one lacks some cases | UInt32, ascending |
    | each `Grouping.column` | always | see `Grouping` |

    Paired models without a `case` column hold every case in the same order, and `case` is a
    position in that order. `reference` holds the rows of the reference split, without `case`
    and with the columns of only those segments that a check compares with it.
    """

    name: str
    rows: pl.DataFrame
    reference: pl.DataFrame | None = None
    threshold: Threshold | None = None
    score_type: ScoreType | None = None
    """As declared. A logit is still a logit in `score`."""
    score_direction: Direction = "higher"
    """With `lower`, `score` holds the negated values, so that higher always means the event."""


@dataclass(frozen=True)
class Notice:
    """Something about the data that the reviewer should know. It becomes a `data` finding.

    The `kind` "score" marks a doubt about the score itself, which comes before all other findings.
    """

    severity: Literal["note", "warning", "problem"]
    text: str
    model: str | None = None
    kind: str = ""


@dataclass(frozen=True)
class Input:
    """One source, for the audit trail. The name holds no absolute path and no password."""

    name: str
    size: int | None
    sha256: str


@dataclass(frozen=True)
class Cases:
    """Everything that was read.

    `classes` is (event, non-event) for a binary task, and empty for regression. `paired` is false
    only for stacked models with no `id`. `read` equals `used` plus the counts in `excluded`, where
    the reference split is one of the reasons. `awaiting` gives, for each period that has any, the
    number of evaluated rows left out for want of a target. `reading` has one sentence for each
    choice that the reader made, such as the encoding or a skipped title row. `rows_per_id` is
    above 1 where a model scored a case several times, as in repeated cross-validation.
    """

    task: TaskName
    target: str
    classes: tuple[str, ...]
    models: tuple[Model, ...]
    groupings: tuple[Grouping, ...]
    read: int
    used: int
    paired: bool = True
    rows_per_id: float = 1.0
    excluded: dict[str, int] = field(default_factory=dict)
    awaiting: dict[str, int] = field(default_factory=dict)
    notices: tuple[Notice, ...] = ()
    reading: tuple[str, ...] = ()
    inputs: tuple[Input, ...] = ()
