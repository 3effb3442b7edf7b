"""Values wrapped in lists, Spark's vectors, and integers of unusual types."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest


def lines(*rows):
    return "\n".join(map(json.dumps, rows))


def dense(*values):
    return {"type": 1, "size": None, "indices": None, "values": list(values)}


def sparse(size, indices, values):
    return {"type": 0, "size": size, "indices": indices, "values": values}


@pytest.mark.parametrize(
    ("columns", "keys"),
    [
        ({"y": ["a", "b", "c"], "s": ["a", "c", "c"]}, {"prediction": "s"}),
        ({"y": [0, 1, 1], "s": [0.2, 0.7, 0.4]}, {"score": "s"}),
        ({"y": [0, 1, 1], "s": [0.2, 0.7, 0.4]}, {"models": ["s"]}),
        ({"y": [1.5, 2.5, 4.0], "s": [1.0, 2.0, 3.5]}, {"prediction": "s"}),
    ],
)
def test_a_list_of_one_item_is_that_item(read, values, columns, keys):
    plain = pl.DataFrame(columns)
    listed = plain.select(pl.concat_list(name).alias(name) for name in columns)
    arrays = listed.select(pl.all().list.to_array(1))
    nested = listed.select(pl.all().reshape((-1, 1)).arr.to_list())
    extended = pl.DataFrame([s.ext.to(pl.Extension("unit", s.dtype)) for s in plain])
    for wrapped in (listed, arrays, nested, extended):
        assert values(read(wrapped, **keys)) == values(read(plain, **keys))


def test_an_empty_list_is_no_prediction(read):
    rows = lines({"y": "a", "s": ["a"]}, {"y": "b", "s": []}, {"y": "c", "s": ["b"]})
    assert read(rows, "d.jsonl", prediction="s").excluded == {"no prediction": 1}


def test_a_longer_list_is_refused_with_its_line(fault):
    rows = lines({"y": "a", "s": ["a"]}, {"y": "b", "s": ["a", "b"]})
    assert "2: `s` holds `['a', 'b']`" in fault(rows, "d.jsonl", prediction="s")


VECTORS = [dense(0.5, 0.25, 0.25), sparse(3, [1], [1.0]), None, sparse(3, [0, 2], [0.25, 0.75])]
PRINTED = ["[0.5,0.25,0.25]", "(3,[1],[1.0])", None, "(3,[0,2],[0.25,0.75])"]


@pytest.mark.parametrize("cells", [VECTORS, PRINTED], ids=["stored", "printed"])
def test_sparse_vectors_have_zeros_elsewhere(read, values, cells):
    columns = values(read(pl.DataFrame({"y": [0, 1, 1, 2], "v": cells}), probabilities="v"))
    assert columns == {
        "y": [0, 1, 2],
        "p0": [0.5, 0, 0.25],
        "p1": [0.25, 1, 0],
        "p2": [0.25, 0, 0.75],
    }


def test_a_sparse_vector_of_logits_may_be_empty(read, values):
    frame = pl.DataFrame({"y": [0, 1], "v": [dense(1.0, 1.0), sparse(2, [], [])]})
    assert values(read(frame, probabilities="v", score_type="logit"))["p0"] == [0.5, 0.5]


@pytest.mark.parametrize(
    ("vector", "words"),
    [
        (sparse(2, [2], [1.0]), "not a valid sparse vector"),
        (sparse(2, [0, 1], [1.0]), "not a valid sparse vector"),
        (sparse(2, [1, 1], [1.0, 1.0]), "not a valid sparse vector"),
        (sparse(3, [1], [1.0]), "other vectors have the size 2"),
        (sparse(10**9, [1], [1.0]), "over the limit"),
    ],
)
def test_a_faulty_sparse_vector_is_refused(fault, vector, words):
    good = {"y": 0, "v": sparse(2, [0], [1.0])}
    message = fault(lines(good, good, {"y": 1, "v": vector}), "d.jsonl", probabilities="v")
    assert "3: `v` holds" in message
    assert words in message


@pytest.mark.parametrize(
    ("low", "dtype"), [(2**100, pl.Int128), (-(2**100), pl.Int128), (2**127, pl.UInt128)]
)
def test_integers_beyond_64_bits_are_labels(read, values, low, dtype):
    wide = pl.Series([low + 1, low, low + 1], dtype=dtype)
    frame = pl.DataFrame({"y": wide, "s": [0.9, 0.1, 0.8], "g": wide})
    columns = values(read(frame, event=low + 1, segments="g"))
    assert columns["y"] == [True, False, True]
    assert columns["g"] == [str(value) for value in wide]


def test_a_date_past_the_year_9999_is_a_label(read, values):
    frame = pl.DataFrame({"y": [0, 1], "s": [0.1, 0.9], "g": pl.Series([0, 10**7]).cast(pl.Date)})
    assert values(read(frame, segments="g"))["g"] == ["1970-01-01", "+29349-01-26"]


def test_a_time_past_the_year_9999_is_refused_with_its_row(fault):
    for days in (10**7, -(10**7), 2**31 - 1):
        frame = pl.DataFrame({"y": [0, 1], "s": 0.5, "t": pl.Series([0, days]).cast(pl.Date)})
        assert "row 2: `t` holds" in fault(frame, time="t")
    frame = frame.with_columns(t=pl.Series([0, 10**18]).cast(pl.Datetime("us")))
    assert "row 2: `t` holds `+33658" in fault(frame, time="t")


def test_an_extension_type_is_what_it_stores(read, values):
    plain = pl.DataFrame({"y": [0, 1], "s": 0.5, "w": [1.0, 2.0], "x": [3, 4], "i": ["a", "b"]})
    plain = plain.with_columns(t=pl.Series([20_000, 20_040]).cast(pl.Date))
    extended = pl.DataFrame([s.ext.to(pl.Extension("unit", s.dtype)) for s in plain])
    keys = {"time": "t", "weight": "w", "id": "i", "segments": [{"column": "x", "bins": [4]}]}
    assert values(read(extended, where="x > 0", **keys)) == values(read(plain, **keys))


@pytest.mark.parametrize(
    ("y", "s", "keys"),
    [
        (["a", "it's", "b\"'\\", "a"], ["a", "it's", "b\"'\\"], {"prediction": "s"}),
        ([0, 1, 1, 0], [0.512, 1e-05, 1.0], {"score": "s"}),
        ([0, 1, 1, 0], np.array([0.512, 0.25, 1.0]), {"models": ["s"]}),
        ([0, 1, 1, 0], [1, 0, 1], {"prediction": "s"}),
        ([True, False, True, False], [True, False, False], {"prediction": "s"}),
        ([1.125, 2.125, 4.125, 3.125], [1.234, -2.5, 3.0], {"prediction": "s"}),
    ],
)
def test_lists_that_pandas_wrote_as_text_are_read_as_stored_ones(read, values, y, s, keys):
    frame = pd.DataFrame({"y": [[v] for v in y], "s": [*([v] for v in s), []]})
    written, stored = read(frame.to_csv(), **keys), read(frame.to_parquet(), "d.parquet", **keys)
    assert values(written) == values(stored)
    assert written.classes == stored.classes
    assert written.excluded == {"no prediction": 1}


@pytest.mark.parametrize("labels", [["[1]", "2", "3"], ["[CLS]", "[PAD]", "[SEP]"]])
def test_labels_in_brackets_stay_as_typed(read, labels):
    text = pl.DataFrame({"y": labels, "s": labels}).write_csv()
    assert set(read(text, prediction="s").classes) == set(labels)


@pytest.mark.parametrize("stray", [-100, 3])
@pytest.mark.parametrize("columns", ["v", ["p0", "p1", "p2"]])
def test_a_stray_target_beside_probabilities_is_named(fault, read, columns, stray):
    frame = pl.DataFrame({"y": [0, stray, 1, 2], "p0": 0.5, "p1": 0.25, "p2": 0.25})
    frame = frame.with_columns(v=pl.concat_list("p0", "p1", "p2"))
    message = fault(frame, probabilities=columns)
    assert f"row 2: `y` holds `{stray}`" in message
    assert "leave such rows out with `where`" in message
    assert read(frame, probabilities=columns, where=f"y <> {stray}").used == 3


def test_a_placeholder_is_not_among_the_classes_to_list(fault):
    frame = pl.DataFrame({"y": ["a", "-100", "b"], "v": [[0.5, 0.5]] * 3})
    assert "list them (`a`, `b`) in that order" in fault(frame, probabilities="v")
    assert "row 2: `y` holds `-100`" in fault(frame, probabilities="v", classes=["a", "b"])
