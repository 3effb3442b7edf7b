"""A class with a few cases counts in a mean over classes as much as any other."""

import numpy as np
import polars as pl
import pytest
from scipy import stats
from scipy.special import softmax
from statsmodels.stats.proportion import proportion_confint

import evalreport

K = 5
RARE = K - 1


def decisions(rare_hits, rare_cases, common=20_000):
    """Four large classes, each right four times in five, and a rare one."""
    y = np.arange(4).repeat(common)
    prediction = np.where(np.arange(len(y)) % 5, y, (y + 1) % 4)
    of_rare = np.where(np.arange(rare_cases) < rare_hits, RARE, 0)
    return np.append(y, [RARE] * rare_cases), np.append(prediction, of_rare)


def row_of(frame, metric, **where):
    return frame.filter(pl.col("by").is_null(), metric=metric, **where).row(0, named=True)


def recall(y, prediction, **settings):
    table = pl.DataFrame({"y": y, "m": prediction}).with_columns(**settings.pop("columns", {}))
    settings |= {"target": "y", "models": {"m": {"prediction": "m"}}, "task": "multiclass"}
    return row_of(evalreport.metric_table(table, **settings), "recall_macro")


@pytest.mark.parametrize(("hits", "cases"), [(1, 1), (2, 2), (0, 3), (8, 8), (30, 30), (0, 30)])
def test_a_class_that_shows_no_spread_brings_its_wilson_interval(hits, cases):
    found = recall(*decisions(hits, cases))
    ends = (4 * 0.8 + np.array(proportion_confint(hits, cases, method="wilson"))) / K
    assert [found["low"], found["high"]] == pytest.approx(ends, abs=0.003)
    assert found["se"] == pytest.approx(np.sqrt(4 * 0.8 * 0.2 / 20_000) / K, rel=1e-3)


def test_classes_with_enough_hits_and_misses_add_nothing():
    found = recall(*decisions(400, 500))
    assert found["high"] - found["low"] == pytest.approx(2 * 1.96 * found["se"], rel=1e-3)


def test_repeats_do_not_make_a_class_larger():
    y, prediction = decisions(2, 2, common=500)
    repeat = pl.Series(np.arange(10).repeat(len(y)))
    once = recall(y, prediction)
    often = recall(np.tile(y, 10), np.tile(prediction, 10), columns={"r": repeat}, repeat="r")
    assert [often["low"], often["high"]] == pytest.approx([once["low"], once["high"]], abs=1e-4)


def test_a_class_that_is_never_predicted_could_have_any_precision():
    y, prediction = decisions(0, 20_000)
    found = evalreport.metric_table(
        target=y, models={"m": {"prediction": prediction}}, task="multiclass"
    )
    for metric in ("precision_macro", "precision_weighted"):
        row = row_of(found, metric)
        assert row["high"] - row["value"] == pytest.approx(1 / K, abs=0.001)
        assert row["value"] - row["low"] < 0.005


def test_a_rare_label_widens_a_mean_over_labels():
    common = [["a", "b"], ["c", "d"]] * 500
    table = pl.DataFrame({"y": [*common, ["e"]], "m": [*common[:900], *[["a"]] * 100, ["e"]]})
    found = evalreport.metric_table(table, target="y", models={"m": {"prediction": "m"}})
    row = row_of(found, "recall_macro")
    lowest_recall = proportion_confint(1, 1, method="wilson")[0]
    assert row["value"] - row["low"] == pytest.approx((1 - lowest_recall) / K, abs=0.005)


def test_one_lucky_case_neither_wins_a_review_nor_passes_a_check():
    (y, missed), (_, caught) = decisions(0, 1, common=500), decisions(1, 1, common=500)
    # The two also differ in a few cases of the large classes, to no gain.
    caught[:2], missed[5:7] = caught[1::-1].copy(), missed[6:4:-1].copy()
    results = evalreport.evaluate(
        pl.DataFrame({"y": y, "old": missed, "new": caught}),
        target="y",
        task="multiclass",
        models={"old": {"prediction": "old"}, "new": {"prediction": "new"}},
        champion="old",
        primary_metric="f1_macro",
        checks=[{"metric": "f1_macro", "min": 0.75, "model": "new", "decide_by": "interval"}],
    )
    gap = row_of(results.comparisons, "f1_macro")
    assert gap["difference"] == pytest.approx(1 / K, abs=0.001)
    assert gap["low"] < 0
    assert gap["p_value"] > 0.05
    assert [check.status for check in results.checks] == ["inconclusive"]


