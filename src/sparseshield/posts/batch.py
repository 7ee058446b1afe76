"""The columnar form that every format is decoded into."""

from dataclasses import dataclass

import polars as pl

KINDS = ("repost", "quote", "reply", "like", "mention")

# Times are microseconds since 1970 in UTC, and null where the event has none.
POSTS = pl.Schema(
    {
        "id": pl.String,
        "author": pl.String,
        "time": pl.Int64,
        "edited": pl.Int64,  # when this version of the text appeared; null for a first version
        "text": pl.String,
        "language": pl.String,
    }
)
INTERACTIONS = pl.Schema(
    {
        "id": pl.String,  # the repost, like or post that did it
        "kind": pl.Enum(KINDS),
        "source": pl.String,  # the influencer: the author who was reposted, quoted, answered, liked or mentioned
        "target": pl.String,  # the user who acted
        "post": pl.String,  # the post acted on; null for a mention
        "via": pl.String,  # the repost through which the target met the post, where the format says
        "passes_on": pl.Boolean,  # reposts and quotes; on forums, replies
        "time": pl.Int64,
        "language": pl.String,
    }
)


@dataclass(frozen=True)
class PostBatch:
    """Original posts (replies and quotes too, never reposts) and what users did with each other's posts."""

    posts: pl.DataFrame
    interactions: pl.DataFrame
