"""What users really did with the flagged posts: reposts and, on forums, replies, each with the one that it came of."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sparseshield.graph.history import END_OF_TIME, History, Times
from sparseshield.graph.network import Mask, frozen
from sparseshield.graph.replay import Replay
from sparseshield.graph.user_ids import Users
from sparseshield.jit import kernel

Numbers = NDArray[np.int64]


class Paths(NamedTuple):
    """How each event came about, as a whole replay finds it."""

    parents: Users
    on_known_edge: Mask

    @classmethod
    def of(cls, replay: Replay) -> "Paths":
        replay.advance()
        return cls(replay.parents.copy(), replay.was_on_known_edge())


@dataclass(frozen=True)
class Engagement:
    """Arrays with an entry for each repost or forum reply in the archive, in time order. -1 stands for none."""

    times: Times
    actors: Users  # none for a repeated repost or a reply to oneself, which only link others
    cases: Numbers  # the flagged post that it passes on; for a reply, the nearest one above it
    threads: Numbers  # the farthest one above it: engagement in one thread is not independent
    parents: Numbers
    observed_parents: Numbers  # without those that are inferred
    is_early: Mask  # of a flagged post, but before anyone could decide
    is_later: Mask  # what the backtest counts
    on_known_edge: Mask
    real_reach: Numbers  # for each flagged post, the later engagement anywhere below it

    @classmethod
    def of(
        cls, history: History, paths: Paths, own_replies: pl.DataFrame, flagged: pl.Series, decided: Times
    ) -> "Engagement":
        """`decided` is the time of the first decision about each of the `flagged` ids."""
        events = history.events
        is_forum_reply = (pl.col.kind == "reply") & pl.col.passes_on
        rows = history.frame.select("id", "post", "time", is_reply=is_forum_reply).with_columns(
            event=np.arange(len(events.times)),
            actor=history.heads[events.edges],
            via=paths.parents.astype(np.int64),
            is_observed=events.vias >= 0,
            on_known_edge=paths.on_known_edge,
        )
        rows = rows.filter(pl.col.is_reply | pl.Series(events.are_reposts))
        links = own_replies.filter(is_forum_reply).select("id", "post", "time", is_reply=True)
        rows = pl.concat([rows, links], how="diagonal").filter(pl.col.time < END_OF_TIME)
        rows = rows.sort("time", maintain_order=True).with_row_index("row")
        is_first_repost = pl.struct("post", "actor", "is_reply").is_first_distinct()
        answered = rows.filter("is_reply").select(post="id", answered="row").unique("post", keep="first")
        rows = (
            rows.join(flagged.to_frame("post").with_row_index("case"), on="post", how="left", maintain_order="left")
            .join(rows.select(via="event", reposted="row"), on="via", how="left", maintain_order="left")
            .join(answered, on="post", how="left", maintain_order="left")
            .with_columns(actor=pl.when(pl.col.is_reply | is_first_repost).then("actor"))
            .with_columns(parent=pl.when("is_reply").then("answered").otherwise("reposted"))
            .with_columns(parent=pl.when(pl.col.parent < pl.col.row).then("parent"))
            .with_columns(observed=pl.when(pl.col.is_reply | pl.col.is_observed).then("parent"))
        )
        own_cases, parents, observed, actors = (
            frozen(rows[name].cast(pl.Int64).fill_null(-1).to_numpy())
            for name in ("case", "parent", "observed", "actor")
        )
        times, (cases, threads) = rows["time"].to_numpy(), _flagged_above(own_cases, parents)
        counts = (cases >= 0) & (actors >= 0)
        is_later = counts & (times > np.append(decided, 0)[cases])
        below = _sum_below(is_later.astype(np.int64), parents)
        tops = (own_cases >= 0) & ((parents < 0) | (own_cases[parents] != own_cases))
        return cls(
            times=times,
            actors=actors.astype(np.int32),
            cases=cases,
            threads=threads,
            parents=parents,
            observed_parents=observed,
            is_early=counts & ~is_later,
            is_later=is_later,
            on_known_edge=rows["on_known_edge"].fill_null(False).to_numpy(),
            real_reach=np.bincount(own_cases[tops], below[tops], len(flagged)).astype(np.int64),
        )


@kernel
def least_above(values: Numbers, parents: Numbers) -> Numbers:
    """The least value of each entry and its ancestors."""
    least = values.copy()
    for row, parent in enumerate(parents):
        if parent >= 0:
            least[row] = min(least[row], least[parent])
    return least


@kernel
def _flagged_above(cases: Numbers, parents: Numbers) -> tuple[Numbers, Numbers]:
    nearest, farthest = cases.copy(), cases.copy()
    for row, parent in enumerate(parents):
        if parent >= 0 and nearest[parent] >= 0:
            nearest[row], farthest[row] = cases[row] if cases[row] >= 0 else nearest[parent], farthest[parent]
    return nearest, farthest


@kernel
def _sum_below(values: Numbers, parents: Numbers) -> Numbers:
    for row in range(len(parents) - 1, -1, -1):
        if parents[row] >= 0:
            values[parents[row]] += values[row]
    return values
