"""Search a series of periods for those that differ from the others."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from evalreport.engine.divisions import Ints
from evalreport.measure.inference.pooling import GroupTotals
from evalreport.results.tables import MIN_ROWS

_EVERY_RUN = 60
"""With more periods than this, the only runs tried are single periods and those to the end."""
_MOST_RUNS = 3
_WORTH_KEEPING = 0.05

IS_LARGE = (pl.col("n") >= MIN_ROWS) & (pl.col("rest_n") >= MIN_ROWS)


def changes(series: GroupTotals, level: float) -> Iterator[pl.DataFrame]:
    """The periods that differ most from the others, then those of the rest, and so on.

    Each find has a row for each of its periods, and a p that allows for the search. Periods that
    follow each other in the whole series share a `stretch`.
    """
    left = np.arange(len(series))
    for number in range(_MOST_RUNS):
        found = _clearest(series.take(left), level) if len(left) > 1 else None
        if found is None:
            return
        contrast, chosen = found
        odd, left = left[chosen], np.delete(left, chosen)
        stretch = np.cumsum(np.diff(odd, prepend=odd[0]) > 1)
        periods = pl.DataFrame({"place": series.places[odd], "stretch": stretch})
        yield contrast.with_columns(run=number).join(periods, how="cross").sort("place")


def _clearest(series: GroupTotals, level: float) -> tuple[pl.DataFrame, Ints] | None:
    """The contrast of the periods that differ most, in a row or scattered, and their positions."""
    size, each = len(series), np.arange(len(series))
    alone = series.contrasts(each, each + 1, level)["z"].fill_null(0).to_numpy()
    order = np.argsort(alone, kind="stable")
    tried = pl.concat([_in_a_row(series, level), _scattered(series, order, level)])

    length, worse = pl.col("stop") - pl.col("start"), _worse(series)
    in_a_row, holds_last = pl.col("in_a_row"), pl.col("holds_last")
    # The odd periods are the fewer. Or they are worse, to the end or against a fair part.
    fewer = (2 * length < size) | ((2 * length == size) & (holds_last | worse))
    fair_rest = size - length >= max(size / 4, 2)
    tried = tried.filter(IS_LARGE, fewer | (((in_a_row & holds_last) | fair_rest) & worse))
    tried = tried.with_columns(pl.col("p_value") * pl.col("ways") * tried.height)
    tried = tried.filter(pl.col("p_value") < _WORTH_KEEPING)
    if tried.is_empty():
        return None
    # Some periods and their complement are equally clear, and the worse ones are the news.
    clarity = (pl.col("z") ** 2 / 2 - pl.col("ways").log()).round_sig_figs(9)
    best = tried.sort(clarity, worse, descending=True, maintain_order=True).head(1)
    positions = each if best["in_a_row"][0] else order
    return best, np.sort(positions[best["start"][0] : best["stop"][0]])


def _in_a_row(series: GroupTotals, level: float) -> pl.DataFrame:
    starts, stops = _runs(len(series))
    return series.contrasts(starts, stops, level).with_columns(
        start=starts, stop=stops, in_a_row=True, holds_last=stops == len(series), ways=1.0
    )


def _scattered(series: GroupTotals, order: Ints, level: float) -> pl.DataFrame:
    """The lowest few periods and the highest few, each the pick of all the `ways` to take so many.

    Their variance is that of periods in a row, which is the most that dependence can make it.
    """
    from scipy.special import comb

    size, last = len(series), order.argmax()
    cuts = np.arange(2, size - 1)
    starts, stops = np.append(np.zeros_like(cuts), cuts), np.append(cuts, np.full_like(cuts, size))
    rows = series.take(order).contrasts(starts, stops, level)
    return rows.with_columns(
        start=starts,
        stop=stops,
        in_a_row=False,
        holds_last=(starts <= last) & (last < stops),
        ways=comb(size, stops - starts),
    )


def _runs(size: int) -> tuple[Ints, Ints]:
    if size <= _EVERY_RUN:
        starts, stops = np.triu_indices(size + 1, 1)
        return starts, stops
    each = np.arange(size)
    return np.append(each, each[1:-1]), np.append(each + 1, np.full(size - 2, size))


def _worse(series: GroupTotals) -> pl.Expr:
    metric, value, rest = series.metric, pl.col("value"), pl.col("rest")
    if metric.ideal is not None:
        return (value - metric.ideal).abs() > (rest - metric.ideal).abs()
    if metric.better is None:
        return pl.repeat(False, pl.len())
    return value < rest if metric.better == "higher" else value > rest
