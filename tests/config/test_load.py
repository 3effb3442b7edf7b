import jsonschema
import pytest
import yaml

from evalreport import InputError
from evalreport.config import Config, parse_config
from evalreport.config.load import load_config

LEAST = "data: d.csv\ntarget: y\nscore: s\n"


def load(tmp_path, text, encoding="utf-8"):
    (tmp_path / "c.yaml").write_bytes(text.encode(encoding))
    return load_config(tmp_path / "c.yaml")[0]


@pytest.mark.parametrize("label", ["no", "01", "1.0", "NULL", "1e3"])
def test_labels_stay_as_typed(tmp_path, label):
    assert load(tmp_path, f"{LEAST}event: {label}").event == label


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_any_usual_encoding(tmp_path, encoding):
    title = "Prüfung der Modelle für Köln"
    assert load(tmp_path, f"{LEAST}title: {title}\r\n", encoding).title == title


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("segmnts: [a]", ["line 4", "`segmnts`", "did you mean `segments`"]),
        ("checks:\n  - metric: auc\n    mni: 1", ["line 6", "did you mean `min`"]),
        ("checks: [{metric: auc}]", ["line 4", "`min`"]),
        ("checks: [{metric: auc, min: 0.9, max: 0.1}]", ["nothing could pass"]),
        ("threshold: high", ["line 4", "`high`", "prevalence"]),
        ("threshold: {optimize: auc}", ["`auc`", "`accuracy`"]),
        ("threshold: {sensitivity: 90}", ["`threshold.sensitivity`", "`90`"]),
        ("time: {column: d, every: fortnight}", ["'week'", "`fortnight`"]),
        ("confidence_level: 95", ["line 4", "less than 1"]),
        ("segments: [{column: age, bins: [3, 1]}]", ["must rise"]),
        ("score: t", ["line 4", "twice"]),
        ("models: [a]", ["`models`"]),
        ("segments:\n\t- a", ["line 5", "not tabs"]),
        ("---\ntitle: b", ["expected a single document"]),
        ("title: [unclosed", ["not valid YAML"]),
        ("title: " + "[" * 30 + "]" * 30, ["limits"]),
        ("title: " + "[" * 3000 + "]" * 3000, ["limit"]),
        ("title: &a [*a]", ["limits"]),
        ("#" * 1_000_001, ["1 MB"]),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_fault_names_its_line_and_its_cure(tmp_path, text, words):
    with pytest.raises(InputError) as caught:
        load(tmp_path, LEAST + text)
    for word in words:
        assert word in str(caught.value)


def test_every_fault_is_reported_at_once(tmp_path):
    with pytest.raises(InputError, match=r"(?s)line 4.*`beta`.*line 5.*`intervals`"):
        load(tmp_path, f"{LEAST}beta: two\nintervals: perhaps")


def test_the_schema_takes_the_short_forms_and_refuses_unknown_keys():
    config = yaml.safe_load(
        """
        data: [a.csv, b.csv]
        target: y
        event: 1
        models: {a: p, b: {score: q, threshold: prevalence, data: b.csv}}
        id: id
        segments: [region, [region, channel], {column: age, bins: 4}]
        time: {column: d, every: week}
        threshold: {cost: {fp: 1, fn: 10}}
        checks: [{metric: auc, against: champion, margin: 0.01, by: region}]
        """
    )
    jsonschema.validate(config, Config.model_json_schema())
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(config | {"segmnts": []}, Config.model_json_schema())


def test_a_key_that_init_left_open_stops_the_build():
    with pytest.raises(InputError, match="`event` is still TO DO"):
        parse_config({"target": "y", "score": "p", "event": "TO DO"})


def test_the_schema_describes_own_and_inherited_keys():
    keys = Config.model_json_schema()["properties"]
    assert "observed" in keys["target"]["description"]
    assert "score" in keys["score"]["description"]
