import csv
import re
from xml.etree import ElementTree

import polars as pl
import pytest
from markdown_it import MarkdownIt

from evalreport import InputError
from evalreport.render.canvas import Canvas, house_style
from evalreport.render.page import compose
from evalreport.results.numbers import percent, show
from evalreport.task import TASKS
from tests.making import binary, evaluate

FRAME = binary(600)
GITHUB = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def test_markdown_and_html_have_the_same_parts(tmp_path):
    notes = "**Fine.** <img src=x> `a<b`\n```\nan open fence"
    evaluate(FRAME, models=["good", "twin"], segments="region", fold="fold", notes=notes).save(
        tmp_path
    )
    html, source = ((tmp_path / f"report.{end}").read_text("utf-8") for end in ("html", "md"))
    drawn = GITHUB.render(source)
    # Markdown has one line of headings, which holds those that span columns too.
    html = re.sub(r'<tr class="over">.*?</tr>', "", html)
    for tag in ("<table", "<tr", "<td", "<img", "<strong>Fine.", "<code>a&lt;b"):
        assert drawn.count(tag) == html.count(tag) > 0
    linked = set(re.findall(r"figures/(\S+\.svg)", source))
    assert linked == {path.name for path in (tmp_path / "figures").iterdir()}
    assert all(
        ElementTree.parse(tmp_path / "figures" / name).getroot().get("viewBox") for name in linked
    )


def test_names_do_not_become_formulas(tmp_path):
    names = {"east": "=1+1", "north": "@SUM(A1)", "west": "-2.5"}
    frame = FRAME.with_columns(pl.col("region").replace(names))
    evaluate(frame, models={"+a": "good"}, segments="region", metrics="auc").save(tmp_path)
    with (tmp_path / "metrics.csv").open(encoding="utf-8") as stream:
        rows = list(csv.DictReader(stream))
    assert {row["group"] for row in rows} == {"", "'=1+1", "'@SUM(A1)", "-2.5"}
    assert {row["model"] for row in rows} == {"'+a"}


def test_junit_counts_what_gates_the_pipeline(tmp_path):
    limits = [{"min": 0.5}, {"min": 0.99}, {"min": 0.99, "severity": "warn"}]
    evaluate(FRAME, score="good", checks=[{"metric": "auc"} | limit for limit in limits]).save(
        tmp_path
    )
    suite = ElementTree.parse(tmp_path / "checks.xml").getroot()
    assert [suite.get(key) for key in ("tests", "failures", "errors")] == ["3", "1", "0"]


def with_template(tmp_path, name, text):
    (tmp_path / "own" / name).parent.mkdir(parents=True)
    (tmp_path / "own" / name).write_text(text)
    results = evaluate(
        FRAME, prediction="said", task="binary", title="<T>", templates=tmp_path / "own"
    )
    results.save(tmp_path / "out")
    return (tmp_path / "out" / "report.html").read_text("utf-8")


def test_a_template_overrides_one_block(tmp_path):
    text = '{% extends "evalreport/report.html.j2" %}'
    text += "{% block signoff %}Sign {{ page.title }}{% endblock %}"
    html = with_template(tmp_path, "report.html.j2", text)
    assert "Sign &lt;T&gt;" in html and "Glossary" in html


def test_a_template_replaces_one_section(tmp_path):
    html = with_template(tmp_path, "sections/glossary.html.j2", "No {{ section.title }}")
    assert "No Glossary" in html and 'id="glossary"' not in html


@pytest.mark.parametrize(
    "fault", ["{{ page.titel }}", "{% if %}", "{{ 1 / 0 }}", '{% include "x" %}']
)
def test_a_template_error_names_its_file_and_line(tmp_path, fault):
    with pytest.raises(InputError, match=r"report\.html\.j2, line 2"):
        with_template(tmp_path, "report.html.j2", f"first\n{fault}")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("task", "key", "value", "text"),
    [
        ("binary", "auc", 0.73771, "0.738"),
        ("binary", "auc", 0.99996, "0.99996"),
        ("binary", "brier", 0.000123, "0.00012"),
        ("binary", "accuracy", 0.99999, "99.999%"),
        ("binary", "tp", 1234567, "1,234,567"),
        ("regression", "rmse", 1234567.8, "1,234,568"),
        ("regression", "bias", -0.0012345, "−0.00123"),
        ("regression", "mse", 1.5e-12, "1.50e−12"),
    ],
)
def test_digits_suit_the_scale(task, key, value, text):
    assert show(TASKS[task].by_key[key], value) == text


