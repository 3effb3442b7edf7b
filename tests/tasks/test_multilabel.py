"""The multilabel report. Its values and standard errors are tested with every task's."""

import numpy as np
import polars as pl
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from pytest import approx
from scipy.stats import binomtest
from sklearn import metrics as sk
from sklearn.preprocessing import MultiLabelBinarizer

import evalreport
from evalreport import expr
from evalreport.engine import in_memory
from evalreport.measure.estimators.labels import marked
from evalreport.starter import write_starter
from tests.making import alarms, evaluate, found, tagged

TABLE = tagged()
NAMES = [f"t{j}" for j in range(5)]
ROW = pl.int_range(pl.len())


def marks(column):
    return MultiLabelBinarizer(classes=NAMES).fit_transform(TABLE[column].to_list())


def without(column, label):
    return pl.col(column).list.set_difference([label])


def test_a_sound_model_beats_the_best_fixed_set_of_labels():
    results, y = evaluate(TABLE, prediction="good"), marks("y")
    assert (results.verdict.severity, alarms(results)) == ("good", [])
    every_set = (np.arange(32)[:, None] >> np.arange(5)) & 1
    fixed = [np.tile(row, (len(y), 1)) for row in every_set]
    best = {
        "f1_micro": max(2 * (y & said).sum() / (y + said).sum() for said in fixed),
        "f1_macro": sk.f1_score(y, fixed[-1], average="macro"),
        "hamming_loss": min((y != said).mean() for said in fixed),
        "exact_match": max((y == said).all(axis=1).mean() for said in fixed),
    }
    assert dict(results.table("baselines")["metric", "value"].rows()) == approx(best)


def test_predicting_nothing_is_no_skill_however_low_its_hamming_loss():
    results = evaluate(TABLE.with_columns(pl.col("good").list.head(0)), prediction="good")
    assert results.verdict.headline == "No better than the baselines"
    assert "threshold may be too high" in found(results, "naive_baseline")[0].text


def test_a_fixed_set_that_wins_on_the_primary_metric_is_a_warning():
    table = TABLE.with_columns(pl.col("good").list.set_intersection(["t0", "t1"]))
    results = evaluate(table, prediction="good", primary_metric="f1_macro")
    assert "F1 (macro) is no better than that of a fixed set" in results.verdict.text


def test_copies_of_a_label_add_no_evidence():
    def thrice(column):
        return pl.concat_list(pl.col(column).list.eval(pl.element() + s) for s in "abc")

    once, copied = (
        evalreport.metric_table(table, target="y", prediction="good").filter(
            pl.col("class").is_null()
        )
        for table in (TABLE, TABLE.with_columns(y=thrice("y"), good=thrice("good")))
    )
    assert_frame_equal(once, copied)


def test_a_label_that_the_challenger_loses(tmp_path):
    checks = [
        {"metric": "recall", "by": "class", "min": 0.5},
        {"metric": "sensitivity", "class": "t4", "against": "champion", "margin": 0.1},
    ]
    table = TABLE.with_columns(without("twin", "t4"))
    results = evaluate(table, models=["good", "twin"], checks=checks, cases={"top": 1})
    assert {(c.check, c.model, c.class_) for c in results.checks if c.status != "pass"} == {
        (0, "twin", "t4"),
        (1, "twin", "t4"),
    }
    [lost], [never] = found(results, "class_regression"), found(results, "weak_class", "warning")
    assert "loses the label t4" in lost.text
    assert f"never catches the label t4 ({marks('y')[:, 4].sum()} cases)" in never.text
    y, old, new = (marks(column)[:, 0] == 1 for column in ("y", "good", "twin"))
    mcnemar = binomtest((y & old & ~new).sum(), (y & (old != new)).sum()).pvalue
    assert results.table("class_comparisons", **{"class": "t0"})["p_value"][0] == approx(mcnemar)
    worst = (marks("y") != marks("good")).sum(axis=1).argmax()
    assert results.table("cases")["observed"][0] == ", ".join(TABLE["y"][int(worst)])
    [report, *_] = results.save(tmp_path)
    assert "Labels that “twin” catches less of than “good”" in report.read_text("utf-8")


def test_a_rare_label_that_is_never_caught_is_no_alarm():
    rare = pl.when(ROW < 4).then(pl.concat_list("y", pl.lit("rare"))).otherwise("y")
    [note] = found(evaluate(TABLE.with_columns(y=rare), prediction="good"), "weak_class")
    assert note.severity == "note"
    assert "never catches the label rare (4 cases), on too few cases to judge" in note.text


