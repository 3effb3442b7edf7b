"""A thin standard, lost outcomes or an untested place earn no pass."""

import datetime

import polars as pl
import pytest

from tests.making import binary, evaluate

AUC = {"metric": "auc", "min": 0.7}
WEST = pl.col("region") == "west"


def labelled(frame, where):
    return frame.with_columns(y=pl.when(where).then("y"))


def exits(frames, folder, *checks, **settings):
    return [evaluate(f, checks=checks, history=folder, **settings).exit_code for f in frames]


def test_a_handful_of_outcomes_among_many_rows_is_no_evidence():
    frame = labelled(binary(), pl.row_index() < 20)
    check = {"metric": "auc", "min": 0.5}
    results = evaluate(frame, score="good", checks=[check])
    assert results.exit_code == 3
    assert results.checks[0].note == "outcomes are missing for 3,980 of 4,000 rows"
    assert evaluate(frame, score="good", checks=[check | {"min_rows": 20}]).exit_code == 0


def test_a_labelled_sample_passes_unless_earlier_runs_had_far_more(tmp_path):
    samples = [labelled(binary(seed=seed), pl.col("noise") < 0.1) for seed in (1, 2)]
    assert exits(samples, tmp_path / "a", AUC, score="good") == [0, 0]
    assert exits([binary(), *samples], tmp_path / "b", AUC, score="good") == [0, 3, 3]


def test_a_segment_that_lost_most_of_its_outcomes_cannot_pass():
    frame = labelled(binary(), ~WEST | (pl.col("noise") < 0.1))
    check = {"metric": "auc", "min": 0.6, "by": "region"}
    results = evaluate(frame, score="good", segments="region", checks=[check])
    assert [c.status for c in results.checks] == ["pass", "pass", "inconclusive"]


def test_a_tiny_run_or_reference_is_no_standard(tmp_path):
    tiny = binary(12).with_columns(good="noise")
    worse = binary(seed=2).with_columns(good=(pl.col("good") + pl.col("noise")) / 2)
    check = {"metric": "auc", "against": "first", "margin": 0.04}
    assert exits([tiny, binary(seed=1), worse], tmp_path, check, score="good") == [0, 3, 1]
    both = pl.concat(
        [tiny.with_columns(part=pl.lit("old")), worse.with_columns(part=pl.lit("new"))]
    )
    split = {"column": "part", "evaluate": "new", "reference": "old"}
    check = {"metric": "auc", "against": "reference", "margin": 0.5}
    [result] = evaluate(both, score="good", split=split, checks=[check]).checks
    assert (result.status, result.note) == ("inconclusive", "the reference split has only 12 rows")


def test_quantile_bins_meet_their_earlier_selves(tmp_path):
    def run(seed, blurred):
        blur = pl.when(pl.col("x") < 50).then(3.0).otherwise(blurred) * pl.col("noise").shuffle(1)
        frame = binary(12_000, seed).with_columns(x=100 * pl.col("noise") + seed)
        return frame.with_columns(score=pl.col("z") + 3 * blur)

    check = {"metric": "auc", "against": "previous", "margin": 0.04, "by": "x"}
    settings = {"score": "score", "segments": [{"column": "x", "bins": 2}]}
    assert exits([run(0, 0), run(1, 0), run(2, 1.5)], tmp_path, check, **settings) == [0, 0, 1]


def test_the_order_of_the_rows_does_not_crown_the_challenger(tmp_path):
    def stacked(order):
        return binary().with_row_index("id").unpivot(order, index=["id", "y"])

    frames = [stacked(["good", "noise"]), stacked(["noise", "good"])]
    check = {"metric": "auc", "against": "champion"}
    settings = {"score": "value", "model_column": "variable", "id": "id"}
    assert exits(frames, tmp_path, check, **settings) == [1, 3]
    assert exits(frames[1:], tmp_path, check, champion="noise", **settings) == [0]


def test_a_check_on_findings_by_group_needs_a_code_that_is_judged_there(tmp_path):
    frame = binary().with_columns(good=pl.when(WEST).then(1 - pl.col("good")).otherwise("good"))
    settings = {"score": "good", "segments": "region"}
    check = {"no_finding": ["chance"], "by": "region"}
    assert evaluate(frame, checks=[check], **settings).exit_code == 3
    frames = [binary(), binary(seed=1).filter(~WEST)]
    assert exits(frames, tmp_path, check | {"no_finding": ["data"]}, **settings) == [0, 3]


def test_a_class_that_has_a_probability_must_have_rows():
    frame = pl.DataFrame(
        {"y": ["a", "b"] * 50, "a": [0.7, 0.2] * 50, "b": [0.2, 0.7] * 50, "c": 0.1}
    )
    check = {"metric": "sensitivity", "min": 0.5, "by": "class"}
    results = evaluate(frame, probabilities=["a", "b", "c"], checks=[check])
    assert [c.status for c in results.checks] == ["pass", "pass", "inconclusive"]


def test_precision_rests_on_the_predictions_of_a_class():
    frame = pl.DataFrame({"y": ["a", "b", "c"] * 200}).with_row_index()
    phantom = frame.with_columns(
        said=pl.when(pl.col("index") < 60).then(pl.lit("z")).otherwise("y")
    )
    check = {"metric": "precision", "min": 0.5, "by": "class"}
    assert evaluate(phantom, prediction="said", checks=[check]).exit_code == 1
    rare = (pl.col("y") == "c") & (pl.col("index") > 6)
    shy = frame.with_columns(said=pl.when(rare).then(pl.lit("a")).otherwise("y"))
    check = {"metric": "precision", "min": 0.9, "class": "c", "min_rows": 100}
    assert evaluate(shy, prediction="said", checks=[check]).exit_code == 3


@pytest.mark.slow
def test_a_model_that_stopped_scoring_is_not_fresh():
    frame = binary().with_columns(twin=pl.when(pl.col("day").dt.month() < 4).then("twin"))
    for model, code in (("good", 0), ("twin", 3)):
        check = {"metric": "data_age_days", "max": 100_000, "model": model}
        assert (
            evaluate(frame, models=["good", "twin"], time="day", checks=[check]).exit_code == code
        )


@pytest.mark.parametrize(("weekdays", "code"), [(7, 1), (5, 0)])
def test_only_a_feed_that_takes_weekends_off_has_holidays(weekdays, code):
    day = pl.col("day")
    frame = binary(20_000).filter(day < datetime.date(2025, 3, 1), day.dt.weekday() <= weekdays)
    frame = frame.filter(day != datetime.date(2025, 2, 12))
    time = {"column": "day", "every": "day"}
    results = evaluate(frame, score="good", time=time, checks=[{"no_finding": ["data"]}])
    assert results.exit_code == code


def test_a_recalibrated_score_passes_on_its_ranking_and_is_not_called_the_same():
    frame = binary().with_columns(cubed=pl.col("good") ** 3)
    check = {"metric": "auc", "against": "champion", "decide_by": "interval"}
    for metrics in ({}, {"metrics": ["auc"]}):
        results = evaluate(frame, models=["good", "cubed"], checks=[check], **metrics)
        assert results.exit_code == 0
        assert "same predictions" not in results.verdict.headline


def test_rows_without_outcomes_do_not_make_evenly_missing_scores_look_local():
    frame = labelled(binary(20_000), pl.row_index() % 10 == 0)
    frame = frame.with_columns(good=pl.when(pl.col("noise") < 0.7).then("good"))
    findings = evaluate(frame, score="good", segments="region").findings
    assert [f.group for f in findings if f.code == "data" and f.by] == []
