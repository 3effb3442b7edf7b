"""An expression gives what the report gives."""

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalreport import expr, metric_table
from evalreport.errors import InputError
from evalreport.task import TASKS
from tests.metrics.samples import (
    COSTS,
    NEED_A_HISTORY,
    POWER,
    awkward,
    by_place,
    measure,
    metrics_of,
    overall,
    probabilities,
    quantiles,
    quick,
    sample,
)

NO_EXPRESSION = {"threshold", "calibration_slope", "calibration_intercept", "ici"}


def declared(task):
    overall = [metric for metric in metrics_of(task) if metric in TASKS[task].metrics]
    return [metric.key for metric in overall if metric.key not in NO_EXPRESSION]


def expressions(task, names=None, **options):
    predicted = probabilities("a") if TASKS[task].per_class else "a"
    predicted = quantiles("a") if task == "forecast" else predicted
    options["costs"] = COSTS
    options["power"] = POWER
    return [getattr(expr, key)("y", predicted, **options) for key in names or declared(task)]


def defined(values):
    return {place: value for place, value in values.items() if value is not None}


def assert_equals_report(task, table, weight, lazy, **options):
    columns = expressions(task, weight=weight, **options)
    frame = table.lazy() if lazy else table
    whole, groups = frame.select(columns), frame.group_by("g").agg(columns)
    found = {
        (None if "g" not in row else str(row["g"]), None, key): row[key]
        for part in (whole, groups)
        for row in part.lazy().collect().to_dicts()
        for key in declared(task)
    }
    settings = {"segments": ["g"], "metrics": declared(task), "intervals": False}
    report = measure(task, table, weight=weight, **settings, **options)
    assert defined(found) == pytest.approx(defined(by_place(report)), rel=1e-9, abs=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize(("weight", "lazy"), [(None, True), ("w", False)])
def test_rows_with_a_null_a_nan_or_no_weight_are_left_out(task, weight, lazy):
    row, output = pl.int_range(pl.len()), "^a\\d?$"
    table = sample(task, ties=True).with_columns(
        pl.when(row % 11 > 0).then("y"),
        pl.when(row % 7 > 0).then(pl.col(output)).when(row % 2 > 0).then(float("nan")).name.keep(),
        pl.col("w") * (row % 5 > 0),
    )
    assert_equals_report(task, table, weight, lazy)


@pytest.mark.slow
@pytest.mark.parametrize("task", TASKS)
@quick(2)
@given(data=st.data())
def test_awkward_groups(task, data):
    assert_equals_report(task, data.draw(awkward(task)), None, lazy=False)


@pytest.mark.parametrize("kind", [pl.String, pl.Categorical])
def test_text_labels_and_a_threshold(kind):
    labels = pl.when("y").then(pl.lit("bad")).otherwise(pl.lit("good")).cast(kind)
    table = sample("binary").with_columns(y=labels)
    assert_equals_report("binary", table, None, lazy=False, event="bad", threshold=0.3)


@pytest.mark.parametrize("labels", [[0, 1, 2, 3], ["ant", "bee", "cat", "dog"]])
def test_predicted_classes(labels):
    table = sample("multiclass").with_columns(top=pl.concat_list("^a\\d$").list.arg_max())
    table = table.with_columns(pl.col("y", "top").replace_strict(dict(enumerate(labels))))
    want = overall(metric_table(table, task="multiclass", target="y", prediction="top", weight="w"))
    found = table.select(getattr(expr, key)("y", "top", weight="w") for key in want)
    assert found.row(0, named=True) == pytest.approx(want)


@pytest.mark.parametrize("labels", [[False, True], [0, 1], [-1, 1], ["no", "yes"]])
def test_predicted_events(labels):
    table = sample("binary").with_columns(pl.col("a") >= 0.5)
    table = table.with_columns(pl.col("y", "a").replace_strict({False: labels[0], True: labels[1]}))
    want = overall(metric_table(table, target="y", prediction="a"))
    del want["threshold"]
    found = table.select(expressions("binary", want)).row(0, named=True)
    assert found == pytest.approx(want)


def test_a_ranking_score_has_no_probability_metrics():
    table = sample("binary")
    columns = expressions("binary", ["auc", "brier", "ece", "f1"])
    auc, *rest = table.with_columns(pl.col("a") * 100 - 20).select(columns).row(0)
    assert (auc, rest) == (pytest.approx(table.select(columns)["auc"][0]), [None] * 3)


@pytest.mark.slow
@pytest.mark.parametrize("task", TASKS)
def test_no_usable_rows_give_null(task):
    table = sample(task).with_columns(w=0.0)
    rates = [m.key for m in TASKS[task].metrics if m.key in declared(task) and m.unit != "count"]
    assert set(table.select(expressions(task, rates, weight="w")).row(0)) == {None}


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (expr.auc("g", "a"), "pass event="),
        (expr.auc("y", "a", weight=-pl.col("w")), "a weight is negative"),
        (expr.rase("g", {0: "a", 1: "b"}), "a target has no probability"),
    ],
)
def test_bad_values_raise(column, message):
    with pytest.raises(pl.exceptions.InvalidOperationError, match=message):
        sample("binary").select(column)


def test_a_metric_of_another_task_says_what_it_needs():
    with pytest.raises((InputError, pl.exceptions.ComputeError), match="mapping of probabilities"):
        sample("binary").select(expr.auc_ovr_macro("y", "a"))


def test_names():
    keys = {key for task in TASKS for key in declared(task)}
    assert set(dir(expr)) == keys | NEED_A_HISTORY | {"recall"}
    with pytest.raises(AttributeError, match="did you mean `rmse`"):
        _ = expr.rmsee
