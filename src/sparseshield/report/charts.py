"""Matplotlib charts in one style, for a page to embed, or as files beside their numbers."""

import base64
import io
import threading
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Union

from sparseshield.outputs import replacing
from sparseshield.report.hidden_lines import widen_hidden_lines

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

INK = "#1c2430"
GREY = "#7b8594"
BLUE = "#1f5fa8"
ORANGE = "#d9601a"
GREEN = "#1b8a68"
PALETTE = (BLUE, ORANGE, GREEN, "#8b4fb3", "#c9a100", "#3fa9dd", "#cf4a86", "#7a5230", GREY, INK)
_WIDTH = 4.2  # inches; shrunk to a phone's width, the text is still 12 pixels high
_MAX_LEGEND_COLUMNS = 3
# These are left out of each kind of file, so that the same chart gives the same bytes.
_OMITTED_METADATA = {"svg": ("Date", "Creator", "Type", "Format"), "pdf": ("CreationDate", "Creator", "Producer")}
_STYLE = {
    "font.size": 11,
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
    "lines.scale_dashes": False,
    "lines.dashed_pattern": (6, 2.5),
    "lines.dotted_pattern": (1.6, 2.5),
    "lines.markersize": 4.5,
    "legend.frameon": False,
    "legend.columnspacing": 0.9,
    "legend.handlelength": 1.5,
    "legend.handletextpad": 0.5,
    "legend.borderaxespad": 0.1,
    "legend.labelspacing": 0.3,
    "pdf.fonttype": 42,  # journals refuse Type 3
    "svg.fonttype": "none",
    "svg.hashsalt": "sparseshield",
}
_drawing = threading.RLock()  # Matplotlib's settings belong to the whole process


Data = Union[Mapping[str, Any], Sequence[Mapping[str, Any]], "pl.DataFrame"]  # columns, rows or a frame


@dataclass
class Chart:
    """A figure and the numbers that it shows. Draw on `axes` within the block of `chart`."""

    figure: "Figure"
    axes: "Axes"
    data: Data = field(repr=False)
    is_generated: bool = False  # what it shows is invented

    @cached_property
    def image(self) -> str:
        """The chart as a data URL, for an `<img>`."""
        with _styled():
            return f"data:image/svg+xml;base64,{base64.b64encode(self._encoded('svg')).decode()}"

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

    def scale_in_percent(self, axis: Literal["x", "y"]) -> None:
        """Tick an axis of shares with percentages."""
        ticks = self.axes.xaxis if axis == "x" else self.axes.yaxis
        ticks.set_major_formatter(lambda share, _: f"{100 * share:g}%")

    def save(self, folder: str | PathLike[str], name: str) -> list[Path]:
        """Write `name` with the endings .svg and .pdf, and its numbers as .csv. Returns the paths."""
        import polars as pl

        from sparseshield.tables import write_table

        table = pl.DataFrame(self.data, infer_schema_length=None, nan_to_null=True)
        is_private = "user" in table
        paths = {ending: Path(folder, f"{name}.{ending}") for ending in ("svg", "pdf", "csv")}
        with _styled():
            if self.is_generated:  # apart from its page, the figure must say so itself
                self.figure.supxlabel("Generated data", x=0.99, ha="right", color=GREY, size="medium")
                table = table.with_columns(generated=True)
            for ending in "svg", "pdf":
                with replacing(paths[ending], private=is_private) as file:
                    file.write(self._encoded(ending))
        write_table(table, paths["csv"], private=is_private)
        return list(paths.values())

    def _encoded(self, ending: str) -> bytes:
        content = io.BytesIO()
        self.figure.savefig(content, format=ending, metadata=dict.fromkeys(_OMITTED_METADATA[ending]))
        return content.getvalue()


def marked_if_generated(charts: Mapping[str, Chart], is_generated: bool) -> dict[str, Chart]:
    """Return copies of the charts whose saved files say so if their data is generated."""
    return {title: replace(drawn, is_generated=is_generated) for title, drawn in charts.items()}


@contextmanager
def chart(data: Data, *, height: float = 3.0, **settings: Any) -> Iterator[Chart]:
    """Open a chart to draw on. `data` holds the numbers that are drawn, and `settings` go to `Axes.set`.

    Whatever is drawn with a label gets a legend, which adds to the `height`, in inches.

    >>> data = {"budget": [1, 2], "saved": [3, 4]}
    >>> with chart(data, xlabel="Budget") as drawn:
    ...     _ = drawn.axes.plot(data["budget"], data["saved"], label="degree")
    >>> drawn.image[:26]
    'data:image/svg+xml;base64,'
    """
    from matplotlib.figure import Figure

    with _styled():
        figure = Figure(figsize=(_WIDTH, height), layout="constrained")
        drawn = Chart(figure, figure.add_subplot(**settings), data)
        yield drawn
        widen_hidden_lines(drawn.axes)
        _add_legend(drawn)


@contextmanager
def _styled() -> Iterator[None]:
    from matplotlib import style

    with _drawing, style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser sets the text, with its own fonts
        yield


def _add_legend(drawn: Chart) -> None:
    """Add the legend above the axes, in as many columns as fit."""
    figure = drawn.figure
    handles, _ = drawn.axes.get_legend_handles_labels()
    for columns in range(min(len(handles), _MAX_LEGEND_COLUMNS), 0, -1):
        legend = figure.legend(loc="outside upper left", ncols=columns)
        box = legend.get_window_extent()
        if box.width / figure.dpi < 0.98 * _WIDTH or columns == 1:
            figure.set_figheight(figure.get_figheight() + box.height / figure.dpi)
            return
        legend.remove()


def _tick(value: float) -> str:
    for unit, suffix in (1e9, "G"), (1e6, "M"), (1e3, "k"):
        if abs(value) >= unit:
            return f"{value / unit:g}{suffix}"
    return f"{value:g}"
