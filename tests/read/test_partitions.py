"""Reading gives the same cases and faults, however the rows are cut and wherever they are kept."""

import datetime as dt
import gc
import weakref

import numpy as np
import polars as pl
import pytest

from evalreport.engine import LocalEngine
from evalreport.read import matching

ROWS = 48
RANDOM = np.random.default_rng(0)
TABLE = pl.DataFrame(
    {
        "id": [f"case {i}" for i in range(ROWS)],
        "y": RANDOM.integers(2, size=ROWS),
        "s": RANDOM.random(ROWS).round(3),
        "t": RANDOM.random(ROWS).round(3),
        "w": RANDOM.integers(4, size=ROWS),
        "g": RANDOM.choice(["n", "s", " e", ""], ROWS),
        "home": [f"h{i // 3}" if i % 7 else None for i in range(ROWS)],
        "part": RANDOM.choice(["test", "test", "train", "other"], ROWS),
        "day": [f"{dt.date(2025, 1, 1) + dt.timedelta(2 * i):%d/%m/%Y}" for i in range(ROWS)],
    }
)
GAPPY = TABLE.with_columns(
    y=pl.when(pl.int_range(ROWS) % 9 != 4).then("y"),
    t=pl.when(pl.int_range(ROWS) % 5 != 0).then("t"),
    w=pl.when(pl.int_range(ROWS) % 9 != 4).then("w"),
)
STACKED = pl.concat(GAPPY.with_columns(m=pl.lit(name), s=name) for name in "st")
STACKED = STACKED.sample(fraction=1, shuffle=True, seed=0)
SPLIT = {"column": "part", "evaluate": "test", "reference": "train"}
OWN_FILE = {"id": "id", "models": {"a": "s", "b": {"data": "own.csv", "score": "t"}}}
VECTORS = pl.when(w=0).then(pl.lit("(2,[1],[1.0])")).otherwise(pl.lit("[0.3, 0.7]"))
SHAPES = {
    "side by side": (GAPPY, {"models": ["s", "t"], "weight": "w", "split": SPLIT}),
    "groups": (GAPPY, {"segments": [["g", "part"], {"column": "t", "bins": 3}], "frequency": "w"}),
    "time": (GAPPY, {"time": {"column": "day", "matures_after": 1}}),
    "few rows kept": (TABLE, {"where": "s > avg(s) and t = max(t) over (partition by g)"}),
    "clusters": (GAPPY, {"models": ["s", "t"], "cluster": "home", "split": SPLIT}),
    "huge clusters": (TABLE, {"cluster": "part"}),
    "repeated ids": (TABLE, {"id": "home", "fold": "part"}),
    "stacked": (STACKED, {"model_column": "m", "id": "id", "cluster": "home", "split": SPLIT}),
    "unpaired": (STACKED, {"model_column": "m", "segments": "g"}),
    "own file": (TABLE, OWN_FILE | {"where": "g <> 'n'"}),
    "outcomes of crowded ids": (TABLE.drop("y"), {"id": "part", "outcomes": "outcomes.csv"}),
    "labels": (
        TABLE.with_columns(y=pl.col("day").str.head(1)),
        {"prediction": "w", "task": "multiclass"},
    ),
    "regression": (GAPPY, {"prediction": "t", "exposure": "w"}),
    "vectors": (
        TABLE.with_columns(v=VECTORS),
        {"probabilities": "v", "score_type": "logit"},
    ),
}


@pytest.fixture(autouse=True)
def _other_tables(tmp_path):
    TABLE.select("id", "t").reverse().slice(5).write_csv(tmp_path / "own.csv")
    (tmp_path / "outcomes.csv").write_text("part,y\ntrain,0\nnobody,1\ntest,1\n")


def in_any_order(rows):
    """The rows, within their clusters if they have any."""
    frame = rows.collect()
    clusters = frame.partition_by("cluster", include_key=False) if "cluster" in frame else [frame]
    return sorted(sorted(map(repr, cluster.rows(named=True))) for cluster in clusters)


def contents(cases):
    found = vars(cases) | {"population": in_any_order(cases.population)}
    found["models"] = [
        [rows and in_any_order(rows) for rows in (model.rows, model.reference, model.pending)]
        for model in cases.models
    ]
    return found


@pytest.mark.parametrize("shape", SHAPES)
def test_the_cases_do_not_depend_on_the_partitions(read, partitioned, shape):
    table, keys = SHAPES[shape]
    partitioned(1000)
    whole = contents(read(table.write_csv(), **keys))
    partitioned(17, spill=True)
    assert contents(read(table.write_csv(), **keys)) == whole


def test_a_table_of_nothing_but_floats(read, values, partitioned):
    partitioned(17)
    cases = read(TABLE, target="s", prediction="t", task="regression")
    assert values(cases) == {"y": TABLE["s"].to_list(), "prediction": TABLE["t"].to_list()}
    assert cases.population.collect()["set_aside"].to_list() == [False] * ROWS


