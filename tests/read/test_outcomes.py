"""Outcomes in a table of their own, frequencies, exposures and repeats."""

import datetime as dt

import polars as pl
import pytest
from sklearn.metrics import mean_poisson_deviance, roc_auc_score

from evalreport import InputError
from tests.making import binary, evaluate

FRAME = binary(600).with_row_index("id")


@pytest.fixture
def outcomes(tmp_path):
    def saved(frame):
        frame.write_csv(tmp_path / "outcomes.csv")
        return {"outcomes": tmp_path / "outcomes.csv", "id": "id"}

    return saved


def test_outcomes_are_joined_and_a_row_without_one_awaits_it(outcomes, tmp_path):
    known = FRAME.filter(pl.col("day").dt.month() < 12)
    stacked = FRAME.unpivot(["good", "twin"], index=["id", "day", "region"])
    results = evaluate(
        stacked, score="value", model_column="variable", time="day", segments="region",
        **outcomes(known.select("id", "y").reverse()),
    )  # fmt: skip
    auc = roc_auc_score(known["y"], known["twin"])
    assert results.overall("twin", "auc")["value"] == pytest.approx(auc)
    assert set(results.table("groups", immature=True)["group"]) == {"2025-12"}
    assert str(tmp_path) not in str(results.audit)


def test_where_can_leave_out_a_placeholder_among_the_outcomes(outcomes):
    marked = FRAME.select("id", y=pl.when(pl.col("id") < 100).then(-100).otherwise("y"))
    results = evaluate(FRAME.drop("y"), score="good", where="y >= 0", **outcomes(marked))
    assert results.rows.excluded == {"outside `where`": 100}


