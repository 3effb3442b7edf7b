"""How far the predictions and the outcomes have moved, from the reference or the first periods."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from evalreport.cases import MISSING_GROUP, Cases, Grouping
from evalreport.engine import Rows
from evalreport.engine.divisions import Division
from evalreport.measure.inference.stability import Shift, stability
from evalreport.measure.plan import Plan
from evalreport.measure.subjects import DESIGN, Subject
from evalreport.metrics.data import PSI


def shifts(
    cases: Cases, subject: Subject, splits: str | None, plan: Plan
) -> Iterator[dict[str, Any]]:
    """Rows of the `stability` table. The predictions need no outcome, so all of them count."""
    predictions = next(c for c in ("score", "top_p", "prediction") if c in subject.rows)
    watched = {"score": (predictions, _with_pending(subject))}
    if plan.task.outcome != "event":
        watched["target"] = "y", subject.rows
    reference = subject.reference
    for of, (column, rows) in watched.items():
        named = {"model": subject.name, "of": of}
        if reference is not None:
            for _, psi, p_value in stability(reference, rows, column):
                yield named | {"psi": psi, "p_value": p_value}
        for grouping, division in zip(cases.groupings, plan.divisions[1:], strict=True):
            if reference is not None and (grouping.kind == "time" or grouping.name == splits):
                by_group = stability(reference, rows, column, division)
            elif grouping.kind == "time":
                by_group = _against_the_earliest(rows, column, grouping, division)
            else:
                continue
            for code, psi, p_value in by_group:
                place = {"by": grouping.name, "group": grouping.labels[code]}
                yield named | place | {"psi": psi, "p_value": p_value}


def _with_pending(subject: Subject) -> Rows:
    if subject.pending is None:
        return subject.rows
    return subject.rows.select(*subject.pending.columns).followed_by(subject.pending)


def _against_the_earliest(
    rows: Rows, column: str, time: Grouping, division: Division
) -> list[Shift]:
    """Against the first quarter of the periods, less any that would make the others look odd."""
    period = pl.col(time.column)
    codes = rows.summary(lambda part: part.select(period.unique()), pl.LazyFrame.unique)
    dated = [code for code in codes.to_series().sort() if time.labels[code] != MISSING_GROUP]
    earliest = dated[: (len(dated) + 3) // 4]

    def against(base: list[int]) -> list[Shift]:
        earlier = rows.filter(period.is_in(base)).only([column, *DESIGN]).stored()
        return stability(earlier, rows, column, division)

    def most_differ(by_period: list[Shift]) -> bool:
        return 2 * sum(shift.psi >= PSI for shift in by_period) > len(dated)

    against_all = against(earliest) if earliest else []
    if len(earliest) < 2 or not most_differ(against_all):
        return against_all
    overall = {shift.code: shift.psi for shift in against(dated)}
    typical = sorted(earliest, key=overall.__getitem__)
    # Without the oddest, then without half, then with only the most typical.
    for kept in sorted({len(typical) - 1, len(typical) // 2, 1}, reverse=True):
        if not most_differ(against_some := against(typical[:kept])):
            return against_some
    return against_all
