"""A regression model's errors, gathered into cells and bands."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from evalreport.engine import in_memory
from evalreport.engine.divisions import WHOLE
from evalreport.measure.estimates import estimate
from evalreport.measure.exhibits.request import Request
from evalreport.measure.kernels.cells import add_up
from evalreport.measure.kernels.tally import Ordered
from evalreport.measure.kernels.work import Floats, spans, weights_of
from evalreport.measure.plan import Plan
from evalreport.measure.subjects import Subject
from evalreport.measure.tables.bands import Bands, laid_out
from evalreport.metrics import regression
from evalreport.metrics.declare import bind

CELLS = 48


def exhibits(request: Request) -> Iterator[tuple[str, pl.DataFrame]]:
    rows = request.subject.frame
    yield "bands", _bands(rows, request.level)
    if request.metrics.filter(metric="mape")["value"].count():
        yield "near_zero", _near_zero(rows)
    if not request.featured:
        return
    y, predicted = rows["y"].to_numpy(), rows["prediction"].to_numpy()
    w = weights_of(rows)
    residual = y - predicted
    across, up, off = _edges(predicted), _edges(y), _edges(residual)
    for name, values, edges in (("observed", y, up), ("residual", residual, off)):
        grid = np.zeros(CELLS * CELLS)
        for span in spans(len(y), 1 << 16):
            cell = _cell(predicted[span], across) * CELLS + _cell(values[span], edges)
            grid += np.bincount(cell, None if w is None else w[span], len(grid))
        grid /= grid.sum()
        column, row = np.divmod(np.flatnonzero(grid), CELLS)
        cells = {"x": _middles(across)[column], "y": _middles(edges)[row], "share": grid[grid > 0]}
        yield "densities", pl.DataFrame({"of": name, **cells})
    share = grid.reshape(CELLS, CELLS).sum(axis=0)
    yield "histograms", pl.DataFrame({"of": name, "low": off[:-1], "high": off[1:], "share": share})


def _bands(rows: pl.DataFrame, level: float | None) -> pl.DataFrame:
    """The mean target and prediction of each band, with the interval and test of its bias."""
    ordered = Ordered.of(rows["prediction"].to_numpy(), weights_of(rows))
    bands = Bands.over(ordered)
    plan = Plan(
        regression.REGRESSION, (regression.BIAS, regression.OBSERVED_EXPECTED), per_class=(),
        divisions=(bands.division,), named=frozenset(), k=0, beta=1.0,
        intervals=bool(level), level=level or 0.0,
    )  # fmt: skip
    banded = rows.with_columns(bands.codes(rows["prediction"]))
    [[bias, ratio]] = estimate([Subject("", in_memory(banded))], plan)
    cuts = np.array([0, *np.searchsorted(ordered.scores, bands.edges), rows.height])
    lowest, highest = ordered.scores[cuts[bias.places]], ordered.scores[cuts[bias.places + 1] - 1]
    weight = bias.totals["weight"]
    expected = ratio.totals["expected"] / weight
    found = {"lowest": lowest, "highest": highest}
    found |= {"observed": expected - bias.value, "predicted": expected}
    if bias.p_ideal is not None:
        found |= {"low": expected - bias.high, "high": expected - bias.low, "p_value": bias.p_ideal}
    return laid_out(bias.n, weight, found)


def _edges(values: Floats) -> Floats:
    """An axis that a few outliers do not stretch. It frames a drawing, so a sample will do."""
    sample = values[:: len(values) // 100_000 + 1]
    low, high = np.quantile(sample, [0.002, 0.998] if len(sample) > 500 else [0, 1])
    pad = (high - low) * 0.02 or max(abs(low) * 1e-6, 0.5)
    return np.linspace(low - pad, high + pad, CELLS + 1)


def _cell(values: Floats, edges: Floats) -> np.ndarray:
    position = (values - edges[0]) * (CELLS / (edges[-1] - edges[0]))
    return np.asarray(position.clip(0, CELLS - 1), np.intp)


def _middles(edges: Floats) -> Floats:
    return np.convolve(edges, [0.5, 0.5], "valid")


def _near_zero(rows: pl.DataFrame) -> pl.DataFrame:
    """The part of MAPE that comes from targets below a tenth of the median's size."""
    f = pl.col("f") if "f" in rows.columns else None
    limit = rows.select(regression.median(pl.col("y").abs(), f)).item() / 10
    small = pl.col("y").abs() < limit
    error = bind(regression.TOTALS["relative_error"].term)
    summed = {"all": error, "rest": pl.when(small).then(0).otherwise(error), "weight": ~small}
    terms = {name: (term, "sum") for name, term in summed.items()} | {"small": (small, "count")}
    sums = add_up(rows, [WHOLE], terms)
    with np.errstate(all="ignore"):
        share, without = 1 - sums["rest"] / sums["all"], 100 * sums["rest"] / sums["weight"]
    return pl.DataFrame(
        {"n": sums["small"], "limit": limit, "share": share, "mape_without": without}
    )
