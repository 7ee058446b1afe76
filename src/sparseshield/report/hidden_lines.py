"""Keeps lines that coincide from hiding each other."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.lines import Line2D

_NEAR = 0.006  # of the width or height of the axes
_HIDDEN_SHARE = 0.25  # of a line's length
_PLACES = 200  # along each line
_WIDENING = 2.4  # points, for each line above
_MAX_WIDENING = 7.2


def widen_hidden_lines(axes: "Axes") -> None:
    """Widen each labelled line that runs under an earlier one, so that it shows on both sides."""
    lines = [line for line in axes.get_lines() if not str(line.get_label()).startswith("_")]
    lines = [line for line in lines if line.get_linestyle() != "None"]
    axes.autoscale_view()
    courses = [_course(line, axes) for line in lines]
    depths: list[int] = []  # how many layers of lines lie above each
    for course in courses:
        above = [depth for depth, other in zip(depths, courses, strict=False) if _runs_under(course, other)]
        depths.append(max(above, default=-1) + 1)
    step = min(_WIDENING, _MAX_WIDENING / max([*depths, 1]))
    for line, depth in zip(lines, depths, strict=True):
        line.set_zorder(2 + 1 / (2 + depth))  # Matplotlib draws lines at 2, and text from 3
        if depth:
            line.set_solid_capstyle("butt")
            line.set_linewidth(line.get_linewidth() + step * depth)
            line.set_markersize(line.get_markersize() + step * depth)


def _course(line: "Line2D", axes: "Axes") -> NDArray[np.complex128]:
    """Return evenly spaced places along the line, as x + iy, with the axes as the unit square."""
    corners = (line.get_transform() - axes.transAxes).transform(line.get_path().vertices) @ np.array([1, 1j])
    corners = corners[np.isfinite(corners)]
    if not len(corners):
        return corners
    lengths = np.append(0, np.cumsum(np.abs(np.diff(corners))))
    return np.interp(np.linspace(0, lengths[-1], _PLACES), lengths, corners)


def _runs_under(course: NDArray[np.complex128], other: NDArray[np.complex128]) -> bool:
    if not len(course) or not len(other):
        return False
    distances = np.abs(course[:, None] - other).min(axis=1)
    return bool(np.mean(distances < _NEAR) >= _HIDDEN_SHARE)
