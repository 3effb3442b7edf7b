import json

import jsonschema
import numpy as np
import polars as pl
import pytest
import yaml

from evalreport.cli import main
from evalreport.config.load import load_config
from evalreport.errors import InputError
from evalreport.read import read_cases
from evalreport.starter import write_starter
from tests.read.conftest import server  # noqa: F401
from tests.starter.layouts import LAYOUTS, NAMES, ROW, N, P, Y


def start(folder, columns, **options):
    pl.DataFrame(columns).write_csv(folder / "my data.csv", **options)
    starter = write_starter(folder / "my data.csv", folder)
    settings = yaml.load(starter.path.read_text(), yaml.BaseLoader)
    assert settings.pop("data") == "my data.csv"
    return starter, settings


def build(starter):
    return read_cases(load_config(starter.path)[0], starter.path.parent)


@pytest.mark.slow
@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(tmp_path, layout):
    columns, expected = LAYOUTS[layout]
    starter, settings = start(tmp_path, columns)
    settings.pop("features", None)
    assert settings == expected
    text = starter.path.read_text()
    assert [name for name in columns if name not in text] == []
    if "TO DO" in expected.values():
        assert "?" in starter.question
        with pytest.raises(InputError, match="TO DO"):
            build(starter)
    else:
        assert starter.question is None
        assert build(starter).task == expected["task"]


def test_the_config_fits_the_schema_beside_it(tmp_path):
    starter, _ = start(tmp_path, LAYOUTS["stacked"][0])
    schema = json.loads((tmp_path / "evalreport.schema.json").read_text())
    jsonschema.validate(yaml.safe_load(starter.path.read_text()), schema)


@pytest.mark.parametrize(
    ("layout", "line"),
    [
        ("SAS Enterprise Miner", "max(p, 1 - p), of `EM_EVENTPROBABILITY`: EM_PROBABILITY"),
        ("labels, and a copy in capitals", "a copy of the target `gold`: upper"),
        ("broom", "the residual of `.fitted`: .resid, .std.resid"),
        ("bounds without names", "a bound or a quantile around a prediction: a, c"),
        ("tidymodels, tuned", "follows from `.config`: trees"),
        ("a feature on the target's scale", "CHECK: add `asking` if a model made it"),
        ("a margin and a rule without telling names", "CHECK: add `alice`, `bob` if a model"),
        ("another model's labels", "CHECK: `tree_pred`: labels that follow from no score"),
        ("noise that is named like a score", "CHECK: `review_score`: no sign of tracking"),
    ],
)
def test_the_config_says_why_a_column_was_left_out(tmp_path, layout, line):
    starter, _ = start(tmp_path, LAYOUTS[layout][0])
    assert line in starter.path.read_text()


def test_features_are_proposed_with_a_warning(tmp_path):
    rng = np.random.default_rng(2)
    measures = {f"a long name for measure {i}": rng.normal(size=N).round(2) for i in range(6)}
    private = {"contact": [f"p{i}@example.com" for i in ROW], "residual": Y - P}
    starter, settings = start(tmp_path, {"y": Y, "score": P} | measures | private)
    assert settings["features"] == list(measures)
    assert "known only after the outcome" in " ".join(starter.path.read_text().split("\n# "))
    assert "may identify people: contact" in starter.path.read_text()
    assert len(build(starter).features) == 6


def test_a_wide_table_gives_a_short_config(tmp_path):
    features = np.random.default_rng(1).random((700, N)).round(3)
    columns = {f"f{i}": values for i, values in enumerate(features)}
    starter, settings = start(tmp_path, columns | {"sick": Y, "score": P})
    assert (settings["target"], settings["score"]) == ("sick", "score")
    assert "f0 to f699 (700 columns)" in starter.path.read_text()


def test_a_spreadsheets_export(tmp_path):
    text = pl.DataFrame({"Outcome": Y, "Risk": P}).write_csv(separator=";", decimal_comma=True)
    (tmp_path / "d.csv").write_text("Scores, March\n\n" + text)
    cases = build(write_starter(tmp_path / "d.csv", tmp_path / "new"))
    assert cases.models[0].rows.collect()["score"].to_list() == P.tolist()


def test_a_url_stays_as_typed(tmp_path, server, monkeypatch):  # noqa: F811
    pl.DataFrame({"y": Y, "p": P}).write_csv(tmp_path / "d.csv")
    monkeypatch.chdir(tmp_path)
    assert main(["init", f"{server}/d.csv"]) == 0
    path = tmp_path / "config.yaml"
    assert yaml.safe_load(path.read_text())["data"] == f"{server}/d.csv"
    assert read_cases(load_config(path)[0], tmp_path).used == N


def test_the_event_is_asked_for(tmp_path):
    columns = {"truth": NAMES[Y], "cat": 1 - P, "dog": P}
    starter, _ = start(tmp_path, columns)
    assert "`cat` or `dog`" in starter.question
    with pytest.raises(InputError, match="TO DO"):
        build(starter)
    starter.path.write_text(starter.path.read_text().replace("event: TO DO", "event: dog"))
    assert build(starter).models[0].rows.collect()["score"].to_list() == P.tolist()


def test_what_would_not_build_is_commented_out(tmp_path):
    dates = [f"0{i % 3 + 1}/04/2025" for i in ROW]
    starter, settings = start(
        tmp_path, {"y": Y, "p": P, "date": dates, "case_weight": [1, None] * (N // 2)}
    )
    assert not {"time", "weight"} & settings.keys()
    assert "# time:" in starter.path.read_text()
    assert build(starter).used == N


def test_nothing_of_the_users_is_overwritten(tmp_path):
    (tmp_path / "evalreport.schema.json").write_text("mine")
    starter, _ = start(tmp_path, {"y": Y, "p": P})
    written = starter.path.read_text()
    with pytest.raises(InputError, match="never overwritten"):
        start(tmp_path, {"y": Y, "score": P})
    assert starter.path.read_text() == written
    assert (tmp_path / "evalreport.schema.json").read_text() == "mine"


def test_what_identifies_people_is_neither_proposed_nor_quoted(tmp_path):
    who = [i % 12 for i in range(N)]
    personal = {
        "patient_name": [f"Jane Roe{i}" for i in who],
        "customer": [f"roe{i}" for i in who],
        "mail": [f"roe{i}@example.com" for i in who],
        "ssn": [f"123-45-00{i:02}" for i in who],
        "tax": [f"123-45-00{i:02}" for i in who],
    }
    starter, settings = start(tmp_path, {"y": Y, "p": P, "student": ROW % 2, **personal})
    assert settings["segments"] == settings["features"] == ["student"]
    text = starter.path.read_text()
    assert "123-45" not in text
    assert "time:" not in text
