import polars as pl
import pytest

from tests.making import binary, evaluate


def test_a_cluster_does_not_hide_that_cross_validation_was_repeated():
    once = binary(500).with_row_index("id")
    again = once.with_columns(
        pl.col("fold").shuffle(1) + 5, twin=pl.col("twin") * 0.9 + pl.col("noise") / 10
    )
    frame = pl.concat([once, again]).with_columns(family=pl.col("id") // 2)
    plain, clustered = (
        evaluate(frame, models=["good", "twin"], id="id", fold="fold", **more).table(
            "fold_tests", metric="auc"
        )
        for more in ({}, {"cluster": "family"})
    )
    assert clustered["p_value"][0] == pytest.approx(plain["p_value"][0])
