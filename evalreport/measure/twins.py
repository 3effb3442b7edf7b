"""Two models that give the same outputs, or do so up to rounding."""

import re
from dataclasses import replace

import numpy as np
import polars as pl

from evalreport.engine import Rows
from evalreport.engine.divisions import Floats
from evalreport.engine.ordering import VALUE, Ordering
from evalreport.engine.totals import Sums, add_up
from evalreport.measure.inference.differences import Difference
from evalreport.measure.inference.intervals import normal_quantile
from evalreport.measure.plan import Plan
from evalreport.measure.subjects import Subject, side_by_side

_MANY_SCORES = 30
_ROUNDED = 1e-5
"""A port's outputs differ by no more than this, or this share if they are not probabilities."""
_MOST_APART = 0.01
"""Rounding can carry a few cases across a threshold."""


def exact_where_identical(
    a: Subject, b: Subject, gaps: list[Difference], plan: Plan
) -> list[Difference]:
    """Where two models say the same of every case, or for a ranking metric put them all in the same
    order, their difference is 0 beyond doubt. Where they do up to rounding, it is nearly so."""
    outputs = [name for name in a.rows.columns if re.fullmatch(r"prediction|score|[pq]\d+", name)]
    could_be = any(((gap.difference == 0) | (gap.se == 0)).any() for gap in gaps)
    if not could_be or set(outputs) - set(b.rows.columns):
        return gaps
    both = side_by_side([a, b], (division.column for division in plan.divisions), *outputs)
    differs = pl.any_horizontal(_differs(both, name) for name in outputs)
    apart = pl.any_horizontal(_is_apart(both, name, a.has("probability")) for name in outputs)
    counted = Sums({name: (pl.col(name), "plain") for name in ("differs", "apart")})
    counts = add_up(both.with_columns(differs=differs, apart=apart), plan.divisions, counted)
    identical = counts["differs"] == 0
    if counts["apart"][0] <= _MOST_APART * counts["n"][0]:
        gaps = [_as_a_port(gap, counts["apart"][gap.places] == 0, plan.level) for gap in gaps]

    by_rank = [gap for gap in gaps if gap.metric.basis == "ranks"]
    ranks_alike = any((gap.difference[:1] == 0).any() for gap in by_rank) and _rank_alike(a, b)

    def exact(gap: Difference) -> Difference:
        same = identical[gap.places] | (ranks_alike and gap.metric.basis == "ranks")
        same &= np.isfinite(gap.difference)
        difference, se, low, high = np.where(same, 0.0, [gap.difference, gap.se, gap.low, gap.high])
        p_value = np.where(same, 1.0, gap.p_value)
        return replace(gap, difference=difference, se=se, low=low, high=high, p_value=p_value)

    return list(map(exact, gaps))


def _as_a_port(gap: Difference, is_port: Floats, level: float) -> Difference:
    """A model and its port make the same mistakes, so theirs need no allowance for unseen ones."""
    reach = np.maximum(normal_quantile(level) * gap.se, np.abs(gap.difference))
    is_open = is_port & np.isfinite(reach) & ~((gap.low > 0) | (gap.high < 0))
    return replace(
        gap,
        low=np.where(is_open, np.fmax(gap.low, gap.difference - reach), gap.low),
        high=np.where(is_open, np.fmin(gap.high, gap.difference + reach), gap.high),
        p_value=np.where(is_open & np.isnan(gap.p_value), 1.0, gap.p_value),
    )


def _rank_alike(a: Subject, b: Subject) -> bool:
    """Whether one score is the other recalibrated. Only a few values could agree by chance."""
    if "score" not in a.rows:
        return False
    rank, other = pl.col(VALUE).rle_id(), pl.col("1:score")
    scores = side_by_side([a, b], [], "score")
    in_ranges = Ordering.of(scores, "0:score", ["1:score"]).rows.select(
        alike=(rank.diff() == other.diff().sign()).all(),
        scores=rank.max() + 1,
        lowest=other.min(),
        highest=other.max(),
    )
    ranges = in_ranges.collect().drop_nulls()
    in_order = (ranges["lowest"][1:] > ranges["highest"][:-1]).all()
    return in_order and ranges["alike"].all() and ranges["scores"].sum() >= _MANY_SCORES


def _differs(both: Rows, output: str) -> pl.Expr:
    """Beyond what the order of additions changes."""
    names = f"0:{output}", f"1:{output}"
    (a, b), types = map(pl.col, names), [both.schema[name] for name in names]
    if not types[0].is_float():
        return a != b
    return (a - b).abs() > (1e-6 if pl.Float32 in types else 1e-13) * a.abs()


def _is_apart(both: Rows, output: str, is_probability: bool) -> pl.Expr:
    """Beyond what rounding changes."""
    a, b = pl.col(f"0:{output}"), pl.col(f"1:{output}")
    if not both.schema[f"0:{output}"].is_float():
        return a != b
    return (a - b).abs() > _ROUNDED * (1 if is_probability else a.abs())
