"""Loads or compiles the kernels at start, so that the first harmful post does not wait for them."""

import numpy as np
import polars as pl

from sparseshield.detect import Detector
from sparseshield.engine.plan import better_picture, undecided, with_round
from sparseshield.engine.rounds import Standing
from sparseshield.graph.network import NO_USERS
from sparseshield.posts import INTERACTIONS, PostBatch
from sparseshield.posts.rows import conform
from sparseshield.service.settings import Settings
from sparseshield.service.snapshot import Snapshot

_READERS, _FAN_OUT, _POSTS = 84, 4, 6
_SUSPECT = "Those disgusting immigrants should all be thrown out."


def warm_detector(detector: Detector) -> None:
    detector.score([_SUSPECT], threads=1)


def warm_planning(settings: Settings) -> None:
    """Plan for the root of an invented tree, in which everyone reposts most of their parent's posts."""
    step = pl.int_range(_READERS * _POSTS)
    parent = step % _READERS // _FAN_OUT
    reposts = pl.select(
        kind=pl.lit("repost", INTERACTIONS["kind"]),
        source=parent.cast(pl.String),
        target=(step % _READERS + 1).cast(pl.String),
        post=(step // _FAN_OUT).cast(pl.String),
        passes_on=True,
        time=step,
    )
    events = PostBatch(interactions=conform(reposts.filter(pl.col.time % 11 > 0), INTERACTIONS))
    snapshot = Snapshot([events], settings, now=0)
    snapshot.preventive_set(None)
    decision = undecided(dict.fromkeys(["id", "author", "time", "text", "hate", "offensive"]))
    for author in "0", "4":  # much at stake, and little
        times, numbers = np.empty(0, np.int64), snapshot.numbers([author])
        post = Standing(author, 1, numbers, snapshot.replay.time, NO_USERS, times, NO_USERS, NO_USERS, budget=2)
        with snapshot.rounds.planning(post) as (attempt, sampler):
            if len(attempt.picks):
                better_picture(decision, attempt, sampler, NO_USERS, snapshot.ids)
                with_round(decision, attempt, sampler, NO_USERS, snapshot.ids)
