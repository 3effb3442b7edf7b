"""ROC and precision-recall curves, pair counts, score distributions, gains and lift."""

from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl

from evalreport.render.blocks import Cell, Figure, Figures, Section, Table, section, table
from evalreport.render.canvas import BASELINE, Canvas
from evalreport.render.plots import each_model, legend_of, level_line
from evalreport.render.view import PALETTE, Style, View, rate
from evalreport.results import ModelInfo
from evalreport.results.numbers import (
    amount,
    called,
    count,
    decimals_for,
    fixed,
    in_text,
    joined,
    percent,
    short,
)

_BASES = ("ranks", "class_ranks", "class_pairs")


def ranking_of_events(view: View) -> Section | None:
    featured = [model for model in view.study.models if model.name in view.featured]
    scores = Figures([f for i, m in enumerate(featured, 1) if (f := _scores(view, m, i))])
    return _ranking(view, _model_curves(view), scores, *(_gains(view, m) for m in featured))


def ranking_of_classes(view: View) -> Section | None:
    return _ranking(view, _class_curves(view))


def _ranking(view: View, curves: Iterator[Figure], *more: Figures | Table | None) -> Section | None:
    keys = [metric.key for metric in view.task.metrics if metric.basis in _BASES]
    if not (metrics := view.defined(keys)):
        return None
    keys.sort(key=lambda key: (key not in view.task.headline, view.task.by_key[key].better is None))
    lead_metric = next((m for m in metrics if m.key in view.task.strength), metrics[0])
    lead = "How well the scores order the cases, whatever the threshold: "
    lead += f"{in_text(lead_metric)} is {view.values(lead_metric.key)}."
    if falling := [m.name for m in view.study.models if m.score_direction == "lower"]:
        whose = f" for {joined(list(map(called, falling)), 3)}" if view.study.models[1:] else ""
        lead += f" A lower score means the event{whose}."
    return section(
        "ranking",
        "Ranking",
        lead,
        Figures(list(curves)),
        view.metric_table("Ranking metrics", keys, baselines=True),
        *more,
    )


def _curves(
    lines: list[tuple[pl.DataFrame, Style]], legend: Mapping[str, Style], chance: float | None
) -> tuple[Canvas, Canvas]:
    roc = Canvas(
        "False alarm rate (1 − specificity)", "Sensitivity", {**legend, "Chance": BASELINE}
    )
    pr = Canvas(
        "Sensitivity (recall)", "Precision", {**legend, **({"Chance": BASELINE} if chance else {})}
    )
    roc.line([0, 1], [0, 1], BASELINE)
    if chance:
        level_line(pr, chance)
    for rows, style in lines:
        caught, alarms, precision = (
            rows[k].to_numpy() for k in ("sensitivity", "false_alarms", "precision")
        )
        roc.line(np.append(0, alarms), np.append(0, caught), style)
        precision, caught = precision[caught > 0], caught[caught > 0]
        # Between far-apart points a straight line would promise precision that no threshold gives.
        steps = "steps-pre" if np.diff(caught, prepend=0).max() > 0.05 else "default"
        pr.line(np.append(0, caught), np.append(precision[0], precision), style, drawstyle=steps)
    for canvas in (roc, pr):
        canvas.axes.set(xlim=(-0.01, 1.01), ylim=(-0.01, 1.02))
        canvas.percent("xy")
    return roc, pr


def _model_curves(view: View) -> Iterator[Figure]:
    drawn = list(each_model(view, view.table("curves")))
    if not drawn:
        return
    base = view.results.overall(view.study.champion, "prevalence")
    legend = legend_of(view, [model for model, _, _ in drawn])
    roc, pr = _curves(
        [(rows, style) for _, rows, style in drawn], legend, base["value"] if base else None
    )
    marked = ""
    for model, style in view.styles.items():
        caught, spared, right = (
            view.results.overall(model, k) for k in ("sensitivity", "specificity", "precision")
        )
        look = {"ms": 7, "mec": "white", "mew": 0.8, "clip_on": False}
        if caught and spared:
            roc.points(1 - spared["value"], caught["value"], style, **look)
            marked = " A marker shows the decisions in use."
        if caught and right:
            pr.points(caught["value"], right["value"], style, **look)
    caption = f"ROC curve: the events caught against the false alarms raised.{marked}"
    yield roc.finish("roc", caption, f"ROC curve. AUC is {view.values('auc') or 'not measured'}.")
    caption = f"Precision against sensitivity. Chance is the event rate.{marked}"
    area = view.values("average_precision") or "not measured"
    alt = f"Precision-recall curve. Average precision is {area}."
    yield pr.finish("precision-recall", caption, alt)


