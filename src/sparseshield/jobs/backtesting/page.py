"""`backtest.html`: what would have happened, and on what assumptions."""

from pathlib import Path

import numpy as np

from sparseshield.jobs.backtesting.result import Backtest
from sparseshield.jobs.backtesting.simple_rules import MOST_ACTIVE, REGULARS
from sparseshield.report import GREY, INK, PALETTE, chart, render_page


def render_backtest(result: Backtest) -> str:
    """It leads with the first method, which is the policy's, unless another is shown to be better."""
    name = result.winner or next(iter(result.methods))
    return render_page(
        Path(__file__).with_name("page.html"),
        test=result,
        best_name=name,
        best=result.methods[name],
        charts={"effect": _effect(result), "reach": _reach(result), "saving": _saving(result), "load": _load(result)}
        if result.engagement_count and any(method.feeds_touched for method in result.methods.values())
        else None,
    )


def _effect(result: Backtest) -> str:
    with chart(
        xlabel="Feeds for a flagged post, on average", ylabel="Real engagement prevented, %", legend_columns=3
    ) as drawn:
        for colour, (name, method) in zip(PALETTE, result.methods.items(), strict=False):
            effects = [result.references["nothing"], *method.by_feeds]
            feeds = [effect.feeds_touched / result.flagged_count for effect in effects]
            low, high = 100 * np.array([effect.interval for effect in effects]).T
            drawn.axes.plot(feeds, [100 * effect.prevented_share for effect in effects], "o-", c=colour, label=name)
            drawn.axes.fill_between(feeds, low, high, color=colour, alpha=0.12, linewidth=0)
        for name, marker in (MOST_ACTIVE, "s"), (REGULARS, "^"):
            simple = result.references[name]
            place = simple.feeds_touched / result.flagged_count, 100 * simple.prevented_share
            drawn.axes.plot(*place, marker, c=GREY, label=name)
    return drawn.image


def _saving(result: Backtest) -> str:
    with chart(xlabel="Estimated saving", ylabel="Prevented in the replay", legend_columns=3) as drawn:
        drawn.axes.axline((0, 0), slope=1, color=GREY, linewidth=1, linestyle="--")
        for colour, (name, method) in zip(PALETTE, result.methods.items(), strict=False):
            pairs = np.array([(effect.estimated_saved, result.counterpart(effect)) for effect in method.by_feeds])
            drawn.axes.plot(*pairs.T, "o-", c=colour, label=name)
        drawn.scale("x")
        drawn.scale("y")
    return drawn.image


def _reach(result: Backtest) -> str:
    with chart(xlabel="Predicted further reach of a post", ylabel="Real further reach") as drawn:
        pairs = np.array([(group.predicted, group.real) for group in result.reach_groups]).clip(0.01)
        counts = np.array([group.post_count for group in result.reach_groups])
        span = [pairs.min() / 1.5, pairs.max() * 1.5]
        drawn.axes.plot(span, span, color=GREY, linewidth=1, linestyle="--")
        drawn.axes.scatter(pairs[:, 0], pairs[:, 1], s=14 + 130 * np.sqrt(counts / counts.max()), color=INK, zorder=3)
        drawn.scale("x", log=True)
        drawn.scale("y", log=True)
    return drawn.image


def _load(result: Backtest) -> str:
    with chart(xlabel="Shielded from at least this many posts", ylabel="Users", legend_columns=3) as drawn:
        for colour, (name, method) in zip(PALETTE, result.methods.items(), strict=False):
            if method.load.user_count:
                times, users = np.array(method.load.users_by_times).T
                marker = "o" if len(times) < 12 else None
                drawn.axes.step(times, np.cumsum(users[::-1])[::-1], c=colour, label=name, marker=marker)
        drawn.scale("x", log=True)
        drawn.scale("y", log=True)
    return drawn.image
