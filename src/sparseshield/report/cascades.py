"""Charts of a post's spread: its mean reach step by step, and one cascade user by user."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sparseshield.report.charts import BLUE, GREEN, GREY, INK, ORANGE, Chart, chart
from sparseshield.report.spelling import visible

MAX_DOTS, MAX_NAMED = 2000, 16
_HEIGHT = 3.4
_PALE_GREEN = "#7cc9ae"
_SOURCE, _SHIELDED = ("Source", INK, "*"), ("Shielded", BLUE, "D")
_SAVED, _REACHED = ("Saved by shields", _PALE_GREEN, "o"), ("Still reached", ORANGE, "o")
_GOLDEN = 0.6180339887  # its multiples scatter evenly


def spread_curves(without_plan: Sequence[float], with_plan: Sequence[float] | None) -> Chart:
    """Mean users reached by the end of each step, up to where nearly all are."""
    free = np.array(without_plan)
    planned = free if with_plan is None else np.array(with_plan)
    last = max(int(np.searchsorted(curve, 0.995 * curve[-1])) for curve in (free, planned)) + 1
    steps = np.unique(np.linspace(0, min(last, len(free) - 1), 200).round().astype(int))
    data = {"step": np.arange(len(free)), "reach_without_plan": free, "reach": planned}
    with chart(data, height=_HEIGHT, xlabel="Times passed on", ylabel="Users reached, with the sources") as drawn:
        marker = "o" if len(steps) <= 25 else ""
        drawn.axes.plot(steps, free[steps], color=ORANGE, marker=marker, label="Left alone")
        if with_plan is not None:
            drawn.axes.plot(steps, planned[steps], color=BLUE, marker=marker, label="With shields")
            drawn.axes.fill_between(
                steps, planned[steps], free[steps], color=GREEN, alpha=0.16, linewidth=0, label="Estimated saving"
            )
        drawn.axes.set_ylim(bottom=0)
        drawn.scale("x", whole=True)
        drawn.scale("y")
    return drawn


def cascade_tree(
    names: Sequence[str], parents: Sequence[int], shielded: Sequence[bool], still_reached: Sequence[bool]
) -> Chart:
    """A dot for each user, further out the later they are reached. Every user comes after their parent.

    Of more than `MAX_DOTS` users a sample is drawn, each joined to their nearest drawn ancestor.
    """
    is_source, is_shielded, is_reached = np.array(parents) < 0, np.array(shielded), np.array(still_reached)
    sizes = _subtree_sizes(parents)
    points = _positions(parents, sizes, is_reached)
    shown = _sample(sizes, is_source, is_shielded)
    anchors = list(parents)
    for user, parent in enumerate(parents):
        if parent >= 0 and not shown[parent]:
            anchors[user] = anchors[parent]
    tails = np.array(anchors)
    area = float(np.clip(9000 / shown.sum(), 7, 130))
    kinds = (
        (_SOURCE, is_source, 260 if is_source.sum() < 20 else 4 * area),
        (_SHIELDED, is_shielded, max(area, 26 if is_shielded.sum() < 200 else 0)),
        (_SAVED, ~is_reached & ~is_shielded & ~is_source, area),
        (_REACHED, is_reached & ~is_source, area),
    )
    data = _cascade_table(names, parents, shielded, still_reached) | {"x": points[:, 0], "y": points[:, 1]}
    with chart(
        data | {"is_drawn": shown}, height=_HEIGHT, aspect="equal", xlim=(-1.06, 1.06), ylim=(-1.06, 1.06)
    ) as drawn:
        drawn.axes.set_axis_off()
        for members, colour in (~is_reached, _PALE_GREEN), (is_reached, ORANGE):
            heads = np.flatnonzero(shown & members & (tails >= 0))
            lines = np.stack([points[tails[heads]], points[heads], np.full((len(heads), 2), np.nan)], axis=1)
            drawn.axes.plot(*lines.reshape(-1, 2).T, color=colour, alpha=0.45, linewidth=area**0.5 / 8, zorder=1)
        for rank, ((label, colour, marker), members, size) in enumerate(kinds):
            style: dict[str, Any] = {
                "color": colour,
                "marker": marker,
                "linestyle": "",
                "markeredgewidth": 0.4 * (rank < 2),
            }
            drawn.axes.plot(*points[shown & members].T, markersize=size**0.5, mec="white", zorder=9 - rank, **style)
            drawn.axes.plot([], markersize=11 if marker == "*" else 7, label=f"{label} ({members.sum():,})", **style)
    return drawn


def named_tree(
    names: Sequence[str],
    parents: Sequence[int],
    shielded: Sequence[bool],
    still_reached: Sequence[bool],
    unmet: Sequence[str],
) -> Chart:
    """A cascade of at most `MAX_NAMED` users as an outline, followed by the shielded users whom it did not come to."""
    paths: list[tuple[int, ...]] = []
    for user, parent in enumerate(parents):
        paths.append((*(paths[parent] if parent >= 0 else ()), user))
    rows = {path[-1]: row for row, path in enumerate(sorted(paths))}
    width, height = max(map(len, paths)) * 3 + 8, max(len(names) + len(unmet), 7)
    data = _cascade_table(names, parents, shielded, still_reached, unmet)
    with chart(data, height=_HEIGHT, xlim=(-0.4, width), ylim=(height, -1)) as drawn:
        axes, labels = drawn.axes, set()
        axes.set_axis_off()

        def mark(name: str, x: int, y: int, label: str, colour: str, marker: str, fill: str) -> None:
            style: dict[str, Any] = {
                "color": colour,
                "mfc": fill,
                "marker": marker,
                "markersize": 14 if marker == "*" else 8,
            }
            axes.plot(x, y, linestyle="", label=None if label in labels else label, zorder=3, **style)
            axes.annotate(visible(name, 26), (x, y), (11, 0), textcoords="offset points", va="center")
            labels.add(label)

        for user, parent in enumerate(parents):
            x, y = len(paths[user]) - 1, rows[user]
            kind = (
                _SOURCE if parent < 0 else _SHIELDED if shielded[user] else _REACHED if still_reached[user] else _SAVED
            )
            mark(names[user], x, y, *kind, fill=kind[1])
            if parent >= 0:
                axes.plot([x - 1, x - 1, x], [rows[parent], y, y], color=GREY, linewidth=1)
        for row, name in enumerate(unmet, len(names)):
            mark(name, 1, row, "Shielded, on other paths", *_SHIELDED[1:], fill="white")
    return drawn


def _cascade_table(
    names: Sequence[str],
    parents: Sequence[int],
    shielded: Sequence[bool],
    still_reached: Sequence[bool],
    unmet: Sequence[str] = (),
) -> dict[str, Any]:
    return {
        "user": [*names, *unmet],
        "passed_on_by": [None if parent < 0 else names[parent] for parent in parents] + [None] * len(unmet),
        "shielded": [*shielded, *[True] * len(unmet)],
        "reached_without_plan": [True] * len(names) + [False] * len(unmet),
        "reached": [*still_reached, *[False] * len(unmet)],
    }


def _subtree_sizes(parents: Sequence[int]) -> NDArray[np.int64]:
    sizes = [1] * (len(parents) + 1)  # the last place, -1, stands above the sources
    for user in reversed(range(len(parents))):
        sizes[parents[user]] += sizes[user]
    return np.array(sizes[:-1])


def _positions(parents: Sequence[int], sizes: NDArray[np.int64], is_reached: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Each subtree gets a wedge and each step a ring, both as large as their share of the users."""
    count = len(parents)
    depths = [-1] * (count + 1)
    for user, parent in enumerate(parents):
        depths[user] = depths[parent] + 1
    steps, scatter = np.array(depths[:-1]), np.arange(count) * _GOLDEN % 1
    starts, taken, widths = [0.0] * (count + 1), [0.0] * (count + 1), sizes.tolist()
    for user in np.lexsort((scatter, is_reached, steps)).tolist():  # siblings who are saved stand together
        parent = parents[user]
        starts[user] = starts[parent] + taken[parent] + 0.5
        taken[parent] += widths[user]
    angles = 2 * np.pi * (np.array(starts[:-1]) + sizes / 2) / count
    rings = np.bincount(steps)
    within = np.arange(count) * 2**0.5 % 1 if count > 60 else 1
    radii = np.sqrt(((np.cumsum(rings) - rings)[steps] + within * rings[steps]) / count)
    radii = np.where(steps > 0, 0.12 + 0.88 * radii, radii * (rings[0] > 1))
    return np.column_stack([radii * np.sin(angles), radii * np.cos(angles)])


def _sample(
    sizes: NDArray[np.int64], is_source: NDArray[np.bool_], is_shielded: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    """The first sources and shielded users, those who pass the post on to the most, and an even draw of the rest."""
    priority, few = np.random.default_rng(0).random(len(sizes)), MAX_DOTS // 10
    for users in np.flatnonzero(is_source), np.flatnonzero(is_shielded), np.argsort(-sizes, kind="stable"):
        priority[users[:few]] = -1
    shown = np.zeros(len(sizes), np.bool_)
    shown[np.argsort(priority)[:MAX_DOTS]] = True
    return shown
