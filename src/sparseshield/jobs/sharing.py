"""Sharing out flagged posts. Decisions about different posts are independent, so each share has its own replay."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import TypeVar

import polars as pl

from sparseshield import progress
from sparseshield.execution import Executor, Local, in_order
from sparseshield.graph.history import END_OF_TIME, History

_Result = TypeVar("_Result")
_POSTS_FOR_A_PROCESS = 2000  # some seconds of work
_EVENTS_IN_ALL_PROCESSES = 20_000_000  # each holds a copy of the history


def decide_in_shares(
    decide: Callable[[History, int, pl.DataFrame], _Result], history: History, flagged: pl.DataFrame, executor: Executor
) -> Iterator[_Result]:
    """Call `decide(history, threads, share)` on one share or more. The posts get a `number`, in their order."""
    copies = _EVENTS_IN_ALL_PROCESSES // max(len(history.frame), 1)
    executor = executor.widened(min(flagged.height // _POSTS_FOR_A_PROCESS, copies))
    shares = _shares(history, flagged.with_row_index("number"), executor.slots)
    setup = partial(partial, decide, replace(history, frame=history.frame.select("post", "time")))
    with executor.crew(setup) as crew:
        if isinstance(executor, Local):  # the decider draws a finer bar
            yield from in_order(crew(shares))
            return
        with progress.task("Deciding", flagged.height) as advance:
            for share, result in zip(shares, in_order(crew(shares)), strict=True):
                advance(share.height)
                yield result


def _shares(history: History, flagged: pl.DataFrame, slots: int) -> list[pl.DataFrame]:
    """One for each slot, since each pays for a whole replay. Dealing the most reposted first evens them out.

    A post with an undated attempt sees the graph as far as its replay has aged it, which the posts beside it would
    decide. So such posts always make a share of their own.
    """
    events = history.frame.select(id="post", time="time", is_repost=pl.Series(history.events.are_reposts))
    events = events.join(flagged.select("id"), on="id", how="semi")
    is_undated = pl.col.time >= END_OF_TIME
    facts = events.group_by("id").agg(
        load=pl.col.is_repost.sum(), first=pl.col.time.min(), ends_undated=(is_undated & pl.col.is_repost).any()
    )
    posts = flagged.join(facts, on="id", how="left", maintain_order="left")
    has_no_date = pl.coalesce("seen", "time", "first", END_OF_TIME) >= END_OF_TIME
    is_apart = posts.select(has_no_date | pl.col.ends_undated.fill_null(False)).to_series()
    dealt = posts.filter(~is_apart).sort("load", "number", descending=[True, False], nulls_last=True)
    shares = [dealt.gather_every(slots, slot).sort("number") for slot in range(slots)] + [posts.filter(is_apart)]
    return [share.select(flagged.columns) for share in shares if share.height] or [flagged]
