"""What users really did with the flagged posts: reposts and, on forums, replies, each with the one that it came of."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sparseshield.graph.live.graph import LiveGraph
from sparseshield.graph.live.updates import FIRST_PASS
from sparseshield.graph.network import Mask, frozen
from sparseshield.jit import kernel
from sparseshield.posts.events import rules
from sparseshield.posts.events.keys import Hashes
from sparseshield.posts.events.record import REPLY, REPOST
from sparseshield.posts.settled import Settled

Numbers = NDArray[np.int64]


@dataclass(frozen=True)
class Engagement:
    """Arrays with an entry for each repost or forum reply in the archive, in time order. -1 stands for none."""

    times: Numbers
    actors: Numbers  # none for a repeated repost or a reply to oneself, which only link others
    authors: Numbers  # of the post that it passes on or answers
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
        cls, settled: Settled, graph: LiveGraph, flagged: Hashes, decided: Numbers, replies_pass_on: bool | None
    ) -> "Engagement":
        """`graph` has followed the whole archive. `decided` is the first decision's time for each `flagged` key."""
        log, book = settled.registry.log, settled.registry.book
        passes_on = log["marks"] & rules.PASSES_ON != 0 if replies_pass_on is None else replies_pass_on
        is_reply, is_own = (log["kind"] == REPLY) & passes_on, log["source"] == log["user"]
        is_counted = settled.is_known & (log["post"] >= 0) & (log["marks"] & rules.UNDATED == 0)
        events = np.flatnonzero(is_counted & (is_reply | ((log["kind"] == REPOST) & ~is_own)))
        entries, credits = log[events], graph.credits(events)
        rows = pl.DataFrame(
            {
                "event": events,
                "id": entries["id"].copy(),
                "post": book.posts["key"][entries["post"]],
                "time": entries["time"].copy(),
                "is_reply": is_reply[events],
                "actor": np.where(is_own[events], -1, entries["user"]),
                "author": entries["source"].astype(np.int64),
                "via": np.where(credits["parent"] > 0, events - credits["parent"], -1),
                "is_observed": entries["via"] > 0,
                "on_known_edge": credits["role"] > FIRST_PASS,
            }
        )
        rows = rows.sort("time", maintain_order=True).with_row_index("row")
        is_first_repost = pl.struct("post", "actor", "is_reply").is_first_distinct()
        answered = rows.filter("is_reply").select(post="id", answered="row").unique("post", keep="first")
        rows = (
            rows.join(
                pl.DataFrame({"post": flagged}).with_row_index("case"), on="post", how="left", maintain_order="left"
            )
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
            actors=actors,
            authors=rows["author"].to_numpy(),
            cases=cases,
            threads=threads,
            parents=parents,
            observed_parents=observed,
            is_early=counts & ~is_later,
            is_later=is_later,
            on_known_edge=rows["on_known_edge"].to_numpy(),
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
