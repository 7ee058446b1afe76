"""The records in which the live graph's kernels keep what they know, beside the rows of edges.

A *pass* is a user's first repost or quote of a post or, on a forum, their first reply to it. A user *shows* a post by
writing or reposting it. A *via* is the repost through which a user met a post, which some platforms name.
"""

from typing import NamedTuple

import numpy as np

from sparseshield.graph.network import Floats, Offsets
from sparseshield.graph.probability import lags, learned
from sparseshield.growing import TO_NUMBERS, HashTable, Records, new_table
from sparseshield.jit import inline

# The probability models, as the kernels know them.
LEARNED, CONSTANT, PAPER, WEIGHTED_CASCADE, TRIVALENCY = range(5)

# What an interaction counts as, on the edge that gets the credit for it.
LOOK = 0  # no pass: a like, a mention, another reply, or a second repost
FIRST_PASS = 1  # a pass of something that was shown before the edge was known
POST_PASS = 2  # a pass of the tail's own post, along a known edge
REPOST_PASS = 3  # a pass of the tail's repost, along a known edge

BY_FORMAT = 2  # a third value of `replies_pass_on`, beside False and True

STATE = np.dtype(
    [
        # Settings:
        ("model", "i8"),
        ("constant", "f8"),  # the probability, under the model CONSTANT
        ("window", "i8"),
        ("replies_pass_on", "i8"),
        ("keeps_rows", "i8"),  # whether probabilities are kept up to date as events come
        # Positions:
        ("base", "i8"),  # the number of the event at the start of the log and of the credits
        ("first", "i8"),  # the number of the oldest event that is kept
        ("done", "i8"),  # how many changes of the current batch have been followed
        # What the graph holds now:
        ("edges", "i8"),
        ("users", "i8"),
        ("passes", "i8"),
        ("endings", "i8"),
        # Totals since the start:
        ("events", "i8"),
        ("epoch_end", "i8"),  # the value of `events` at which the prior is fitted again
        ("passes_ever", "i8"),
        ("passes_on_known_edges", "i8"),
        ("has_vias", "i8"),
        # Passes of reposts, in this epoch:
        ("relayed_on_known_edges", "i8"),
        ("relayed_on_new_edges", "i8"),
        # Clocks:
        ("now", "i8"),  # where the window ended at the latest interaction
        ("last_time", "i8"),  # the latest date of an interaction
        ("day", "f8"),  # the clock by which counts fade
    ]
)
TALLY = np.dtype(  # of a user; unlike those of `learned.USER`, these counts never fade
    [
        ("posts", "i8"),
        ("reposts", "i8"),
        ("offspring", "i8"),  # passes that were credited to the user
        ("audience", "i4"),  # edges from the user
        ("followed", "i4"),  # edges into the user
        ("changes", "i4"),  # since the user's row was last computed
        ("last_post", "i4"),  # the user's latest post, plus one
        ("tail_bits", "u8"),  # a Bloom filter of the users with an edge into this one; see `tail_bit`
    ],
    align=True,
)
SHOWING = np.dtype(  # of a post: when the graph first learned of it
    [
        ("time", "i8"),
        ("event", "i8"),
        ("last_repost", "i8"),  # an event's number, or MISSING
        ("author", "i4"),
        ("earlier_post", "i4"),  # the one that its author showed before
    ]
)
CREDIT = np.dtype(  # of an event: how it came about
    [
        ("tail", "i4"),  # of the edge that it counted on
        ("via_tail", "i4"),  # the reposter whom it names, if that made an edge
        ("parent", "i4"),  # how many events back the repost lies through which it came, seen or inferred; or 0
        ("earlier_repost", "i4"),  # how many events back the previous repost of the same post lies; or 0
        ("descendants", "i4"),  # the passes that have come through it
        ("day", "f4"),
        ("role", "i1"),  # LOOK, FIRST_PASS, POST_PASS or REPOST_PASS
        ("is_in_graph", "?"),
    ],
    align=True,
)
ENDING = np.dtype([("time", "i8"), ("event", "i8")])  # an event's date, by which it leaves the window


class Memory(NamedTuple):
    """The arrays that every kernel of the live graph receives."""

    state: Records  # one record of STATE
    users: Records  # a `learned.USER` for each user
    tallies: Records  # a TALLY for each user
    showings: Records  # a SHOWING for each post
    credits: Records  # a CREDIT for each event of the registry's log
    passes: HashTable  # its keys are the pairs of a post and a user who passes it on
    endings: Records  # a heap of ENDING, with the earliest date on top
    lag_counts: Offsets  # a histogram of how long passes took
    features: Floats  # scratch space


def empty_memory() -> Memory:
    return Memory(
        state=np.zeros(1, STATE),
        users=np.zeros(0, learned.USER),
        tallies=np.zeros(0, TALLY),
        showings=np.zeros(0, SHOWING),
        credits=np.zeros(0, CREDIT),
        passes=new_table(TO_NUMBERS),
        endings=np.zeros(0, ENDING),
        lag_counts=np.zeros(lags.BUCKETS, np.int64),
        features=np.empty(learned.FEATURE_COUNT),
    )


@inline
def tail_bit(user: int) -> np.uint64:
    """Return the bit of `tail_bits` that is set in everyone to whom this user has had an edge."""
    return np.uint64(1) << np.uint64(user & 63)