def test_an_id_with_two_outcomes_is_refused(outcomes):
    with pytest.raises(InputError, match="is also at"):
        evaluate(FRAME.drop("y"), score="good", **outcomes(FRAME.select(pl.col("id") // 2, "y")))


def test_ids_that_lost_their_leading_zeros_stop_the_join(outcomes):
    padded = FRAME.select(pl.col("id").cast(pl.String).str.zfill(3), "y")
    with pytest.raises(InputError, match=r"`0` in .* and `000` in outcomes.csv, and 100 rows"):
        evaluate(
            FRAME.select(pl.col("id").cast(pl.String), "good"), score="good", **outcomes(padded)
        )


def test_exposure_is_the_rate_weighted_by_it():
    frame = pl.DataFrame(
        {
            "y": [0, 1, 0, 2, 0, 0],
            "years": [0.5, 1, 0.25, 2, 1, 0],
            "p": [0.2, 0.4, 0.1, 0.8, 0.3, 1],
        }
    )
    results, rows = evaluate(frame, prediction="p", exposure="years"), frame.head(5)
    deviance = mean_poisson_deviance(
        rows["y"] / rows["years"], rows["p"], sample_weight=rows["years"]
    )
    assert results.overall("p", "poisson_deviance")["value"] == pytest.approx(deviance)
    assert results.rows.excluded == {"exposure 0": 1}


def test_a_frequency_counts_in_the_sizes_and_in_the_share_scored():
    cells = pl.DataFrame({"y": [0, 1, 0, 1], "p": [0.1, 0.9, None, 0.8], "n": [500, 300, 150, 50]})
    results = evaluate(cells, score="p", frequency="n")
    assert results.table("groups").select("n", "events", "cases").row(0) == (850, 350, 1000)
    assert results.overall("p", "scored_share")["value"] == 0.85
    with pytest.raises(InputError, match="whole number"):
        evaluate(cells.with_columns(pl.col("n") / 7), score="p", frequency="n")


@pytest.mark.parametrize("ids", [{}, {"id": "id"}])
def test_repeats_add_no_cases_and_number_their_own_folds(ids):
    frame = pl.concat(FRAME.with_columns(pl.col("fold").shuffle(i), seed=i) for i in range(3))
    check = {"metric": "auc", "min": 0.5, "min_rows": 601}
    results = evaluate(frame, score="good", fold="fold", repeat="seed", checks=[check], **ids)
    assert results.table("groups", by="fold").height == 15
    assert results.exit_code == 3
    once = evaluate(FRAME, score="good").overall("good", "auc")["se"]
    assert results.overall("good", "auc")["se"] == pytest.approx(once, rel=0.01)


def test_groups_times_models_has_a_limit(partitioned):
    partitioned(25_000)
    frame = pl.select(g=pl.int_range(40_000), y=pl.int_range(40_000) % 2, p=0.5)
    with pytest.raises(InputError, match="40,000 groups times 4 models is over the limit"):
        evaluate(frame, models=dict.fromkeys("abcd", "p"), segments="g")


@pytest.mark.parametrize(
    ("where", "used", "awaited"),
    [
        ("y <> -100 and g = 'a'", [0], 1),
        ("y is not null and y >= 0 and g <> 'a'", [3], 1),
        ("not (y = -100 or g = 'b')", [0], 1),
        ("cast(y as text) not like '-%' and g is null", [6], 1),
        ("y between 0 and 1 and g in ('a', 'b')", [0, 3], 2),
        ("(y = 1 and g = 'a') or (y = 0 and g is null)", [0, 6], 2),
        ("y = 1 or y = 0", [0, 3, 6], 3),
    ],
)
def test_a_row_awaits_its_outcome_if_the_rest_of_where_holds(read, values, where, used, awaited):
    data = pl.DataFrame({"id": range(9), "g": [*"aaabbb", None, None, None]})
    actual = pl.DataFrame({"id": [0, 1, 3, 4, 6, 7], "y": [1, -100, 0, -100, 0, -100]})
    cases = read(data.with_columns(s=pl.col("id") / 16), outcomes=actual, id="id", where=where)
    assert values(cases)["score"] == [i / 16 for i in used]
    assert cases.excluded["no target"] == awaited


def test_only_the_rows_that_are_kept_need_an_id(read, fault):
    data = pl.DataFrame({"id": [1, None], "s": 0.5, "g": ["a", "b"]})
    keys = {"outcomes": pl.DataFrame({"id": [1], "y": 1}), "id": "id"}
    assert read(data, where="y >= 0 and g = 'a'", **keys).used == 1
    assert "row 2: `id` is empty" in fault(data, **keys)


HOURS = pl.Series([dt.datetime(2025, 1, 1, hour) for hour in range(3)])
ZONED = HOURS.dt.replace_time_zone("UTC")
NANOS = HOURS.dt.cast_time_unit("ns") + pl.Series([999]).cast(pl.Duration("ns"))
DAYS = pl.Series([dt.date(2025, 1, day) for day in (1, 2, 13)])


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (HOURS.dt.to_string("%F %T"), HOURS),
        (HOURS.dt.to_string("%F %T"), HOURS.dt.to_string("%FT%T%.6f")),
        (HOURS.dt.cast_time_unit("ns"), HOURS),
        (HOURS.dt.cast_time_unit("ms"), HOURS),
        (NANOS.dt.to_string("%F %T%.9f"), NANOS),
        (ZONED.dt.convert_time_zone("Asia/Tokyo"), ZONED),
        (ZONED.dt.convert_time_zone("America/Lima").dt.to_string("%F %T%:z"), ZONED),
        (DAYS, DAYS.cast(pl.Datetime("ns"))),
        (DAYS.dt.to_string("%d/%m/%Y"), DAYS),
        (DAYS.dt.to_string("%F"), DAYS.dt.to_string("%F 00:00:00")),
    ],
)
def test_times_are_joined_by_their_value(read, values, ours, theirs):
    for left, right in ((ours, theirs), (theirs, ours)):
        data = pl.DataFrame({"t": left, "s": [1.5, 2.5, 3.5]})
        other = pl.DataFrame({"t": right, "y": [1.25, 2.25, 3.25]}).reverse()
        expected = {"y": [1.25, 2.25, 3.25], "prediction": [1.5, 2.5, 3.5]}
        assert values(read(data, outcomes=other, id="t", prediction="s")) == expected
        own = {"m": {"data": data, "prediction": "s"}}
        assert values(read(other.reverse(), id="t", models=own)) == expected


def test_times_with_a_zone_are_not_joined_to_times_without(fault):
    data, actual = pl.DataFrame({"t": HOURS, "s": 0.5}), pl.DataFrame({"t": ZONED, "y": 1})
    message = fault(data, outcomes=actual, id="t")
    assert "a time zone in the outcomes frame and none in the data frame" in message
