"""The other numbers: bands, stability, curves, confusions and the parts of the Brier score."""

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.isotonic import IsotonicRegression
from sklearn.metrics import confusion_matrix, roc_curve
from statsmodels.stats.proportion import proportion_confint

from evalreport import evaluate
from evalreport.measure.plan import Plan
from evalreport.measure.tables.order import ranks
from evalreport.task import TASKS
from tests import making
from tests.metrics.samples import keys, sample


@pytest.fixture(autouse=True, params=[None, 70], ids=["whole", "partitioned"])
def _on_any_partitions(request, partitioned):
    partitioned(request.param)


def test_bands_are_deciles_with_a_binomial_test():
    table = sample("binary", 400)
    bands = evaluate(table, **keys("binary", metrics=["auc"])).table("bands").to_dicts()
    deciles = table.sort("a", descending=True).iter_slices(40)
    for band, rows in zip(bands, deciles, strict=True):
        events, stated = rows["y"].sum(), rows["a"].mean()
        tail = min(stats.binom.cdf(events, 40, stated), stats.binom.sf(events - 1, 40, stated))
        want = (
            events / 40,
            stated,
            *proportion_confint(events, 40, method="wilson"),
            min(2 * tail, 1),
        )
        found = [band[name] for name in ("observed", "predicted", "low", "high", "p_value")]
        assert found == pytest.approx(want)


def test_psi_is_taken_on_the_deciles_of_the_reference():
    table = sample("binary", 1000, groups=2).with_columns(pl.col("a") ** (1 + pl.col("g") / 2))
    split = {"column": "g", "evaluate": 1, "reference": 0}
    found = evaluate(table, **keys("binary", metrics=["auc"], split=split)).table("stability")
    before, now = (table.filter(g=g)["a"].to_numpy() for g in range(2))
    counts = np.array([np.bincount(np.digitize(s, np.sort(before)[50::50])) for s in (before, now)])
    psi = stats.entropy(*counts) + stats.entropy(*counts[::-1])
    want = psi, max(stats.chi2_contingency(counts, lambda_=kind).pvalue for kind in (1, 0))
    assert found["psi", "p_value"].row(0) == pytest.approx(want)


@pytest.mark.parametrize(("ties", "weight"), [(False, None), (True, "w")])
def test_brier_parts_against_isotonic_regression(ties, weight):
    table = sample("binary", ties=ties)
    y, p = table["y"].to_numpy() * 1.0, table["a"].to_numpy()
    w = table["w"].to_numpy() if weight else None
    fitted = IsotonicRegression().fit(p, y, sample_weight=w).predict(p)
    own, best, constant = (
        np.average((y - said) ** 2, weights=w) for said in (p, fitted, np.average(y, weights=w))
    )
    found = evaluate(table, **keys("binary", metrics=["brier"], weight=weight)).table("brier_parts")
    assert found.row(0)[1:] == pytest.approx((own - best, constant - best, constant))


def test_one_heavy_score_can_pool_a_long_rise():
    p = np.linspace(0.1, 0.9, 200)
    y, scores = np.r_[np.ones(200), np.zeros(201)], np.r_[p, p, 0.95]
    w = np.r_[p, 1 - p, 150]
    fitted = IsotonicRegression().fit(scores, y, sample_weight=w).predict(scores)
    table = pl.DataFrame({"y": y, "p": scores, "w": w})
    parts = making.evaluate(table, score="p", weight="w", intervals=False).table("brier_parts")
    best = np.average((y - fitted) ** 2, weights=w)
    assert parts["uncertainty"][0] - parts["discrimination"][0] == pytest.approx(best)


@pytest.mark.parametrize("weight", [None, "w"])
def test_bands_count_every_case_of_a_score_that_most_share(weight):
    table = sample("binary", 600).with_columns(a=(pl.col("a") - 0.7).clip(0))
    bands = evaluate(table, **keys("binary", metrics=["auc"], weight=weight)).table("bands")
    for band in bands.iter_rows(named=True):
        rows = table.filter(pl.col("a").is_between(band["lowest"], band["highest"]))
        rate = np.average(rows["y"], weights=rows["w"] if weight else None)
        assert (band["n"], band["observed"]) == pytest.approx((rows.height, rate))
    assert bands["n"].sum() == 600


