"""Partitioned results against plain Polars and NumPy on the whole table."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from evalreport.engine import LocalEngine, in_memory
from evalreport.engine.divisions import WHOLE, Division, cell_of, edges_reached
from evalreport.engine.ordering import Ordering
from evalreport.engine.sorting import sorted_by_code, sorted_by_value
from evalreport.engine.totals import Sums, add_up
from evalreport.metrics.ordered import MEDIAN
from evalreport.read.label_lists import _distinct_items

G, H = Division("g", 5), Division("h", 3)


def table(n=1000):
    rng = np.random.default_rng(0)
    return pl.DataFrame(
        {
            "x": np.where(rng.random(n) < 0.4, 0.5, rng.normal(size=n).round(2)),
            "y": rng.random(n) < 0.3,
            "g": rng.choice([0, 1, 3], n).astype(np.uint8),
            "h": rng.integers(0, 3, n).astype(np.uint8),
            "w": rng.integers(1, 4, n).astype(float),
            "cluster": rng.integers(0, 40, n).astype(np.uint32),
        }
    )


@pytest.fixture(params=[(None, False), (70, False), (70, True)], ids=["one", "many", "spilled"])
def rows_of(request, partitioned):
    partitioned(*request.param)
    with LocalEngine() as engine:
        yield lambda frame: engine.read(frame.lazy())


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.floats(allow_nan=False, allow_infinity=False) | st.floats(1, 1 + 1e-14)))
def test_the_sort_is_exact_and_stable(values):
    frame = pl.DataFrame({"x": values * 2}, {"x": pl.Float64}).with_row_index()
    expected = frame.sort("x", maintain_order=True)
    assert_frame_equal(sorted_by_value(frame, "x"), expected, check_exact=True)


@pytest.mark.parametrize("size", [5, 1 << 30, 1 << 60])
def test_codes_of_any_size_are_sorted_stably(size):
    frame = table().with_columns(code=pl.col("g").cast(pl.UInt64) * (size // 5))
    expected = frame.sort("code", maintain_order=True)
    assert_frame_equal(sorted_by_code(frame, "code", size), expected, check_dtypes=False)


@pytest.mark.parametrize(
    "change",
    [
        lambda rows: rows.select("x", other=pl.col("y")),
        lambda rows: rows.with_columns(top=pl.col("x").max()).only(["top"]),
        lambda rows: rows.select(pl.col("x").max()),
        lambda rows: rows.select(pl.col("g").unique()).with_columns(one=pl.lit(1)),
        lambda rows: rows.filter("y").select("x"),
        lambda rows: rows.select("x").beside(rows.select("y")),
        lambda rows: rows.gathered().select("x"),
    ],
)
def test_heights_are_those_of_the_partitions_after_any_query(rows_of, change):
    rows = change(rows_of(table()))
    assert rows.heights == list(rows.each(lambda part: part.collect().height))


def test_equal_keys_come_together_and_no_row_is_lost(rows_of):
    frame = table().with_row_index()
    rows = rows_of(frame).together("cluster")
    keys = list(rows.each(lambda part: part.collect()["cluster"].unique()))
    assert pl.concat(keys).sort().to_list() == list(range(40))
    assert_frame_equal(rows.collect().sort("index"), frame)


@pytest.mark.parametrize("design", [[], ["w"], ["w", "cluster"]])
def test_totals_and_products_over_units(rows_of, design):
    frame = table().select("x", "y", "g", "h", *design)
    terms = {"x": (pl.col("x"), "sum"), "y": (pl.col("y"), "sum"), "top": (pl.col("x"), "max")}
    found = add_up(rows_of(frame), [WHOLE, G, H], Sums(terms, [("x", "y"), ("y", "y")]))
    places = [frame, *(frame.filter(g=g) for g in range(5)), *(frame.filter(h=h) for h in range(3))]
    for place, own in enumerate(places):
        w = pl.col("w") if "w" in design else 1
        unit = "cluster" if "cluster" in design else pl.int_range(pl.len())
        units = own.group_by(unit).agg(x=(pl.col("x") * w).sum(), y=(pl.col("y") * w).sum())
        x, y = units["x"].to_numpy(), units["y"].to_numpy()
        expected = [own.height, x.sum(), y.sum(), max(own["x"], default=-np.inf), x @ y, y @ y]
        assert [values[place] for values in found.values()] == pytest.approx(expected)


@pytest.mark.parametrize("weighted", [False, True])
def test_quantiles_are_those_of_the_repeated_rows(rows_of, weighted):
    frame = table() if weighted else table().drop("w")
    times = frame["w"].cast(int).to_numpy() if weighted else 1
    x, g = (frame[name].to_numpy().repeat(times) for name in "xg")
    ordering = Ordering.of(rows_of(frame), "x", ["g"])
    shares, cuts = np.array([0, 0.013, 0.5, 0.9, 1]), np.array([-9, -0.31, 0.5, 0.51, 1, 9])
    positions = np.minimum((shares * len(x) + 1e-9).astype(int), len(x) - 1)
    assert ordering.quantiles(shares).tolist() == np.sort(x)[positions].tolist()
    assert ordering.lowest_two().tolist() == np.unique(x)[:2].tolist()
    assert ordering.reaching(cuts).tolist() == [[(x >= cut).sum() for cut in cuts]]
    by_group = [[(x[g == code] >= cut).sum() for cut in cuts] for code in range(5)]
    assert ordering.reaching(cuts, G).tolist() == by_group
    medians = [np.median(x[g == code]) if code in g else np.nan for code in range(5)]
    np.testing.assert_array_equal(
        ordering.quantiles_by(G, np.tile(MEDIAN, (5, 1))).mean(1), medians
    )
    assert ordering.median() == np.median(x)


def test_a_small_result_does_not_hold_on_to_its_partition():
    frame = table()
    first = in_memory(frame).select(pl.col("x").first()).collect()
    assert first["x"].to_list() == [frame["x"][0]]
    assert not np.shares_memory(first["x"].to_numpy(), frame["x"].to_numpy())


def test_a_small_result_does_not_hold_on_to_the_text_of_its_partition():
    frame = pl.select(id=pl.int_range(1000).cast(pl.String).str.pad_end(200, "x"))

    def addresses(ids):
        text = ids.to_arrow(compat_level=pl.CompatLevel.newest()).buffers()[2:]
        return {buffer.address for buffer in text}

    first = in_memory(frame).select(pl.col("id").head(2)).collect()
    assert_frame_equal(first, frame.head(2))
    tags = _distinct_items(frame["id"].implode())
    for few in (first["id"], tags):
        assert addresses(few) and not addresses(few) & addresses(frame["id"])


def test_thinning_keeps_the_same_rows_however_they_are_partitioned(rows_of):
    assert_frame_equal(rows_of(table()).thinned(90), table()[::12])


@pytest.mark.parametrize("width", [32, 64])
@given(data=st.data())
def test_floats_reach_the_edges_that_numpy_finds(width, data):
    floats = st.lists(st.floats(allow_nan=False, width=width) | st.sampled_from([0.0, -0.0]))
    edges, values = (np.array(data.draw(floats), f"float{width}") for _ in range(2))
    edges, values = np.sort(edges), np.append(values, edges)
    found = pl.DataFrame({"x": values}).select(edges_reached(pl.Series(edges))(pl.col("x")))
    assert found.to_series().to_list() == np.searchsorted(edges, values, "right").tolist()


@pytest.mark.parametrize("sizes", [(16, 16), (16, 17), (2, 128), (256, 256), (256, 257)])
def test_the_last_cell_does_not_wrap_around(sizes):
    last = pl.DataFrame({"g": sizes[0] - 1, "h": sizes[1] - 1})
    cell = last.select(cell_of([Division("g", sizes[0]), Division("h", sizes[1])]))
    assert cell.item() == sizes[0] * sizes[1] - 1
