"""What users really did with the flagged posts: reposts and, on forums, replies, each linked to its parent."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sparseshield.graph.live.graph import LiveGraph
from sparseshield.graph.live.state import FIRST_PASS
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
    parents: Numbers  # the entry through which it came
    observed_parents: Numbers  # the same, but none where the parent is only inferred
    is_early: Mask  # of a flagged post, but before anyone could decide
    is_later: Mask  # what the backtest counts
    on_known_edge: Mask
    real_reach: Numbers  # for each flagged post, the later engagement anywhere below it

    @classmethod
    def of(
        cls, settled: Settled, graph: LiveGraph, flagged: Hashes, decided: Numbers, replies_pass_on: bool | None
    ) -> "Engagement":
        """Collect the engagement of an archive, all of which `graph` must have followed.

        `decided` is the time of the first decision about each of the `flagged` keys.
        """
        rows = _with_parents(_passes(settled, graph, replies_pass_on), flagged)
        own_cases = _numbers(rows["case"])
        parents = _numbers(rows["parent"])
        actors = _numbers(rows["actor"])
        times = rows["time"].to_numpy()
        cases, threads = _flagged_above(own_cases, parents)
        is_counted = (cases >= 0) & (actors >= 0)
        is_later = is_counted & (times > np.append(decided, 0)[cases])  # the 0 serves the case -1
        below = _sum_below(is_later.astype(np.int64), parents)
        is_top = (own_cases >= 0) & ((parents < 0) | (own_cases[parents] != own_cases))
        return cls(
            times=times,
            actors=actors,
            authors=rows["author"].to_numpy(),
            cases=cases,
            threads=threads,
            parents=parents,
            observed_parents=_numbers(rows["observed"]),
            is_early=is_counted & ~is_later,
            is_later=is_later,
            on_known_edge=rows["on_known_edge"].to_numpy(),
            real_reach=np.bincount(own_cases[is_top], below[is_top], len(flagged)).astype(np.int64),
        )


def _passes(settled: Settled, graph: LiveGraph, replies_pass_on: bool | None) -> pl.DataFrame:
    """Return a row for each dated repost or forum reply, in time order."""
    log = settled.registry.log
    passes_on = (log["marks"] & rules.PASSES_ON != 0) if replies_pass_on is None else replies_pass_on
    is_reply = (log["kind"] == REPLY) & passes_on
    is_own = log["source"] == log["user"]
    is_repost = (log["kind"] == REPOST) & ~is_own
    is_usable = settled.is_known & (log["post"] >= 0) & (log["marks"] & rules.UNDATED == 0)
    events = np.flatnonzero(is_usable & (is_reply | is_repost))
    entries = log[events]
    credits = graph.credits(events)
    rows = pl.DataFrame(
        {
            "event": events,
            "id": entries["id"].copy(),
            "post": settled.registry.book.posts["key"][entries["post"]],
            "time": entries["time"].copy(),
            "is_reply": is_reply[events],
            "actor": np.where(is_own[events], -1, entries["user"]),
            "author": entries["source"].astype(np.int64),
            "via": np.where(credits["parent"] > 0, events - credits["parent"], -1),
            "is_observed": entries["via"] > 0,
            "on_known_edge": credits["role"] > FIRST_PASS,
        }
    )
    return rows.sort("time", maintain_order=True).with_row_index("row")


def _with_parents(rows: pl.DataFrame, flagged: Hashes) -> pl.DataFrame:
    """Add each row's `case`, its `parent` row and, if that is not inferred, the same as `observed`."""
    cases = pl.DataFrame({"post": flagged}).with_row_index("case")
    reposted = rows.select(via="event", reposted="row")
    answered = rows.filter("is_reply").select(post="id", answered="row").unique("post", keep="first")
    is_first_repost = pl.struct("post", "actor", "is_reply").is_first_distinct()
    return (
        rows.join(cases, on="post", how="left", maintain_order="left")
        .join(reposted, on="via", how="left", maintain_order="left")
        .join(answered, on="post", how="left", maintain_order="left")
        .with_columns(actor=pl.when(pl.col.is_reply | is_first_repost).then("actor"))
        .with_columns(parent=pl.when("is_reply").then("answered").otherwise("reposted"))
        .with_columns(parent=pl.when(pl.col.parent < pl.col.row).then("parent"))
        .with_columns(observed=pl.when(pl.col.is_reply | pl.col.is_observed).then("parent"))
    )


def _numbers(column: pl.Series) -> Numbers:
    return frozen(column.cast(pl.Int64).fill_null(-1).to_numpy())


@kernel
def least_above(values: Numbers, parents: Numbers) -> Numbers:
    """Return the least value of each entry and its ancestors."""
    least = values.copy()
    for row, parent in enumerate(parents):
        if parent >= 0:
            least[row] = min(least[row], least[parent])
    return least


@kernel
def _flagged_above(cases: Numbers, parents: Numbers) -> tuple[Numbers, Numbers]:
    """Return the nearest and the farthest case among each entry and its ancestors."""
    nearest = cases.copy()
    farthest = cases.copy()
    for row, parent in enumerate(parents):
        if parent >= 0 and nearest[parent] >= 0:
            if cases[row] < 0:
                nearest[row] = nearest[parent]
            farthest[row] = farthest[parent]
    return nearest, farthest


@kernel
def _sum_below(values: Numbers, parents: Numbers) -> Numbers:
    """Add each entry's descendants to its value, in place."""
    for row in range(len(parents) - 1, -1, -1):
        if parents[row] >= 0:
            values[parents[row]] += values[row]
    return values
