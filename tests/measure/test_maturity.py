import polars as pl

from tests.making import binary, evaluate


def test_labelling_only_a_sample_does_not_make_every_period_immature():
    labelled = (pl.col("noise") < 0.3) & (pl.col("day").dt.month() < 12)
    frame = binary().with_columns(y=pl.when(labelled).then("y"))
    check = {"metric": "auc", "min": 0.99, "by": "day"}
    results = evaluate(frame, score="good", time="day", checks=[check])
    assert results.table("groups", immature=True)["group"].to_list() == ["2025-12"]
    assert results.exit_code == 1
