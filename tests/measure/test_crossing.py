"""Sums by place and date, however they are reached, against a plain grouping of the rows."""

import numpy as np
import polars as pl
import pytest

from evalreport.engine.divisions import WHOLE, Division
from evalreport.measure.serial.dependence import Series
from evalreport.measure.serial.signals import Signals, decisions

DIVISIONS = (WHOLE, Division("a", 2, 1), Division("b", 3, 3), Division("c", 40, 6))


def dated(count, weighted):
    random = np.random.default_rng(0)
    rows = pl.DataFrame(
        {d.column: random.integers(0, d.size, count, np.uint8) for d in DIVISIONS[1:]}
        | {"day": random.integers(19_000, 19_060, count, np.int32)}
    )
    return rows.with_columns(w=random.uniform(0.5, 2, count)) if weighted else rows


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("by_state", [False, True])
def test_each_division_gets_its_own_sums(weighted, by_state):
    rows, values = dated(8000, weighted), np.array([-1.0, 0.25, 0.5, 0.25])
    codes = np.arange(rows.height) % len(values)
    series = Series(rows, DIVISIONS)
    assert series.grids[DIVISIONS[1]].crossing is series.grids[DIVISIONS[2]].crossing
    signal = (values, series.states(codes, len(values))) if by_state else (values[codes], None)
    x, w = pl.col("x"), pl.col("w") if weighted else 1
    for division, grid in series.grids.items():
        sums = grid.rolled_up(grid.crossing.add_up(*signal))
        expected = (
            rows.with_columns(x=values[codes], place=division.column or pl.lit(0))
            .group_by("place", pl.col("day") - 19_000)
            .agg(totals=(w * x).sum(), cross=(w * w * x).sum(), squares=((w * x) ** 2).sum())
        )
        for name in ("totals", "cross", "squares"):
            found = getattr(sums, name)[expected["place"], expected["day"]]
            np.testing.assert_allclose(found, expected[name], atol=1e-9)


@pytest.mark.parametrize("kind", [np.bool_, np.uint16])
def test_states_give_each_models_decisions(kind):
    y, *said = np.random.default_rng(1).choice([0, 1, 1, 1, 2], (3, 500)).astype(kind)
    codes, *found = decisions(*(Signals(pl.DataFrame({"y": y, "prediction": s})) for s in said))
    for own, prediction in zip(found, said, strict=True):
        event, flagged = y == 1, prediction == 1
        influence = event * (flagged - flagged[event].mean()) / event.mean()
        np.testing.assert_array_equal(own.of("wrong")[codes], prediction != y)
        np.testing.assert_allclose(own.of("sensitivity")[codes], influence)
