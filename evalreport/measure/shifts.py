"""How far the predictions and the outcomes have moved, from the reference or the first periods."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from evalreport.cases import MISSING_GROUP, Cases, Grouping
from evalreport.measure.plan import Plan
from evalreport.measure.stability import stability
from evalreport.measure.subjects import Subject


def shifts(cases: Cases, subject: Subject, plan: Plan) -> Iterator[dict[str, Any]]:
    """Rows of the `stability` table. The predictions need no outcome, so all of them count."""
    predictions = next(c for c in ("score", "top_p", "prediction") if c in subject.rows.columns)
    watched: dict[str, tuple[str, pl.DataFrame]] = {"score": (predictions, _with_pending(subject))}
    if cases.task != "binary":
        watched["target"] = "y", subject.rows
    reference = subject.reference
    for of, (column, rows) in watched.items():
        named = {"model": subject.name, "of": of}
        if reference is not None:
            for _, psi, p_value in stability(reference, rows, column):
                yield named | {"psi": psi, "p_value": p_value}
        for grouping, division in zip(cases.groupings, plan.divisions[1:], strict=True):
            if grouping.kind != "time":
                continue
            base = _earliest(rows, grouping) if reference is None else reference
            for code, psi, p_value in stability(base, rows, column, division) if len(base) else ():
                place = {"by": grouping.name, "group": grouping.labels[code]}
                yield named | place | {"psi": psi, "p_value": p_value}


def _with_pending(subject: Subject) -> pl.DataFrame:
    if subject.pending is None:
        return subject.rows
    return pl.concat([subject.rows.select(subject.pending.columns), subject.pending], rechunk=True)


def _earliest(rows: pl.DataFrame, time: Grouping) -> pl.DataFrame:
    """The rows of the first quarter of the periods."""
    codes = rows[time.column]
    dated = [code for code in codes.unique().sort() if time.labels[code] != MISSING_GROUP]
    return rows.filter(codes <= dated[(len(dated) - 1) // 4]) if dated else rows.clear()
