"""One small matplotlib figure in the report's style, as SVG. Global settings are left alone."""

import io
import re
import threading
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import product
from math import ceil
from typing import Any, TypeVar

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure as Drawing
from matplotlib.lines import Line2D
from matplotlib.ticker import Formatter, MaxNLocator

from evalreport.render.blocks import About, Figure
from evalreport.render.ticks import Ticks
from evalreport.render.view import GREY, Style
from evalreport.results.numbers import decimals_for, fixed, short

INK, MUTED, RULE = "#1d232b", "#5b6470", "#e4e7eb"
BASELINE = Style("#7b838d", (0, (3, 3)))
WIDTH = 4.6

Item = TypeVar("Item")
_Entry = tuple[float, str, Style]
"""One of a legend, with the inches before it."""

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


@dataclass(frozen=True)
class Panels:
    """Small plots with these titles and one scale, in a column or else `across`.

    Without `shared`, each has an x axis of its own.
    """

    titles: Sequence[str]
    across: bool = False
    shared: bool = True

    @property
    def columns(self) -> int:
        if not self.across:
            return 1
        return len(self.titles) if len(self.titles) <= 3 else 2

    @property
    def rows(self) -> int:
        return ceil(len(self.titles) / self.columns)


_ALONE = Panels([""])
_BOTTOM, _RIGHT, _TITLE, _TICKS, _BETWEEN = 0.5, 0.22, 0.24, 0.16, 0.24
"""Margins, in inches."""


class Canvas:
    """Axes with fixed margins, which are twice as quick as a computed layout, under a legend.

    `height` is that of one panel. Drawing goes to `axes`.
    """

    def __init__(
        self,
        x: str,
        y: str,
        legend: Mapping[str, Style],
        height: float = 2.2,
        left: float = 0.68,
        lines: bool = True,
        panels: Panels = _ALONE,
    ) -> None:
        entries = _flow([(short(name, 30), style) for name, style in legend.items()])
        title, ticks = _TITLE * any(panels.titles), _TICKS * (not panels.shared)
        plots = panels.rows * (height + title + ticks) - ticks
        bottom = _BOTTOM if x else _BOTTOM / 2
        total = bottom + plots + 0.1 + 0.19 * len(entries)
        self.drawing = Drawing((WIDTH, total), frameon=True)
        self._panels: list[Axes] = []
        width = (WIDTH - left - _RIGHT + _BETWEEN) / panels.columns - _BETWEEN
        for i, name in enumerate(panels.titles):
            row, column = divmod(i, panels.columns)
            across = left + column * (width + _BETWEEN)
            up = bottom + (panels.rows - 1 - row) * (height + title + ticks)
            axes = self._add_axes(
                (across / WIDTH, up / total, width / WIDTH, height / total), panels
            )
            is_lowest = i + panels.columns >= len(panels.titles)
            axes.tick_params(labelbottom=is_lowest or not panels.shared, labelleft=column == 0)
            if name:
                self._text(
                    across, up + height + 0.1, short(name, int(width / 0.075)), weight="bold"
                )
        self.axes = self._panels[0]
        self._text((left + WIDTH - _RIGHT) / 2, 0.16, short(x, 60), ha="center")
        self._text(0.1, bottom + (plots - title) / 2, short(y, 60), ha="center", rotation=90)
        self._add_legend(entries, total, min(left, 0.68), lines)

    def _add_legend(
        self, entries: list[list[_Entry]], total: float, left: float, lines: bool
    ) -> None:
        """It starts above the plot if there is room, and else at the edge."""
        ends = (start + _entry_width(name) for line in entries for start, name, _ in line)
        indent, inches = min(left, WIDTH - max(ends, default=0)), self.drawing.dpi_scale_trans
        for i, line in enumerate(entries):
            for start, name, style in line:
                across, up = start + indent, total - 0.12 - 0.19 * i
                look = line_of(style) if lines else points_of(style)
                xs = [across, across + 0.27] if lines else [across + 0.2]
                self.drawing.add_artist(Line2D(xs, [up] * len(xs), transform=inches, **look))
                self._text(across + 0.32, up, name)

    def _add_axes(self, box: tuple[float, float, float, float], panels: Panels) -> Axes:
        first = self._panels[0] if self._panels else None
        axes = self.drawing.add_axes(box, sharex=first if panels.shared else None, sharey=first)
        # With this placed, matplotlib does not measure the ticks to find where it should go.
        axes.set_title("", y=1)
        steps = 6 if panels.columns == 1 else 2, 6 if len(panels.titles) == 1 else 3
        for axis, most in zip((axes.xaxis, axes.yaxis), steps, strict=True):
            axes.add_artist(Ticks(axis))
            axis.set_major_locator(MaxNLocator(most, steps=[1, 2, 2.5, 5, 10]))
            axis.set_major_formatter(_Numbers(1, ""))
        self._panels.append(axes)
        return axes

    def _text(self, across: float, up: float, text: str, **more: Any) -> None:
        inches = self.drawing.dpi_scale_trans
        self.drawing.text(across, up, text, transform=inches, va="center", **more)

    def panel_by_panel(self, items: Iterable[Item]) -> Iterator[Item]:
        """Each item, while `axes` is the panel for it."""
        for axes, item in zip(self._panels, items, strict=True):
            self.axes = axes
            yield item

    def percent(self, which: str) -> None:
        for axes, name in product(self._panels, which):
            getattr(axes, f"{name}axis").set_major_formatter(_Numbers(100, "%"))

    def line(self, x: Any, y: Any, style: Style, **more: Any) -> None:
        self.axes.plot(x, y, **(line_of(style) | more))

    def points(self, x: Any, y: Any, style: Style, **more: Any) -> None:
        self.axes.plot(x, y, **(points_of(style) | more))

    def finish(self, name: str, caption: str, alt: str, about: Iterable[About] = ()) -> Figure:
        stream = io.StringIO()
        nothing = dict.fromkeys(("Date", "Creator", "Format", "Type"))
        FigureCanvasSVG(self.drawing).print_svg(stream, metadata=nothing)  # type: ignore[no-untyped-call]
        svg = stream.getvalue()
        svg = svg[svg.index("<svg") :].replace("'DejaVu Sans'", _FONTS)
        # A hundredth of a point is finer than any screen. Only tags are touched, never text.
        svg = re.sub(r"<[^>]*>", lambda tag: re.sub(r"(\.\d\d)\d+|\s+(?=\s)", r"\1", tag[0]), svg)
        return Figure(name, re.sub(r">\n\s*<", "><", svg), caption, alt, tuple(about))


def line_of(style: Style) -> dict[str, Any]:
    thin = style in (GREY, BASELINE)
    return {"color": style.colour, "linestyle": style.dashes} | (
        {"lw": 0.9, "zorder": 1.8} if thin else {}
    )


def points_of(style: Style) -> dict[str, Any]:
    return {"color": style.colour, "marker": style.marker, "linestyle": "none", "zorder": 3}


def _entry_width(name: str) -> float:
    return text_width(name) + 0.38


def _flow(entries: Sequence[tuple[str, Style]]) -> list[list[_Entry]]:
    """Legend entries in lines."""
    lines: list[list[_Entry]] = []
    used = WIDTH
    for name, style in entries:
        if used + _entry_width(name) > WIDTH - 0.1:
            lines.append([])
            used = 0
        lines[-1].append((used, name, style))
        used += _entry_width(name)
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
