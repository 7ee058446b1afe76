"""Loads or compiles the kernels at start, so that the first harmful post does not wait for them."""

from contextlib import closing

import msgspec
import polars as pl

from sparseshield.detect import Detector
from sparseshield.engine.community import Community
from sparseshield.engine.core import Engine
from sparseshield.engine.driver_options import DriverOptions
from sparseshield.engine.policy import Policy
from sparseshield.engine.screen import Screen
from sparseshield.ledger.cases import Cases
from sparseshield.ledger.database import scratch_ledger
from sparseshield.posts import INTERACTIONS, POSTS, PostBatch
from sparseshield.posts.events.keys import quick_keys
from sparseshield.posts.events.timeline import Timeline
from sparseshield.posts.rows import conform

# The invented tree: three levels below its root.
_READERS = 84
_FAN_OUT = 4
_POSTS = 6  # of each user who has readers
_SKIP_EVERY = 11  # so that not every repost happens
_SUSPECT = "Those disgusting immigrants should all be thrown out."


def warm_detector(detector: Detector) -> None:
    """Score a text that reaches every stage of the default detector."""
    Screen(detector, 1).scored(PostBatch(pl.DataFrame({"text": [_SUSPECT]})))


def warm_planning(policy: Policy) -> None:
    """Plan for two users of an invented tree, in which everyone reposts most of their parent's posts."""
    step = pl.int_range(_READERS * _POSTS)
    reposts = pl.select(
        kind=pl.lit("repost", INTERACTIONS["kind"]),
        source=(step % _READERS // _FAN_OUT).cast(pl.String),
        target=(step % _READERS + 1).cast(pl.String),
        post=(step // _FAN_OUT).cast(pl.String),
        passes_on=True,
    )
    posts = conform(pl.DataFrame({"id": ["much at stake", "little"], "author": ["0", "4"]}), POSTS)
    events = PostBatch(posts.with_columns(flagged=True), conform(reposts.filter(step % _SKIP_EVERY > 0), INTERACTIONS))
    policy = msgspec.structs.replace(policy, budget=2, delay_seconds=0, exempt=[], fallback_seconds=1)
    with closing(scratch_ledger()) as db:
        engine = Engine(policy, Cases(db), lambda: 0, Community(policy, quick_keys), DriverOptions())
        engine.take(Timeline(events, arrived=0))
        while engine.plan_next():
            pass
        engine.community.forget(1)