def test_every_drawn_point_lies_on_the_roc_curve():
    table = sample("binary", 400)
    drawn = evaluate(table, **keys("binary", metrics=["auc"], weight="w")).table("curves")
    exact = roc_curve(table["y"], table["a"], sample_weight=table["w"], drop_intermediate=False)
    points = drawn["false_alarms", "sensitivity"].to_numpy()
    distances = np.abs(points[:, None] - np.transpose(exact[:2])).max(axis=2).min(axis=1)
    assert len(points) > 100
    assert distances.max() < 1e-5
    assert tuple(points[-1]) == (1, 1)


def test_the_confusions_shown_are_the_drawn_classes_and_the_commonest_errors():
    rng = np.random.default_rng(0)
    (y, said), w = rng.integers(10, 40, (2, 500)), rng.lognormal(size=500)
    table = pl.DataFrame({"y": y, "said": said, "w": w})
    results = making.evaluate(table, prediction="said", task="multiclass", weight="w")
    matrix, found = confusion_matrix(y, said, sample_weight=w), np.zeros((30, 30))
    shown = results.table("confusion")
    for observed, predicted, count in shown["observed", "predicted", "count"].rows():
        found[int(observed) - 10, int(predicted) - 10] = count
    errors = matrix * (1 - np.eye(30))
    drawn = errors.sum(axis=1) >= np.sort(errors.sum(axis=1))[-15]
    wanted = np.outer(drawn, drawn) | (errors >= np.sort(errors, axis=None)[-20])
    assert found == pytest.approx(matrix * wanted)
    assert shown["drawn"].sum() == 15 * 15
    assert results.table("classes")["predicted"].to_list() == np.bincount(said)[10:].tolist()


def test_the_density_of_a_regression_is_its_weighted_histogram():
    table = making.regression(400).with_columns(w=pl.col("good") / 50)
    results = making.evaluate(table, prediction="good", weight="w", intervals=False)
    bars = results.table("histograms")
    edges = np.append(bars["low"], bars["high"][-1])
    weights, _ = np.histogram(table["y"] - table["good"], edges, weights=table["w"].to_numpy())
    assert bars["share"].to_numpy() == pytest.approx(weights / table["w"].sum())
    cells = results.table("densities", of="observed")
    centre = np.average(cells["x", "y"].to_numpy(), axis=0, weights=cells["share"])
    assert centre == pytest.approx(np.average(table["good", "y"], 0, table["w"]), abs=0.05)


@pytest.mark.parametrize(
    ("metric", "values", "want"),
    [
        ("auc", [1 - 1e-16, 1.0, 1 - 1e-9], [1, 1, 3]),
        ("mcc", [-1e-17, 2e-17, -0.1], [1, 1, 3]),
        ("brier", [2e-17, 1e-17, 1e-17 + 1e-32], [3, 1, 1]),
    ],
)
def test_models_that_differ_only_by_rounding_share_a_rank(metric, values, want):
    overall = pl.DataFrame({"model": list("abc"), "value": values, "n": 100})
    plan = Plan(TASKS["binary"], (), (), (), frozenset(), 2, 1.0, False, 0.95).only(metric)
    assert ranks([], overall, False, plan) == dict(zip("abc", want, strict=True))


def test_a_class_of_the_reference_counts_its_frequencies():
    table = sample("multiclass", groups=2).with_columns(f=pl.col("c") % 3 + 1)
    split = {"column": "g", "evaluate": 1, "reference": 0}
    checks = [{"metric": "f1", "by": "class", "min": 0}]
    settings = keys("multiclass", metrics=["f1"], split=split, frequency="f", checks=checks)
    found = evaluate(table, **settings).table("reference", metric="f1")
    before = table.filter(g=0)
    assert found["n"].to_list() == np.bincount(before["y"], before["f"]).tolist()