def with_cells(table, column, cells):
    return table.with_columns(
        table[column].cast(pl.String).scatter(list(cells), list(cells.values()))
    )


TOTALS = pl.concat([TABLE, TABLE.select(pl.col("s", "t").sum())], how="diagonal")
PAIRED = {"model_column": "m", "id": "id"}
TWICE = pl.concat([TABLE.with_columns(m=pl.lit("a")), TABLE.with_columns(m=pl.lit("b"))])


@pytest.mark.parametrize(
    ("table", "keys", "words"),
    [
        (with_cells(TABLE, "s", {40: "x", 17: "high"}), {}, "line 19: `s` holds `high`"),
        (with_cells(TABLE, "y", {45: "2", 30: "2"}), {}, "line 32: `y` holds `2`"),
        (with_cells(TABLE, "day", {33: "soon"}), {"time": "day"}, "line 35: `day` holds `soon`"),
        (TOTALS, {"target": "s", "prediction": "t"}, "line 50: `s` is the sum"),
        (
            with_cells(TWICE, "id", {90: "case 1", 70: "case 3"}),
            PAIRED,
            "line 72: the case with id `case 3` is also at d.csv, line 53",
        ),
        (TWICE, PAIRED | {"id": "m"}, "line 3: the case with m `a` is also at d.csv, line 2"),
        (
            with_cells(TWICE, "g", {95: "w", 60: "w"}),
            PAIRED | {"segments": "g"},
            "one `g` at d.csv, line 14 and another at d.csv, line 62",
        ),
        (
            with_cells(TABLE, "id", {44: "case 2", 29: "case 20"}),
            OWN_FILE,
            "line 31: the case with id `case 20` is also at d.csv, line 22",
        ),
    ],
)
def test_a_fault_names_its_first_line(fault, partitioned, table, keys, words):
    partitioned(17)
    assert words in fault(table.write_csv(), **keys)


def test_paired_models_lie_beside_each_other(read, partitioned):
    partitioned(11)
    stacked = TWICE.sample(fraction=1, shuffle=True, seed=0)
    a, b = read(stacked, **PAIRED, cluster="home").models
    both = a.rows.beside(b.rows.select(pl.all().name.suffix("'")))
    assert both.partitions > 1
    assert both.filter(pl.col("score") == pl.col("score'")).height == ROWS
    assert both.filter(pl.col("cluster") == pl.col("cluster'")).height == ROWS


def test_clusters_come_whole_unless_one_is_huge(read, partitioned):
    partitioned(16)
    rows = read(TABLE, cluster="home").models[0].rows
    in_each = rows.select(pl.col("cluster").n_unique()).collect()["cluster"]
    assert (rows.keys, in_each.sum()) == (("cluster",), rows.collect()["cluster"].n_unique())
    rows = read(TABLE.with_columns(home=1), cluster="home").models[0].rows
    assert (rows.keys, rows.collect()["cluster"].n_unique()) == ((), 1)
    assert rows.select(pl.len()).collect()["len"].max() < ROWS / 2


def test_keys_whose_hashes_collide_stay_apart(monkeypatch):
    monkeypatch.setattr(matching, "_HASHES", 2)
    keys = pl.DataFrame({"key": ["a", "b", "c", "b", None, "a", None]})
    assert matching.first_rows(keys, ["key"]).to_list() == [0, 1, 2, 1, 4, 0, 4]


def test_labels_of_a_long_table_survive_the_disk(read, values, partitioned):
    """Past the first rows, labels are held as Categoricals, and numbers are parsed on the way."""
    codes = [f"{i % 700 / 100:.2f}" for i in range(2100)]
    table = pl.DataFrame({"y": codes, "p": codes[::-1], "g": ["x"] * 2099 + ["late"]})
    partitioned(800, spill=True)
    cases = read(table.write_csv(), prediction="p", task="multiclass", segments="g")
    found = values(cases)
    assert [cases.classes[at] for at in found["y"]] == [c.removesuffix(".00") for c in codes]
    assert found["g"] == table["g"].to_list()


@pytest.mark.parametrize("shape", ["side by side", "stacked", "own file"])
def test_the_source_is_let_go_of(read, partitioned, monkeypatch, shape):
    of_partitions, sources = LocalEngine.of_partitions, []

    def watched(engine, kept, keys=()):
        if "c0" in kept[0].scan().collect_schema():
            sources.extend(map(weakref.ref, kept))
        return of_partitions(engine, kept, keys)

    monkeypatch.setattr(LocalEngine, "of_partitions", watched)
    partitioned(25)
    table, keys = SHAPES[shape]
    gc.disable()
    try:
        cases = read(table, **keys)
        assert cases.used and sources and not any(source() for source in sources)
    finally:
        gc.enable()
