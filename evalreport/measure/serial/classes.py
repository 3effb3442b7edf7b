"""Signals that follow from the event and a few classes of a model's output: its ranks and calls."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from evalreport.engine import Rows, in_memory
from evalreport.engine.divisions import Division, Floats, as_count
from evalreport.engine.ordering import Ordering
from evalreport.engine.totals import weights_in
from evalreport.measure.subjects import Subject, side_by_side
from evalreport.measure.tables.bands import Bands

_RANK_BANDS, _RANK_SAMPLE = 32, 50_000
_USUAL_GRADE = 0.05
"""A grade with a smaller share of the cases is too rare to show dependence."""
_CALLS = _PASSED, _FLAGGED, _CONFUSED = range(3)
"""A model's calls: no event, the event, and one of the other classes taken for another."""


def event_of(rows: Rows, k: int, ordered: bool) -> int:
    """The value of `y` that counts as the event. With several classes, it is the commonest.

    With grades it is an end of the scale, since a middle grade hides a run of high or low errors.
    """
    if not rows.schema["y"].is_integer():
        return True
    weights = weights_in(rows, Division("y", k))
    if not ordered:
        return int(weights.argmax())
    usual = np.flatnonzero(weights >= min(_USUAL_GRADE * weights.sum(), weights.max()))
    return int(max(usual[0], usual[-1], key=lambda end: weights[end]))


@dataclass(frozen=True)
class Placements:
    """The influence on AUC of a score that is rounded to bands. `signal` needs the `codes`."""

    codes: Rows
    signal: pl.Expr

    @classmethod
    def of(cls, rows: Rows, event: int, name: str) -> Self:
        score = pl.col("score" if "score" in rows else f"p{event}")
        sample = in_memory(rows.only(["w"], score=score).thinned(_RANK_SAMPLE))
        shares = np.arange(1, _RANK_BANDS) / _RANK_BANDS
        bands = Bands(np.unique(Ordering.of(sample, "score").quantiles(shares)))
        code = bands.code(score) + as_count(pl.col("y") == event) * _RANK_BANDS
        codes = rows.select(code.cast(pl.UInt8).alias(name)).stored()
        classes = Division(name, 2 * _RANK_BANDS)
        weights = weights_in(rows.beside(codes), classes).reshape(2, -1)
        sizes = np.maximum(weights.sum(axis=1, keepdims=True), 1e-300)
        others, events = (weights.cumsum(axis=1) - weights / 2) / sizes
        placements = np.array([1 - events, others]) - weights[1] @ others / sizes[1]
        influences = placements * (weights > 0) * sizes.sum() / sizes
        return cls(codes, classes.look_up(influences.ravel()))


@dataclass(frozen=True)
class Decisions:
    """The rows' `codes` among the `classes` that cross the event with up to four models' calls."""

    models: list[int]
    codes: Rows
    classes: Division
    weights: Floats

    @classmethod
    def of(cls, subjects: Mapping[int, Subject], event: int, name: str) -> Self:
        rows, y = side_by_side(list(subjects.values()), ["w"], "prediction"), pl.col("y")
        code = as_count(y == event)
        for i in range(len(subjects)):
            code = code * len(_CALLS)
            if f"{i}:prediction" in rows:
                said = pl.col(f"{i}:prediction")
                confused = (said != y) & (said != event) & (y != event)
                code += as_count(said == event) * _FLAGGED + as_count(confused) * _CONFUSED
        codes = rows.select(code.cast(pl.UInt8).alias(name)).stored()
        classes = Division(name, 2 * len(_CALLS) ** len(subjects))
        return cls(list(subjects), codes, classes, weights_in(rows.beside(codes), classes))

    def signal(self, model: int, kind: str) -> Floats:
        """Its value for each class."""
        shape = 2, *(len(_CALLS) for _ in self.models)
        outcome, *calls = np.unravel_index(np.arange(self.classes.size), shape)
        call = calls[self.models.index(model)]
        event, flagged = outcome == 1, call == _FLAGGED
        if kind == "target":
            return np.asarray(event, np.float64)
        if kind == "selected":
            return np.asarray(flagged, np.float64)
        if kind == "wrong":
            return np.asarray((flagged != event) | (call == _CONFUSED), np.float64)
        hits, among = {
            "sensitivity": (flagged, event),
            "specificity": (~flagged, ~event),
            "precision": (event, flagged),
            "npv": (~event, ~flagged),
        }[kind]
        # The influence on the share of hits.
        shares = self.weights / self.weights.sum()
        size = shares[among].sum() or 1
        return np.asarray(among * (hits - shares[hits & among].sum() / size) / size)
