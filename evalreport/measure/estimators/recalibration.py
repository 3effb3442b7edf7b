"""Estimate the calibration slope and intercept, by logistic regression on the logit.

Every place and metric has a fit of its own, and one pass over the rows takes a step of them all.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
import polars as pl

from evalreport.engine import Rows, in_memory
from evalreport.engine.divisions import WHOLE, Division, Floats
from evalreport.engine.totals import Stages, Sums, add_up
from evalreport.measure.estimators.delta import Extra
from evalreport.measure.estimators.fit import Fit, Influences, Sample
from evalreport.measure.subjects import Subject
from evalreport.metrics import Metric, binary

_WARM_START = 100_000
"""A fit of more rows starts from that of their rounded logits, and so needs a single step."""
_PER_UNIT = 256
_REACH = 36 * _PER_UNIT
_MOST_STEPS = 200

_Y, _X, _ODDS = pl.col("y"), pl.col("logit"), pl.col("odds")


def estimate_fit(subject: Subject, metrics: Sequence[Metric], sample: Sample) -> Fit:
    p = binary.short_of_certain(pl.col("p").cast(pl.Float64))
    inputs = {"odds": p / (1 - p)}
    rows = subject.rows.only(["y", "w", *sample.groups], **inputs)
    free = np.array([metric is binary.SLOPE for metric in metrics])
    start = np.column_stack([np.zeros(len(free)), ~free])[:, None]
    is_bounded = False
    if subject.rows.height > _WARM_START:
        rough, _ = _logistic(_rounded(subject), [WHOLE], free, start)
        start = np.where(np.isfinite(rough), rough, start)
        # Classes that overlap after rounding did so before it.
        is_bounded = sample.divisions == (WHOLE,) and bool(np.isfinite(rough).all())
    found, inverse = _logistic(rows, sample.divisions, free, start, is_bounded)
    totals = {m.totals[0]: found[i, :, int(free[i])] for i, m in enumerate(metrics)}
    if not sample.plan.intervals:
        return Fit(totals)
    trials = np.minimum(sample.sides["events"], sample.sides["others"])
    totals |= {Extra.TRIALS.of(metric): trials for metric in metrics}

    def derive(division: Division) -> Stages:
        influences = {
            metric.key: binary.error(_Y, _fitted(found[i], free[i], division))
            * _line(inverse[i], free[i], division)
            for i, metric in enumerate(metrics)
        }
        return [{"logit": _ODDS.log()}, influences]

    return Fit(totals, Influences(inputs, derive, {m.key: (m.key, 1.0) for m in metrics}))


def _line(coefficients: Floats, is_free: bool, division: Division) -> pl.Expr:
    """a + b x from the a and b of each place, or only a where the slope is held."""
    a, b = (division.at_place(values) for values in coefficients.T)
    return a + b * _X if is_free else a


def _fitted(coefficients: Floats, is_free: bool, division: Division) -> pl.Expr:
    against = _line(-coefficients, is_free, division).exp()
    # A slope of 1 only scales the odds, which spares each row an exponential.
    return 1 / (1 + (against if is_free else against / _ODDS))


def _rounded(subject: Subject) -> Rows:
    """The rows gathered by outcome and rounded logit, from the ordering that ranks them."""
    edges = np.arange(-_REACH, _REACH + 1) / _PER_UNIT
    scale, p = subject.scale, 1 / (1 + np.exp(-edges))
    risks = p - 1 if scale.is_negated else p
    [counts] = subject.tally(scale.risk).at(np.concatenate([[-np.inf], risks[1:-1], [np.inf]]))
    odds = np.exp(edges[1:] - 0.5 / _PER_UNIT)
    sides = (
        pl.DataFrame({"odds": odds, "y": y, "w": -np.diff(counts[name])})
        for name, y in (("tp", True), ("fp", False))
    )
    return in_memory(pl.concat(sides).filter(pl.col("w") > 0))


def _logistic(
    rows: Rows, divisions: Sequence[Division], free: Floats, start: Floats, is_bounded: bool = False
) -> tuple[Floats, Floats]:
    """Fit y on a + b x by Newton's method, with b held at 1 in a fit where it is not `free`.

    Returns a and b, and the row of the inverse information that belongs to the last free one. They
    are by fit and place, and NaN where the likelihood has no maximum. If it `is_bounded`, it is
    known to have one.
    """
    shape = len(free), sum(division.size for division in divisions)
    at, step, promised = start + np.zeros((*shape, 2)), np.zeros((*shape, 2)), np.zeros(shape)
    found, last_row = np.full((2, *shape, 2), np.nan)
    running = np.ones(shape, np.bool_)
    for number in range(_MOST_STEPS):
        with_ends = number == 0 and not is_bounded
        sums = add_up(rows, divisions, partial(_derivatives, at + step, free, with_ends))
        if with_ends:
            running = _has_maximum(sums, free)
        score, inverse = _score_and_inverse(sums, free)
        overshot = (score * step).sum(axis=-1) < -promised / 2
        step[overshot] /= 2
        moving = running & ~overshot
        at[moving] += step[moving]
        newton = (inverse * score[..., None, :]).sum(axis=-1)
        length, size = np.abs(newton).max(axis=-1), np.abs(at).max(axis=-1)
        # The error after a step is about that step squared, which is far inside the sampling error.
        done = moving & (length < (np.minimum(1e-9 * sums["n"], 1e-4) + 1e-8) * (1 + size))
        found[done] = (at + newton)[done]
        last_row[done] = np.where(free[:, None, None], inverse[..., 1, :], inverse[..., 0, :])[done]
        running &= ~(done | (moving & ~np.isfinite(length)))
        if not running.any():
            break
        step[moving] = (newton / np.maximum(1, length / (4 + size))[..., None])[moving]
        promised[moving] = (score * step).sum(axis=-1)[moving]
    return found, last_row


def _derivatives(at: Floats, free: Floats, with_ends: bool, division: Division) -> Sums:
    fitted = {f"fitted {i}": _fitted(own, free[i], division) for i, own in enumerate(at)}
    columns = {}
    terms: dict[str, tuple[pl.Expr, str]] = {}
    for i, name in enumerate(fitted):
        error, curve = pl.col(f"error {i}"), pl.col(f"curve {i}")
        columns[f"error {i}"] = binary.error(_Y, pl.col(name))
        columns[f"curve {i}"] = pl.col(name) * (1 - pl.col(name))
        own = {"a": error, "aa": curve}
        if free[i]:
            own |= {"b": error * _X, "ab": curve * _X, "bb": curve * _X * _X}
        terms |= {f"{key} {i}": (term, "sum") for key, term in own.items()}
    if with_ends:
        for side, chosen in (("event", _Y), ("other", ~_Y)):
            for end, value in (("highest", _X), ("minus lowest", -_X)):
                terms[f"{end} {side}"] = pl.when(chosen).then(value).otherwise(-np.inf), "max"
    return Sums(terms, derived=[{"logit": _ODDS.log()}, fitted, columns])


def _has_maximum(ends: dict[str, Floats], free: Floats) -> Floats:
    """Both classes must be there, and for a slope their logits must overlap."""
    both = np.isfinite(ends["highest event"] + ends["highest other"])
    overlap = (-ends["minus lowest event"] < ends["highest other"]) & (
        -ends["minus lowest other"] < ends["highest event"]
    )
    return np.where(free[:, None], overlap, both)


def _score_and_inverse(sums: dict[str, Floats], free: Floats) -> tuple[Floats, Floats]:
    """A slope that is held has no score, and stands apart in the information."""
    zero, one = np.zeros(len(sums["n"])), np.ones(len(sums["n"]))
    a, b, aa, ab, bb = (
        np.array([sums.get(f"{name} {i}", held) for i in range(len(free))])
        for name, held in (("a", zero), ("b", zero), ("aa", one), ("ab", zero), ("bb", one))
    )
    inverse = np.array([[bb, -ab], [-ab, aa]]) / (aa * bb - ab * ab)
    return np.stack([a, b], axis=-1), np.moveaxis(inverse, (0, 1), (-2, -1))
