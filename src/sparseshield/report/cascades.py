"""Charts of a post's spread: its mean reach step by step, and one cascade user by user."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sparseshield.report.cascade_layout import MAX_DOTS, drawn_users, positions, subtree_sizes
from sparseshield.report.charts import BLUE, GREEN, GREY, INK, ORANGE, Chart, chart
from sparseshield.report.formatting import visible

__all__ = ["MAX_DOTS", "MAX_NAMED", "cascade_tree", "named_tree", "spread_curves"]

MAX_NAMED = 16
_HEIGHT = 3.4
_PALE_GREEN = "#7cc9ae"
_NEARLY_ALL = 0.995  # of the final reach; the curves end a step after it
_MAX_STEPS_DRAWN = 200
_MAX_STEPS_MARKED = 25
_LONGEST_NAME = 26


class _Role(NamedTuple):
    """How the users who have one role in a cascade are drawn."""

    label: str
    colour: str
    marker: str
    edge_width: float = 0.0  # of the white rim that sets a dot off from a crowd


_SOURCE = _Role("Source", INK, "*", edge_width=0.4)
_SHIELDED = _Role("Shielded", BLUE, "D", edge_width=0.4)
_SAVED = _Role("Saved by shields", _PALE_GREEN, "o")
_REACHED = _Role("Still reached", ORANGE, "o")
_UNMET = _SHIELDED._replace(label="Shielded, on other paths")


def spread_curves(without_plan: Sequence[float], with_plan: Sequence[float] | None) -> Chart:
    """Draw the mean number of users reached by the end of each step, up to where nearly all are."""
    unplanned = np.array(without_plan)
    planned = unplanned if with_plan is None else np.array(with_plan)
    last = max(int(np.searchsorted(curve, _NEARLY_ALL * curve[-1])) for curve in (unplanned, planned)) + 1
    steps = np.unique(np.linspace(0, min(last, len(unplanned) - 1), _MAX_STEPS_DRAWN).round().astype(int))
    data = {"step": np.arange(len(unplanned)), "reach_without_plan": unplanned, "reach": planned}
    with chart(data, height=_HEIGHT, xlabel="Times passed on", ylabel="Users reached, with the sources") as drawn:
        marker = "o" if len(steps) <= _MAX_STEPS_MARKED else ""
        drawn.axes.plot(steps, unplanned[steps], color=ORANGE, marker=marker, label="Left alone")
        if with_plan is not None:
            drawn.axes.plot(steps, planned[steps], color=BLUE, marker=marker, label="With shields")
            drawn.axes.fill_between(
                steps, planned[steps], unplanned[steps], color=GREEN, alpha=0.16, linewidth=0, label="Estimated saving"
            )
        drawn.axes.set_ylim(bottom=0)
        drawn.scale("x", whole=True)
        drawn.scale("y")
    return drawn


def cascade_tree(
    names: Sequence[str], parents: Sequence[int], shielded: Sequence[bool], still_reached: Sequence[bool]
) -> Chart:
    """Draw a dot for each user, further out the later they are reached. Every user must come after their parent.

    Of more than `MAX_DOTS` users a sample is drawn, each joined to their nearest drawn ancestor.
    """
    is_source = np.array(parents) < 0
    is_shielded = np.array(shielded)
    is_reached = np.array(still_reached)
    sizes = subtree_sizes(parents)
    points = positions(parents, sizes, is_reached)
    is_drawn = drawn_users(sizes, is_source, is_shielded)
    tails = _nearest_drawn_ancestors(parents, is_drawn)

    # Dots shrink as they grow many, but a few sources or shielded users stay large enough to find.
    area = float(np.clip(9000 / is_drawn.sum(), 7, 130))  # square points
    layers = (  # the topmost first
        (_SOURCE, is_source, 260 if is_source.sum() < 20 else 4 * area),
        (_SHIELDED, is_shielded, max(area, 26) if is_shielded.sum() < 200 else area),
        (_SAVED, ~is_reached & ~is_shielded & ~is_source, area),
        (_REACHED, is_reached & ~is_source, area),
    )
    data = _cascade_table(names, parents, shielded, still_reached)
    data |= {"x": points[:, 0], "y": points[:, 1], "is_drawn": is_drawn}
    with chart(data, height=_HEIGHT, aspect="equal", xlim=(-1.06, 1.06), ylim=(-1.06, 1.06)) as drawn:
        axes = drawn.axes
        axes.set_axis_off()
        for members, colour in (~is_reached, _PALE_GREEN), (is_reached, ORANGE):
            heads = np.flatnonzero(is_drawn & members & (tails >= 0))
            gaps = np.full((len(heads), 2), np.nan)  # so that one line can hold all the edges
            lines = np.stack([points[tails[heads]], points[heads], gaps], axis=1)
            axes.plot(*lines.reshape(-1, 2).T, color=colour, alpha=0.45, linewidth=area**0.5 / 8, zorder=1)
        for depth, (role, members, dot_area) in enumerate(layers):
            style: dict[str, Any] = {"color": role.colour, "marker": role.marker, "ls": "", "mew": role.edge_width}
            axes.plot(*points[is_drawn & members].T, markersize=dot_area**0.5, mec="white", zorder=9 - depth, **style)
            axes.plot([], markersize=11 if role is _SOURCE else 7, label=f"{role.label} ({members.sum():,})", **style)
    return drawn


def _nearest_drawn_ancestors(parents: Sequence[int], is_drawn: NDArray[np.bool_]) -> NDArray[np.int64]:
    ancestors = list(parents)
    for user, parent in enumerate(parents):
        if parent >= 0 and not is_drawn[parent]:
            ancestors[user] = ancestors[parent]
    return np.array(ancestors)


def named_tree(
    names: Sequence[str],
    parents: Sequence[int],
    shielded: Sequence[bool],
    still_reached: Sequence[bool],
    unmet: Sequence[str],
) -> Chart:
    """Draw a cascade of at most `MAX_NAMED` users as an outline, and then the shielded users whom it did not meet."""
    paths: list[tuple[int, ...]] = []  # from a source to each user
    for user, parent in enumerate(parents):
        paths.append((*paths[parent], user) if parent >= 0 else (user,))
    rows = {path[-1]: row for row, path in enumerate(sorted(paths))}
    width = max(map(len, paths)) * 3 + 8  # with room for the names
    height = max(len(names) + len(unmet), 7)

    def role_of(user: int) -> _Role:
        if parents[user] < 0:
            return _SOURCE
        if shielded[user]:
            return _SHIELDED
        return _REACHED if still_reached[user] else _SAVED

    data = _cascade_table(names, parents, shielded, still_reached, unmet)
    with chart(data, height=_HEIGHT, xlim=(-0.4, width), ylim=(height, -1)) as drawn:
        axes = drawn.axes
        axes.set_axis_off()
        in_legend: set[_Role] = set()

        def mark(name: str, x: int, y: int, role: _Role) -> None:
            axes.plot(
                x,
                y,
                linestyle="",
                label=None if role in in_legend else role.label,
                zorder=3,
                color=role.colour,
                mfc="white" if role is _UNMET else role.colour,
                marker=role.marker,
                markersize=14 if role is _SOURCE else 8,
            )
            axes.annotate(visible(name, _LONGEST_NAME), (x, y), (11, 0), textcoords="offset points", va="center")
            in_legend.add(role)

        for user, parent in enumerate(parents):
            x = len(paths[user]) - 1
            y = rows[user]
            mark(names[user], x, y, role_of(user))
            if parent >= 0:
                axes.plot([x - 1, x - 1, x], [rows[parent], y, y], color=GREY, linewidth=1)
        for row, name in enumerate(unmet, len(names)):
            mark(name, 1, row, _UNMET)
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