def test_stacked_models_with_frequencies_equal_their_expanded_rows():
    table = TABLE.head(200).with_columns(id=ROW, f=ROW % 3 + 1)
    stacked = pl.concat(
        table.select("id", "f", "day", y=y, m=pl.lit(name), said=name)
        for name, y in (("good", pl.col("y")), ("twin", pl.col("y").list.reverse()))
    )
    time = {"column": "day", "every": "quarter"}
    ours = evaluate(stacked, prediction="said", model_column="m", id="id", frequency="f", time=time)
    want = evaluate(table[np.arange(200).repeat(table["f"])], models=["good", "twin"], time=time)
    assert_frame_equal(ours.metrics, want.metrics)
    assert_frame_equal(ours.comparisons, want.comparisons)
    for name in ("stability", "class_comparisons", "classes", "baselines"):
        assert_frame_equal(ours.table(name), want.table(name))


def test_a_broken_subgroup_and_segment_are_found():
    broken = pl.when(pl.col("region") == "west").then(pl.col("good").shift(7, fill_value=[]))
    table = TABLE.with_columns(good=broken.otherwise("good"))
    results = evaluate(table, prediction="good", segments="region", features=["noise", "region"])
    assert [f.group for f in found(results, "weak_segment")] == ["west"]
    [subgroup] = results.table("subgroups").to_dicts()
    assert "west" in subgroup["condition"]
    assert subgroup["value"] == approx(
        table.filter(region="west").select(expr.f1_micro("y", "good")).item()
    )


def test_before_the_outcomes_a_shift_in_the_labels_shows():
    late = pl.when(part="test").then(without("good", "t0")).otherwise("good")
    table = TABLE.with_columns(y=None, good=late)
    split = {"column": "part", "evaluate": "test", "reference": "train"}
    results = evaluate(table, prediction="good", split=split)
    assert results.study.task == "multilabel"
    assert found(results, "drift", "warning")


WIDE = pl.DataFrame(marks("y"), NAMES).hstack(
    pl.DataFrame(0.1 + 0.8 * marks("good"), [f"prob_{name}" for name in NAMES])
)


def test_expressions_take_lists_or_columns():
    want = approx(sk.hamming_loss(marks("y"), marks("good")))
    assert TABLE.select(expr.hamming_loss("y", "good")).item() == want
    twice_as_many = NAMES + list("vwxyz")
    assert 2 * TABLE.select(expr.hamming_loss("y", "good", classes=twice_as_many)).item() == want
    assert WIDE.select(expr.hamming_loss(NAMES, WIDE.columns[5:])).item() == want
    with pytest.raises(pl.exceptions.InvalidOperationError, match="a column for each label"):
        WIDE.select(expr.f1_macro(pl.concat_list(NAMES), pl.concat_list(WIDE.columns[5:])))


@pytest.mark.parametrize(
    "table",
    [
        TABLE.select("region", tags="y", predicted_tags="good"),
        WIDE,
        WIDE.drop(NAMES).with_columns(labels=TABLE["y"]),
    ],
    ids=["lists", "columns", "lists and columns"],
)
def test_init(table, tmp_path):
    table.write_parquet(tmp_path / "d.parquet")
    starter = write_starter(tmp_path / "d.parquet", tmp_path)
    assert starter.question is None
    settings = yaml.safe_load(starter.path.read_bytes()) | {"data": tmp_path / "d.parquet"}
    value = evalreport.metric_table(**settings, metrics=["f1_micro"])["value"][0]
    assert value == approx(sk.f1_score(marks("y"), marks("good"), average="micro"))


def test_invented_labels_do_not_make_the_hamming_loss_pass(tmp_path):
    invented = pl.concat_list("good", pl.format("x{}", ROW % 50))
    diluted = TABLE.with_columns(good=pl.when(ROW < 50).then(invented).otherwise("good"))
    few = TABLE.with_columns(good=pl.when(ROW < 1).then(invented).otherwise("good"))
    checks = [{"metric": "hamming_loss"} | rule for rule in ({"max": 0.5}, {"against": "previous"})]
    settings = {"metrics": ["hamming_loss"], "history": tmp_path, "checks": checks}
    first, second, third = (
        evaluate(frame, prediction="good", **settings).checks for frame in (TABLE, few, diluted)
    )
    assert [run[0].status for run in (first, second, third)] == ["pass", "pass", "inconclusive"]
    assert "55 labels, of which no case has 50" in third[0].note
    assert (second[1].status, "a change to classes" in second[1].note) == ("inconclusive", True)


LABELS = st.lists(st.sampled_from([0, 1, 2, 4999]), unique=True).map(sorted)


@given(st.lists(st.tuples(st.none() | LABELS, LABELS), max_size=6))
def test_marks_and_counts_are_those_of_python_sets(rows):
    lists = pl.DataFrame(rows, dict.fromkeys(["y", "prediction"], pl.List(pl.UInt16)), orient="row")
    found = marked(in_memory(lists)).collect()
    assert found.height == len(rows)
    for y, said, *counts, marks in found.iter_rows():
        if y is None:
            assert [*counts, marks] == [None] * 4
            continue
        kinds = {*y} & {*said}, {*y} - {*said}, {*said} - {*y}
        assert counts == [len(kind) for kind in kinds]
        assert marks == sorted(3 * label + i for i, kind in enumerate(kinds) for label in kind)
