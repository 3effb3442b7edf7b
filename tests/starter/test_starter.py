import json

import jsonschema
import numpy as np
import polars as pl
import pytest
import yaml

from evalreport.config.load import load_config
from evalreport.errors import InputError
from evalreport.read import read_cases
from evalreport.starter import write_starter

RANDOM = np.random.default_rng(0)
N = 120
P = RANDOM.uniform(0.02, 0.98, N)
Y = (RANDOM.random(N) < P).astype(int)
SAID = (P > 0.5).astype(int)
K = RANDOM.dirichlet([1, 1, 1], N)
CLASS = np.array([RANDOM.choice(3, p=row) for row in K])
NAMES = np.array(["cat", "dog", "fox"])
WORDS = np.array(["no", "yes"])
PRICE = RANDOM.normal(100, 20, N)
NOISE = RANDOM.normal(0, 5, N)
ROW = np.arange(N)
BINARY = {"task": "binary", "event": "1"}

EXPORTS = {
    "scikit-learn": (
        {"": ROW, "y_true": Y, "y_pred": SAID, "y_proba": P, "credit_score": PRICE},
        BINARY | {"target": "y_true", "score": "y_proba", "prediction": "y_pred"},
    ),
    "tidymodels": (
        {".pred_no": 1 - P, ".pred_yes": P, ".row": ROW, "churn": WORDS[Y]}
        | {".pred_class": WORDS[SAID], "id": [f"Fold{i % 3}" for i in ROW], ".config": "Model1"},
        {"task": "binary", "event": "yes", "target": "churn", "score": ".pred_yes"}
        | {"prediction": ".pred_class", "fold": "id", "id": ".row"},
    ),
    "SAS": (
        {"BAD": Y, "F_BAD": Y, "I_BAD": SAID, "P_BAD0": 1 - P, "P_BAD1": P},
        BINARY | {"target": "BAD", "score": "P_BAD1", "prediction": "I_BAD"},
    ),
    "SAS, partitioned": (
        {"BAD": Y, "P_BAD1": P, "_PartInd_": ROW % 2},
        BINARY
        | {"target": "BAD", "score": "P_BAD1"}
        | {"split": {"column": "_PartInd_", "evaluate": "0", "reference": "1"}},
    ),
    "classes that name their columns": (
        {"member": Y, "species": NAMES[CLASS]} | {f"p_{k}": K[:, i] for i, k in enumerate(NAMES)},
        {"task": "multiclass", "target": "species", "segments": ["member"]}
        | {"probabilities": {name: f"p_{name}" for name in NAMES}},
    ),
    "H2O": (
        {"predict": SAID, "p0": 1 - P, "p1": P, "default": Y},
        BINARY | {"target": "default", "score": "p1", "prediction": "predict"},
    ),
    "PyCaret": (
        {"x": P, "sick": Y, "prediction_label": SAID, "prediction_score": np.maximum(P, 1 - P)},
        BINARY
        | {"target": "sick", "confidence": "prediction_score", "prediction": "prediction_label"},
    ),
    "Spark": (
        {"label": CLASS * 1.0, "prediction": K.argmax(1) * 1.0}
        | {name: [str(row.tolist()) for row in K] for name in ("rawPrediction", "probability")},
        {"task": "multiclass", "target": "label"}
        | {"probabilities": "probability", "prediction": "prediction"},
    ),
    "a class that never occurs": (
        {"species": NAMES[CLASS % 2]} | {f"p_{name}": K[:, i] for i, name in enumerate(NAMES)},
        {"task": "multiclass", "target": "species"}
        | {"probabilities": {name: f"p_{name}" for name in NAMES}},
    ),
    "a class that is not the target": (
        {"class": NAMES[CLASS], "churned": Y, "p_old": P, "p_new": P**2},
        BINARY | {"target": "churned", "models": ["p_old", "p_new"], "segments": ["class"]},
    ),
    "regression": (
        {"area": NOISE, "price": PRICE, "pred_a": PRICE + NOISE, "pred_b": PRICE - NOISE}
        | {"set": np.where(ROW < 80, "train", "test"), "sample_weight": P},
        {"task": "regression", "target": "price", "models": ["pred_a", "pred_b"]}
        | {"split": {"column": "set", "evaluate": "test", "reference": "train"}}
        | {"weight": "sample_weight"},
    ),
    "stacked": (
        {"model": np.where(ROW < 60, "a", "b"), "loan_id": ROW % 60, "y": Y[ROW % 60], "p": P}
        | {"booked": [f"2025-{i % 12 + 1:02}-15" for i in ROW], "a: #b": NAMES[ROW % 3]},
        BINARY
        | {"target": "y", "score": "p", "model_column": "model", "id": "loan_id"}
        | {"time": {"column": "booked", "every": "month"}, "segments": ["a: #b"]},
    ),
}


def start(folder, columns, **options):
    pl.DataFrame(columns).write_csv(folder / "my data.csv", **options)
    starter = write_starter(folder / "my data.csv", folder)
    settings = yaml.load(starter.path.read_text(), yaml.BaseLoader)
    assert settings.pop("data") == "my data.csv"
    return starter, settings


def build(starter):
    return read_cases(load_config(starter.path)[0], starter.path.parent)


@pytest.mark.parametrize("export", EXPORTS)
def test_usual_exports(tmp_path, export):
    columns, expected = EXPORTS[export]
    starter, settings = start(tmp_path, columns)
    assert (settings, starter.question) == (expected, None)
    assert build(starter).task == expected["task"]
    schema = json.loads((tmp_path / "evalreport.schema.json").read_text())
    jsonschema.validate(yaml.safe_load(starter.path.read_text()), schema)


def test_a_spreadsheets_export(tmp_path):
    text = pl.DataFrame({"Outcome": Y, "Risk": P}).write_csv(separator=";", decimal_comma=True)
    (tmp_path / "d.csv").write_text("Scores, March\n\n" + text)
    cases = build(write_starter(tmp_path / "d.csv", tmp_path / "new"))
    assert cases.models[0].rows["score"].to_list() == P.tolist()


def test_the_event_is_asked_for(tmp_path):
    columns = {"truth": NAMES[Y], "cat": 1 - P, "dog": P}
    starter, _ = start(tmp_path, columns)
    assert "`cat` or `dog`" in starter.question
    with pytest.raises(InputError, match="which is the event"):
        build(starter)
    starter.path.write_text(starter.path.read_text().replace("event:  #", "event: dog #"))
    assert build(starter).models[0].rows["score"].to_list() == P.tolist()


def test_an_unknown_target_is_asked_for(tmp_path):
    starter, settings = start(tmp_path, {"a": PRICE, "b": NOISE, "c": P})
    assert (settings["target"], starter.question) == (
        "",
        "Which column holds the observed outcome?",
    )


def test_what_would_not_build_is_commented_out(tmp_path):
    dates = [f"0{i % 3 + 1}/04/2025" for i in ROW]
    starter, settings = start(
        tmp_path, {"y": Y, "p": P, "date": dates, "case_weight": [1, None] * 60}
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