def test_a_share_reads_as_none_or_all_only_when_it_is():
    assert list(map(percent, [0, 0.0002, 0.2864, 0.9998, 1])) == [
        "0%",
        "0.02%",
        "28.6%",
        "99.98%",
        "100%",
    ]


def section_of(results, section_id):
    return next(one for one in compose(results).sections if one.id == section_id)


def test_a_cropped_confusion_matrix_accounts_for_every_case():
    """The first class has collapsed into one that is not drawn."""
    y = [f"c{i:02}" for i in range(20) for _ in range(30 - i)]
    said = ["c19" if name == "c00" else name for name in y]
    frame = pl.DataFrame({"y": y, "said": said, "w": 2.0})
    [matrix, *_] = section_of(evaluate(frame, prediction="said", weight="w"), "decisions").tables
    rows = {row[0].text: [cell.text for cell in row[-2:]] for row in matrix.rows}
    assert [cell.text for cell in matrix.head[-2:]] == ["Other", "Total"]
    assert matrix.head[0].text == "Observed y"
    assert rows["c00"] == ["60", "60"]
    assert rows["Other"] == ["130", "130"]
    assert rows["Total"] == ["190", "820"]


def test_group_metrics_stand_beside_the_primary_one():
    results = evaluate(FRAME, score="good", segments="region", group_metrics="calibration_slope")
    [table] = section_of(results, "segments").tables
    assert [cell.text for cell in table.head[3:]] == ["AUC", "Calibration slope"]
    slopes = results.metrics.filter(metric="calibration_slope", by="region")["value"]
    assert [row[-1].text for row in table.rows] == [f"{slope:.3f}" for slope in slopes]
    with pytest.raises(InputError, match="nonsense"):
        evaluate(FRAME, score="good", group_metrics="nonsense")


def test_a_miscalibrated_group_shows_the_figure_that_flagged_it():
    frame = binary(6000).with_columns(
        good=pl.when(region="west").then(pl.col("good") / 2).otherwise("good")
    )
    section = section_of(evaluate(frame, score="good", segments="region"), "segments")
    [table] = section.tables
    west = next(row for row in table.rows if row[0].text == "west")
    rows = frame.filter(region="west")
    assert west[0].detail == "miscalibrated"
    assert [cell.text for cell in west if cell.flagged] == [
        f"{rows['y'].sum() / rows['good'].sum():.3f}"
    ]
    assert "west" in section.news.text


def test_a_sign_off_is_in_the_contents(tmp_path):
    for kind in ("html", "md"):
        extends = f'{{% extends "evalreport/report.{kind}.j2" %}}'
        (tmp_path / f"report.{kind}.j2").write_text(extends + "{% block signoff %}OK{% endblock %}")
    evaluate(FRAME, score="good", metrics="auc", templates=tmp_path).save(tmp_path / "out")
    for kind in ("html", "md"):
        text = (tmp_path / "out" / f"report.{kind}").read_text("utf-8")
        assert text.count("#sign-off") == text.count('id="sign-off"') == 1


def test_a_finding_on_lost_rows_links_to_their_count():
    frame = FRAME.with_columns(y=pl.when(pl.col("noise") > 0.3).then("y"))
    page = compose(evaluate(frame, score="good", metrics="auc"))
    [point] = [point for point in page.points if point.evidence == "data"]
    tables = next(one for one in page.sections if one.id == "data").tables
    [row] = [row for table in tables for row in table.rows if row[0].id == point.anchor]
    assert [cell.text for cell in row[:2]] == ["Evaluated", str(frame["y"].count())]


def test_an_axis_has_one_label_for_each_tick_in_view():
    with house_style():
        canvas = Canvas("", "", {})
        canvas.axes.set_xticks([0, 1, 5], ["first", "second", "beyond"])
        canvas.axes.set(xlim=(0, 2), ylim=(1, 0.2))
        svg = canvas.finish("figure", "", "").svg
    labels = [text.text for text in ElementTree.fromstring(svg).findall(".//{*}text")]
    assert labels == ["first", "second", "0.2", "0.4", "0.6", "0.8", "1.0"]
