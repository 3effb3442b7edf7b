"""Curves, score distributions, bands and the parts of the Brier score of a binary model."""

from collections.abc import Iterator
from math import inf

import numpy as np
import polars as pl

from evalreport.measure.bands import Bands, band_table
from evalreport.measure.exhibits.request import Request, thinned
from evalreport.measure.tally import Tally
from evalreport.measure.work import by_span, run, run_starts
from evalreport.metrics import binary

_SHARES = np.concatenate([np.linspace(0, 1, 61), 1 - np.geomspace(1e-4, 0.05, 14)])
_HISTOGRAM_BINS = 40


def exhibits(request: Request) -> Iterator[tuple[str, pl.DataFrame]]:
    subject = request.subject
    if not subject.has("score"):
        return
    rows, is_probability = subject.rows, subject.has("probability")
    tally = Tally.of(rows)
    bands = Bands.over(tally)
    yield "bands", band_table(rows, rows["y"], rows["score"], is_probability, request.level, bands)
    if not (tally.positives and tally.negatives):
        return
    yield "curves", curve(tally)
    ends = np.concatenate(
        [s.quantiles(np.array([0.002, 0.998])) for s in (tally.events, tally.others)]
    )
    low, high = (0.0 if is_probability else float(ends.min())), float(ends.max())
    if is_probability and high > 0.7:
        high = 1.0
    high = high if high > low else low + 1
    yield "sweep", _sweep(tally, np.linspace(low, high, 101), subject.cut.value, is_probability)
    if request.featured:
        yield "histograms", _histograms(tally, np.linspace(low, high, _HISTOGRAM_BINS + 1))
    brier = request.metrics.filter(pl.col("metric").is_in(["brier", "rase"])).drop_nulls("value")
    if brier.height:
        value = brier["value"][0] ** (2 if brier["metric"][0] == "rase" else 1)
        yield "brier_parts", _brier_parts(tally, value)


def curve(tally: Tally) -> pl.DataFrame:
    """Points of the ROC and precision-recall curves, from the highest threshold down."""
    thresholds = np.concatenate([side.quantiles(_SHARES) for side in (tally.events, tally.others)])
    points = tally.at(np.unique(thresholds)[::-1]).select(
        sensitivity=binary.SENSITIVITY.expression(),
        false_alarms=1 - binary.SPECIFICITY.expression(),
        precision=binary.PRECISION.expression(),
    )
    return thinned(run(points))


def _sweep(tally: Tally, grid: np.ndarray, cut: float | None, is_probability: bool) -> pl.DataFrame:
    grid = np.unique(np.append(grid, [] if cut is None or cut == inf else [cut]))
    shown = (binary.SENSITIVITY, binary.SPECIFICITY, binary.PRECISION, binary.F1)
    columns = {metric.key: metric.expression() for metric in shown}
    if is_probability:
        odds = pl.col("threshold") / (1 - pl.col("threshold"))
        columns["net_benefit"] = (pl.col("tp") - pl.col("fp") * odds) / tally.weight
        columns["treat_all"] = (tally.positives - tally.negatives * odds) / tally.weight
    return thinned(run(tally.at(grid).select(**columns))).with_columns(threshold=grid)


def _histograms(tally: Tally, edges: np.ndarray) -> pl.DataFrame:
    """Each class's share in each bin. The end bins take in what lies beyond them."""
    reach = np.concatenate([[-inf], edges[1:-1], [inf]])
    parts = []
    for name, side in (("events", tally.events), ("non-events", tally.others)):
        above = side.reaching(reach)
        share = np.round(-np.diff(above) / above[0], 6) + 0.0
        parts.append(
            pl.DataFrame({"of": name, "low": edges[:-1], "high": edges[1:], "share": share})
        )
    return pl.concat(parts)


def _brier_parts(tally: Tally, brier: float) -> pl.DataFrame:
    """Brier = miscalibration - discrimination + uncertainty, against the isotonic recalibration.

    The recalibration pools neighbouring scores until their event rates rise, so it needs no bins.
    """
    starts = np.append(run_starts(tally.events.scores), len(tally.events.scores))

    def pooled(span: slice) -> np.ndarray:
        """Non-events always end up in one pool with the events at or just below their score."""
        edges = starts[span.start : span.stop + 1]
        scores = tally.events.scores
        levels = np.where(edges < len(scores), scores.take(edges, mode="clip"), inf)
        events = -np.diff(tally.events.weight_from(edges))
        return _pool(events, events - np.diff(tally.others.reaching(levels)))

    events, weight = _pool(*np.hstack(by_span(len(starts) - 1, pooled)))
    recalibrated = (events * (1 - events / weight)).sum() / tally.weight
    uncertainty = tally.positives * tally.negatives / tally.weight**2
    return pl.DataFrame(
        {
            "miscalibration": [max(brier - recalibrated, 0.0)],
            "discrimination": [max(uncertainty - recalibrated, 0.0)],
            "uncertainty": [uncertainty],
        }
    )


def _pool(events: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Merge neighbours until their event rates rise. Any part may be pooled before the whole."""
    events, weight = events[weight > 0], weight[weight > 0]
    while (falls := np.diff(events / weight) <= 0).any():
        pools = np.flatnonzero(np.concatenate([[True], ~falls]))
        events, weight = np.add.reduceat(events, pools), np.add.reduceat(weight, pools)
    return np.array([events, weight])