def _class_curves(view: View) -> Iterator[Figure]:
    k = len(view.study.classes)
    for i, model in enumerate(view.featured, 1):
        parts = view.table("curves", model=model).partition_by("class", as_dict=True)
        if not parts:
            continue
        styles = {name: style for (name,), style in zip(parts, _CLASS_STYLES, strict=False)}
        roc, pr = _curves([(rows, styles[name]) for (name,), rows in parts.items()], styles, None)
        which = (
            "each class"
            if len(parts) == k
            else f"the {len(parts)} of {k:,} classes with the lowest AUC"
        )
        for canvas, name, kind in (
            (roc, "roc", "ROC"),
            (pr, "precision-recall", "Precision-recall"),
        ):
            caption = f"{kind} curves{view.whose(model)}, for {which} against the rest."
            yield canvas.finish(
                f"{name}-{i}", caption, f"{kind} curves; the table of classes has their areas."
            )


# Classes take Tol's muted colours, so that none is mistaken for a model.
_CLASS_STYLES = [
    Style(colour, PALETTE[i % len(PALETTE)].dashes)
    for i, colour in enumerate(
        "#332288 #CC6677 #117733 #999933 #44AA99 #882255 #88CCEE #AA4499 #DDCC77 #555555".split()  # noqa: SIM905
    )
]


def _scores(view: View, info: ModelInfo, number: int) -> Figure | None:
    model = info.name
    rows = view.table("histograms", model=model)
    if rows.is_empty():
        return None
    event, other = (short(name, 18) for name in view.study.classes)
    sides = {
        "events": Style(view.styles[model].colour),
        "non-events": Style("#8a929c", (0, (3, 1))),
    }
    canvas = Canvas(
        _score_axis(info),
        "Share of the class",
        dict(zip([f"Events ({event})", f"Non-events ({other})"], sides.values(), strict=True)),
    )
    for name, style in sides.items():
        own = rows.filter(of=name)
        x = np.repeat([*own["low"], own["high"][-1]], 2)
        y = np.concatenate([[0], own["share"].to_numpy().repeat(2), [0]])
        canvas.axes.fill(x, y, color=style.colour, alpha=0.18, lw=0)
        canvas.line(x, y, style, lw=1.2)
    canvas.axes.set_ylim(bottom=0)
    canvas.percent("y")
    caption = f"Scores{view.whose(model)} by observed class: the less overlap, the better."
    return canvas.finish(
        f"scores-{number}", caption, "Histograms of the scores of events and of non-events."
    )


def _score_axis(model: ModelInfo) -> str:
    if model.score_type == "logit":
        return "Probability of the event, from the logit"
    return "Score (lower means the event)" if model.flags_low_scores else "Score"


def score_ranges(bands: pl.DataFrame) -> list[str]:
    tops = bands["highest"]
    decimals = max(decimals_for(tops, 3), min(decimals_for([min(tops)], 1), 8))
    ends = (
        [fixed(end, decimals) for end in row] for row in bands.select("lowest", "highest").rows()
    )
    return [low if low == high else f"{low} to {high}" for low, high in ends]


def _gains(view: View, model: ModelInfo) -> Table | None:
    bands = view.table("bands", model=model.name).drop_nulls("gain")
    if bands.height < 2:
        return None
    rows: list[list[Cell | str]] = [
        [
            str(b["band"]),
            scores,
            count(b["n"]),
            rate(b["observed"]),
            amount(b["lift"], 2) if b["lift"] > 10 else fixed(b["lift"], 2),
            percent(reach, 0),
            percent(b["gain"]),
        ]
        for b, scores, reach in zip(
            bands.to_dicts(), score_ranges(bands), bands["share"].cum_sum(), strict=True
        )
    ]
    head = [
        "Decile",
        "Probabilities" if model.score_type == "logit" else "Scores",
        "Rows",
        "Event rate",
        "Lift",
        "Cases so far",
        "Events so far (gain)",
    ]
    remark = "Lift is the decile's event rate over the whole table's."
    why = "Tied scores stay together" if bands["n"].sum() >= 10 else "The rows are few"
    if bands.height < 10:
        remark += f" {why}, so there are fewer than ten."
    order = (
        "from the lowest scores up" if model.flags_low_scores else "from the highest scores down"
    )
    if model.score_type == "logit":
        order = "from the highest probability of the event down"
    return table(f"Gains and lift{view.whose(model.name)}, {order}", head, rows, "rl", remark)
