import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

from evalreport import InputError
from tests.making import binary, evaluate

FRAME = binary(3000)
AUC = roc_auc_score(FRAME["y"], FRAME["good"])
SPLIT = {"column": "part", "evaluate": "test", "reference": "train"}


def statuses(results):
    return {check.group or check.model: check.status for check in results.checks}


@pytest.mark.parametrize(
    ("check", "status", "code"),
    [
        ({"min": AUC - 0.001}, "pass", 0),
        ({"min": AUC, "max": AUC}, "pass", 0),
        ({"min": AUC + 0.001}, "fail", 1),
        ({"max": AUC - 0.001}, "fail", 1),
        ({"min": 0.99, "severity": "warn"}, "fail", 0),
        ({"min": AUC - 0.001, "decide_by": "interval"}, "inconclusive", 3),
        ({"min": AUC - 0.1, "decide_by": "interval"}, "pass", 0),
        ({"min": AUC + 0.1, "decide_by": "interval"}, "fail", 1),
    ],
)
def test_limits(check, status, code):
    results = evaluate(FRAME, score="good", metrics=["brier"], checks=[{"metric": "auc"} | check])
    assert (statuses(results), results.exit_code) == ({"good": status}, code)
    assert results.checks[0].value == pytest.approx(AUC)


@pytest.mark.parametrize("metric", ["auc", "log_loss", "calibration_slope"])
@pytest.mark.parametrize("decide_by", ["value", "interval"])
def test_a_margin_follows_the_direction_of_its_metric(metric, decide_by):
    check = {"metric": metric, "against": "champion", "margin": 0.01, "decide_by": decide_by}
    assert statuses(evaluate(FRAME, models=["good", "noise"], checks=[check])) == {"noise": "fail"}
    assert statuses(evaluate(FRAME, models=["noise", "good"], checks=[check])) == {"good": "pass"}


def test_small_groups_are_skipped_and_undefined_ones_are_inconclusive():
    row = pl.int_range(pl.len())
    region = pl.when(row < 10).then(pl.lit("tiny")).when(y=0, region="west").then(pl.lit("calm"))
    frame = FRAME.with_columns(region=region.otherwise(pl.lit("rest")))
    check = {"metric": "auc", "min": 0.6, "by": "region"}
    results = evaluate(frame, score="good", segments="region", checks=[check])
    assert statuses(results) == {"calm": "inconclusive", "rest": "pass", "tiny": "skipped"}
    assert results.exit_code == 3


def test_a_check_that_skips_every_group_says_so():
    check = {"metric": "auc", "min": 0.6, "by": "region", "min_rows": 10_000}
    results = evaluate(FRAME, score="good", segments="region", checks=[check])
    assert any("tested nothing" in point.text for point in results.summary)


@pytest.mark.parametrize("segment", ["region", {"column": "noise", "bins": 3}])
def test_a_segment_is_held_to_the_same_segment_of_the_reference(segment):
    hard = (pl.col("region") == "west") if segment == "region" else (pl.col("noise") < 0.3)
    frame = binary(12_000).with_columns(
        s=pl.when(hard).then(pl.col("good").shuffle(1)).otherwise("good")
    )
    by = segment if segment == "region" else "noise"
    check = {"metric": "auc", "against": "reference", "margin": 0.06, "by": by}
    results = evaluate(frame, score="s", segments=[segment], split=SPLIT, checks=[check])
    assert list(statuses(results).values()) == ["pass"] * 3


@pytest.mark.parametrize(
    ("check", "words"),
    [
        ({"metric": "rmse", "max": 1}, "binary metric"),
        ({"metric": "auc", "min": 0.5, "model": "god"}, "did you mean `good`"),
        ({"metric": "auc", "min": 0.5, "by": "regoin"}, "did you mean `region`"),
        ({"metric": "auc", "against": "champion"}, "other than the champion"),
        ({"metric": "auc", "against": "reference"}, "`split`"),
        ({"metric": "auc", "against": "previous"}, "`history`"),
        ({"metric": "tp", "min": 1, "decide_by": "interval"}, "no interval"),
    ],
)
def test_a_check_that_names_nothing_real_is_refused(check, words):
    with pytest.raises(InputError, match=words):
        evaluate(FRAME, score="good", segments="region", checks=[check])


def test_a_segment_with_few_reference_rows_is_skipped():
    few = (pl.col("region") != "west") | (pl.col("part") == "test") | (pl.col("noise") < 0.02)
    results = evaluate(
        binary().filter(few),
        score="good",
        segments="region",
        split={"column": "part", "evaluate": "test", "reference": "train"},
        checks=[{"metric": "auc", "against": "reference", "margin": 0.1, "by": "region"}],
    )
    assert [c.status for c in results.checks] == ["pass", "pass", "skipped"]
