from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest

from tests.making import binary, evaluate, found

CHECK = {"metric": "auc", "against": "previous", "margin": 0.05}


@pytest.fixture
def run(tmp_path):
    def night(column, seed=0, **settings):
        frame = binary(3000, seed).with_columns(s=pl.col(column))
        settings = {"checks": [CHECK], "metrics": ["auc"]} | settings
        return evaluate(frame, score="s", history=tmp_path, **settings)

    return night


def status(results):
    return results.checks[0].status


def test_a_repeated_run_is_no_duplicate_and_not_its_own_previous(run, tmp_path):
    assert [status(run("good")), status(run("good"))] == ["skipped", "skipped"]
    assert len(list(tmp_path.iterdir())) == 1


def test_a_failed_run_does_not_become_the_standard(run):
    nights = [run("good", 0), run("noise", 1), run("noise", 2), run("good", 3)]
    assert list(map(status, nights)) == ["skipped", "fail", "fail", "pass"]
    assert nights[-1].table("history", metric="auc")["passed"].to_list() == [
        True,
        False,
        False,
        True,
    ]


def test_groups_are_compared_with_their_own_past(run):
    settings = {"segments": "region", "checks": [CHECK | {"by": "region", "margin": 0.1}]}
    run("good", **settings)
    assert [c.status for c in run("noise", 1, **settings).checks] == ["fail"] * 3


def test_another_event_is_not_compared(run):
    run("good")
    results = run("good", 1, event=0)
    assert status(results) == "skipped"
    assert "another target, event or task" in found(results, "data")[0].text


def test_a_damaged_file_is_named(run, tmp_path):
    run("good")
    (tmp_path / "run-broken.json").write_text('{"format_version": 1, "id')
    results = run("good", 1)
    assert status(results) == "pass"
    assert "run-broken.json" in found(results, "data", "warning")[0].text


def test_runs_can_share_the_folder(run, tmp_path):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda seed: run("good", seed % 3), range(6)))
    assert len(list(tmp_path.iterdir())) == 3
    assert found(run("good", 9), "data") == []


@pytest.mark.parametrize("outcomes", [[0, 0, 1, 1], [0, 0, 0, 0]])
def test_a_group_that_was_skipped_is_no_standard_for_later_runs(tmp_path, outcomes):
    new = pl.DataFrame({"y": outcomes, "good": [0.1, 0.2, 0.8, 0.9], "region": "west"})
    first = pl.concat([binary().filter(pl.col("region") != "west").select(new.columns), new])
    check = {"metric": "auc", "against": "previous", "margin": 0.02, "by": "region"}
    for frame in (first, binary()):
        results = evaluate(frame, score="good", segments="region", checks=[check], history=tmp_path)
        assert results.exit_code == 0
    assert [c.status for c in results.checks] == ["pass", "pass", "skipped"]
