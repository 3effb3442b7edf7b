"""Numbers that are easy to get silently wrong."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from evalreport import expr, metric_table
from evalreport.measure.estimators import recalibration
from evalreport.metrics.multiclass import most_probable
from tests.metrics.oracles import expected
from tests.metrics.samples import K, by_place, measure, overall, sample

PARTITION_ROWS = 60


def test_counts_whose_products_pass_32_bits(partitioned):
    partitioned(40_000)
    cells = pl.DataFrame({"y": [True, True, False, False], "a": [0.9, 0.1, 0.9, 0.1]})
    table = cells[np.repeat(np.arange(4), [70_000, 20_000, 10_000, 80_000])]
    want = {
        "concordant": 70_000 * 80_000,
        "discordant": 20_000 * 10_000,
        "tied": 70_000 * 10_000 + 20_000 * 80_000,
        "mcc": 5.4e9 / (9e4 * 9e4 * 8e4 * 1e5) ** 0.5,
        "kappa": 2 / 3,
        "tau_a": 5.4e9 / (180_000 * 179_999 / 2),
    }
    assert overall(measure("binary", table, metrics=list(want))) == pytest.approx(want, rel=1e-12)
    inline = table.select(getattr(expr, key)("y", "a") for key in want).row(0, named=True)
    assert inline == pytest.approx(want, rel=1e-12)


@pytest.mark.parametrize("hundredths", [29, 30, 57, 70])
def test_a_float32_score_equal_to_the_threshold_is_an_event(hundredths):
    scores = pl.Series(np.arange(100) / 100, dtype=pl.Float32)
    table = pl.DataFrame({"y": np.arange(100) > 0, "a": scores})
    found = measure("binary", table, threshold=hundredths / 100, metrics=["tp", "threshold"])
    assert overall(found) == {"tp": 100 - hundredths, "threshold": hundredths / 100}
    assert table.select(expr.tp("y", "a", threshold=hundredths / 100)).item() == 100 - hundredths


def test_float32_probabilities_are_summed_in_full_precision(partitioned):
    partitioned(40_000)
    table = pl.DataFrame({"y": np.arange(200_000) % 2, "a": np.full(200_000, 0.1, np.float32)})
    p = float(np.float32(0.1))
    found = overall(measure("binary", table, metrics=["brier"]))
    assert found["brier"] == pytest.approx((p**2 + (1 - p) ** 2) / 2, rel=1e-10)


def test_a_certain_mistake_is_clipped_and_counted():
    table = pl.DataFrame({"y": [1, 0, 1, 0], "a": [0.0, 1.0, 1.0, 0.0]})
    found = measure("binary", table, metrics=["log_loss"]).row(0, named=True)
    assert found["value"] == pytest.approx(26 * np.log(2))
    assert found["note"].startswith("2 rows")


@pytest.mark.parametrize("weight", [None, "w"])
def test_targets_near_1e9_in_groups_at_very_different_levels(weight):
    near_zero = sample("regression", ties=True)
    table = near_zero.with_columns(pl.col("y", "a") + pl.col("g") * 1e9)
    shift_free = ["mae", "rmse", "bias", "r2", "rse", "median_ae"]
    found, want = (
        measure("regression", t, segments=["g"], weight=weight, metrics=shift_free).drop_nulls("by")
        for t in (table, near_zero)
    )
    for column in ("value", "se"):
        assert by_place(found, column) == pytest.approx(by_place(want, column), rel=1e-6)


def test_deviances_keep_their_digits_when_errors_are_tiny_or_vast():
    tiny = overall(measure("regression", pl.DataFrame({"y": [1e9, 1e9], "a": [1e9 + 1, 1e9 - 1]})))
    for key, want in {"poisson_deviance": 1e-9, "gamma_deviance": 1e-18, "msle": 1e-18}.items():
        assert tiny[key] == pytest.approx(want, rel=1e-5, abs=0)
    table = pl.DataFrame({"y": [1e-20, 1.0, 1e20], "a": [1.0, 1e20, 1e19]})
    only = ["poisson_deviance", "gamma_deviance", "msle"]
    found = by_place(measure("regression", table, metrics=only))
    assert found == pytest.approx(expected("regression", table, False, only=only))


@pytest.mark.parametrize(
    ("y", "a", "key", "reason"),
    [
        ([0.1] * 3, [1, 2, 3], "r2", "the target is constant"),
        ([0, 0, 1], [1, 2, 3], "mape", "2 targets are 0; see WAPE"),
        ([-0.5, 1, 2], [1, 2, 3], "msle", "1 target is negative"),
        ([1, 2, 3], [0, 2, 3], "poisson_deviance", "1 prediction is 0"),
        ([0, 2, 3], [1, 2, 3], "gamma_deviance", "1 target is 0"),
        ([0, 0, 0], [1, 2, 3], "wape", "every target is 0"),
    ],
)
def test_a_value_outside_its_domain_is_null_with_the_reason(y, a, key, reason):
    found = measure("regression", pl.DataFrame({"y": y, "a": a}, strict=False), metrics=[key])
    assert found.select("value", "note").row(0) == (None, reason)


@pytest.mark.parametrize("task", ["binary", "multiclass"])
def test_a_small_perfect_sample_still_has_wide_intervals(task):
    y = np.arange(24) % (2 if task == "binary" else K)
    outputs = {"a": y * 1.0} | {f"a{j}": (y == j) * 1.0 for j in range(K)}
    found = measure(task, pl.DataFrame({"y": y, **outputs})).filter(pl.col("value") == 1)
    unbounded = ["observed_expected", "standardized_net_benefit", "scaled_brier"]
    found = found.filter(~pl.col("metric").is_in(unbounded))
    assert found.height > 10
    assert found.filter((pl.col("low") < 0.9).fill_null(False).not_()).is_empty()


@pytest.mark.parametrize("k", [2, 32, 33])
def test_the_first_of_the_most_probable_classes_is_predicted(k):
    chances = np.random.default_rng(0).integers(0, 3, (200, k)) / (2 * k)
    table = pl.DataFrame(chances)
    found = table.select(most_probable([pl.col(name) for name in table.columns]))
    assert found.to_series().to_list() == chances.argmax(axis=1).tolist()


def test_a_calibration_fit_that_starts_from_rounded_scores_is_the_same(monkeypatch):
    rng = np.random.default_rng(0)
    y = rng.random(500) < 0.3
    scores = {
        "sound": (0.3 * y + 0.7 * rng.random(500)).clip(0.01),
        "parted": 0.5 + (y - 0.5) * rng.random(500),
        "narrow": 0.4 + 1e-4 * (rng.random(500) + 0.3 * y),
    }
    keys = {"target": y, "models": scores}
    keys["metrics"] = ["calibration_slope", "calibration_intercept"]
    cold = metric_table(**keys)
    monkeypatch.setattr(recalibration, "_WARM_START", 0)
    assert_frame_equal(metric_table(**keys), cold, rel_tol=1e-5)
    assert cold.filter(pl.col("value").is_null())["model"].to_list() == ["parted"]
