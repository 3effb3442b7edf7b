"""Draw an axis' grid lines and labels with a single tick.

matplotlib makes five artists for each tick, which takes a fifth of the time of a small figure.
"""

from matplotlib.artist import Artist
from matplotlib.axis import Axis
from matplotlib.backend_bases import RendererBase

_SLACK = 1e-10


class Ticks(Artist):
    """Stands in for the major ticks of an axis, which it hides. All look like the first."""

    def __init__(self, axis: Axis) -> None:
        super().__init__()
        self._axis = axis
        self.set_zorder(axis.get_zorder())
        axis.set_visible(False)

    def draw(self, renderer: RendererBase) -> None:
        places = list(self._axis.get_majorticklocs())
        labels = self._axis.get_major_formatter().format_ticks(places)
        low, high = sorted(self._axis.get_view_interval())
        slack = (high - low) * _SLACK
        [tick] = self._axis.get_major_ticks(1)
        for place, label in zip(places, labels, strict=True):
            if low - slack <= place <= high + slack:
                tick.update_position(place)
                tick.label1.set_text(label)
                tick.draw(renderer)
