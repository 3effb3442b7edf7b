"""Two classifiers that seldom disagree differ less surely than their sample suggests."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from statsmodels.stats.proportion import proportion_confint

from evalreport import evaluate

SETTINGS = {"target": "y", "models": ["old", "new"], "threshold": 0.05}
COSTS = {"fn": 19, "fp": 1}
KEYS = ["cost", "net_benefit", "standardized_net_benefit", "f1", "mcc", "npv", "youden"]


def loans(spared=0):
    """100 events, of which both catch 60. `new` spares some of the 400 false alarms."""
    row = np.arange(2000)
    flagged = (row < 60) | ((row >= 100) & (row < 500))
    still = flagged & ((row < 100) | (row >= 100 + spared))
    old, new = np.where(flagged, 0.2, 0.01), np.where(still, 0.3, 0.02)
    return pl.DataFrame({"y": row < 100, "old": old, "new": new})


def difference(frame, key, **settings):
    results = evaluate(frame, **SETTINGS, costs=COSTS, metrics=[key], **settings)
    return results.comparisons.filter(pl.col("by").is_null(), metric=key).row(0, named=True)


def unseen_share(cases):
    return proportion_confint(0, cases, method="wilson")[1]


def test_the_same_decisions_on_a_sample_do_not_prove_the_same_cost():
    found = difference(loans(), "cost")
    assert (found["difference"], found["se"]) == (0, 0)
    assert found["high"] == pytest.approx(19 * unseen_share(2000), rel=0.01)
    found = difference(loans(), "standardized_net_benefit")
    assert found["low"] == pytest.approx(-unseen_share(100), rel=0.01)


@pytest.mark.parametrize("key", KEYS)
def test_sparing_twenty_cases_with_no_event_among_them_is_no_gain(key):
    found = difference(loans(spared=20), key)
    assert found["low"] < 0 < found["high"]
    assert found["p_value"] > 0.05


def test_sparing_two_hundred_is():
    assert difference(loans(spared=200), "cost")["high"] < 0


def test_a_model_costs_exactly_what_its_copy_does():
    found = difference(loans().with_columns(new="old"), "cost")
    assert (found["low"], found["high"]) == (0, 0)


def test_an_unseen_case_weighs_what_those_of_its_class_do():
    frame = loans().with_columns(w=pl.when("y").then(1).otherwise(10))
    found = difference(frame, "standardized_net_benefit", weight="w")
    assert found["low"] == pytest.approx(-unseen_share(100), rel=0.01)


def test_an_unseen_case_is_one_case_however_the_rows_are_held():
    frame = loans(spared=20)
    plain = difference(frame, "f1")
    counted = difference(frame.group_by(pl.all()).len(), "f1", frequency="len")
    assert counted["low"] == pytest.approx(plain["low"])
    clustered = difference(frame.with_columns(c=np.arange(2000) % 100), "f1", cluster="c")
    assert clustered["low"] == pytest.approx(plain["low"], rel=0.1)


@pytest.mark.slow
def test_a_slightly_stricter_challenger_is_not_flattered():
    samples, n = 300, 2000
    random = np.random.default_rng(1)
    risk = random.normal(-3.5, 1.2, samples * n)
    frame = pl.DataFrame(
        {
            "y": random.random(len(risk)) < expit(risk),
            "old": expit(risk),
            "new": expit(risk + random.normal(-0.05, 0.02, len(risk))),
            "g": np.arange(samples).repeat(n),
        }
    )
    found = evaluate(frame, **SETTINGS, costs=COSTS, segments="g", metrics=KEYS).comparisons
    for key in KEYS:
        truth = found.filter(pl.col("by").is_null(), metric=key)["difference"].item()
        rows = found.filter(by="g", metric=key)
        assert rows.height == samples
        assert ((rows["low"] <= truth) & (truth <= rows["high"])).mean() >= 0.95
