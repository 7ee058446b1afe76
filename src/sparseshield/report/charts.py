"""Matplotlib charts in one style, as SVG images that a page embeds."""

import base64
import io
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes

INK, GREY, BLUE, ORANGE, GREEN = "#1c2430", "#7b8594", "#1f5fa8", "#d9601a", "#1b8a68"
PALETTE = (BLUE, ORANGE, GREEN, "#8b4fb3", "#c9a100", "#3fa9dd", "#cf4a86", "#7a5230", GREY, INK)
_STYLE = {
    "font.size": 10.5,
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "text.parse_math": False,  # a name with dollar signs stays text
    "text.color": INK,
    "axes.labelcolor": "#566070",
    "axes.edgecolor": "#b9c1cc",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.titlelocation": "left",
    "axes.titlesize": 11,
    "grid.color": "#e8ebf0",
    "xtick.color": "#566070",
    "ytick.color": "#566070",
    "lines.linewidth": 2,
    "lines.markersize": 4.5,
    "legend.frameon": False,
    "legend.fontsize": 9.5,
    "legend.columnspacing": 1.2,
    "svg.fonttype": "none",
    "svg.hashsalt": "sparseshield",
}
_drawing = threading.RLock()  # Matplotlib's settings belong to the whole process


@dataclass
class Chart:
    """Draw on `axes`. Once the block ends, `image` is the address for an `<img>`."""

    axes: "Axes"
    image: str = field(default="", repr=False)

    def scale(self, axis: Literal["x", "y"], *, log: bool = False, whole: bool = False) -> None:
        """Tick an axis with plain numbers, such as 25k. Call it after drawing."""
        from matplotlib import ticker

        ticks = self.axes.xaxis if axis == "x" else self.axes.yaxis
        if log:
            self.axes.set(**{f"{axis}scale": "log"})
            low, high = sorted(ticks.get_view_interval())
            ticks.set_major_locator(ticker.LogLocator(subs=(1,) if high > 100 * low else (1, 2, 5), numticks=5))
            ticks.set_minor_locator(ticker.NullLocator())
        else:
            ticks.set_major_locator(ticker.MaxNLocator(5, integer=whole, steps=[1, 2, 5, 10]))
        ticks.set_major_formatter(lambda value, _: _tick(value))


@contextmanager
def chart(*, size: tuple[float, float] = (5, 3.5), legend_columns: int = 2, **settings: Any) -> Iterator[Chart]:
    """`settings` go to `Axes.set`. Whatever is drawn with a label gets a legend; the default width suits a phone.

    >>> with chart(xlabel="Budget") as drawn:
    ...     _ = drawn.axes.plot([1, 2], [3, 4], label="degree")
    >>> drawn.image[:26]
    'data:image/svg+xml;base64,'
    """
    from matplotlib import style
    from matplotlib.figure import Figure

    with _drawing, style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser sets the text, with its own fonts
        figure = Figure(figsize=size, layout="constrained")
        drawn = Chart(figure.add_subplot(**settings))
        yield drawn
        if drawn.axes.get_legend_handles_labels()[0]:
            figure.legend(loc="outside upper left", ncols=legend_columns)
        figure.savefig(svg := io.BytesIO(), format="svg", metadata=dict.fromkeys(["Date", "Creator", "Type", "Format"]))
    drawn.image = f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"


def _tick(value: float) -> str:
    unit, suffix = next((pair for pair in ((1e9, "G"), (1e6, "M"), (1e3, "k")) if abs(value) >= pair[0]), (1, ""))
    return f"{value / unit:g}{suffix}"
