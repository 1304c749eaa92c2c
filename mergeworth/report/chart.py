"""Charts as SVG images. Each name stands above its mark, so a long name never squeezes the plot."""

import base64
import io
import warnings
from typing import NamedTuple

from matplotlib import style
from matplotlib.figure import Figure

WIDE, NARROW = 7.6, 3.6
"""Inches: for a page, and for a phone."""
MOST_MARKS = 15

_INK, _LEAD, _REST = "#1d2a33", "#0b6b68", "#9db8bd"
_STYLE = {
    "svg.fonttype": "none",  # the browser sets the text, so it shows every script
    "svg.hashsalt": "mergeworth",
    "text.parse_math": False,  # a name may hold dollar signs
    "font.sans-serif": ["Arial", "Liberation Sans", "DejaVu Sans"],
    "font.size": 10.5,
    "text.color": _INK,
}


class Mark(NamedTuple):
    name: str
    value: float
    label: str
    margin: float = 0
    leads: bool = False


class Chart(NamedTuple):
    title: str
    marks: list[Mark]
    bars: bool = True
    """Or else points, for estimates that are no amounts."""

    @property
    def shown(self) -> list[Mark]:
        return self.marks[:MOST_MARKS]

    def image(self, inches: float) -> str:
        """A data URL. As an image, its styles and ids cannot touch the page or notebook around it."""
        svg = io.BytesIO()
        with style.context(["default", _STYLE]), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
            no_metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
            self._figure(inches).savefig(svg, format="svg", metadata=no_metadata)
        return f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"

    def _figure(self, inches: float) -> Figure:
        figure = Figure(figsize=(inches, 0.52 * len(self.shown)))
        axes = figure.add_axes((0, 0, 1, 1))
        axes.set_axis_off()
        low = min(0, *(mark.value - mark.margin for mark in self.shown))
        high = max(0, *(mark.value + mark.margin for mark in self.shown))
        span = high - low or 1
        axes.set(xlim=(low - span / 100, low + span * inches / (inches - 0.85)), ylim=(len(self.shown), 0))
        for row, mark in enumerate(self.shown):
            y, colour, weight = row + 0.66, _LEAD if mark.leads else _REST, "bold" if mark.leads else "normal"
            axes.text(low, row + 0.36, _shortened(mark.name, int(inches * 9)), weight=weight)
            if self.bars:
                axes.barh(y, mark.value, 0.38, color=colour)
            else:
                axes.plot(mark.value, y, "o", color=colour, markersize=9, zorder=3)
            if mark.margin:
                axes.errorbar(mark.value, y, xerr=mark.margin, fmt="none", ecolor=_INK, elinewidth=1, capsize=3)
            axes.plot([0, 0], [y - 0.24, y + 0.24], color=_INK, linewidth=0.8)
            end = max(mark.value + mark.margin, 0), y
            axes.annotate(mark.label, end, (5, 0), textcoords="offset points", va="center_baseline", weight=weight)
        return figure


def _shortened(name: str, most: int) -> str:
    """Names often differ only at the end, so the middle goes."""
    return name if len(name) <= most else f"{name[: most - 12]}…{name[-11:]}"
