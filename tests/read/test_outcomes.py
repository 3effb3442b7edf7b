"""Outcomes in a table of their own, frequencies, exposures and repeats."""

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


def test_groups_times_models_has_a_limit():
    frame = pl.select(g=pl.int_range(40_000), y=pl.int_range(40_000) % 2, p=0.5)
    with pytest.raises(InputError, match="40,000 groups times 4 models is over the limit"):
        evaluate(frame, models=dict.fromkeys("abcd", "p"), segments="g")
