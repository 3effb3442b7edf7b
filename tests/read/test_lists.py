"""Values wrapped in lists, Spark's vectors, and integers of unusual types."""

import json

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
