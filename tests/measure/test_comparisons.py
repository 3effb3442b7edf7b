"""Differences between models, and their tests."""

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.multitest import multipletests

from evalreport import evaluate
from evalreport.task import TASKS
from tests.metrics.samples import keys, sample


def compared(task, table, metric, **more):
    results = evaluate(table, **keys(task, "ab", metrics=[metric], **more))
    return results.comparisons.row(0, named=True)


def test_delong():
    table = sample("binary", ties=True)
    y = table["y"].to_numpy()
    wins = [(1 + np.sign(p[y][:, None] - p[~y])) / 2 for p in table["a", "b"].to_numpy().T]

    def se(kernel):
        return np.hypot(stats.sem(kernel.mean(axis=0)), stats.sem(kernel.mean(axis=1)))

    results = evaluate(table, **keys("binary", "ab", metrics=["auc"]))
    assert results.metrics["se"].to_list() == pytest.approx([se(kernel) for kernel in wins])
    gap, spread = (wins[1] - wins[0]).mean(), se(wins[1] - wins[0])
    want = (*stats.norm.interval(0.95, gap, spread), 2 * stats.norm.sf(abs(gap) / spread))
    assert results.comparisons.select("low", "high", "p_value").row(0) == pytest.approx(want)


def test_exact_mcnemar_and_holm_over_the_groups():
    table = sample("binary", 300, groups=8).with_columns(pl.col("b") ** 0.2)
    results = evaluate(table, **keys("binary", "ab", metrics=["accuracy"], segments=["g"]))
    want = []
    for g in range(8):
        a, b = table.filter(g=g).select((pl.col("a", "b") >= 0.5).eq(pl.col("y")).name.keep())
        want.append(mcnemar([[0, (a & ~b).sum()], [(~a & b).sum(), 0]], exact=True).pvalue)
    groups = results.comparisons.drop_nulls("by")
    assert groups["p_value"].to_list() == pytest.approx(want)
    assert groups["p_adjusted"].to_numpy() == pytest.approx(multipletests(want, method="holm")[1])
    assert results.comparisons["p_adjusted"][0] == results.comparisons["p_value"][0]


def test_a_mean_loss_has_the_paired_t_test():
    table = sample("regression", 40)
    test = stats.ttest_rel(*((table[model] - table["y"]).abs() for model in "ba"))
    row = compared("regression", table, "mae")
    want = (*test.confidence_interval(), test.pvalue)
    assert (row["low"], row["high"], row["p_value"]) == pytest.approx(want)


@pytest.mark.parametrize("task", TASKS)
def test_a_model_does_not_differ_from_its_copy(task):
    table = sample(task)
    table = table.with_columns(**{"b" + c[1:]: c for c in table.columns if c.startswith("a")})
    found = evaluate(table, **keys(task, "ab", weight="w")).comparisons
    assert set(found["difference"]) == {0}
    assert set(found["p_value"].drop_nulls()) == {1}


def test_nadeau_and_bengio():
    table = sample("regression", 200, groups=5)
    results = evaluate(table, **keys("regression", "ab", metrics=["mae"], fold="g"))
    a, b = ((pl.col(model) - pl.col("y")).abs().mean() for model in "ab")
    gaps = table.group_by("g").agg(gap=b - a)["gap"].to_numpy()
    se = gaps.std(ddof=1) * np.sqrt(1 / 5 + 40 / 160)
    want = (*stats.t.interval(0.95, 4, gaps.mean(), se), 2 * stats.t.sf(abs(gaps.mean()) / se, 4))
    assert results.table("fold_tests")["low", "high", "p_value"].row(0) == pytest.approx(want)
    folds = table.group_by("g").agg(a)["a"]
    summary = results.table("folds", model="a")["mean", "sd"].row(0)
    assert summary == pytest.approx((folds.mean(), folds.std()))


def test_models_are_compared_on_the_cases_that_both_scored():
    row = pl.int_range(pl.len())
    table = sample("binary").with_columns(pl.when(row > 29).then("a"), pl.when(row < 200).then("b"))
    results = evaluate(table, **keys("binary", "ab", metrics=["auc"]))
    own = [table.drop_nulls(model)["y", model] for model in "ab"]
    assert results.metrics["value"].to_list() == pytest.approx([roc_auc_score(*t) for t in own])
    assert results.metrics["n"].to_list() == [210, 200]
    want = compared("binary", table.drop_nulls(), "auc")
    assert results.comparisons.row(0, named=True) == pytest.approx(want)


def test_stacked_models_are_paired_only_by_an_id():
    table = sample("binary").with_row_index("id")
    stacked = table.unpivot(["a", "b"], index=["id", "y"]).sort("variable", "value")
    settings = {"target": "y", "score": "value", "model_column": "variable", "metrics": ["auc"]}
    paired = evaluate(stacked, id="id", **settings).comparisons.row(0, named=True)
    assert paired == pytest.approx(compared("binary", table, "auc"))
    unpaired = evaluate(stacked, **settings)
    assert unpaired.comparisons["se"].item() == pytest.approx(np.hypot(*unpaired.metrics["se"]))
