"""What each released format version stored still opens whole. The files never change."""

import io
import json
import shutil
from pathlib import Path

import pytest

from evalreport import Results
from tests.making import binary, evaluate

VERSIONS = sorted(path for path in Path(__file__).with_name("stored").iterdir() if path.is_dir())


def without_additions(opened, stored):
    """What was opened, less the fields and tables that later releases added."""
    if isinstance(stored, dict):
        return {key: without_additions(opened[key], value) for key, value in stored.items()}
    if isinstance(stored, list):
        return [without_additions(*pair) for pair in zip(opened, stored, strict=True)]
    return opened


@pytest.mark.parametrize("folder", VERSIONS, ids=lambda folder: folder.name)
def test_results_open_whole_and_render(folder, tmp_path):
    stored, again = json.loads((folder / "results.json").read_bytes()), io.BytesIO()
    results = Results.load(folder / "results.json")
    results.dump(again)
    opened = json.loads(again.getvalue())
    assert without_additions(opened, stored) == stored
    assert stored["verdict"]["headline"] in results.save(tmp_path)[0].read_text("utf-8")


@pytest.mark.parametrize("folder", VERSIONS, ids=lambda folder: folder.name)
def test_a_stored_run_serves_as_the_previous_one(folder, tmp_path):
    shutil.copytree(folder / "history", tmp_path, dirs_exist_ok=True)
    check = {"metric": "auc", "against": "previous"}
    results = evaluate(binary(300), models={"good": "noise"}, history=tmp_path, checks=[check])
    assert results.checks[0].status == "fail"


def test_a_group_of_a_stored_run_is_missed(tmp_path):
    run = json.loads(next((VERSIONS[0] / "history").iterdir()).read_bytes())
    run["metrics"].append(["good", "region", "south", "auc", 0.8, 0.7, 0.9])
    (tmp_path / "run-old.json").write_text(json.dumps(run))
    check = {"metric": "auc", "against": "previous", "margin": 0.3, "by": "region"}
    results = evaluate(
        binary(),
        models=["good", "twin"],
        segments="region",
        history=tmp_path,
        checks=[check | {"model": "good"}],
    )
    assert [c.group for c in results.checks if c.status != "pass"] == ["south"]
