"""How much each group holds, whether that is enough to judge it by, and how stable it is."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from evalreport.cases import MISSING_GROUP, Cases
from evalreport.measure.bands import stability
from evalreport.measure.cells import add_up
from evalreport.measure.intervals import MIN_TRIALS
from evalreport.measure.places import place_names
from evalreport.measure.plan import Plan
from evalreport.measure.subjects import Subject
from evalreport.measure.work import Floats

MIN_ROWS = 30
"""A smaller group is shown, but no finding rests on it."""


def group_sizes(cases: Cases, subjects: Sequence[Subject], plan: Plan) -> Iterator[pl.DataFrame]:
    """Rows of the `groups` table."""
    names = place_names(cases.groupings)
    time = next((g.name for g in cases.groupings if g.kind == "time"), None)
    awaiting = np.array([cases.awaiting.get(g, 0) if by == time else 0 for by, g in names.rows()])
    dated = np.array(
        [by is not None and by == time and g != MISSING_GROUP for by, g in names.rows()]
    )
    terms = {"events": (pl.col("y"), "count")} if cases.task == "binary" else {}
    complete: dict[str, Floats] = {}
    for subject in subjects:
        whole = cases.paired and "case" not in subject.rows.columns
        sums = complete if whole and complete else add_up(subject.rows, plan.divisions, terms)
        complete = sums if whole else complete
        n = sums["n"]
        rarer = np.minimum(sums["events"], n - sums["events"]) if terms else n
        # `awaiting` counts the file's rows, of which stacked models have one each.
        waiting = np.round(awaiting * n[0] / cases.used) if cases.used > n[0] * 1.5 else awaiting
        yield names.with_columns(
            **sums,
            model=pl.lit(subject.name),
            awaiting=waiting,
            too_small=(n < MIN_ROWS) | (rarer < MIN_TRIALS),
            immature=_immature(n, waiting, dated),
        ).filter((pl.col("n") > 0) | pl.col("immature"))


def _immature(n: Floats, waiting: Floats, dated: Floats) -> Floats:
    """Most outcomes are missing, and clearly more than usual: some users label only a sample."""
    with np.errstate(all="ignore"):
        usual = np.nanmax(n[dated].cumsum() / (n + waiting)[dated].cumsum(), initial=0)
        return np.asarray(dated & (waiting > n) & (n / (n + waiting) < 0.6 * usual))


def stabilities(cases: Cases, subject: Subject, plan: Plan) -> Iterator[dict[str, Any]]:
    """Rows of the `stability` table, against the reference split or else the earliest periods."""
    rows, reference = subject.rows, subject.reference
    columns: dict[str, str] = {
        "score": next(c for c in ("score", "top_p", "prediction") if c in rows.columns)
    }
    if cases.task != "binary":
        columns["target"] = "y"
    if reference is not None and reference.is_empty():
        reference = None
    for of, column in columns.items():
        named = {"model": subject.name, "of": of}
        if reference is not None:
            for _, psi, p_value in stability(reference, rows, column):
                yield named | {"psi": psi, "p_value": p_value}
        for grouping, division in zip(cases.groupings, plan.divisions[1:], strict=True):
            if grouping.kind != "time":
                continue
            dated = [
                i
                for i in rows[grouping.column].unique().sort()
                if grouping.labels[i] != MISSING_GROUP
            ]
            if not dated:
                continue
            earliest = rows[grouping.column] <= dated[(len(dated) - 1) // 4]
            base = rows.filter(earliest) if reference is None else reference
            for code, psi, p_value in stability(base, rows, column, division):
                place = {"by": grouping.name, "group": grouping.labels[code]}
                yield named | place | {"psi": psi, "p_value": p_value}
