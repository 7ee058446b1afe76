"""Charts of a comparison's rows. A method has the same colour and marker in all of them."""

import zlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from sparseshield.graph.network import Floats
from sparseshield.jobs.comparison.contenders import PREVENTIVE_SUFFIX
from sparseshield.jobs.comparison.row import Row
from sparseshield.plurals import counted
from sparseshield.report import INK, PALETTE, Chart, chart
from sparseshield.report.formatting import duration, number, visible

LABELS = {
    "budget": "Budget",
    "saved": "Users saved",
    "saved_per_reached": "Saved for each user still reached",
    "feeds_touched": "Feeds touched",
    "seconds": "Seconds to choose",
    "cpu_seconds": "CPU seconds",
    "peak_mb": "Peak memory, MB",
}
_LOGARITHMIC = ("feeds_touched", "saved_per_reached", "seconds", "cpu_seconds", "peak_mb")
_LOGARITHMIC_FROM = 20  # times between the least and the largest value
_ORDER = (
    "min-spread",
    "sparse-shield",
    "dava",
    "sparse-shield-seedless",
    "degree",
    "dava-fast",
    "sparse-shield-plus",
    "netshield-plus",
    "random",
    "netshield",
)
_MARKERS = "osD^vP<>X*"


def line_chart(rows: Sequence[Row], across: str, up: str) -> Chart:
    """Draw a line for each method through its budgets. Savings get their intervals as bands."""
    series: dict[str, list[Row]] = {}
    for row in rows:
        if not row.refused:
            series.setdefault(row.method, []).append(row)
    data = [_cells(row, across, up) for points in series.values() for row in points]
    with chart(data, xlabel=LABELS[across], ylabel=LABELS[up]) as drawn:
        for method, points in series.items():
            xs = _column(points, across)
            look = _look(method)
            drawn.axes.plot(xs, _column(points, up), label=visible(method, 26), **look)
            if up == "saved" and across == "budget":
                low = _column(points, "saved_low")
                high = _column(points, "saved_high")
                drawn.axes.fill_between(xs, low, high, color=look["color"], alpha=0.09, linewidth=0)
        drawn.scale("x", log=_is_logarithmic(rows, across), whole=True)
        drawn.scale("y", log=_is_logarithmic(rows, up))
        if not _is_logarithmic(rows, up):
            drawn.axes.set_ylim(bottom=0)
    return drawn


def bar_chart(groups: Mapping[str, Sequence[Row]], measure: str) -> Chart:
    """Draw a bar for each row of one budget, with each group under its own heading."""
    rows = [row for group in groups.values() for row in group]
    values = _column(rows, measure)
    log = _is_logarithmic(rows, measure)
    whiskers = _column(rows, "saved_high") if measure == "saved" else ()
    most = np.nanmax([*values, *whiskers, 0]) or 1
    start = np.nanmin(values) / 3 if log else 0
    lines: list[str | Row] = []
    data = []
    for title, group in groups.items():
        heading = {"graph": title} if title else {}
        lines += [*heading.values(), *group]
        data += [heading | _cells(row, measure) for row in group]
    with chart(data, height=0.6 + 0.44 * len(lines), xlabel=LABELS[measure], ylim=(len(lines) - 0.4, -0.6)) as drawn:
        axes = drawn.axes
        across = axes.get_yaxis_transform()  # a name stands above its bar, since a phone has no room beside it
        for place, line in enumerate(lines):
            if isinstance(line, str):
                axes.text(0, place, visible(line, 36), transform=across, va="center", weight="bold")
                continue
            end = getattr(line, measure) or start
            axes.barh(place + 0.2, end - start, 0.3, start, color=_look(line.method)["color"])
            if measure == "saved" and line.saved_high:
                axes.plot([line.saved_low or 0, line.saved_high], [place + 0.2] * 2, color=INK, linewidth=1)
            axes.text(0, place - 0.06, visible(line.method, 24), transform=across)
            axes.text(1, place - 0.06, _note(line, measure), transform=across, ha="right")
        axes.set_yticks([])
        axes.spines["left"].set_visible(False)
        axes.grid(False)
        axes.set_xlim(start, 1.05 * most)
        drawn.scale("x", log=log)
    return drawn


def _cells(row: Row, *measures: str) -> dict[str, Any]:
    beside = ("saved_low", "saved_high", "feeds_touched") if "saved" in measures else ()
    return {name: getattr(row, name) for name in ("method", "budget", *measures, *beside)}


def _note(row: Row, measure: str) -> str:
    if row.refused:
        return "refused"
    if measure == "saved":
        return f"{number(row.saved)} · {counted(round(row.feeds_touched or 0), 'feed')}"
    value = getattr(row, measure)
    return duration(value) if measure.endswith("seconds") else number(value)


def _column(rows: Sequence[Row], measure: str) -> Floats:
    return np.array([getattr(row, measure) for row in rows], np.float64)


def _is_logarithmic(rows: Sequence[Row], measure: str) -> bool:
    values = _column(rows, measure)
    values = values[~np.isnan(values)]
    return measure in _LOGARITHMIC and len(values) > 0 and 0 < _LOGARITHMIC_FROM * values.min() < values.max()


def _look(method: str) -> dict[str, Any]:
    """Style a method's line. A preventive one is dashed, and a user's own is dotted and styled by a hash."""
    name = method.removesuffix(PREVENTIVE_SUFFIX)
    if name in _ORDER:
        colour = marker = _ORDER.index(name)
        dashes = "-" if name == method else "--"
    else:
        marker, colour = divmod(zlib.crc32(ascii(name).encode()), len(PALETTE))
        dashes = ":"
    return {"color": PALETTE[colour], "marker": _MARKERS[marker % len(_MARKERS)], "linestyle": dashes, "linewidth": 1.6}


def charts_of(rows: list[Row]) -> dict[str, Chart]:
    """Draw the rows of one kind of method, which must be in order of budget."""
    if all(row.refused for row in rows):
        return {}
    largest = [row for row in rows if row.budget == rows[-1].budget]
    at = f"at a budget of {rows[-1].budget:,}"
    charts = {}
    if len(largest) < len(rows):
        charts["Users saved, by budget"] = line_chart(rows, "budget", "saved")
        if any(row.feeds_touched not in (None, row.budget) for row in rows):
            charts["Users saved, by feeds touched"] = line_chart(rows, "feeds_touched", "saved")
    charts[f"Users saved {at}"] = bar_chart({"": largest}, "saved")
    charts[f"Time to choose {at}"] = bar_chart({"": largest}, "seconds")
    if any(row.peak_mb for row in largest):
        charts[f"Peak memory {at}"] = bar_chart({"": largest}, "peak_mb")
    return charts
