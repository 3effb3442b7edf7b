"""A few cases of a rare class must not hide what the other classes show."""

import numpy as np
import polars as pl
import pytest

import evalreport

K = 5


def guesses(random, y, right):
    return np.where(random.random(len(y)) < right, y, random.integers(K, size=len(y)))


@pytest.mark.parametrize(("grouping", "code"), [("time", "drift"), ("segments", "weak_segment")])
@pytest.mark.parametrize(
    ("right_in_june", "rare_hits_in_june", "is_found"),
    [(0.75, 1, True), (0.75, 2, True), (0.92, 1, False), (0.9, 0, False)],
)
def test_two_cases_of_a_rare_class_neither_hide_a_fall_nor_make_one(
    grouping, code, right_in_june, rare_hits_in_june, is_found
):
    random = np.random.default_rng(0)
    month = np.arange(6).repeat(20_000)
    y = random.integers(K, size=len(month))
    prediction = guesses(random, y, np.where(month == 5, right_in_june, 0.92))
    rare = np.arange(0, len(y), 10_000)
    y[rare] = prediction[rare[:10:2]] = prediction[rare[10 : 10 + rare_hits_in_june]] = K
    first = (np.datetime64("2025-01") + month).astype("datetime64[D]")
    group = first + random.integers(28, size=len(y)) if grouping == "time" else month
    results = evalreport.evaluate(
        pl.DataFrame({"y": y, "m": prediction, "g": group}),
        target="y",
        models={"m": {"prediction": "m"}},
        task="multiclass",
        **{grouping: "g"},
    )
    texts = [f.text for f in results.findings if (f.code, f.severity) == (code, "warning")]
    june = np.mean([(prediction == y)[(month == 5) & (y == j)].mean() for j in range(K)])
    said = f"balanced accuracy without 1 rare class is {june:.1%}"
    assert [said in text for text in texts] == [True] * is_found


def review_by_macro_f1(right_in_segment, is_lucky=False):
    """One case of the last segment is of a class of its own, which luck alone catches."""
    random = np.random.default_rng(0)
    segment = np.arange(3).repeat(10_000)
    y = random.integers(K, size=len(segment))
    old = guesses(random, y, 0.85)
    new = guesses(random, y, np.where(segment == 2, right_in_segment, 0.97))
    y[-1], new[-1] = K, K if is_lucky else 0
    results = evalreport.evaluate(
        target=y,
        models={"old": old, "new": new},
        segments={"s": segment},
        task="multiclass",
        primary_metric="f1_macro",
    )
    return {finding.code: finding.text for finding in results.findings}


@pytest.mark.parametrize("is_lucky", [False, True])
def test_one_case_of_a_rare_class_hides_no_loss_in_a_segment(is_lucky):
    found = review_by_macro_f1(0.75, is_lucky)
    assert "misclassification rate is +8." in found["segment_regression"]
    assert "segment_regression" not in review_by_macro_f1(0.85, is_lucky)


def test_a_review_that_one_case_leaves_undecided_says_what_the_others_show():
    text = review_by_macro_f1(0.97)["comparison"]
    assert "cannot be told from" in text
    assert "With each case counting alike, this model is better" in text


def test_a_rare_class_hides_neither_overfitting_nor_a_worse_challenger():
    random = np.random.default_rng(0)
    y, is_new = random.integers(K, size=20_000), np.arange(20_000) >= 10_000
    old, new = guesses(random, y, 0.96), guesses(random, y, np.where(is_new, 0.82, 0.96))
    y[::5_000] = K
    results = evalreport.evaluate(
        pl.DataFrame({"y": y, "old": old, "new": new, "part": np.where(is_new, "test", "train")}),
        target="y",
        task="multiclass",
        models={name: {"prediction": name} for name in ("old", "new")},
        split={"column": "part", "reference": "train", "evaluate": "test"},
        primary_metric="f1_macro",
        checks=[{"no_finding": "overfit"}, {"no_finding": "comparison"}],
    )
    assert [check.status for check in results.checks] == ["fail", "inconclusive"]


def test_a_day_with_the_one_case_of_a_class_has_not_drifted():
    random = np.random.default_rng(0)
    day = np.arange(60).repeat(30)
    y = random.integers(K, size=len(day))
    y[-2:] = K, K + 1
    results = evalreport.evaluate(
        target=y,
        prediction=y,
        task="multiclass",
        time={"column": np.datetime64("2025-01-01") + day, "every": "day"},
    )
    assert results.table("stability", of="target")["p_value"].min() > 0.001
