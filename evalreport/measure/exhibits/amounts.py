"""The errors in an amount, gathered into cells and bands."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from evalreport.engine import Rows
from evalreport.engine.divisions import WHOLE, Division, Floats
from evalreport.engine.ordering import VALUE, Ordering
from evalreport.engine.totals import Sums, add_up, weights_in
from evalreport.measure.estimates import estimate
from evalreport.measure.exhibits.request import Request
from evalreport.measure.plan import Plan
from evalreport.measure.subjects import Subject
from evalreport.measure.tables.bands import EXTREMES, in_bands, laid_out
from evalreport.metrics import regression
from evalreport.metrics.declare import bind

CELLS = 48
_SAMPLE = 100_000


def exhibits(request: Request) -> Iterator[tuple[str, pl.DataFrame]]:
    rows = request.subject.rows
    yield "bands", _bands(rows, request.plan)
    if request.metrics.filter(metric="mape")["value"].count():
        yield "near_zero", _near_zero(rows)
    if request.featured:
        yield from _densities(rows)


def _densities(rows: Rows) -> Iterator[tuple[str, pl.DataFrame]]:
    """The target and the residual against the prediction, and the residual's histogram."""
    y, predicted = pl.col("y"), pl.col("prediction")
    drawn = {"predicted": predicted, "observed": y, "residual": y - predicted}
    sample = rows.select("y", "prediction").thinned(_SAMPLE).select(**drawn)
    edges = {name: _edges(sample[name].to_numpy()) for name in drawn}
    coded = rows.only(["w"], **{name: _cell(drawn[name], edges[name]) for name in drawn})
    across, *ups = (Division(name, CELLS) for name in edges)
    weights = weights_in(coded, *ups, within=across)
    for name, own in zip(("observed", "residual"), np.vsplit(weights, 2), strict=True):
        grid = own.T / own.sum()
        column, row = np.nonzero(grid)
        cells = {"x": _middles(edges["predicted"])[column], "y": _middles(edges[name])[row]}
        yield "densities", pl.DataFrame({"of": name, **cells, "share": grid[column, row]})
    off = edges["residual"]
    bars = {"low": off[:-1], "high": off[1:], "share": grid.sum(axis=0)}
    yield "histograms", pl.DataFrame({"of": "residual", **bars})


def _bands(rows: Rows, plan: Plan) -> pl.DataFrame:
    """The mean target and prediction of each band, with the interval and test of its bias."""
    banded, bands = in_bands(rows, "prediction", Ordering.of(rows, "prediction", ["y"]))
    in_each = plan.only("bias", "observed_expected", divisions=(bands,))
    [[bias, ratio]] = estimate([Subject("", banded.with_columns(prediction=VALUE))], in_each)
    ends = add_up(banded, [bands], Sums(EXTREMES))
    expected = ratio.totals["expected"] / bias.weight
    columns = {
        "lowest": -ends["minus_lowest"][bias.places],
        "highest": ends["highest"][bias.places],
        "observed": expected - bias.value,
        "predicted": expected,
        "low": expected - bias.high,
        "high": expected - bias.low,
        "p_value": bias.p_ideal,
    }
    return laid_out(bias.n, bias.weight, columns)


def _edges(sample: Floats) -> Floats:
    """An axis that a few outliers do not stretch. It frames a drawing, so a sample will do."""
    low, high = np.quantile(sample, [0.002, 0.998] if len(sample) > 500 else [0, 1])
    pad = (high - low) * 0.02 or max(abs(low) * 1e-6, 0.5)
    return np.linspace(low - pad, high + pad, CELLS + 1)


def _cell(values: pl.Expr, edges: Floats) -> pl.Expr:
    position: pl.Expr = (values - edges[0]) * (CELLS / (edges[-1] - edges[0]))
    return position.clip(0, CELLS - 1).cast(pl.UInt32, wrap_numerical=True)


def _middles(edges: Floats) -> Floats:
    return np.convolve(edges, [0.5, 0.5], "valid")


def _near_zero(rows: Rows) -> pl.DataFrame:
    """The part of MAPE that comes from targets below a tenth of the median's size."""
    cases = rows.select("y", w="f") if "f" in rows else rows.select("y")
    limit = Ordering.of(cases, pl.col("y").abs()).median() / 10
    small = pl.col("y").abs() < limit
    error = bind(regression.TOTALS["relative_error"].term)
    summed = {"all": error, "rest": pl.when(small).then(0).otherwise(error), "weight": ~small}
    terms = {name: (term, "sum") for name, term in summed.items()} | {"small": (small, "count")}
    sums = add_up(rows, [WHOLE], Sums(terms))
    with np.errstate(all="ignore"):
        share, without = 1 - sums["rest"] / sums["all"], 100 * sums["rest"] / sums["weight"]
    return pl.DataFrame(
        {"n": sums["small"], "limit": limit, "share": share, "mape_without": without}
    )
