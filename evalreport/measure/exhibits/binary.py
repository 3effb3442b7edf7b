"""Curves, score distributions, bands and the parts of the Brier score of a binary model."""

from collections.abc import Iterator
from math import inf

import numpy as np
import polars as pl

from evalreport.measure.exhibits.request import Request, thinned
from evalreport.measure.kernels.tally import Tally
from evalreport.measure.kernels.work import by_span, run, run_starts
from evalreport.measure.scale import Scale
from evalreport.measure.tables.bands import Bands, band_table
from evalreport.metrics import binary

_SHARES = np.concatenate([np.linspace(0, 1, 61), 1 - np.geomspace(1e-4, 0.05, 14)])
_HISTOGRAM_BINS = 40


def exhibits(request: Request) -> Iterator[tuple[str, pl.DataFrame]]:
    subject = request.subject
    if not subject.has("score"):
        return
    scale = subject.scale
    tally = Tally.of(subject.frame, scale.risk)
    yield "bands", _bands(subject.frame, tally, scale, request.level)
    if not (tally.positives and tally.negatives):
        return
    yield "curves", curve(tally)
    low, high = _drawn_range(tally, scale)
    yield "sweep", _sweep(tally, np.linspace(low, high, 101), subject.cut.value, scale)
    if request.featured:
        yield "histograms", _histograms(tally, np.linspace(low, high, _HISTOGRAM_BINS + 1), scale)
    brier = request.metrics.filter(pl.col("metric").is_in(["brier", "rase"])).drop_nulls("value")
    if brier.height:
        value = brier["value"][0] ** (2 if brier["metric"][0] == "rase" else 1)
        yield "brier_parts", _brier_parts(tally, value)


def _bands(rows: pl.DataFrame, tally: Tally, scale: Scale, level: float | None) -> pl.DataFrame:
    """From the riskiest band down, with each one's scores in the user's units."""
    if not scale.is_negated:
        risk = rows[scale.risk]
        return band_table(rows, rows["y"], risk, scale.has_probability, level, Bands.over(tally))
    if scale.has_probability:
        bands = band_table(rows, rows["y"], rows["p"], True, level)
        return bands.with_columns(
            lowest=(1 - pl.col("highest")).round(15), highest=(1 - pl.col("lowest")).round(15)
        )
    bands = band_table(rows, rows["y"], rows["score"], False, level, Bands.over(tally))
    return bands.with_columns(lowest=0 - pl.col("highest"), highest=0 - pl.col("lowest"))


def _drawn_range(tally: Tally, scale: Scale) -> tuple[float, float]:
    """The risks that the figures span: all but outliers, and a probability's from its start."""
    ends = np.concatenate(
        [side.quantiles(np.array([0.002, 0.998])) for side in (tally.events, tally.others)]
    )
    low, high = float(ends.min()), float(ends.max())
    if scale.has_probability:
        low = scale.flipped(scale.at_probability(0.0))
        if high > low + 0.7:
            high = low + 1
    return low, high if high > low else low + 1


def curve(tally: Tally) -> pl.DataFrame:
    """Points of the ROC and precision-recall curves, from the highest threshold down."""
    thresholds = np.concatenate([side.quantiles(_SHARES) for side in (tally.events, tally.others)])
    points = tally.at(np.unique(thresholds)[::-1]).select(
        sensitivity=binary.SENSITIVITY.expression(),
        false_alarms=1 - binary.SPECIFICITY.expression(),
        precision=binary.PRECISION.expression(),
    )
    return thinned(run(points))


def _sweep(tally: Tally, grid: np.ndarray, cut: float | None, scale: Scale) -> pl.DataFrame:
    """The decision metrics by rising threshold, from a grid of risks and the threshold in use."""
    in_use = [] if cut is None or cut == inf else [cut]
    thresholds = np.unique(np.append(scale.flipped(grid), in_use))
    shown = (binary.SENSITIVITY, binary.SPECIFICITY, binary.PRECISION, binary.F1)
    columns = {metric.key: metric.expression() for metric in shown}
    if scale.has_probability and not scale.is_negated:
        odds = pl.col("threshold") / (1 - pl.col("threshold"))
        columns["net_benefit"] = (pl.col("tp") - pl.col("fp") * odds) / tally.weight
        columns["treat_all"] = (tally.positives - tally.negatives * odds) / tally.weight
    counts = tally.at(scale.flipped(thresholds))
    return thinned(run(counts.select(**columns))).with_columns(threshold=thresholds)


def _histograms(tally: Tally, edges: np.ndarray, scale: Scale) -> pl.DataFrame:
    """Each class's share in each bin. The end bins take in what lies beyond them."""
    reach = np.concatenate([[-inf], edges[1:-1], [inf]])
    ends = np.sort(scale.flipped(edges))
    parts = []
    for name, side in (("events", tally.events), ("non-events", tally.others)):
        above = side.reaching(reach)
        share = np.round(-np.diff(above) / above[0], 6) + 0.0
        if scale.is_negated:
            share = share[::-1]
        parts.append(pl.DataFrame({"of": name, "low": ends[:-1], "high": ends[1:], "share": share}))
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
