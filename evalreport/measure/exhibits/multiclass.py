"""The confusion matrix, the curves of each class and top-label calibration."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from evalreport.measure.estimators.calibration import old_forecast
from evalreport.measure.exhibits.binary import curve
from evalreport.measure.exhibits.request import Request
from evalreport.measure.kernels.tally import Tally
from evalreport.measure.kernels.work import columns_of, frequencies_of, weights_of
from evalreport.measure.tables.bands import band_table

MATRIX_CLASSES = 15
CURVE_CLASSES = 10
CONFUSIONS = 20


def exhibits(request: Request) -> Iterator[tuple[str, pl.DataFrame]]:
    rows = request.subject.frame
    yield "confusion", _confusion(rows, request.classes)
    sizes = {
        name: np.bincount(rows[column].to_numpy(), frequencies_of(rows), len(request.classes))
        for name, column in (("n", "y"), ("predicted", "prediction"))
    }
    yield "classes", pl.DataFrame({"class": request.classes, **sizes})
    if not request.subject.has("probability"):
        return
    yield "bands", band_table(rows, *old_forecast(rows), True, request.level)
    if not request.featured:
        return
    lowest = request.metrics.filter(metric="auc").drop_nulls("value")
    names = lowest.sort("value", maintain_order=True)["class"].head(CURVE_CLASSES)
    for j in sorted(map(request.classes.index, names)):
        one = columns_of(rows, ["w"], y=rows["y"] == j, score=rows[f"p{j}"])
        yield "curves", curve(Tally.of(one)).with_columns(pl.lit(request.classes[j]).alias("class"))


def _confusion(rows: pl.DataFrame, classes: tuple[str, ...]) -> pl.DataFrame:
    """The cells among the classes with the most errors, and the commonest errors besides."""
    k = len(classes)
    w = weights_of(rows)
    cell = rows["y"].to_numpy().astype(np.int64) * k + rows["prediction"].to_numpy()
    counts = np.bincount(cell, w, k * k).reshape(k, k)
    totals = counts.sum(axis=1)
    missed = totals - counts.diagonal()
    drawn = np.zeros(k, np.bool_)
    drawn[np.argsort(-missed, kind="stable")[:MATRIX_CLASSES]] = True
    observed, predicted = np.nonzero((counts > 0) | np.outer(drawn, drawn))
    names = pl.Series(classes)
    table = pl.DataFrame(
        {
            "observed": names.gather(observed),
            "predicted": names.gather(predicted),
            "count": counts[observed, predicted].astype(np.float64),
            "total": totals[observed],
            "drawn": drawn[observed] & drawn[predicted],
        }
    )
    errors = pl.when(pl.col("observed") != pl.col("predicted")).then("count")
    return table.with_columns(share=pl.col("count") / pl.col("total")).filter(
        pl.col("drawn") | (errors.rank("ordinal", descending=True) <= CONFUSIONS)
    )
