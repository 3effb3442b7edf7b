"""Signals and their sums by place, date and cluster, against plain work on all the rows."""

import numpy as np
import polars as pl
import pytest

from evalreport.engine import in_memory
from evalreport.engine.divisions import WHOLE, Division
from evalreport.measure.inference.clusters import design_effects, design_effects_against
from evalreport.measure.plan import Plan
from evalreport.measure.serial.classes import event_of
from evalreport.measure.serial.dependence import dependence_of
from evalreport.measure.serial.grid import SIGNALS_A_PASS, Cells, Scores, by_row
from evalreport.measure.serial.signals import Signals
from evalreport.measure.subjects import Subject
from evalreport.task import TASKS

DIVISIONS = (WHOLE, Division("a", 2, 1), Division("b", 3, 3), Division("c", 40, 6))
CLASSES, VALUES = Division("class", 4), np.array([-1.0, 0.25, 0.5, 0.25])


def table(count=3000, seed=0):
    random = np.random.default_rng(seed)
    columns = {d.column: random.integers(0, d.size, count, np.uint8) for d in DIVISIONS[1:]}
    day, cluster = random.integers(0, 60, (2, count), np.int32)
    return pl.DataFrame(columns).with_columns(
        pl.Series("class", random.integers(0, 4, count, np.uint8)),
        day=day,
        cluster=cluster * 1000,
        w=random.uniform(0.5, 2, count),
        x=random.normal(size=count) + np.sin(day / 3) + cluster % 3,
    )


@pytest.mark.parametrize("weighted", [False, True])
def test_each_division_gets_its_own_sums(weighted, partitioned):
    partitioned(1000)
    rows = table().drop("cluster") if weighted else table().drop("cluster", "w")
    signals = [Scores(CLASSES, VALUES), *(pl.col("x") * i for i in range(SIGNALS_A_PASS + 1))]
    found = list(Cells(in_memory(rows), DIVISIONS, pl.col("day"), 60).grids(signals))
    w = pl.col("w") if weighted else pl.repeat(1.0, pl.len())
    for signal, grids in (signals[0], found[0]), (signals[-1], found[-1]):
        for division, grid in grids.items():
            place = division.column or pl.lit(0)
            about_mean = w * (pl.col("x") - (w * pl.col("x")).sum() / w.sum())
            expected = (
                rows.with_columns(x=by_row(signal), place=place)
                .group_by("place", "day")
                .agg(weight=w.sum(), total=(w * pl.col("x")).sum(), noise=(about_mean**2).sum())
            )
            at = expected["place"], expected["day"]
            with np.errstate(all="ignore"):
                noise = grid.daily(np.arange(60)).noise
            np.testing.assert_allclose(grid.weights[at], expected["weight"])
            np.testing.assert_allclose(noise[at], expected["noise"], atol=1e-8)
            # A signal may be summed about any one level.
            assert (
                np.ptp((grid.totals[at] - expected["total"].to_numpy()) / grid.weights[at]) < 1e-9
            )


def test_dependence_ignores_the_level_the_partitions_and_undated_rows(partitioned):
    rows = table()
    want = dependence_of(in_memory(rows), DIVISIONS, pl.col("x"))
    undated = table(700, 1).with_columns(day=pl.lit(None, pl.Int32), x=-1e12)
    partitioned(500)
    found = dependence_of(in_memory(pl.concat([undated, rows])), DIVISIONS, pl.col("x") + 1e8)
    assert want.found
    np.testing.assert_allclose(found.factor, want.factor, rtol=1e-6)


@pytest.mark.parametrize("kind", [np.bool_, np.uint16])
def test_each_models_decisions(kind):
    y, *said = np.random.default_rng(1).choice([0, 1, 1, 1, 2], (3, 500)).astype(kind)
    subjects = [Subject("", in_memory(pl.DataFrame({"y": y, "prediction": s}))) for s in said]
    plan = Plan(TASKS["multiclass"], (), (), (WHOLE,), frozenset(), 3, 1.0, True, 0.95)
    signals = Signals(subjects, {(0, "wrong"), (1, "wrong")}, plan)

    def of(*key):
        return signals.rows.select(by_row(signals.of(*key))).collect().to_series().to_numpy()

    for model, prediction in enumerate(said):
        event, flagged = y == 1, prediction == 1
        influence = event * (flagged - flagged[event].mean()) / event.mean()
        np.testing.assert_array_equal(of(model, False, "wrong"), prediction != y)
        np.testing.assert_allclose(of(model, False, "sensitivity"), influence)
    np.testing.assert_array_equal(of(1, True, "wrong"), 1.0 * (said[1] != y) - (said[0] != y))


def test_design_effects_of_clusters_that_span_partitions(partitioned):
    partitioned(700)
    rows, base = table(), table(1000, 1).with_columns(x=pl.col("x") - 2 * (pl.col("cluster") % 3))

    def noise(part):
        """Each cluster's influence, the variance of independent rows, and the clusters' number."""
        w, x, cluster = (part[name].to_numpy() for name in ("w", "x", "cluster"))
        influence = w * (x - np.average(x, weights=w)) / w.sum()
        count = w.sum() ** 2 / (np.bincount(cluster, w) ** 2).sum()
        return np.bincount(cluster, influence, 60_000), (influence**2).sum(), count

    given = in_memory(rows), DIVISIONS[2], [pl.col("x")]
    [alone], ([against], counts) = (
        design_effects(*given),
        design_effects_against(in_memory(base), *given),
    )
    before, apart_before, count_before = noise(base)
    for code in range(3):
        after, apart, count = noise(rows.filter(b=code))
        small_sample = count / (count - 1)
        assert alone[code] == pytest.approx(after @ after / apart * small_sample)
        variance = ((after - before) ** 2).sum() * small_sample
        assert against[code] == pytest.approx(variance / (apart + apart_before))
        assert counts[code] == pytest.approx(min(count, count_before))


@pytest.mark.parametrize(
    ("counts", "ordered", "event"),
    [
        ([8, 16, 26, 29, 21], False, 3),
        ([8, 16, 26, 29, 21], True, 4),
        ([1, 30, 50, 17, 2], True, 1),
        ([1] * 30, True, 0),
    ],
)
def test_an_end_of_the_scale_stands_for_grades_unless_it_is_rare(counts, ordered, event):
    y = np.arange(len(counts), dtype=np.uint8).repeat(counts)
    assert event_of(in_memory(pl.DataFrame({"y": y})), len(counts), ordered) == event
