import polars as pl
import pytest

STACKED = {"model_column": "m", "id": "id"}
OWN_FILE = {"id": "id", "models": {"a": "s", "b": {"data": "b.csv", "score": "s"}}}
MAIN = "id,y,s\n1,0,0.1\n2,1,0.2\n3,1,0.3\n"


def scores_by_case(cases):
    """Each case's score from every model, or None, with the cases in any order."""
    columns = []
    for model in cases.models:
        scores = model.rows.collect()["score"].to_list()
        scored = model.scored.collect()["scored"] if model.scored else [True] * len(scores)
        columns.append([scores.pop(0) if has_score else None for has_score in scored])
    return set(zip(*columns, strict=True))


def scores_by_cluster(model):
    clusters = model.rows.collect().group_by("cluster").agg(pl.col("score").sort())
    return sorted(clusters["score"].to_list())


def test_side_by_side_coverage(read, values):
    cases = read("y,a,b\n0,0.1,\n1,,\n1,0.3,0.4\n", models=["a", "b"])
    assert values(cases, 0) == {"y": [False, True], "score": [0.1, 0.3]}
    assert values(cases, 1) == {"y": [True], "score": [0.4]}
    assert scores_by_case(cases) == {(0.1, None), (0.3, 0.4)}
    assert [n.model for n in cases.notices if "Uneven coverage" in n.text] == ["b"]


def test_stacked_models_are_paired_by_id(read, values):
    text = "m,id,y,s\nz,x,0,.1\nz,w,1,.2\na,w ,1,.3\na,x,0,.4\nq,w,1,.5\nq,x,0,\n"
    cases = read(text, **STACKED)
    assert [model.name for model in cases.models] == ["z", "a", "q"]
    assert scores_by_case(cases) == {(0.1, 0.4, None), (0.2, 0.3, 0.5)}
    assert values(cases, 2) == {"y": [True], "score": [0.5]}
    assert (cases.paired, cases.used) == (True, 5)
    assert not read(text, model_column="m").paired


def test_stacked_reference_rows(read):
    text = "m,id,y,s,p\na,1,0,.1,train\na,1,1,.2,test\nb,1,1,.3,test\nb,1,0,.4,train\n"
    cases = read(text, **STACKED, split={"column": "p", "evaluate": "test", "reference": "train"})
    assert [m.reference.collect().rows() for m in cases.models] == [[(False, 0.1)], [(False, 0.4)]]


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ("a,A17,0,.2,1,n", "line 3: the case with id `A17` is also at d.csv, line 2"),
        ("b,A17,1,.2,1,n", "id `A17` has one `y` at d.csv, line 2 and another at d.csv, line 3"),
        ("b,A17,0,.2,2,n", "has one `w`"),
        ("b,A17,0,.2,1,s", "has one `g`"),
        ("b,,0,.2,1,n", "line 3: `id` is empty"),
        (",B,0,.2,1,n", "line 3: `m` is empty"),
    ],
)
def test_stacked_faults(fault, row, words):
    text = f"m,id,y,s,w,g\na,A17,0,.1,1,n\n{row}\n"
    assert words in fault(text, **STACKED, weight="w", segments="g")


def test_repeated_cross_validation_clusters_by_id(read, values):
    cases = ["1,r1,1,.1\n", "2,r1,1,.2\n", "1,r2,1,.3\n"]
    rows = [f"a,{case}" for case in cases] + [f"b,{case}" for case in cases[::-1]]
    result = read("m,id,f,y,s\n" + "".join(rows), **STACKED, fold="f")
    assert values(result, 0) == values(result, 1)
    assert scores_by_cluster(result.models[0]) == [[0.1, 0.3], [0.2]]
    assert (result.rows_per_id, result.notices) == (1.5, ())


def test_duplicates_that_pair_nothing_are_kept(read, values):
    cases = read("id,y,s\n7,1,.1\n8,1,.2\n7,0,.3\n", id="id")
    assert scores_by_cluster(cases.models[0]) == [[0.1, 0.3], [0.2]]
    assert "Duplicate ids: 1 row" in cases.notices[0].text
    assert "cluster" not in values(read(MAIN, id="id"))


def test_a_missing_cluster_is_its_own(read):
    cases = read("c,y,s\nx,1,.1\n,1,.2\nx,0,.3\n,0,.4\n", cluster="c")
    assert scores_by_cluster(cases.models[0]) == [[0.1, 0.3], [0.2], [0.4]]


def test_a_case_is_in_the_cluster_that_any_model_names(read):
    cases = read(
        "m,id,c,y,s\na,1,,1,.1\na,2,x,0,.2\nb,1,x,1,.3\nb,2,,0,.4\n", **STACKED, cluster="c"
    )
    assert list(map(scores_by_cluster, cases.models)) == [[[0.1, 0.2]], [[0.3, 0.4]]]


@pytest.mark.parametrize("ids", [["3", "9", "1"], ["3.0", "9.0", "1.0"], ["003", "009", "001"]])
def test_own_file_is_joined_by_id(read, tmp_path, ids):
    (tmp_path / "b.csv").write_text("id,s\n{},0.7\n{},0.8\n{},0.9\n".format(*ids))
    cases = read(pl.read_csv(MAIN.encode()), **OWN_FILE)
    assert scores_by_case(cases) == {(0.1, 0.9), (0.2, None), (0.3, 0.7)}
    assert "1 row whose id is not in" in cases.notices[0].text
    assert {entry.name for entry in cases.inputs} == {"b.csv", "the data frame"}


def test_rows_set_aside_are_not_judged_in_an_own_file(read, values, tmp_path):
    (tmp_path / "b.csv").write_text("id,y,s\n3,1,0.7\n2,0.5,x\n1,0,0.9\n")
    cases = read(MAIN, **OWN_FILE, where="id <> 2")
    assert (values(cases, 1)["score"], cases.notices) == ([0.9, 0.7], ())


def test_own_file_that_names_its_score_after_the_target(read, values, tmp_path):
    (tmp_path / "b.csv").write_text("id,y\n1,0.7\n2,0.8\n3,0.9\n")
    cases = read(MAIN, id="id", models={"b": {"data": "b.csv", "score": "y"}})
    assert values(cases)["score"] == [0.7, 0.8, 0.9]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("id,s\n1,.5\n1,.6\n", "b.csv, line 3: the case with id `1` is also at b.csv, line 2"),
        ("id,s,y\n3,.5,1\n2,.6,0\n", "id `2` has one `y` at b.csv, line 3 and another at d.csv"),
        ("id,s\n3,.5\n1,high\n", "b.csv, line 3: `s` holds `high`"),
        ("id,s\nx,.5\n", "no id in b.csv"),
        ("key,s\n1,.5\n", "b.csv has no column `id`"),
    ],
)
def test_own_file_faults(fault, tmp_path, text, words):
    (tmp_path / "b.csv").write_text(text)
    assert words in fault(MAIN, **OWN_FILE)
