"""One small matplotlib figure in the report's style, as SVG. Global settings are left alone."""

import io
import re
import threading
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure as Drawing
from matplotlib.lines import Line2D
from matplotlib.ticker import Formatter, MaxNLocator

from evalreport.render.blocks import Figure
from evalreport.render.view import GREY, Style
from evalreport.results.numbers import decimals_for, fixed, short

INK, MUTED, RULE = "#1d232b", "#5b6470", "#e4e7eb"
BASELINE = Style("#7b838d", (0, (3, 3)))
WIDTH = 4.6

_FONTS = "-apple-system,'Segoe UI',Roboto,'Helvetica Neue',Arial,sans-serif"
_SETTINGS: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "evalreport",
    "text.parse_math": False,
    "text.hinting": "none",
    "font.family": "DejaVu Sans",
    "font.size": 9,
    "text.color": INK,
    "axes.edgecolor": "#9aa2ac",
    "axes.labelcolor": INK,
    "axes.linewidth": 0.7,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.grid": True,
    "grid.color": RULE,
    "grid.linewidth": 0.6,
    "xtick.bottom": False,
    "ytick.left": False,
    "xtick.labelcolor": MUTED,
    "ytick.labelcolor": MUTED,
    "xtick.major.pad": 1,
    "ytick.major.pad": 1,
    "lines.linewidth": 1.6,
    "lines.markersize": 4.5,
}
_DRAWING = threading.RLock()


@contextmanager
def house_style() -> Iterator[None]:
    """matplotlib has one set of settings for the process, so threads take turns to draw."""
    defaults = {key: value for key, value in mpl.rcParamsDefault.items() if key != "backend"}
    with _DRAWING, mpl.rc_context(), warnings.catch_warnings():
        mpl.rcParams.update(defaults | _SETTINGS)
        # Text stays text in the SVG, so the reader's browser finds the glyphs that we lack.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


def text_width(text: str) -> float:
    """About how many inches a label takes."""
    return sum(0.125 if ord(c) > 0x2E80 else 0.07 for c in text)


class Canvas:
    """Axes with fixed margins, which are twice as quick as a computed layout, under a legend."""

    def __init__(
        self,
        x: str,
        y: str,
        legend: Mapping[str, Style],
        height: float = 2.55,
        left: float = 0.68,
        lines: bool = True,
    ) -> None:
        entries = _flow([(short(name, 30), style) for name, style in legend.items()])
        total = height + 0.5 + 0.1 + 0.19 * len(entries)
        self.drawing = Drawing((WIDTH, total), frameon=True)
        box = (left / WIDTH, 0.5 / total, (WIDTH - left - 0.22) / WIDTH, height / total)
        self.axes: Axes = self.drawing.add_axes(box)
        self.axes.set_title("", y=1)
        for axis, label, at in (
            (self.axes.xaxis, x, (0.5, -0.27 / height)),
            (self.axes.yaxis, y, (-(left - 0.16) / (box[2] * WIDTH), 0.5)),
        ):
            axis.set_label_text(short(label, 60))
            axis.set_label_coords(*at)
            axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
            axis.set_major_formatter(_Numbers(1, ""))
        inches = self.drawing.dpi_scale_trans
        for i, line in enumerate(entries):
            for start, name, style in line:
                across, up = start + min(left, 0.68), total - 0.12 - 0.19 * i
                look = line_of(style) if lines else points_of(style)
                xs = [across, across + 0.27] if lines else [across + 0.2]
                self.drawing.add_artist(Line2D(xs, [up] * len(xs), transform=inches, **look))
                self.drawing.text(across + 0.32, up, name, transform=inches, va="center")

    def percent(self, which: str) -> None:
        for name in which:
            axis = getattr(self.axes, f"{name}axis")
            axis.set_major_formatter(_Numbers(100, "%"))

    def line(self, x: Any, y: Any, style: Style, **more: Any) -> None:
        self.axes.plot(x, y, **(line_of(style) | more))

    def points(self, x: Any, y: Any, style: Style, **more: Any) -> None:
        self.axes.plot(x, y, **(points_of(style) | more))

    def finish(self, name: str, caption: str, alt: str) -> Figure:
        stream = io.StringIO()
        nothing = dict.fromkeys(("Date", "Creator", "Format", "Type"))
        FigureCanvasSVG(self.drawing).print_svg(stream, metadata=nothing)  # type: ignore[no-untyped-call]
        svg = stream.getvalue()
        svg = svg[svg.index("<svg") :].replace("'DejaVu Sans'", _FONTS)
        # A hundredth of a point is finer than any screen. Only tags are touched, never text.
        svg = re.sub(r"<[^>]*>", lambda tag: re.sub(r"(\.\d\d)\d+|\s+(?=\s)", r"\1", tag[0]), svg)
        return Figure(name, re.sub(r">\n\s*<", "><", svg), caption, alt)


def line_of(style: Style) -> dict[str, Any]:
    thin = style in (GREY, BASELINE)
    return {"color": style.colour, "linestyle": style.dashes} | (
        {"lw": 0.9, "zorder": 1.8} if thin else {}
    )


def points_of(style: Style) -> dict[str, Any]:
    return {"color": style.colour, "marker": style.marker, "linestyle": "none", "zorder": 3}


def _flow(entries: Sequence[tuple[str, Style]]) -> list[list[tuple[float, str, Style]]]:
    """Legend entries in lines, each with the inches before it."""
    lines: list[list[tuple[float, str, Style]]] = []
    used = WIDTH
    for name, style in entries:
        width = text_width(name) + 0.42
        if used + width > WIDTH - 0.6:
            lines.append([])
            used = 0
        lines[-1].append((used, name, style))
        used += width
    return lines


class _Numbers(Formatter):
    """Ticks with the decimals that their step needs, and k, M or bn for large numbers."""

    def __init__(self, scale: float, suffix: str) -> None:
        self.scale, self.suffix = scale, suffix

    def __call__(self, x: float, pos: int | None = None) -> str:
        return self.format_ticks([x])[0]

    def format_ticks(self, values: list[float]) -> list[str]:
        ticks = [value * self.scale for value in values]
        largest = max(map(abs, ticks), default=0)
        units = ((1e9, "bn"), (1e6, "M"), (1e3, "k"))
        unit, name = next((pair for pair in units if largest >= 10 * pair[0]), (1, ""))
        step = (abs(ticks[1] - ticks[0]) if ticks[1:] else largest) / unit
        decimals = decimals_for([step * 1.001], 1)
        decimals += abs(round(step, decimals) - step) > step * 1e-3
        return [fixed(tick / unit, decimals) + name * bool(tick) + self.suffix for tick in ticks]
