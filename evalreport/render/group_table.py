"""The table of groups that segments, periods and folds share."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import polars as pl

from evalreport.codes import CODES
from evalreport.metrics import Metric
from evalreport.metrics.data import BEFORE_OUTCOMES, SCORED_SHARE, STABILITY
from evalreport.render.blocks import About, Cell, Table, table
from evalreport.render.side_by_side import density, under
from evalreport.render.view import View, column, flag_words, label
from evalreport.results import Finding
from evalreport.results.numbers import count, short
from evalreport.results.results import Row

MOST_GROUPS = 25
_MOST_COLUMNS = 12

_Series = tuple[str, Metric]
"""A model, and one of its metrics."""


def group_metrics(view: View) -> list[Metric]:
    """The metrics to show by group: the one that ranks the models first."""
    if not view.study.has_outcomes:
        return view.defined(metric.key for metric in BEFORE_OUTCOMES)
    keys = [view.study.primary_metric, *view.task.strength[:1], *view.task.headline]
    return view.defined(keys) or view.defined(m.key for m in view.task.metrics)[:4]


def sizes_of(view: View, by: str) -> list[Row]:
    """A grouping's groups, with their sizes for the first model that has each."""
    return view.table("groups", by=by).unique("group", keep="first", maintain_order=True).to_dicts()


def flags_in(view: View, by: str) -> list[Finding]:
    return [f for f in view.results.findings if f.by == by and CODES[f.code].flag]


def flagged_and(view: View, by: str, sizes: Sequence[Row], others: Iterable[Row]) -> list[Row]:
    """As many groups as a table holds, in their order: the flagged ones, and then the `others`."""
    names = [*(finding.group for finding in flags_in(view, by)), *(row["group"] for row in others)]
    kept = list(dict.fromkeys(names))[:MOST_GROUPS]
    return [size for size in sizes if size["group"] in kept]


def group_table(view: View, by: str, sizes: Sequence[Row], remark: str = "") -> Table:
    """These groups' usual metrics, and any that earned one of them a flag."""
    names = [size["group"] for size in sizes]
    # A disparity is flagged in the table that sets the group against its reference group.
    flags = [f for f in flags_in(view, by) if f.group in names and f.code != "disparity"]
    series = _series(view, _usual(view, by), flags)
    metrics = list(dict.fromkeys(metric for _, metric in series))
    values = _values(view, by, metrics, names)
    earned = {(f.model or view.study.champion, f.metric, f.group) for f in flags}

    def cells(model: str, metric: Metric) -> list[Cell]:
        own = column(metric, [values.get((model, metric.key, name)) for name in names])
        marks = ((model, metric.key, name) in earned for name in names)
        return [replace(cell, flagged=mark) for cell, mark in zip(own, marks, strict=True)]

    head: list[Cell | str] = [short(by, 60), "Rows"]
    columns = [
        [_label(view, by, size, flags) for size in sizes],
        [Cell(count(s["n" if view.study.has_outcomes else "volume"])) for s in sizes],
    ]
    if view.task.outcome == "event" and view.study.has_outcomes:
        head.append("Events")
        columns.append([Cell(count(size["events"])) for size in sizes])
    for model, metric in series:
        if not view.several or metric.needs == "target":
            head.append(view.title(metric))
        elif len(metrics) == 1:
            head.append(view.name(model))
        else:
            head.append(under(view.title(metric), view.name(model)))
        columns.append(cells(model, metric))
    what = metrics[0].title if len(metrics) == 1 else "Metrics"
    caption = f"{what} by {short(by, 60)}{view.intervals}"
    remark = " ".join(filter(None, [remark, view.left_out]))
    return table(caption, head, zip(*columns, strict=True), "l", remark, density(head))


def _usual(view: View, by: str) -> list[Metric]:
    if not view.study.has_outcomes:
        measured = view.results.metrics.filter(by=by)["metric"]
        return [metric for metric in (SCORED_SHARE, STABILITY) if metric.key in measured]
    usual = group_metrics(view)[: 1 if view.several or view.study.group_metrics else 4]
    return usual + [view.task.by_key[key] for key in view.study.group_metrics]


def _series(view: View, usual: Sequence[Metric], flags: Sequence[Finding]) -> list[_Series]:
    wanted = [(model, metric) for metric in usual for model in view.featured]
    cited = [
        (finding.model or view.study.champion, view.task.by_key[finding.metric])
        for finding in flags
        if finding.metric in view.task.by_key and finding.model in (None, *view.styles)
    ]
    # A metric of the target alone is the same for every model.
    own = [
        (view.study.champion if m.needs == "target" else model, m) for model, m in wanted + cited
    ]
    series = list(dict.fromkeys(own))[: max(_MOST_COLUMNS, len(wanted))]
    metrics = [metric for _, metric in series]
    return sorted(
        series, key=lambda one: (metrics.index(one[1]), view.results.models.index(one[0]))
    )


def _values(
    view: View, by: str, metrics: Sequence[Metric], names: Sequence[str]
) -> dict[tuple[str, str, str], Row]:
    """A finding can rest on a metric that the config left out, whose values other tables keep."""
    is_shown = pl.col("group").is_in(names)
    of_all_classes = pl.col("left_out").fill_null(0) == 0
    contrasts = view.table("contrasts", by=by).filter(is_shown, of_all_classes)
    kept = contrasts.select("model", "by", "group", "metric", "value").to_dicts()
    shifts = view.table("stability", of="score", by=by).filter(is_shown).to_dicts()
    kept += [row | {"metric": STABILITY.key, "value": row["psi"]} for row in shifts]
    bare = {(r["model"], r["metric"], r["group"]): r | {"low": None, "high": None} for r in kept}
    return bare | view.by_group(by, metrics, names)


def _label(view: View, by: str, size: Row, flags: Sequence[Finding]) -> Cell:
    """The group's name, with what is wrong there."""
    own = ((f.model, CODES[f.code].flag) for f in flags if f.group == size["group"])
    said = flag_words(view, own)
    mark = "warning"
    if size["overdue"]:
        said.insert(0, f"overdue: {count(size['awaiting'])} awaited")
    elif size["sparse"]:
        said.insert(0, "rows are missing")
    elif view.study.has_outcomes:
        said, mark = _with_evidence(size, said)
    return label(size["group"], "; ".join(said), mark, About(by=by, group=size["group"]))


def _with_evidence(size: Row, flags: list[str]) -> tuple[list[str], str]:
    """The flags, with any reason that a group cannot be judged, and their mark."""
    if size["immature"]:
        awaited = f"immature: {count(size['awaiting'])} awaited"
        return [*flags, awaited], "warning" if flags else "skipped"
    if not flags and not size["n"]:
        return ["not scored" if size["cases"] else "no outcomes"], "warning"
    if not flags and size["too_small"]:
        return ["too small to judge"], "skipped"
    return flags, "warning"
