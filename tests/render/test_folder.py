"""What a build does to the files that it finds in its folder."""

import json
import re
import shutil

import pytest

from evalreport import InputError, Results
from evalreport.cli import main
from tests.making import binary, evaluate


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("built")
    evaluate(binary(300), score="good", checks=[{"metric": "auc", "min": 0.5}]).save(folder)
    return folder


@pytest.fixture(scope="module")
def plain():
    """Results with no figure and no check."""
    return evaluate(binary(300), prediction="said", task="binary", metrics=["accuracy"])


@pytest.fixture
def folder(built, tmp_path):
    return shutil.copytree(built, tmp_path / "report")


def files(folder):
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def rewrite(folder, pattern, replacement):
    for name, content in files(folder).items():
        (folder / name).write_bytes(re.sub(pattern, replacement, content))


def as_version_0_1_wrote_it(folder):
    rewrite(folder, rb"<!-- Made by evalreport .* -->", b"<!-- Made by evalreport -->")


def as_git_checks_it_out_on_windows(folder):
    rewrite(folder, rb"\n", b"\r\n")


def without_the_html(folder):
    (folder / "report.html").unlink()


CORE = {"report.html", "report.md", "metrics.csv", "results.json"}


@pytest.mark.parametrize(
    "past", [files, as_version_0_1_wrote_it, as_git_checks_it_out_on_windows, without_the_html]
)
def test_stale_outputs_go_and_a_copy_of_one_stays(folder, plain, past):
    past(folder)
    shutil.copy(folder / "figures/roc.svg", folder / "figures/signed-off.svg")
    (folder / "figures/mine.svg").write_text("<svg/>")
    plain.save(folder)
    assert set(files(folder)) == CORE | {"figures/signed-off.svg", "figures/mine.svg"}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("results.json", '{"format_version": 3, "tool": "other"}'),
        ("report.md", "my notes"),
        ("metrics.csv", "y,s\n"),
    ],
)
@pytest.mark.parametrize("beside_ours", [False, True])
def test_a_file_that_is_not_ours_is_never_overwritten(folder, plain, name, text, beside_ours):
    if not beside_ours:
        shutil.rmtree(folder)
        folder.mkdir()
    (folder / name).write_text(text)
    before = files(folder)
    with pytest.raises(InputError, match=f"`{name}` in the output folder is not from evalreport"):
        plain.save(folder)
    assert files(folder) == before


def test_a_metric_table_that_the_user_wrote_is_not_ours(tmp_path, plain):
    plain.metrics.write_csv(tmp_path / "metrics.csv")
    with pytest.raises(InputError, match=r"metrics\.csv"):
        plain.save(tmp_path)


@pytest.mark.parametrize("name", sorted(CORE))
def test_each_edit_of_an_output_is_kept(folder, plain, name):
    edits = {}
    for number in (1, 2):
        copy = name.replace(".", f".edited-{number}.")
        edits[copy] = (folder / name).read_bytes().replace(b"ccuracy", b"pproved")
        (folder / name).write_bytes(edits[copy])
        assert plain.save(folder)[-1] == folder / copy
    assert {name: text for name, text in files(folder).items() if name not in CORE} == edits


def test_a_sign_off_below_a_report_of_version_0_1_is_kept(folder, plain):
    as_version_0_1_wrote_it(folder)
    with (folder / "report.md").open("a") as report:
        report.write("Approved.")
    plain.save(folder)
    assert (folder / "report.edited-1.md").read_bytes().endswith(b"Approved.")


def test_an_edited_figure_is_not_removed(folder, plain):
    figure = folder / "figures/roc.svg"
    figure.write_bytes(figure.read_bytes().replace(b"</svg>", b"<text>Mine</text></svg>"))
    plain.save(folder)
    assert set(files(folder)) == CORE | {"figures/roc.svg"}


def test_render_beside_its_own_results(tmp_path, plain):
    plain.save(tmp_path / "a")
    before = files(tmp_path / "a")
    (tmp_path / "b").mkdir()
    stored = json.dumps(json.loads(before["results.json"]), sort_keys=True)
    (tmp_path / "b/results.json").write_text(stored)
    for place in "ab":
        assert main(["render", str(tmp_path / place / "results.json"), "-q"]) == 0
        assert set(files(tmp_path / place)) == CORE
    assert files(tmp_path / "a") == before


def test_files_that_a_killed_run_had_renamed_are_still_ours(folder, plain, tmp_path):
    plain.save(tmp_path / "next")
    for name in ("report.html", "metrics.csv"):
        shutil.copy(tmp_path / "next" / name, folder)
    Results.load(tmp_path / "next/results.json").save(folder)
    assert files(folder) == files(tmp_path / "next")
