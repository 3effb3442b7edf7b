"""Put the report's files into a folder, and touch nothing there that is not ours."""

from collections.abc import Iterable
from functools import partial
from html import escape
from pathlib import Path

from evalreport.errors import InputError
from evalreport.files import Content, write_together
from evalreport.render.data_files import checks_xml, write_metrics_csv
from evalreport.render.page import compose
from evalreport.render.templating import render_template
from evalreport.results import Results

_STAMP = "<!-- Made by evalreport -->\n"
_SIGNS = {".json": b'"format_version"', ".csv": b"model,by,group,class,metric,"}
_CORE = ("report.html", "report.md", "metrics.csv", "results.json")


def save(results: Results, folder: Path) -> list[Path]:
    """Write every output, and remove the figures and checks of an earlier run that had more."""
    page = compose(results)
    texts = {f"figures/{figure.name}.svg": figure.svg + _STAMP for figure in page.figures}
    texts["report.html"] = render_template("html", page, results) + _STAMP
    texts["report.md"] = render_template("md", page, results) + "\n" + _STAMP
    if results.checks:
        texts["checks.xml"] = checks_xml(results) + _STAMP
    files: dict[str, Content] = {
        name: text.encode(errors="replace") for name, text in texts.items()
    }
    files |= {"metrics.csv": partial(write_metrics_csv, results), "results.json": results.dump}
    _refuse_to_overwrite(folder, files)
    earlier = [*folder.glob("figures/*.svg"), folder / "checks.xml"]
    stale = [p for p in earlier if p.relative_to(folder).as_posix() not in files and _is_ours(p)]
    write_together(folder, files)
    for path in stale:
        path.unlink(missing_ok=True)
    return [folder / name for name in files if "/" not in name]


def _refuse_to_overwrite(folder: Path, names: Iterable[str]) -> None:
    for place in (folder, *(folder / Path(name).parent for name in names)):
        if place.exists() and not place.is_dir():
            raise InputError(
                f"`{place.name}` is a file where the report needs a folder", ("output",)
            )
    # Beside our own results, a report that was edited or reformatted since is still ours.
    exempt = _CORE if _is_ours(folder / "results.json") else ()
    for name in names:
        path = folder / name
        if path.is_dir() or (name not in exempt and path.exists() and not _is_ours(path)):
            raise InputError(
                f"`{name}` in the output folder is not from evalreport, and would be overwritten; "
                "move it, or choose another `output`",
                ("output",),
            )


def _is_ours(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as stream:
        if path.suffix in _SIGNS:
            return _SIGNS[path.suffix] in stream.read(200)
        stream.seek(max(path.stat().st_size - 100, 0))
        return _STAMP.strip().encode() in stream.read()


def notebook_html(results: Results) -> str:
    """The report in a frame, so that its styles and the notebook's leave each other alone."""
    html = render_template("html", compose(results), results)
    html = html.replace("<head>", '<head><base href="about:srcdoc">', 1)
    return (
        f'<iframe srcdoc="{escape(html)}" title="{escape(results.study.title)}" sandbox '
        'style="width:100%;height:720px;border:1px solid #d5d9de;background:#fff"></iframe>'
    )
