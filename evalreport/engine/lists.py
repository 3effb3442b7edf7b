"""Columns of lists, worked on as all their items at once. Polars' ways go list by list."""

from collections.abc import Callable

import polars as pl


def each_item(lists: pl.Series, convert: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """With items of UInt16."""
    return lists.list.eval(pl.element().map_batches(convert, pl.UInt16, is_elementwise=True))


def cut_into_lists(items: pl.Series, edges: pl.Series, given: pl.Series) -> pl.Series:
    """For each row that is `given`, the items from its edge up to the next."""
    rows = pl.DataFrame({"first": edges[:-1], "end": edges[1:], "given": given})
    places = pl.int_ranges(pl.when("given").then("first"), "end", dtype=pl.UInt32)
    return each_item(rows.select(places).to_series(), items.cast(pl.UInt16).gather)
