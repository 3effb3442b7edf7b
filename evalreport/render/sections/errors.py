"""The size and the shape of the errors in an amount."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from evalreport.render.blocks import Figure, Figures, Section, section
from evalreport.render.canvas import BASELINE, INK, Canvas
from evalreport.render.plots import level_line
from evalreport.render.view import Style, View
from evalreport.results.numbers import short

_SHADES = 5


def errors(view: View, keys: Sequence[str], lead_by: str) -> Section | None:
    """A table of these metrics. The lead quotes `lead_by` or, without it, the task's primary."""
    lead = f"How far the predictions are from {short(view.study.target)}"
    if quoted := view.defined([lead_by, *view.task.primary]):
        lead += f": {quoted[0].title} is {view.values(quoted[0].key)}"
    return section(
        "errors",
        "Errors",
        lead + ".",
        view.metric_table("Error metrics", keys, baselines=True),
        Figures([f for i, model in enumerate(view.featured, 1) for f in _figures(view, model, i)]),
    )


def _cloud(canvas: Canvas, cells: pl.DataFrame, style: Style) -> None:
    """Squares that darken with their share of the cases."""
    x, y, share = (cells[key].to_numpy() for key in ("x", "y", "share"))
    shade = np.ceil(np.sqrt(share / share.max()) * _SHADES)
    for step in np.unique(shade):
        look = {
            "marker": "s",
            "ms": 4.2,
            "mew": 0,
            "alpha": 0.05 + 0.85 * step / _SHADES,
            "zorder": 1.7,
        }
        canvas.points(x[shade == step], y[shade == step], style, **look)


def _figures(view: View, model: str, number: int) -> Iterator[Figure]:
    style, whose = view.styles[model], view.whose(model)
    observed, residual = (
        view.table("densities", model=model, of=of) for of in ("observed", "residual")
    )
    if observed.is_empty():
        return
    darker = "Darker cells hold more cases, and the outermost take in the outliers."
    canvas = Canvas("Predicted", "Observed", {"Perfect": BASELINE})
    _cloud(canvas, observed, style)
    ends = [min(observed["x"]), max(observed["x"])]
    canvas.line(ends, ends, BASELINE)
    alt = "Density plot of observed against predicted values, with the line of equality."
    yield canvas.finish(
        f"predicted-{number}", f"Observed against predicted values{whose}. {darker}", alt
    )

    mean = Style(INK)
    canvas = Canvas("Predicted", "Observed − predicted", {"Mean in each decile": mean})
    _cloud(canvas, residual, style)
    level_line(canvas, 0)
    bands = view.table("bands", model=model)
    canvas.line(
        bands["predicted"].to_numpy(),
        (bands["observed"] - bands["predicted"]).to_numpy(),
        mean,
        marker="o",
        ms=3,
    )
    caption = (
        f"Residuals{whose} against the prediction. A bend is a bias, and a fan is uneven precision."
    )
    yield canvas.finish(
        f"residuals-{number}", caption, "Density plot of residuals against predicted values."
    )

    bars = view.table("histograms", model=model)
    canvas = Canvas("Observed − predicted", "Share of cases", {})
    canvas.axes.stairs(
        bars["share"].to_numpy(),
        [*bars["low"], bars["high"][-1]],
        fill=True,
        color=style.colour,
        alpha=0.75,
        lw=0,
    )
    canvas.axes.axvline(0, color=INK, lw=0.8)
    canvas.percent("y")
    caption = (
        f"The distribution of the residuals{whose}. Right of zero, the prediction was too low."
    )
    yield canvas.finish(f"residual-distribution-{number}", caption, "Histogram of the residuals.")
