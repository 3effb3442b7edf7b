"""Observed over expected, and bias, where events are few or claims are skewed."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

from evalreport import evaluate, metric_table
from evalreport.engine import in_memory
from evalreport.engine.divisions import WHOLE, Division
from evalreport.measure.estimates import estimate
from evalreport.measure.plan import Plan
from evalreport.measure.subjects import Subject
from evalreport.task import TASKS


def measured(task, keys, groups=1, **columns):
    """The estimates of the whole table, and of some equal groups of its rows."""
    rows = pl.DataFrame(columns).with_columns(g=pl.int_range(pl.len()) % groups)
    divisions = WHOLE, Division("g", groups, 1)
    plan = Plan(TASKS[task], (), (), divisions, frozenset(), 2, 1.0, True, 0.95)
    return estimate([Subject("", in_memory(rows))], plan.only(*keys, divisions=divisions))[0]


@pytest.mark.parametrize(
    ("events", "n", "p"), [(1, 400, 0.0003), (0, 1500, 0.01), (4, 1000, 0.0003), (50, 50, 0.9)]
)
def test_defaults_have_the_binomial_interval_and_test(events, n, p):
    [found] = measured("binary", ["observed_expected"], y=np.arange(n) < events, p=p)
    ends = stats.binomtest(events, n).proportion_ci()
    assert (found.low[0] * p, found.high[0] * p) == pytest.approx(tuple(ends))
    tail = min(stats.binom.cdf(events, n, p), stats.binom.sf(events - 1, n, p))
    assert found.p_ideal[0] == pytest.approx(2 * tail)


@pytest.mark.parametrize("events", [0, 1, 6])
def test_counts_have_the_poisson_interval_and_test(events):
    y = (np.arange(5000) < events) * 1.0
    ratio, bias = measured("regression", ["observed_expected", "bias"], y=y, prediction=0.003)
    low = stats.gamma.ppf(0.025, events) if events else 0
    high = stats.gamma.ppf(0.975, events + 1)
    assert (ratio.low[0] * 15, ratio.high[0] * 15) == pytest.approx((low, high), rel=0.01)
    assert (15 - bias.high[0] * 5000, 15 - bias.low[0] * 5000) == pytest.approx((low, high), 0.01)
    assert ratio.p_ideal[0] == bias.p_ideal[0]
    assert ratio.p_ideal[0] == pytest.approx(2 * stats.poisson.cdf(events, 15), rel=0.03)


def test_many_events_have_the_large_sample_interval():
    random = np.random.default_rng(0)
    p, w = random.beta(2, 5, 40_000), random.lognormal(0, 0.5, 40_000)
    [found] = measured("binary", ["observed_expected"], y=random.random(40_000) < p, p=p, w=w)
    reaches = found.value[0] - found.low[0], found.high[0] - found.value[0]
    assert reaches == pytest.approx((1.96 * found.se[0],) * 2, rel=0.02)


def test_no_claims_at_all_say_nothing_of_their_size():
    table = pl.DataFrame({"y": np.zeros(50), "p": np.linspace(80, 120, 50)})
    found = metric_table(table, task="regression", target="y", prediction="p")
    found = found.filter(pl.col("metric").is_in(["bias", "observed_expected", "rmse"]))
    assert found["low"].is_null().all()
    assert set(found["note"]) == {"too few cases for an interval"}


@pytest.mark.parametrize(("rows", "rate"), [(60, 0.05), (300, 0.1), (60, 5)])
def test_skewed_claims_are_covered_and_raise_no_alarm(rows, rate):
    random = np.random.default_rng(rows)
    p = rate * random.lognormal(0, 0.5, 1000 * rows)
    y = random.poisson(p) * random.lognormal(-0.5, 1, len(p))
    keys = ["observed_expected", "bias", "rmse", "mae", "r2"]
    for found in measured("regression", keys, 1000, y=y, prediction=p):
        truth, given = found.value[0], np.isfinite(found.low)
        missed = (found.low > truth) | (found.high < truth)
        assert missed.sum() <= 2 + 0.1 * given.sum(), found.metric.key
        if found.metric.ideal is not None:
            assert found.p_ideal.min() > 1e-5
            beyond = (found.low > found.metric.ideal) | (found.high < found.metric.ideal)
            assert (beyond == (found.p_ideal < 0.05)).all()


def test_three_clusters_are_too_few_clusters():
    table = pl.DataFrame({"y": np.arange(90) / 7, "p": 40.0, "c": np.arange(90) % 3})
    found = metric_table(table, target="y", prediction="p", cluster="c", metrics=["rmse"])
    assert found["note"].item() == "too few clusters for an interval"


def test_a_grade_with_no_defaults_has_no_interval_for_its_losses():
    p = np.linspace(0.0001, 0.0005, 2000)
    for found in measured("binary", ["brier", "log_loss", "ece"], y=np.zeros(2000, bool), p=p):
        assert np.isnan(found.low[0])
        assert found.note[0] == "too few cases for an interval"


def test_a_band_with_no_claims_is_no_proof():
    p = np.linspace(1, 200, 2000)
    y = np.where(np.arange(2000) % 20 == 0, 2000.0, 0) * (p > 21)
    results = evaluate(
        pl.DataFrame({"y": y, "p": p}), task="regression", target="y", prediction="p"
    )
    lowest = results.table("bands").row(-1, named=True)
    assert lowest["observed"] == pytest.approx(0, abs=1e-9)
    assert lowest["high"] > lowest["predicted"] and lowest["p_value"] > 0.1


def test_one_huge_target_does_not_tell_two_models_apart():
    y = np.append(np.linspace(9, 11, 199), 5000)
    table = pl.DataFrame({"y": y, "a": 10.0, "b": np.append(np.full(199, 10.0), 12)})
    gaps = evaluate(table, target="y", models=["a", "b"], metrics=["rmse", "r2"]).comparisons
    want = stats.ttest_rel(*((table[model] - y) ** 2 for model in "ab")).pvalue
    assert gaps["p_value"].min() == pytest.approx(want, rel=0.02)
