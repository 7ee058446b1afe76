"""The figures of `prevalence`: each share, over time or by community."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sparseshield.jobs.prevalence.groups import PERIODS, UNDATED
from sparseshield.report import BLUE, GREY, ORANGE, Chart, chart, marked_if_generated
from sparseshield.report.formatting import visible

_MAX_COMMUNITIES = 15
_MIN_POSTS = 20  # the share of a smaller group says nothing, and would stretch both axes
_LONGEST_NAME = 16
_FEW_PERIODS = 40
_COLOURS = {"harmful": ORANGE, "flagged": BLUE, "unscored": GREY}
_AXIS_LABELS = {"harmful": "Harmful, by the labels", "flagged": "Flagged, of scored posts", "unscored": "Unscored"}


def charts_of(groups: pl.DataFrame, by: str, *, is_generated: bool) -> dict[str, Chart]:
    """Draw each kind of share that some group has. Flags may be far rarer than harm, so each has its own scale."""
    groups = charted_groups(groups, by)
    charts = {}
    for kind in _COLOURS:
        data = groups.select(pl.col.group.alias(by), f"^{kind}_(share|low|high)$")
        if data[f"{kind}_share"].count() and (kind != "unscored" or groups["unscored_count"].sum()):
            charts[kind] = _over_time(data, kind) if by in PERIODS else _by_name(data, kind)
    return marked_if_generated(charts, is_generated)


def charted_groups(groups: pl.DataFrame, by: str) -> pl.DataFrame:
    """Leave out the undated posts, the tiny groups, and all but the largest communities."""
    groups = groups.filter(pl.col.group != UNDATED) if by in PERIODS else groups
    large = groups.filter(pl.col.post_count >= _MIN_POSTS)
    groups = large if large.height else groups
    return groups if by in PERIODS else groups.head(_MAX_COMMUNITIES)


def _over_time(data: pl.DataFrame, kind: str) -> Chart:
    from matplotlib import dates

    days = data.to_series().str.to_date().to_numpy()
    shares, low, high = _ranges(data, kind)
    is_few = len(days) <= _FEW_PERIODS
    with chart(data, ylabel=_AXIS_LABELS[kind]) as drawn:
        drawn.axes.vlines(days, low, high, color=_COLOURS[kind], alpha=0.35, linewidth=3 if is_few else 1.5)
        drawn.axes.plot(days, shares, "o", c=_COLOURS[kind], markersize=5 if is_few else 3, clip_on=False)
        margin = max(np.timedelta64(2, "D"), np.ptp(days) // 25)
        drawn.axes.set(xlim=(days.min() - margin, days.max() + margin), ylim=(0, _top(shares, high)))
        locator = dates.AutoDateLocator(minticks=2, maxticks=6)  # type: ignore[no-untyped-call]
        drawn.axes.xaxis.set_major_locator(locator)
        drawn.axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
        drawn.scale_in_percent("y")
    return drawn


def _by_name(data: pl.DataFrame, kind: str) -> Chart:
    rows = np.arange(data.height)
    shares, low, high = _ranges(data, kind)
    with chart(data, height=0.8 + 0.27 * data.height, xlabel=_AXIS_LABELS[kind]) as drawn:
        drawn.axes.hlines(rows, low, high, color=_COLOURS[kind], alpha=0.35, linewidth=3)
        drawn.axes.plot(shares, rows, "o", c=_COLOURS[kind], markersize=5, clip_on=False)
        drawn.axes.set_yticks(rows, [visible(name, _LONGEST_NAME) for name in data.to_series()])
        drawn.axes.set(xlim=(0, _top(shares, high)), ylim=(data.height - 0.5, -0.5))
        drawn.axes.locator_params("x", nbins=4)
        drawn.scale_in_percent("x")
    return drawn


def _ranges(data: pl.DataFrame, kind: str) -> list[NDArray[np.float64]]:
    """Return the shares and the ends of their intervals. The unscored are counted exactly, and have none."""
    shares = data[f"{kind}_share"]
    return [data.get_column(f"{kind}_{end}", default=shares).to_numpy() for end in ("share", "low", "high")]


def _top(shares: NDArray[np.float64], high: NDArray[np.float64]) -> float:
    """Return the end of the axis. It cuts off the long interval of a tiny group, which would flatten all the others."""
    usual = max(np.nanmax(shares), min(np.nanmax(high), 3 * np.nanmedian(high)))
    return float(min(1.05 * usual, 1) or 0.01)
