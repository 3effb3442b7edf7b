"""Read a user's columns the way that a metric needs them, once Polars knows their types."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import and_

import polars as pl

from evalreport.errors import InputError
from evalreport.metrics import Metric, multiclass
from evalreport.metrics.inline import Rows
from evalreport.task import TASKS

Column = str | pl.Expr
Label = str | int | float | bool
Predicted = Column | Mapping[Label, Column] | Sequence[str]
Typed = tuple[pl.Expr, pl.DataType]

_EVENTS, _NON_EVENTS = ["1", "1.0", "true", "yes"], ["0", "0.0", "-1", "false", "no"]


@dataclass(frozen=True)
class Call:
    """One metric, and the options that it was asked for with."""

    key: str
    classes: Sequence[Label]
    weighted: bool
    event: Label | None
    threshold: float | None
    beta: float

    def __call__(self, inputs: list[Typed]) -> pl.Expr:
        present = [c.is_finite() if kind.is_float() else c.is_not_null() for c, kind in inputs]
        w = inputs[-1][0].cast(pl.Float64) if self.weighted else None
        target, *outputs = inputs[: len(inputs) - self.weighted]
        valid = reduce(and_, present if w is None else [*present, w > 0])
        name = self._task(target[1], outputs[0][1])
        task = TASKS[name]
        if self.key not in (metric.key for metric in task.metrics):
            need = "a score" if self.classes else "a {class: column} mapping of probabilities"
            raise InputError(f"`{self.key}` needs {need} as its second argument")
        metric = task.by_key[self.key]
        faults = (
            {}
            if w is None
            else {"a weight is negative or missing": ~(w >= 0) | w.is_null() | w.is_nan()}
        )
        columns, probabilities = _READERS[name](self, metric, target, outputs, faults)
        constants = {"beta": self.beta, "k": float(len(self.classes) or 2)}
        for message, found in faults.items():
            # A failed cast is the one way for an expression to raise an error with words in it.
            alarm = pl.when(found).then(pl.lit(message, pl.Enum([message])))
            valid &= alarm.cast(pl.Enum([""])).is_null()
        value = Rows(task.totals, columns, valid, w, constants, probabilities).value(metric)
        if "p" in columns:
            value = pl.when((columns["p"].is_between(0, 1) | ~valid).all()).then(value)
        return value

    def _task(self, target: pl.DataType, output: pl.DataType) -> str:
        has = {
            name: task.by_key.get(self.key)
            for name, task in TASKS.items()
            if self.key in (m.key for m in task.metrics)
        }
        if self.classes:
            return "multiclass"
        if "regression" in has and (
            "binary" not in has or (target.is_numeric() and self.event is None)
        ):
            return "regression"
        labels = not output.is_float() and self.threshold is None and self.event is None
        of_labels = (metric := has.get("multiclass")) and metric.needs == "decision"
        return "multiclass" if of_labels and (labels or "binary" not in has) else "binary"


Faults = dict[str, pl.Expr]
Read = tuple[dict[str, pl.Expr], list[pl.Expr]]


def _as_text(typed: Typed) -> pl.Expr:
    text = typed[0].cast(pl.String)
    return text.str.strip_suffix(".0") if typed[1].is_float() else text


def _label(label: Label) -> str:
    if isinstance(label, bool):
        return str(label).lower()
    return f"{label:.15g}" if isinstance(label, float) else str(label)


def _is_event(typed: Typed, event: Label | None, faults: Faults) -> pl.Expr:
    column, kind = typed
    if event is not None:
        alike = not isinstance(event, str) and (kind.is_numeric() or kind == pl.Boolean)
        return (
            column.cast(pl.Float64) == float(event) if alike else _as_text(typed) == _label(event)
        )
    if kind == pl.Boolean:
        return column
    message = "labels are not 0/1: pass event="
    if kind.is_numeric():
        other = (column != 1) & (column != 0) & (column != -1) & column.is_finite()
        faults[message] = other | faults.get(message, False)
        return column == 1
    text = column.cast(pl.String).str.to_lowercase()
    faults[message] = ~text.is_in(_EVENTS + _NON_EVENTS) | faults.get(message, False)
    return text.is_in(_EVENTS)


def _binary(
    call: Call, metric: Metric, target: Typed, outputs: list[Typed], faults: Faults
) -> Read:
    y, (output, kind) = _is_event(target, call.event, faults), outputs[0]
    columns = {"y": y}
    if metric.needs == "score":
        columns["score"] = output if kind.is_float() else output.cast(pl.Float64)
    elif metric.needs == "probability":
        columns |= {"p": output.cast(pl.Float64), "hit": y, "stated": output}
    elif metric.needs == "decision" and (kind.is_float() or call.threshold is not None):
        columns["prediction"] = output >= (0.5 if call.threshold is None else call.threshold)
        if call.threshold is None:
            columns["p"] = output
    elif metric.needs == "decision":
        columns["prediction"] = _is_event(outputs[0], call.event, faults)
    return columns, []


def _multiclass(
    call: Call, metric: Metric, target: Typed, outputs: list[Typed], faults: Faults
) -> Read:
    if not call.classes:
        pair = [target, outputs[0]]
        numbers = all(kind.is_numeric() or kind == pl.Boolean for _, kind in pair)
        y, prediction = (
            typed[0].cast(pl.Float64) if numbers else _as_text(typed) for typed in pair
        )
        return {"y": y, "prediction": prediction}, []
    positions = {_label(label): j for j, label in enumerate(call.classes)}
    y = _as_text(target).replace_strict(positions, default=None, return_dtype=pl.UInt32)
    faults["a target has no probability"] = y.is_null() & (_as_text(target) != "NaN")
    stored = [column for column, _ in outputs]
    wide = [column.cast(pl.Float64) for column in stored]
    p_true, top = multiclass.probability_of(y, wide), multiclass.most_probable(stored)
    columns = {"y": y, "prediction": top, "p_true": p_true, "hit": top == y}
    columns["stated"] = pl.max_horizontal(stored)
    return columns | multiclass.summarise(y, p_true, wide), wide


def _regression(
    call: Call, metric: Metric, target: Typed, outputs: list[Typed], faults: Faults
) -> Read:
    return {"y": target[0].cast(pl.Float64), "prediction": outputs[0][0].cast(pl.Float64)}, []


_READERS = {"binary": _binary, "multiclass": _multiclass, "regression": _regression}
