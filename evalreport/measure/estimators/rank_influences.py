"""A small table of the ranking metrics' influences, in which each row looks up its own.

The table has a *level* for each step of the outline, for the scores between two such steps, and for
those below the lowest. Where the outline has every step, the influences are exact.
"""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import numpy as np
import polars as pl

from evalreport.engine import run
from evalreport.engine.divisions import Division, Floats, edges_reached, position_among
from evalreport.engine.ordering import VALUE
from evalreport.engine.sorting import sorted_by_code
from evalreport.measure.estimators.outline import IS_SMOOTH
from evalreport.metrics import ranking
from evalreport.metrics.declare import bind, parameters

Formula = Callable[..., Any]


class InfluenceTable:
    """`totals` are by place, with the effective numbers of `events` and `others` among them.

    Each of the named `fields` is a formula, and a factor for all places or for each.
    """

    def __init__(
        self,
        outline: pl.DataFrame,
        totals: Mapping[str, Floats],
        fields: Mapping[str, tuple[Formula, Floats | float]],
        rows: int,
    ) -> None:
        formulas = list(dict.fromkeys(formula for formula, _ in fields.values()))
        levels = _levels(outline, totals)
        known = {name: totals[name] for name in ("positives", "negatives", "weight_squares")}
        table = levels.lazy().with_columns(
            pl.lit(pl.Series(name, values)).gather("place") for name, values in known.items()
        )
        for stage in _stages(tuple(formulas)):
            table = table.with_columns(**stage)
        found, place = run(table), levels["place"].to_numpy()

        def field(side: str, formula: Formula, factor: Floats | float) -> Floats:
            values = found[f"{side} {formulas.index(formula)}"].to_numpy()
            scaled: Floats = values * (_small_sample(totals[side]) * factor)[place]
            return np.nan_to_num(scaled)

        both = {
            name: np.append(field("others", *own), field("events", *own))
            for name, own in fields.items()
        }
        edges, bins = np.unique(levels["edge"].to_numpy(), return_inverse=True)
        self._bin = edges_reached(pl.Series(edges[1:]))
        self.bins, self._codes = len(edges), 2 * len(edges)
        of_others = place.astype(np.int64) * self._codes + bins
        keys = np.append(of_others, of_others + self.bins)
        order = np.argsort(keys, kind="stable")
        self._keys, self._table = keys[order], pl.DataFrame(both)[order].to_struct()
        self._rows, self._positions = rows, dict[Division, Callable[[pl.Expr], pl.Expr]]()

    def code(self, score: pl.Expr, event: pl.Expr) -> pl.Expr:
        """Rows that share a code share their influences in every group.

        An event's code is that of a non-event with its score, plus `bins`.
        """
        first = pl.when(event).then(pl.lit(self.bins, pl.UInt32)).otherwise(0)
        return self._bin(score) + first

    def look_up(self, division: Division, group: pl.Expr, code: pl.Expr) -> pl.Expr:
        """Each row's influences, as a struct of the table's fields."""
        start, size = division.first * self._codes, division.size * self._codes
        first, last = np.searchsorted(self._keys, [start, start + size]).tolist()
        if division not in self._positions:
            keys = self._keys[first:last] - start
            self._positions[division] = position_among(keys, size, self._rows)
        if division.size > 1:
            code = group.cast(pl.UInt32 if size < 1 << 32 else pl.UInt64) * self._codes + code
        return pl.lit(self._table[first:last]).gather(self._positions[division](code))


def _levels(outline: pl.DataFrame, totals: Mapping[str, Floats]) -> pl.DataFrame:
    """By place and from the lowest up: each level's least score, and `tp` and `fp` from there."""
    scores, places = outline[VALUE].to_numpy(), len(totals["positives"])

    def column(lowest: Floats, at: Floats, between: Floats) -> Floats:
        return np.append(lowest, np.column_stack([at, between]))

    place, smooth = outline["place"].to_numpy(), outline.select(IS_SMOOTH).to_series().to_numpy()
    kept = column(np.ones(places, np.bool_), np.ones(len(place), np.bool_), ~smooth)
    levels = pl.DataFrame(
        {
            "place": column(np.arange(places), place, place),
            "edge": column(
                np.full(places, -np.inf, scores.dtype), scores, np.nextafter(scores, np.inf)
            ),
            "tp": column(totals["positives"], *outline["tp", "tp_above"].to_numpy().T),
            "fp": column(totals["negatives"], *outline["fp", "fp_above"].to_numpy().T),
        }
    )
    return sorted_by_code(levels.filter(kept, pl.col("tp") + pl.col("fp") > 0), "place", places)


@cache
def _stages(formulas: tuple[Formula, ...]) -> list[dict[str, pl.Expr]]:
    """The columns to add to the levels, in turn. The totals are those of the levels themselves."""
    is_top = pl.col("place").ne_missing(pl.col("place").shift(-1))
    above = {
        f"{name}_above": pl.when(is_top).then(0.0).otherwise(pl.col(name).shift(-1))
        for name in ("tp", "fp")
    }
    needed = {name for formula in formulas for name in parameters(formula)}
    totals = {n: t.over_table().over("place") for n, t in ranking.TOTALS.items() if n in needed}
    terms: dict[str, pl.Expr] = {}
    windows: dict[str, pl.Expr] = {}

    def window(how: Callable[[pl.Expr], pl.Expr], term: pl.Expr) -> pl.Expr:
        name = f"window {len(windows)}"
        terms[name], windows[name] = term, how(pl.col(name)).over("place")
        return pl.col(name)

    helpers = {
        "onward": lambda term: window(pl.Expr.cum_sum, term),
        "largest": lambda term: window(pl.Expr.max, term),
    }
    influences = {}
    for i, formula in enumerate(formulas):
        event, other = bind(formula, lambda name: helpers.get(name) or pl.col(name))
        influences[f"events {i}"] = event
        influences[f"others {i}"] = other
    events = {"events": pl.col("tp") - pl.col("tp_above")}
    return [stage for stage in (above, events, totals, terms, windows, influences) if stage]


def _small_sample(count: Floats) -> Floats:
    """DeLong's variance divides each class's squares by one less than its count."""
    return np.sqrt(count / np.where(count > 1, count - 1, 1))
