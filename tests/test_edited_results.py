"""A results.json is read or refused, whatever was done to it."""

import io
import json
import random

import pytest
from polars.testing import assert_frame_equal

from evalreport import InputError, Results
from evalreport.cli import main
from tests.making import binary, evaluate

VALUES = [None, -1, 0.7, 1e308, 10**30, float("nan"), "", "x", "\ud800", True, [], {}, [1]]


@pytest.fixture(scope="module")
def text():
    stream = io.BytesIO()
    checks = [{"metric": "accuracy", "min": 0.5}]
    evaluate(binary(200), prediction="said", task="binary", checks=checks).dump(stream)
    return stream.getvalue()


def written(folder, stored):
    (folder / "edited.json").write_text(json.dumps(stored))
    return folder / "edited.json"


def test_any_edit_is_read_or_refused(text, tmp_path):
    rng, codes = random.Random(0), set()
    for attempt in range(40):
        node = stored = json.loads(text)
        while True:
            key = rng.choice(list(node) if isinstance(node, dict) else range(len(node)))
            if not (isinstance(node[key], dict | list) and node[key] and rng.random() < 0.9):
                break
            node = node[key]
        node[key] = rng.choice(VALUES)
        output = tmp_path / str(attempt)
        code = main(["render", str(written(tmp_path, stored)), "-o", str(output)])
        assert (output / "report.html").exists() == (code == 0)
        codes.add(code)
    assert codes == {0, 2}


def test_parts_that_contradict_each_other_are_refused(text, tmp_path):
    stored = json.loads(text)
    stored["study"]["task"] = "regression"
    with pytest.raises(InputError, match=r"edited\.json is damaged"):
        Results.load(written(tmp_path, stored)).save(tmp_path / "out")


def test_a_fraction_is_not_cut_to_a_count(text, tmp_path):
    stored = json.loads(text)
    stored["metrics"][0]["n"] = 0.7
    with pytest.raises(InputError, match="damaged"):
        Results.load(written(tmp_path, stored))


def test_deep_nesting_is_refused(tmp_path):
    (tmp_path / "results.json").write_text("[" * 100_000)
    assert main(["render", str(tmp_path / "results.json")]) == 2


def test_a_missing_table_or_column_is_empty_and_the_rest_is_whole(text, tmp_path):
    stored = json.loads(text)
    whole = Results.load(written(tmp_path, stored))
    del stored["tables"]["baselines"]
    for row in stored["metrics"]:
        del row["se"]
        # JavaScript and jq write 71.0 as 71.
        if row["value"] is not None and row["value"].is_integer():
            row["value"] = int(row["value"])
    opened = Results.load(written(tmp_path, stored))
    assert_frame_equal(opened.tables["baselines"], whole.tables["baselines"].clear())
    assert_frame_equal(opened.metrics.drop("se"), whole.metrics.drop("se"))
    assert opened.metrics["se"].is_null().all()
