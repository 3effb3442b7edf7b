"""Run the Jinja2 templates, the user's before ours, with every value escaped for its format."""

import base64
import traceback
from pathlib import Path
from typing import Any, Literal

import jinja2

from evalreport.errors import InputError
from evalreport.render.markdown import fenced, markdown_text, notes_as_html, notes_as_markdown
from evalreport.render.page import Page
from evalreport.results import Results
from evalreport.results.numbers import show

_PACKAGE = Path(__file__).parents[1]
# A wheel carries the templates inside the package; a checkout keeps them beside it.
BUILT_IN = next(p for p in (_PACKAGE / "templates", _PACKAGE.parent / "templates") if p.is_dir())

MARKS = {
    "good": "✓", "pass": "✓", "best": "★", "tie": "≈", "note": "i", "skipped": "–",
    "warning": "!", "inconclusive": "?", "problem": "✕", "fail": "✕",
}  # fmt: skip


def render_template(kind: Literal["html", "md"], page: Page, results: Results) -> str:
    ours = jinja2.FileSystemLoader(BUILT_IN)
    theirs = [jinja2.FileSystemLoader(results.templates)] if results.templates else []
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.PrefixLoader({"evalreport": ours}), *theirs, ours]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=markdown_text if kind == "md" else None,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.globals["marks"] = MARKS
    filters: dict[str, Any] = {
        "markdown": notes_as_markdown if kind == "md" else notes_as_html,
        "fenced": fenced,
        "svg_uri": lambda svg: (
            "data:image/svg+xml;base64," + base64.b64encode(svg.encode()).decode()
        ),
        "metric": lambda value, key: show(results.task.by_key[key], value),
    }
    environment.filters |= filters
    try:
        return environment.get_template(f"report.{kind}.j2").render(page=page, results=results)
    except Exception as error:
        if results.templates is None:
            raise
        raise _located(error, results.templates) from None


def _located(error: Exception, folder: Path) -> InputError:
    """Jinja2 puts template lines into the traceback; the innermost of the user's is at fault."""
    frames = [(Path(f.filename), f.lineno) for f in traceback.extract_tb(error.__traceback__)]
    own = [(path, line) for path, line in frames if path.is_relative_to(folder)]
    where = f"{own[-1][0].relative_to(folder)}, line {own[-1][1]}" if own else folder.name
    message = getattr(error, "message", None) or str(error)
    if isinstance(error, jinja2.TemplateNotFound):
        message = f"no template `{error.name}`"
    if isinstance(error, RecursionError):
        message = (
            'it extends itself; to extend the built-in one, name it "evalreport/report.html.j2"'
        )
    return InputError(f"template {where}: {message}", ("templates",))
