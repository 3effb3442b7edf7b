from xml.etree import ElementTree

import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

from evalreport import InputError
from tests.making import binary, evaluate, multiclass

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


@pytest.mark.slow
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


def test_a_check_that_skips_every_group_is_inconclusive():
    check = {"metric": "auc", "min": 0.6, "by": "region", "min_rows": 10_000}
    results = evaluate(FRAME, score="good", segments="region", checks=[check])
    assert set(statuses(results).values()) == {"inconclusive"}
    assert "nothing else was tested" in results.verdict.text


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
        ({"metric": "auc", "against": "first"}, "`history`"),
        ({"metric": "auc", "min": 0.5, "by": "region", "last": 2}, "counts periods"),
        ({"metric": "auc", "min": 0.5, "class": "1"}, "only a multiclass.* task"),
        ({"metric": "data_age_days", "max": 9}, "needs `time`"),
        ({"no_finding": "drfit"}, "did you mean `drift`"),
        ({"no_finding": "drift", "min": 1}, "takes no `min`"),
        ({"metric": "tp", "min": 1, "decide_by": "interval"}, "no interval"),
    ],
)
def test_a_check_that_names_nothing_real_is_refused(check, words):
    with pytest.raises(InputError, match=words):
        evaluate(FRAME, score="good", segments="region", checks=[check])


@pytest.mark.parametrize(("west", "status"), [("good", "pass"), ("noise", "fail")])
def test_a_segment_with_few_reference_rows_meets_the_whole_reference(west, status):
    few = (pl.col("region") != "west") | (pl.col("part") == "test") | (pl.col("noise") < 0.02)
    frame = binary().filter(few).with_columns(s=pl.when(region="west").then(west).otherwise("good"))
    check = {"metric": "auc", "against": "reference", "margin": 0.1, "by": "region"}
    results = evaluate(frame, score="s", segments="region", split=SPLIT, checks=[check])
    assert statuses(results) == {"east": "pass", "north": "pass", "west": status}


def test_the_reference_of_a_later_segment_is_that_segment_of_the_reference():
    frame = binary(6000).with_columns(channel=pl.col("fold") % 2)
    check = {"metric": "auc", "against": "reference", "margin": 0.1, "by": "region"}
    results = evaluate(
        frame, score="good", segments=["channel", "region"], split=SPLIT, checks=[check]
    )
    for row in results.table("reference", by="region", metric="auc").to_dicts():
        own = frame.filter(region=row["group"], part="train")
        assert row["value"] == pytest.approx(roc_auc_score(own["y"], own["good"]))
    assert list(statuses(results).values()) == ["pass"] * 3


@pytest.mark.parametrize("by", [None, "region"])
def test_identical_predictions_pass_by_the_interval(by):
    frame = FRAME.with_columns(copy=pl.col("good") * (1 + 1e-15))
    checks = [
        {"metric": metric, "against": "champion", "decide_by": "interval", "by": by}
        for metric in ("auc", "accuracy", "ece", "log_loss")
    ]
    results = evaluate(frame, models=["good", "copy"], segments="region", checks=checks)
    assert {check.status for check in results.checks} == {"pass"}


def test_checks_by_class():
    frame, names = multiclass(3000)
    frame = frame.with_columns(old="y", new=pl.col("y").replace({"c2": "c0"}))
    checks = [
        {"metric": "sensitivity", "against": "champion", "margin": 0.1, "by": "class"},
        {"metric": "recall", "min": 0.9, "class": "c1", "model": "new"},
    ]
    results = evaluate(frame, models=["old", "new"], checks=checks)
    assert [(c.class_, c.status) for c in results.checks] == [
        *zip(names, ["pass", "pass", "fail", "pass"], strict=True),
        ("c1", "pass"),
    ]
    assert {(c.by, c.group) for c in results.checks} == {(None, None)}
    with pytest.raises(InputError, match="give `class` or `by: class`"):
        evaluate(frame, prediction="new", checks=[{"metric": "sensitivity", "min": 0.5}])


def test_a_segment_that_is_called_class_is_still_a_segment():
    check = {"metric": "sensitivity", "min": 0.3, "by": "class"}
    frame = FRAME.rename({"region": "class"})
    results = evaluate(frame, score="good", segments="class", checks=[check])
    assert list(statuses(results)) == ["east", "north", "west"]


def test_junit_names_are_unique(tmp_path):
    long = pl.format("{} {} {}", pl.lit("x" * 300), "region", pl.lit("y" * 300))
    check = {"metric": "auc", "min": 0.6, "by": "region"}
    frame = FRAME.with_columns(region=long)
    evaluate(frame, models=["good", "twin"], segments="region", checks=[check] * 2).save(tmp_path)
    names = [
        case.get("name") for case in ElementTree.parse(tmp_path / "checks.xml").iter("testcase")
    ]
    assert len(set(names)) == len(names) == 12
