"""The columnar form that every format is decoded into."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import polars as pl

from sparseshield.posts.details import Details
from sparseshield.tables.constants import empty_frame

KINDS = ("repost", "quote", "reply", "like", "mention")

# Times are microseconds since 1970 in UTC, and null where the event has none.
POSTS = pl.Schema(
    {
        "id": pl.String(),
        "author": pl.String(),
        "time": pl.Int64(),  # the author's own date, but never later than `seen`
        "edited": pl.Int64(),  # when this version of the text appeared; null for a first version
        "text": pl.String(),
        "language": pl.String(),
        "seen": pl.Int64(),  # when the network first carried it, where the format says; authors cannot backdate this
    }
)
INTERACTIONS = pl.Schema(
    {
        "id": pl.String(),  # the repost, like or post that did it
        "kind": pl.Enum(KINDS),
        "source": pl.String(),  # the influencer: the author who was reposted, quoted, answered, liked or mentioned
        "target": pl.String(),  # the user who acted
        "post": pl.String(),  # the post acted on; null for a mention
        "via": pl.String(),  # the repost through which the target met the post, where the format says
        "passes_on": pl.Boolean(),  # reposts and quotes; on forums, replies
        "time": pl.Int64(),
        "language": pl.String(),  # of the target's post; for a repost or like, of the post acted on
    }
)
REMOVALS = pl.Schema(
    {
        "id": pl.String(),  # a deleted post, repost or like; null when a whole account goes
        "account": pl.String(),
        "time": pl.Int64(),
    }
)

_POST_ID_COLUMNS = ("id", "post", "via")
_NAME_COLUMNS = ("author", "source", "target", "account", "language")


@dataclass(frozen=True)
class PostBatch:
    """Original posts (replies and quotes too, never reposts) and what users did with each other's posts.

    Until batches are merged they may repeat each other, a `source` may be null, and `removals` are not applied.
    Change one frame with `dataclasses.replace`, which keeps the others.
    """

    posts: pl.DataFrame = field(default_factory=lambda: empty_frame(POSTS))
    interactions: pl.DataFrame = field(default_factory=lambda: empty_frame(INTERACTIONS))
    removals: pl.DataFrame = field(default_factory=lambda: empty_frame(REMOVALS))
    details: Details | None = None  # where they were asked for, and the format has any; merging leaves them out

    def compacted(self, names: pl.Categories) -> "PostBatch":
        """The same rows in a fraction of the memory: post ids become 64-bit hashes; users and languages, categories."""

        def compact(column: pl.Series) -> pl.Series:
            if column.name in _POST_ID_COLUMNS:
                hashes = column.hash().rechunk()
                return hashes.set(column.is_null().rechunk(), None) if column.has_nulls() else hashes
            return (column.cast(pl.Categorical(names)) if column.name in _NAME_COLUMNS else column).rechunk()

        frames = (self.posts, self.interactions, self.removals)
        posts, interactions, removals = (pl.DataFrame([compact(column) for column in frame]) for frame in frames)
        return PostBatch(posts, interactions, removals)


def joined(batches: Sequence[PostBatch]) -> PostBatch:
    """The rows of one batch or more, one after another, without the work of merging."""
    parts = zip(*((batch.posts, batch.interactions, batch.removals) for batch in batches), strict=True)
    posts, interactions, removals = map(pl.concat, parts)
    return PostBatch(posts, interactions, removals)
