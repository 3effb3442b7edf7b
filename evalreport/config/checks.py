"""The conditions that decide the exit code."""

from typing import Literal, Self

from pydantic import Field, model_validator

from evalreport.config.fields import MetricKey, Section, Text, Texts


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
