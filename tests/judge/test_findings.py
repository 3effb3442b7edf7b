import datetime

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

from tests.making import alarms, binary, evaluate, found, multiclass, regression

LATE = pl.col("day") >= datetime.date(2025, 10, 1)
MONTHLY = {"column": "day", "every": "month"}


def sigmoid(logit):
    return 1 / (1 + (-logit).exp())


def test_a_sound_model_is_told_its_numbers_and_raises_no_alarm():
    results = evaluate(binary(), score="good", segments=["region"], fold="fold", time=MONTHLY)
    auc = results.overall("good", "auc")["value"]
    assert f"{auc:.1%} of the time" in found(results, "chance", "good")[0].text
    assert "beats the uniform baseline" in found(results, "uniform_baseline", "good")[0].text
    told = " ".join(f.text for f in found(results, "naive_baseline", "good"))
    assert "base rate" in told and "uninformative threshold 0.5" in told and "majority" in told
    assert alarms(results) == []
    assert results.verdict.severity == "good"


def test_an_inverted_score_questions_the_event():
    results = evaluate(binary().with_columns(s=1 - pl.col("good")), score="s")
    assert "Check that 1 is the event" in found(results, "chance", "problem")[0].text
    assert "wrong way round" in results.verdict.headline


def test_a_few_lucky_cases_do_not_show_skill():
    frame = pl.DataFrame({"y": [0, 1, 0, 1], "s": [0.1, 0.9, 0.2, 0.8]})
    results = evaluate(frame, score="s")
    assert "not yet shown" in found(results, "chance", "note")[0].text
    assert not [f for f in results.findings if f.severity == "good"]


def test_high_accuracy_on_rare_events_is_called_out():
    results = evaluate(binary(shift=-4), score="good")
    [finding] = found(results, "naive_baseline", "warning")
    assert "means little" in finding.text and "catches" in finding.text


def test_a_confidence_given_as_a_score_is_said_first():
    frame = binary().with_columns(
        s=pl.max_horizontal("good", 1 - pl.col("good")), p=(pl.col("good") > 0.5).cast(int)
    )
    results = evaluate(frame, score="s", prediction="p")
    assert results.findings[0].code == "data" and "confidence" in results.findings[0].text
    assert "confidence" in results.summary[0].text


def test_a_loss_in_one_segment_is_named_on_the_first_screen():
    broken = pl.when(region="west").then("noise").otherwise("twin")
    frame = binary().with_columns(new=broken)
    results = evaluate(frame, models=["good", "new"], champion="good", segments="region")
    for code in ("segment_regression", "weak_segment"):
        assert [(f.model, f.group) for f in found(results, code)] == [("new", "west")]
    assert results.verdict.headline.startswith("Keep “good”")
    assert "region = west" in results.verdict.text
    assert len(results.summary) <= 7


def test_a_better_challenger_is_recommended():
    results = evaluate(binary(), models=["noise", "good"])
    assert results.verdict.headline == "“good” beats “noise” on AUC"
    assert found(results, "comparison", "good")[0].model == "good"


def test_a_real_but_tiny_gap_raises_no_warning():
    frame = regression(200_000).with_columns(new=pl.col("good") + 0.2)
    results = evaluate(frame, models=["good", "new"], segments="region")
    assert results.comparisons.filter(metric="rmse")["p_adjusted"].max() < 0.001
    assert alarms(results) == []


def test_another_base_rate_is_not_a_weak_segment():
    frame = pl.concat(
        binary(3000, seed, shift).with_columns(region=pl.lit(name))
        for seed, (name, shift) in enumerate({"rare": -3, "even": 0}.items())
    )
    assert found(evaluate(frame, score="good", segments="region"), "weak_segment") == []


def test_larger_targets_are_not_a_weak_segment_but_larger_relative_errors_are():
    west = pl.col("region") == "west"
    scaled = regression().with_columns(pl.col("y", "good") * pl.when(west).then(10).otherwise(1))
    assert found(evaluate(scaled, prediction="good", segments="region"), "weak_segment") == []
    worse = regression().with_columns(good=pl.when(west).then(50).otherwise("good"))
    [finding] = found(evaluate(worse, prediction="good", segments="region"), "weak_segment")
    assert finding.group == "west"


def test_a_small_group_is_too_small_to_judge():
    frame = binary().with_columns(
        region=pl.when(pl.int_range(pl.len()) < 22).then(pl.lit("isles")).otherwise("region")
    )
    results = evaluate(frame, score="good", segments="region")
    assert any("Too small to judge: region = isles (22 rows" in p.text for p in results.summary)