def scored(rows, rare_share, seed):
    """Exact probabilities, from a reading of each class that is 1.5 higher within it."""
    random = np.random.default_rng(seed)
    shares = np.array([(1 - rare_share) / 4] * 4 + [rare_share])
    y = random.choice(K, rows, p=shares)
    readings = 1.5 * (y[:, None] == np.arange(K)) + random.normal(size=(rows, K))
    stated = softmax(np.log(shares) + 1.5 * readings, axis=1)
    table = pl.DataFrame(stated, schema=[f"p{j}" for j in range(K)]).with_columns(y=y)
    models = {"m": {"probabilities": {str(j): f"p{j}" for j in range(K)}}}
    return table, {"target": "y", "task": "multiclass", "models": models}


def test_macro_auc_holds_the_truth_with_two_cases_of_a_class():
    table, settings = scored(100_000, 0.004, seed=1)
    table = table.with_columns(sample=pl.int_range(pl.len()) // 500)
    with_rare = table.filter(y=RARE)["sample"].cast(pl.String).implode()
    found = evalreport.metric_table(
        table, segments=["sample"], metrics=["auc_ovr_macro"], **settings
    )
    truth = row_of(found, "auc_ovr_macro")["value"]
    samples = found.filter(pl.col("group").is_in(with_rare))
    assert ((samples["low"] <= truth) & (truth <= samples["high"])).mean() > 0.9


def test_one_unlucky_case_makes_no_weak_segment_and_no_overfitted_split():
    table, settings = scored(9000, 0.001, seed=2)
    table = table.filter(pl.col("y") != RARE).with_columns(part=pl.int_range(pl.len()) % 3)
    ranked = table.sort("p4")
    # Its class's probability is among the lowest in part 1, and among the highest in the others.
    rare = pl.concat([ranked[-400], ranked[1000], ranked[-500]])
    rare = rare.with_columns(y=pl.lit(RARE, pl.Int64), part=pl.int_range(3))
    results = evalreport.evaluate(
        pl.concat([table, rare]).with_columns(pl.col("part").cast(pl.String)),
        split={"column": "part", "reference": "0", "evaluate": ["1", "2"]},
        primary_metric="auc_ovr_macro",
        **settings,
    )
    worse, better = results.metrics.filter(metric="auc_ovr_macro", by="part")["value"]
    assert better - worse > 0.15
    alarms = {finding.code for finding in results.findings if finding.severity == "warning"}
    assert not alarms & {"weak_segment", "overfit"}


def test_a_perfect_kappa_rests_on_the_cases_outside_the_commonest_class():
    y = np.array([0] * 594 + [1] * 3 + [2] * 3)
    found = evalreport.metric_table(target=y, models={"m": {"prediction": y}}, task="multiclass")
    lowest = 2 * proportion_confint(6, 6, method="wilson")[0] - 1
    assert [row_of(found, key)["low"] for key in ("kappa", "mcc")] == pytest.approx([lowest] * 2)


def test_a_dozen_large_clusters_make_no_class_small():
    table, settings = scored(60_000, 0.2, seed=3)
    table = table.with_columns(site=pl.int_range(pl.len()) % 12)
    found = evalreport.metric_table(table, cluster="site", **settings)
    for key in ("auc_ovr_macro", "f1_macro", "kappa", "brier", "log_loss"):
        row = row_of(found, key)
        width = 2 * stats.t.ppf(0.975, 11) * row["se"]
        assert row["high"] - row["low"] == pytest.approx(width, rel=1e-3)


@pytest.mark.parametrize(("sites_with_high_grades", "has_interval"), [(12, True), (2, False)])
def test_a_kappa_rests_on_the_clusters_that_hold_the_rarer_grades(
    sites_with_high_grades, has_interval
):
    random = np.random.default_rng(0)
    site = np.arange(1_200) % 12
    y = random.choice(3, len(site), p=[0.7, 0.2, 0.1]) * (site < sites_with_high_grades)
    guess = np.where(random.random(len(y)) < 0.8, y, random.integers(3, size=len(y)))
    found = evalreport.metric_table(
        pl.DataFrame({"y": y, "guess": guess, "site": site}),
        target="y",
        models={"m": {"prediction": "guess"}},
        task="ordinal",
        classes=[0, 1, 2],
        cluster="site",
    )
    for key in ("kappa", "linear_kappa", "quadratic_kappa"):
        assert (row_of(found, key)["low"] is not None) == has_interval


def test_many_perfect_classes_are_surer_together_than_one_is():
    y = np.arange(50).repeat(10)
    assert 0.985 < recall(y, y)["low"] < proportion_confint(500, 500, method="beta")[0]


@pytest.mark.parametrize("cases", [9, 10, 15])
def test_a_class_that_both_models_catch_in_full_could_still_differ(cases):
    y, old = decisions(cases, cases, common=500)
    new = np.where(np.arange(len(y)) == 1, 2, old)
    results = evalreport.evaluate(target=y, models={"old": old, "new": new}, task="multiclass")
    unseen = 1 - proportion_confint(cases, cases, method="wilson")[0]
    assert row_of(results.comparisons, "recall_macro")["low"] == pytest.approx(
        -unseen / K, abs=2e-3
    )
