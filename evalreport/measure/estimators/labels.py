"""Estimate the metrics that are built from each label's hits and misses, where a case has several.

A row's `marks` list its labels, observed or predicted, each as 3 × its position + its place in
`classes.KINDS`.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl

from evalreport.engine import Rows, run
from evalreport.engine.divisions import Division, Floats, Ints, as_count, cell_of
from evalreport.engine.lists import cut_into_lists
from evalreport.engine.sorting import sorted_by_code
from evalreport.engine.totals import Stages
from evalreport.measure.estimators.classes import KINDS, estimate_from_outcomes
from evalreport.measure.estimators.fit import Fit, Influences, Sample
from evalreport.measure.subjects import Subject
from evalreport.metrics import Metric
from evalreport.metrics.multilabel import COUNTS

_MARKS = pl.col("marks")
_SIDES = ("y", "prediction")


def marked(rows: Rows) -> Rows:
    """With their `marks` and their `COUNTS`."""
    return rows.beside(rows.select(*_SIDES).map(_marks).stored())


def _marks(part: pl.LazyFrame) -> pl.LazyFrame:
    """In order of row and label, a hit is two neighbours, of which the first is kept."""
    lists = run(part)
    pair, is_hit = pl.col("pair"), pl.col("is_hit")
    labels, k = _in_order(lists)
    labels = labels.with_columns(is_hit=pair.eq_missing(pair.shift(-1)))
    mark = pair % k * len(KINDS) + as_count(~is_hit) * (1 + pl.col("side"))
    marks = labels.select(mark.filter(pair.ne_missing(pair.shift()))).to_series()

    observed, predicted = lists.select(pl.col(_SIDES).list.len().cast(pl.Int32))
    edges = _running_total(observed.fill_null(0) + predicted.fill_null(0))
    hits_before = _running_total(labels.select(as_count(is_hit)).to_series()).gather(edges)
    given = (observed + predicted).is_not_null()
    hits = pl.select(pl.when(given).then(hits_before.diff()[1:].cast(pl.Int32))).to_series()
    counts = dict(zip(COUNTS, (hits, observed - hits, predicted - hits), strict=True))
    return pl.LazyFrame(counts | {"marks": cut_into_lists(marks, edges - hits_before, given)})


def _in_order(lists: pl.DataFrame) -> tuple[pl.DataFrame, int]:
    """Each label's `side` and its `pair`, which is its row × k + its position; and that k."""
    k = max(lists.select(pl.col(_SIDES).explode().max().fill_null(0)).row(0)) + 1
    size = lists.height * k * len(_SIDES)
    kind = pl.UInt32 if size < 1 << 32 else pl.UInt64
    first = pl.int_range(pl.len(), dtype=kind) * k
    keys = (
        (pl.col(name).cast(pl.List(kind)) + first) * len(_SIDES) + side
        for side, name in enumerate(_SIDES)
    )
    items = (own.explode(empty_as_null=False, keep_nulls=False) for own in keys)
    ordered = sorted_by_code(lists.select(key=pl.concat(items, rechunk=True)), "key", size)
    return ordered.select(pair=pl.col("key") // len(_SIDES), side=pl.col("key") % len(_SIDES)), k


def _running_total(counts: pl.Series) -> pl.Series:
    """From 0 up to the sum."""
    return pl.concat([pl.Series([0], dtype=counts.dtype), counts], rechunk=True).cum_sum()


def outcomes_of(part: pl.LazyFrame) -> pl.LazyFrame:
    """A row for each mark. No case has two of one label, so there each is still a unit."""
    kinds = {kind: _MARKS % len(KINDS) == i for i, kind in enumerate(KINDS)}
    marks = part.explode("marks", empty_as_null=False)
    return marks.with_columns((_MARKS // len(KINDS)).alias("class"), **kinds).drop("marks")


def estimate_labels(subject: Subject, metrics: Sequence[Metric], sample: Sample) -> Fit:
    rows = subject.rows.only(["marks", "w", "f", "cluster", *sample.groups])
    return estimate_from_outcomes(rows.map(outcomes_of), metrics, sample, _influences)


def _influences(slopes: dict[str, Floats], cells: Ints, of_label: Division) -> Influences:
    """A case moves a mean over labels by the sum of what each of its marks does."""
    slots = (cells[:, None] * len(KINDS) + np.arange(len(KINDS))).ravel()
    width = of_label.size * len(KINDS)

    def derive(division: Division) -> Stages:
        own = np.isin(slots // width, division.places)
        known = pl.Series(slots[own] - division.first * width, dtype=pl.Int64)

        def total(slope: Floats) -> pl.Expr:
            values = pl.Series(slope.T.ravel()[own])
            of_mark = pl.element().replace_strict(known, values, default=0.0)
            return pl.col("slots").list.eval(of_mark).list.sum()

        first = cell_of([division]).cast(pl.Int64) * width
        return [
            {"slots": _MARKS.cast(pl.List(pl.Int64)) + first},
            {key: total(slope) for key, slope in slopes.items()},
        ]

    return Influences({"marks": _MARKS}, derive, {key: (key, 1.0) for key in slopes})