@pytest.mark.parametrize(
    ("logit", "words"),
    [
        (2.5 * pl.col("z"), "overconfident"),
        (0.4 * pl.col("z"), "underconfident"),
        (pl.col("z") - 1, "on average where"),
    ],
)
def test_miscalibration_is_put_in_words(logit, words):
    results = evaluate(binary().with_columns(s=sigmoid(logit)), score="s")
    assert words in found(results, "calibration", "warning")[0].text


@pytest.mark.parametrize(("digits", "said"), [(1, True), (9, False)])
def test_wrong_certainties_are_named_as_a_cause_of_miscalibration(digits, said):
    frame = binary().with_columns(s=sigmoid(2.5 * pl.col("z")).round(digits))
    text = found(evaluate(frame, score="s"), "calibration", "warning")[0].text
    assert ("exactly 0 or 1" in text) == said


def test_drift_tells_its_kinds_apart_and_names_the_periods():
    frame = binary(12_000)
    draws = np.random.default_rng(1).random(frame.height)
    more_events = pl.Series(draws < expit(frame["z"].to_numpy() + 1)).cast(int)
    changes = {
        "event rate is higher": {"y": pl.when(LATE).then(more_events).otherwise("y")},
        "ranks worse": {"good": pl.when(LATE).then(pl.col("good").shuffle(1)).otherwise("good")},
        "predictions has shifted": {
            "good": pl.when(LATE).then(pl.col("good") ** 3).otherwise("good")
        },
    }
    for words, change in changes.items():
        drift = found(evaluate(frame.with_columns(**change), score="good", time=MONTHLY), "drift")
        assert {f.group for f in drift if words in f.text} == {"2025-10", "2025-11", "2025-12"}
        assert not any(other in f.text for f in drift for other in changes if other != words)


def test_an_immature_period_is_not_a_collapse():
    # Only the events of December are known so far.
    unknown = (pl.col("day").dt.month() == 12) & ((pl.col("y") == 0) | (pl.col("noise") < 0.3))
    frame = binary(12_000).with_columns(y=pl.when(~unknown).then("y"))
    check = {"metric": "auc", "min": 0.6, "by": "day"}
    results = evaluate(frame, score="good", time=MONTHLY, checks=[check])
    assert found(results, "drift", "warning") == []
    assert [f.group for f in found(results, "data") if "Immature" in f.text] == ["2025-12"]
    assert [c.group for c in results.checks if c.status != "pass"] == ["2025-12"]
    assert results.exit_code == 0


def test_overfit_is_the_gap_to_the_reference_split():
    split = {"column": "part", "evaluate": "test", "reference": "train"}
    learnt = pl.when(part="train").then((pl.col("y") + pl.col("good")) / 2).otherwise("good")
    assert found(
        evaluate(binary().with_columns(s=learnt), score="s", split=split), "overfit", "warning"
    )
    assert alarms(evaluate(binary(), score="good", split=split)) == []


def test_a_threshold_tuned_on_the_same_rows_is_called_optimistic():
    results = evaluate(binary(), score="good", threshold={"optimize": "f1"})
    assert "optimistic" in found(results, "overfit")[0].text


def test_unpaired_models_say_what_an_id_would_gain():
    stacked = binary(500).unpivot(["good", "twin"], index="y")
    results = evaluate(stacked, score="value", model_column="variable")
    assert any("unpaired" in f.text for f in found(results, "data"))


def test_weak_classes_and_their_confusions_are_named():
    frame, names = multiclass()
    said = pl.when(y="c2").then(pl.lit("c0")).otherwise("y")
    [finding] = found(evaluate(frame.with_columns(p=said), prediction="p"), "weak_class", "warning")
    assert "c2 (0% caught)" in finding.text and "c2 taken for c0" in finding.text
    assert "0.433" in found(evaluate(frame, probabilities=names), "uniform_baseline")[0].text


def test_regression_bias_and_a_misleading_mape():
    frame = regression().with_columns(pl.col("good") + 3)
    frame[0, "y"] = 0.001
    results = evaluate(frame, prediction="good")
    assert "over-predicts" in found(results, "calibration", "warning")[0].text
    assert "1 target " in found(results, "data", "warning")[0].text
    assert "below 1" in found(results, "naive_baseline", "good")[0].text


