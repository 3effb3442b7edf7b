"""A sample with hardly any mistakes proves less than its spread suggests."""

import numpy as np
import polars as pl
import pytest
from scipy import stats
from statsmodels.stats.proportion import proportion_confint

from evalreport import evaluate, metric_table


@pytest.mark.parametrize(("events", "auc"), [(5, 0.85), (8, 0.95), (15, 0.95), (30, 0.99)])
def test_a_few_well_ranked_events_do_not_prove_a_high_auc(events, auc):
    samples, n = 400, 200
    y = np.tile(np.arange(n) < events, samples)
    score = np.random.default_rng(events).normal(size=len(y)) + y * 2**0.5 * stats.norm.ppf(auc)
    frame = pl.DataFrame({"y": y, "up": score, "down": -score, "g": np.arange(samples).repeat(n)})
    found = metric_table(
        frame, target="y", models=["up", "down"], segments="g", metrics=["auc", "gini"]
    ).filter(by="g")
    low = found.filter(model="up", metric="auc")["low"].to_numpy()
    assert (low > auc).mean() <= 0.025
    assert found.filter(model="up", metric="gini")["low"].to_numpy() == pytest.approx(2 * low - 1)
    assert found.filter(model="down", metric="auc")["high"].to_numpy() == pytest.approx(1 - low)


def test_a_sample_without_a_mistake_does_not_prove_a_low_loss():
    samples, n, gap = 400, 300, 5.5
    random = np.random.default_rng(0)
    y = random.random(samples * n) < 0.3
    reading = gap * y + random.normal(size=len(y))
    p = stats.logistic.cdf(np.log(0.3 / 0.7) + gap * (reading - gap / 2))
    frame = pl.DataFrame({"y": y, "p": p, "g": np.arange(samples).repeat(n)})
    keys = ["brier", "rase", "log_loss", "scaled_brier"]
    found = metric_table(frame, target="y", score="p", segments="g", metrics=keys)
    for key in keys:
        truth = found.filter(pl.col("by").is_null(), metric=key)["value"].item()
        rows = found.filter(by="g", metric=key)
        flattering = rows["low"] > truth if key == "scaled_brier" else rows["high"] < truth
        assert flattering.mean() <= 0.025


def test_a_dozen_large_clusters_hold_mistakes_enough():
    random = np.random.default_rng(0)
    y = random.random(24_000) < 0.3
    p = stats.logistic.cdf(3 * (3 * y + random.normal(size=len(y)) - 1.5))
    frame = pl.DataFrame({"y": y, "p": p, "site": np.arange(len(y)) % 12})
    found = metric_table(frame, target="y", score="p", cluster="site", metrics=["auc", "brier"])
    width = 2 * stats.t.ppf(0.975, 11) * found["se"]
    assert (found["high"] - found["low"]).to_list() == pytest.approx(width.to_list(), rel=0.01)


def test_six_events_that_both_models_catch_do_not_show_them_to_be_equal():
    y = np.arange(506) < 6
    old = np.where(y | (np.arange(506) >= 503), 0.9, 0.1)
    new = np.where(np.arange(506) == 502, 0.9, old)
    check = {"against": "champion", "margin": 0.01, "decide_by": "interval"}
    results = evaluate(
        target=y,
        models={"old": old, "new": new},
        checks=[{"metric": key, **check} for key in ("balanced_accuracy", "youden", "auc")],
    )
    assert [check.status for check in results.checks] == ["inconclusive"] * 3
    [low] = results.comparisons.filter(metric="youden")["low"]
    assert low == pytest.approx(proportion_confint(6, 6, method="wilson")[0] - 1, abs=0.005)


@pytest.mark.parametrize("others", [12, 500])
def test_a_perfect_balanced_accuracy_has_newcombes_interval(others):
    y = np.arange(12 + others) < 12
    [low] = metric_table(target=y, prediction=y, metrics=["balanced_accuracy"])["low"]
    reaches = [1 - proportion_confint(n, n, method="wilson")[0] for n in (12, others)]
    assert low == pytest.approx(1 - np.hypot(*reaches) / 2)


