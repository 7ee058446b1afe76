"""An event as a record of numbers. Ids, users and texts stand as their hashes, called keys, and 0 stands for none."""

import numpy as np

# The kinds of event. Interactions come first, so `kind < POST` tells one.
REPOST, QUOTE, REPLY, LIKE, MENTION = range(5)  # as in `posts.KINDS`
POST = 5  # a version of a post
DELETION = 6
ERASURE = 7  # of an account

# The scope of a deletion is REPOST, LIKE, POST or one of these.
ANY_KIND = 8  # it does not say what it deletes
A_FOLLOW = 9  # it does not say, and only a follow has its id
SEVERAL_KINDS = 10  # it does not say, and both a follow and something else have its id

# The bits of `flags`.
PASSES_ON = 1  # an interaction that shows the post to new readers
IN_ORDER = 2  # from a stream of plain events, where the later of two undated versions wins
UNDATED_EDIT = 4  # an edit whose date cannot be true
UNSHOWN = 8  # a version that is private or out of scope: it reaches no feed
WITHDRAWN = 16  # a version without text
FLAGGED = 32  # a version whose score reaches the threshold
SWEPT = 64  # what is left on disk of a deleted event: enough to know a late copy by
SEALED = 128  # swept with an account, so that nothing brings it back
SEEN = 256  # `time` is when the network carried it, which no author can backdate
ARCHIVED = 512  # from an archive, which was collected after all its dates
KINDLESS = 1024  # a deletion whose scope was worked out
SUSPECTED = 2048  # a version whose score reaches only the review threshold
UNSCORED = 4096  # a version that was put to a detector, and got no score
OWN_SCORE = 8192  # a version that brought its score along

EVENT = np.dtype(
    [
        ("id", "<u8"),
        ("user", "<u8"),  # who acted; for a post, its author
        ("source", "<u8"),  # the influencer, where the event names one
        ("post", "<u8"),  # the post acted on
        ("via", "<u8"),  # of a post, its alias
        ("time", "<i8"),  # its date, or NO_DATE
        ("version", "<i8"),  # of a post, when this text appeared; of a deletion, the latest date that it covers
        ("arrived", "<i8"),  # on the engine's clock
        ("digest", "<u4"),  # of a post's text; 0 if it is unknown
        ("length", "<u4"),  # of that text
        ("flags", "<u2"),
        ("kind", "u1"),
        ("scope", "u1"),  # the kind that a deletion is of
    ],
    align=True,
)
