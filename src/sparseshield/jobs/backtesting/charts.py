"""The figures of a backtest."""

from collections.abc import Callable
from dataclasses import asdict
from itertools import cycle
from typing import Any

import numpy as np

from sparseshield.jobs.backtesting.effects import Effect, MethodEffect, ReachGroup
from sparseshield.jobs.backtesting.simple_rules import MAX_ACTIVE, REGULARS
from sparseshield.report import GREY, INK, PALETTE, Chart, chart
from sparseshield.report.formatting import visible

_LONGEST_NAME = 26
_MAX_MARKED_STEPS = 11
_ZERO_DRAWN_AT = 0.01  # on a logarithmic axis


def effect(methods: dict[str, MethodEffect], references: dict[str, Effect], flagged_count: int) -> Chart:
    """Draw the share prevented against the feeds touched: a line for each method, and a dot for each simple rule."""

    def row(name: str, effect: Effect) -> dict[str, Any]:
        low, high = effect.interval
        feeds = effect.feeds_touched / flagged_count
        return {
            "method": name,
            "feeds_per_post": feeds,
            "prevented_share": effect.prevented_share,
            "low": low,
            "high": high,
        }

    nothing = references["nothing"]
    lines = {name: [row(name, one) for one in (nothing, *method.by_feeds)] for name, method in methods.items()}
    dots = [row(name, references[name]) for name in (MAX_ACTIVE, REGULARS)]
    labels: dict[str, Any] = {"xlabel": "Feeds for a flagged post, on average", "ylabel": "Real engagement prevented"}
    with chart([*_all_rows(lines), *dots], **labels) as drawn:
        for colour, (name, rows) in zip(cycle(PALETTE), lines.items()):
            feeds, shares, low, high = _columns(rows, "feeds_per_post", "prevented_share", "low", "high")
            drawn.axes.plot(feeds, shares, "o-", c=colour, label=visible(name, _LONGEST_NAME))
            drawn.axes.fill_between(feeds, low, high, color=colour, alpha=0.12, linewidth=0)
        for dot, marker in zip(dots, "s^", strict=True):
            place = dot["feeds_per_post"], dot["prevented_share"]
            drawn.axes.plot(*place, marker, c=INK, mfc="none", markersize=7, zorder=3, label=dot["method"])
        drawn.scale_in_percent("y")
    return drawn


def saving(methods: dict[str, MethodEffect], counterpart: Callable[[Effect], float]) -> Chart:
    """Draw what each method prevented against what it had estimated."""
    lines = {
        name: [
            {"method": name, "estimated_saved": effect.estimated_saved, "prevented": counterpart(effect)}
            for effect in method.by_feeds
        ]
        for name, method in methods.items()
    }
    with chart(_all_rows(lines), xlabel="Estimated saving", ylabel="Prevented in the replay") as drawn:
        drawn.axes.axline((0, 0), slope=1, color=GREY, linewidth=1, linestyle="--")
        for colour, (name, rows) in zip(cycle(PALETTE), lines.items()):
            pairs = _columns(rows, "estimated_saved", "prevented")
            drawn.axes.plot(*pairs, "o-", c=colour, label=visible(name, _LONGEST_NAME))
        drawn.scale("x")
        drawn.scale("y")
    return drawn


def reach(reach_groups: list[ReachGroup]) -> Chart:
    """Draw the real onward reach against the predicted one, with a dot for each group of posts."""
    rows = [asdict(group) for group in reach_groups]
    with chart(rows, xlabel="Predicted onward reach of a post", ylabel="Real onward reach") as drawn:
        pairs = _columns(rows, "predicted", "real").clip(_ZERO_DRAWN_AT)
        (counts,) = _columns(rows, "post_count")
        span = [pairs.min() / 1.5, pairs.max() * 1.5]
        drawn.axes.plot(span, span, color=GREY, linewidth=1, linestyle="--")
        drawn.axes.scatter(pairs[0], pairs[1], s=14 + 130 * np.sqrt(counts / counts.max()), color=INK, zorder=3)
        drawn.scale("x", log=True)
        drawn.scale("y", log=True)
    return drawn


def load(methods: dict[str, MethodEffect]) -> Chart:
    """Draw how many users each method shielded at least so many times."""
    lines: dict[str, list[dict[str, Any]]] = {}
    for name, method in methods.items():
        lines[name] = []
        users_left = method.load.user_count
        for times, user_count in method.load.users_by_times:
            lines[name].append({"method": name, "times_at_least": times, "user_count": users_left})
            users_left -= user_count
    with chart(_all_rows(lines), xlabel="Shielded from at least this many posts", ylabel="Users") as drawn:
        for colour, (name, rows) in zip(cycle(PALETTE), lines.items()):
            if rows:
                marker = "o" if len(rows) <= _MAX_MARKED_STEPS else None
                steps = _columns(rows, "times_at_least", "user_count")
                drawn.axes.step(steps[0], steps[1], c=colour, label=visible(name, _LONGEST_NAME), marker=marker)
        drawn.scale("x", log=True)
        drawn.scale("y", log=True)
    return drawn


def _all_rows(lines: dict[str, list[dict[str, Any]]]) -> list[dict[str, Any]]:
    return [row for rows in lines.values() for row in rows]


def _columns(rows: list[dict[str, Any]], *names: str) -> np.ndarray:
    return np.array([[row[name] for row in rows] for name in names], np.float64)
