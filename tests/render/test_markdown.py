"""Users' text in report.md, as GitHub's own parser and markdown-it read it."""

import html
import random
import re

import cmarkgfm
import polars as pl
import pytest
from cmarkgfm.cmark import Options
from markdown_it import MarkdownIt

from evalreport.render.markdown import markdown_text, notes_as_markdown
from tests.making import binary, evaluate

MARKDOWN_IT = MarkdownIt("commonmark").enable(["table", "strikethrough"])
JOINER = "\N{WORD JOINER}"
MARKUP = [
    "<script>x()</script>", "a|b", "__init__", "*a*", "`a`", "[a](b)", "![a](b)", "# a", "- a",
    "1. a", "~~a~~", "$a$", "a\\", "&amp;", "{{7*7}}", "a_b", "@_a_", "#_a_", "/close",
]  # fmt: skip
REFERENCES = [
    "#12", "GH-7", "gh-7", "@name", "org/repo#1", "a5c3785", "1234567", "ab" * 20, "me@a.example",
    "http://a.example", "www.a.example", "WWW.a.example", "!12", "~bug", "%v1", "$12", "&12",
    "PROJ-12", ":smile:", "[issue:7]",
]  # fmt: skip


def github(source):
    options = Options.CMARK_OPT_UNSAFE | Options.CMARK_OPT_FOOTNOTES
    return cmarkgfm.github_flavored_markdown_to_html(source, options)


@pytest.mark.parametrize("name", MARKUP + REFERENCES)
def test_a_name_shows_as_it_is(name):
    safe = markdown_text(name)
    for source, tag in ((str(safe), "p"), (f"| h |\n|---|\n| {safe} |", "td")):
        for drawn in (github(source), MARKDOWN_IT.render(source)):
            shown = re.search(f"<{tag}>([^<]*)</{tag}>", drawn)[1]
            assert html.unescape(shown).replace(JOINER, "") == name


@pytest.mark.parametrize("name", REFERENCES)
def test_a_reference_is_broken_in_the_text_that_a_forge_searches(name):
    shown = html.unescape(github(str(markdown_text(name))))
    assert name not in shown and not re.search("[0-9a-f]{7}", shown)


@pytest.mark.parametrize("text", ["0.00000012", "2025-W41", "95% CI, SHA-256", "12:30", "ab" * 32])
def test_ordinary_text_is_left_alone(text):
    assert markdown_text(text) == text


def test_no_name_in_a_report_links_or_mentions(tmp_path):
    groups = {"east": "#12", "north": "GH-7", "west": "https://a.example/b"}
    frame = binary(600).with_columns(pl.col("region").replace(groups))
    models = {"@name": "good", "a5c3785": "twin"}
    evaluate(frame, models=models, metrics="auc", segments="region", title="o/r#1").save(tmp_path)
    drawn = github((tmp_path / "report.md").read_text("utf-8"))
    text = re.sub(r"(?s)<pre.*?</pre>|<[^>]*>", " ", drawn)
    for name in (*groups.values(), *models, "o/r#1"):
        assert name not in text and name in text.replace(JOINER, "")
    assert all(target.startswith("#") for target in re.findall('href="([^"]*)', drawn))


def assert_no_html(notes):
    source = f"[^1]\n\n{notes_as_markdown(notes)}\n\n## Next\n"
    for drawn in (github(source), MARKDOWN_IT.render(source)):
        assert not re.search("<img|<div|<!--", drawn) and "<h2>Next" in drawn, notes


@pytest.mark.parametrize(
    "notes",
    [
        "a ` b\n\n<img src=x>\n\nc ` d",
        "- a `\n- <img src=x> `",
        "| a | b |\n|-|-|\n| `x | <img src=x>` |",
        '[a](b "`") <img src=x> `',
        "http://a.example/`<img src=x>`",
        "www.a.example/`a <img src=x>`",
        "\\\\` <img src=x> \\`",
        "[^1]: a\n\n    <img src=x>",
        "```|\n|-|\n<img src=x>",
        "> ```\n<div\n```",
    ],
)
def test_notes_let_no_html_through(notes):
    assert_no_html(notes)


def test_no_mix_of_markup_lets_html_through():
    pieces = [
        "`", "`", "``", "```", "~~~", "\n", "\n\n", "\r", " ", "    ", "<img src=x>", "<div",
        "<!--", "\\", "|", "\n|-|\n", "- ", "> ", "[", "](", ")", "[^1]: ", "http://a.b/", "a",
    ]  # fmt: skip
    rng = random.Random(0)
    for _ in range(500):
        assert_no_html("".join(rng.choices(pieces, k=10)))


def test_notes_keep_their_formatting_and_code():
    notes = "**a** < b, `<b>` and <https://a.example>\n\n```html\n<p>\n```"
    assert notes_as_markdown(notes) == notes