def test_a_table_of_one_class_says_so():
    results = evaluate(binary().filter(y=0), score="good")
    assert "Every case has y = 0" in found(results, "data", "warning")[0].text
    assert "every case has y = 0" in results.verdict.text


@pytest.mark.parametrize("threshold", [0.97, 50])
def test_a_set_threshold_that_catches_almost_nothing_is_a_warning(threshold):
    results = evaluate(binary(), score="good", threshold=threshold)
    assert "catches" in found(results, "naive_baseline", "warning")[0].text


def test_a_verdict_can_begin_with_any_clause():
    frame = binary(shift=-4).with_columns(s=0.1)
    results = evaluate(frame, score="s", score_type="ranking", threshold=0.5)
    assert results.verdict.text.startswith("It is not shown to rank")
    assert "the threshold 0.5 gains nothing" in results.verdict.text


def test_a_low_accuracy_is_not_said_to_mean_little():
    results = evaluate(binary().with_columns(p=1 - pl.col("said")), prediction="p")
    assert "that rule makes fewer errors" in found(results, "naive_baseline", "problem")[0].text


def test_what_was_not_tested_is_not_declared_sound():
    split = {"column": "part", "evaluate": "test", "reference": "train"}
    learnt = pl.when(part="train").then("good").otherwise("noise")
    results = evaluate(binary().with_columns(s=learnt), score="s", split=split, intervals=False)
    assert found(results, "overfit")[0].text.endswith("a gap that is not tested.")
    assert "rules out" not in found(evaluate(binary(8), score="good"), "calibration")[0].text


def test_the_untested_best_is_not_excused_its_faults():
    frame = binary().with_columns(-pl.col("good", "twin") + 1)
    verdict = evaluate(frame, models=["good", "twin"], intervals=False).verdict
    assert verdict.severity == "warning" and "chance" in verdict.text


def test_narrowed_metrics_keep_the_scale_that_a_bias_is_judged_by():
    frame = regression(20_000).with_columns(pl.col("good") + 0.2)
    assert alarms(evaluate(frame, prediction="good", metrics=["bias"])) == []
    assert alarms(
        evaluate(frame.with_columns(p=pl.col("good") + 1), prediction="p", metrics=["bias"])
    )


def test_a_model_that_is_worse_everywhere_is_not_blamed_on_a_segment():
    results = evaluate(binary(), models=["good", "noise"], champion="good", segments="region")
    assert len(found(results, "segment_regression", "warning")) == 3
    assert results.verdict.headline == "Keep “good”: “noise” is worse"
    assert not any("loses in" in point.text for point in results.summary)


def test_a_lead_under_uneven_coverage_is_taken_on_the_shared_cases():
    frame = binary().with_columns(old=pl.when(region="west").then("noise"))
    assert "both scored" in evaluate(frame, models=["old", "good"]).verdict.text


@pytest.mark.parametrize("limit", [{"max": 20}, {"against": "champion", "margin": 2}])
def test_a_check_that_cannot_fail_is_a_warning(limit):
    check = {"metric": "misclassification_rate", **limit}
    results = evaluate(binary(), models=["good", "twin"], checks=[check])
    assert "cannot fail" in found(results, "data", "warning")[0].text


def test_drift_names_bad_periods_that_lie_apart():
    bad = pl.col("day").dt.month().is_in([3, 11])
    frame = binary(12_000).with_columns(
        s=pl.when(bad).then(pl.col("good").shuffle(1)).otherwise("good")
    )
    drift = found(evaluate(frame, score="s", time=MONTHLY), "drift")
    assert {f.group for f in drift} == {"2025-03", "2025-11"}


def test_a_segment_is_named_before_the_crossed_groups_inside_it():
    frame = binary().with_columns(
        s=pl.when(region="west").then(1 - pl.col("good")).otherwise("good")
    )
    results = evaluate(frame, models=["good", "s"], segments=["region", ["region", "part"]])
    assert found(results, "segment_regression")[0].group == "west"
    assert found(results, "weak_segment")[0].group == "west"


def test_bins_of_the_target_show_no_bias_of_the_model():
    segments = [{"column": "y", "bins": 4}]
    assert alarms(evaluate(regression(), prediction="good", segments=segments)) == []


def test_errors_too_large_to_square_still_give_a_report():
    frame = pl.DataFrame({"y": [1e200, 2e200, 3e200], "p": [1.1e200, 2e200, 3e200]})
    results = evaluate(frame, prediction="p", task="regression")
    assert results.verdict.headline == "No verdict on these data"