def test_a_light_mistake_does_not_raise_the_lower_end():
    weight = np.append(0.02, np.random.default_rng(1).lognormal(size=999))
    y = np.arange(1000) % 2 == 0
    settings = {"target": y, "weight": weight, "metrics": ["accuracy", "f1", "mcc"]}
    perfect = metric_table(prediction=y, **settings)
    flawed = metric_table(prediction=np.append(False, y[1:]), **settings)
    assert flawed["low"].to_list() == pytest.approx(perfect["low"].to_list(), abs=1e-4)


def test_repeats_of_the_same_ids_add_no_mistakes():
    y = np.arange(600) < 14
    score = 2.8 * y + np.random.default_rng(1).normal(size=600)
    once = pl.DataFrame({"y": y, "p": score}).with_row_index("case")
    often = pl.concat(once.with_columns(round=i) for i in range(5))
    settings = {"target": "y", "score": "p", "metrics": ["auc"]}
    [alone] = metric_table(once, **settings)["low"]
    repeated = metric_table(often, id="case", repeat="round", **settings)
    assert repeated.filter(pl.col("by").is_null())["low"].item() == pytest.approx(alone, abs=2e-3)


def test_ten_clusters_of_nearly_one_size_are_enough():
    random = np.random.default_rng(0)
    y = random.random(20_000) < 0.5
    prediction, cluster = y ^ (random.random(20_000) < 0.2), random.integers(10, size=20_000)
    found = metric_table(
        target=y, prediction=prediction, cluster=cluster, metrics=["accuracy", "f1"]
    )
    width = 2 * stats.t.ppf(0.975, 9) * found["se"]
    assert (found["high"] - found["low"]).to_list() == pytest.approx(width.to_list(), rel=0.01)


@pytest.mark.parametrize(("mistakes", "status"), [(4, "inconclusive"), (6, "fail")])
def test_a_check_by_interval_agrees_with_the_exact_test(mistakes, status):
    y = np.arange(400) % 2
    results = evaluate(
        target=y,
        models={"old": y, "new": y ^ (np.arange(400) < mistakes)},
        checks=[{"metric": "accuracy", "against": "champion", "decide_by": "interval"}],
    )
    assert (stats.binomtest(0, mistakes).pvalue < 0.05) == (status == "fail")
    assert [check.status for check in results.checks] == [status]


def sharp_model(random, n, rate, gap):
    y = random.random(n) < rate
    reading = gap * y + random.normal(size=n)
    return y, stats.logistic.cdf(np.log(rate / (1 - rate)) + gap * (reading - gap / 2))


@pytest.mark.parametrize("decimals", [6, 10])
def test_a_rounded_copy_passes_against_its_original(decimals):
    y, p = sharp_model(np.random.default_rng(0), 10_000, 0.01, 3)
    check = {"against": "champion", "margin": 0.005, "decide_by": "interval", "by": "g"}
    results = evaluate(
        target=y,
        models={"old": p, "port": p.round(decimals)},
        segments={"g": np.arange(len(y)) % 4},
        checks=[{"metric": key, **check} for key in ("auc", "log_loss")],
    )
    assert [check.status for check in results.checks] == ["pass"] * 8


@pytest.mark.slow
def test_a_sharp_calibrated_model_of_rare_events_does_not_drift():
    for seed in range(10):
        random = np.random.default_rng(seed)
        y, p = sharp_model(random, 3_000, 0.02, 4)
        days = np.datetime64("2025-01-01") + random.integers(90, size=len(y))
        results = evaluate(target=y, score=p, time={"column": days, "every": "day"})
        assert not [f for f in results.findings if (f.code, f.severity) == ("drift", "warning")]
