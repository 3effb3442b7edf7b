"""Codes for "unknown" among scores and among labels."""

import numpy as np
import polars as pl
import pytest

from tests.making import binary

CHANCES = binary(600)["good"].to_list()


def scored(scores):
    return "y,s\n" + "".join(f"{i % 2},{score}\n" for i, score in enumerate(scores))


@pytest.mark.parametrize("codes", [[-1], [999], [-999.9], [-1, -2, 9999], [-1] * 900])
@pytest.mark.parametrize("keys", [{}, {"score_direction": "lower"}, {"models": ["s"]}])
def test_a_code_among_probabilities_is_refused_with_its_line(fault, codes, keys):
    message = fault(scored([*CHANCES, *codes]), **keys)
    assert f"line 602: `s` holds `{codes[0]}`, which looks like a code" in message


def test_a_declared_ranking_score_may_hold_anything(read):
    assert read(scored([*CHANCES, -1]), score_type="ranking").notices == ()


@pytest.mark.parametrize(
    "scores",
    [
        binary(600)["z"].to_list(),
        binary(600)["z"].clip(-1, 1).to_list(),
        [*range(300, 900)],
        [-1, 0, 1] * 200,
        [-1, -0.5, 0, 0.5, 1] * 100,
        [0, 0.25, 0.5, 0.75, 1, 2] * 100,
    ],
    ids=["margins", "clipped", "points", "votes", "halves", "quarters"],
)
def test_a_true_ranking_score_is_read_as_it_is(read, values, scores):
    cases = read(scored(scores))
    assert (values(cases)["score"], cases.notices) == (scores, ())


def test_stacked_models_are_looked_at_one_by_one(read, fault):
    def stacked(first, second):
        names = ["a"] * len(first) + ["b"] * len(second)
        frame = pl.DataFrame({"s": [*first, *second], "m": names}, strict=False)
        return frame.with_columns(y=pl.int_range(pl.len()) % 2)

    assert read(stacked(CHANCES, [-1, 1] * 300), model_column="m").notices == ()
    assert "holds `-1.0`" in fault(stacked(range(300, 900), [*CHANCES, -1]), model_column="m")


def test_a_stray_that_is_no_code_is_named(read):
    [notice] = read(scored([*CHANCES, 1.0000001])).notices
    assert "1.0000001 at d.csv, line 602" in notice.text


def test_a_declared_probability_must_lie_within_0_and_1(fault):
    assert "line 3: `s` holds `1.2`" in fault(scored([0.5, 1.2, 7.5]), score_type="probability")


def warnings(read, classes, extra, rows=3, **keys):
    """The notices for a model that predicts `classes`, where the target also holds `extra`."""
    said = np.resize(classes, 300).tolist()
    frame = pl.DataFrame({"y": said[: 300 - rows] + np.resize(extra, rows).tolist(), "s": said})
    keys = {"task": "multiclass", "prediction": "s"} | keys
    return [notice.text for notice in read(frame, **keys).notices if notice.severity == "warning"]


@pytest.mark.parametrize(
    ("classes", "extra"),
    [
        ([0, 1, 2], [-100]),
        ([0, 1, 2], [-1]),
        ([0, 1, 2], [-100, -1, 999]),
        ([-1, 0, 1], [-100]),
        ([*range(19)], [255]),
        ([1, 2, 3], [9]),
        (["1:yes", "2:no"], ["1:?"]),
        (["cat", "dog"], ["UNLABELED"]),
        (["cat", "dog"], ["-100", "<pad>"]),
    ],
)
def test_a_placeholder_that_no_model_predicts_is_a_warning(read, classes, extra):
    named = [text.split("`")[1] for text in warnings(read, classes, extra)]
    assert named == [str(label) for label in extra]


def test_a_common_class_that_no_model_predicts_is_a_warning(read):
    [text] = warnings(read, ["cat", "dog"], ["zzz"], rows=100)
    assert "`zzz`, which `y` holds in 100 rows, first at" in text
    assert warnings(read, ["cat"], ["dog", "bird"], rows=200) == []


@pytest.mark.parametrize(
    ("classes", "extra"),
    [
        ([0, 1, 2], [3]),
        ([0, 1], [-1]),
        ([-1, 0, 1, 2], [-2]),
        ([*range(9)], [9]),
        ([*range(99)], [99]),
        ([200, 404], [503]),
        (["cat", "dog"], ["lynx", "who?"]),
        (["cat", "unknown"], ["unknown"]),
    ],
)
def test_a_real_class_is_no_placeholder(read, classes, extra):
    assert warnings(read, classes, extra) == []


def test_a_class_that_the_config_lists_is_no_placeholder(read):
    frame = pl.DataFrame({"y": ["a", "b", "unknown"], "s": ["a", "b", "b"]})
    assert read(frame, prediction="s", classes=["a", "b", "unknown"]).notices == ()


def test_a_placeholder_is_found_beside_rows_that_await_their_outcomes(read):
    rows = ["a,a", "b,b", "c,a", "c,c", ",a", "unknown,b"] * 20
    text = "y,said,day\n" + "".join(f"{row},2025-01-01\n" for row in rows)
    notices = read(text, prediction="said", score=None, time="day").notices
    assert any("`unknown`" in n.text and "20 rows, first at" in n.text for n in notices)
