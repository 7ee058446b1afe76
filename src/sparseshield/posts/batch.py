"""The columnar form that every format is decoded into."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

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
        "text": pl.String(),  # null if it is unknown, and empty if the post has none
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
        "kind": pl.String(),  # `post`, `repost` or `like`, where the format says; or PRIVATE
        "author": pl.String(),  # of the post, where the event says
    }
)
FOLLOW, BLOCK = "follow", "block"
FOLLOWS = pl.Schema(
    {
        "id": pl.String(),
        "kind": pl.String(),  # FOLLOW or BLOCK
        "source": pl.String(),  # who is followed or blocked; an undoing may give only the id
        "target": pl.String(),  # the user who acted
        "time": pl.Int64(),
        "stands": pl.Boolean(),  # false for an undoing
    }
)
PRIVATE = "private"  # the post is not deleted, but it is no longer public as of its `time`
PLACE = "place"  # a column that plain events add to each frame: their order in the stream
NO_PLACE = -1  # stands for a missing place in an array
ALIAS = "alias"  # a column that a format may add to the posts: a second id, by which interactions may name them
SENDERS_HATE = "senders_hate"  # a column that plain events and tables may add to the posts: their own score

_POST_ID_COLUMNS = ("id", "post", "via", ALIAS)
_NAME_COLUMNS = ("author", "source", "target", "account", "language", "community")


@dataclass(frozen=True)
class PostBatch:
    """Original posts (replies and quotes too, never reposts) and what users did with each other's posts.

    Until batches are merged they may repeat each other, a `source` may be null, and `removals` are not applied.
    Times are microseconds since 1970 in UTC. Change one frame with `dataclasses.replace`, which keeps the others
    and copies no data.

    Attributes:
        posts: A row for each version of a post, with the columns of `POSTS`.
        interactions: A row for each repost, quote, reply, like or mention, with the columns of `INTERACTIONS`.
        removals: A row for each deletion, and for each post that is not public, with the columns of `REMOVALS`.
        details: Profiles, links and account events, if they were asked for. `merge` leaves them out.
        follows: A row for each follow or block, and for the undoing of one. `merge` leaves them out.

    Examples:
        >>> PostBatch().posts.columns
        ['id', 'author', 'time', 'edited', 'text', 'language', 'seen']
    """

    posts: pl.DataFrame = field(default_factory=lambda: empty_frame(POSTS))
    interactions: pl.DataFrame = field(default_factory=lambda: empty_frame(INTERACTIONS))
    removals: pl.DataFrame = field(default_factory=lambda: empty_frame(REMOVALS))
    details: Details | None = None
    follows: pl.DataFrame = field(default_factory=lambda: empty_frame(FOLLOWS))

    @property
    def frames(self) -> dict[str, pl.DataFrame]:
        """The four frames, by name."""
        return {name: getattr(self, name) for name in ("posts", "interactions", "removals", "follows")}

    @property
    def event_frames(self) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
        """The frames whose rows become events: posts, interactions and removals."""
        return self.posts, self.interactions, self.removals

    def compacted(self, names: pl.Categories) -> "PostBatch":
        """Return the same events in a fraction of the memory, without the follows and details.

        Args:
            names: The categories that users and languages become. Post ids become 64-bit hashes.

        Returns:
            The compact batch.
        """

        def compact(column: pl.Series) -> pl.Series:
            return (column.cast(pl.Categorical(names)) if column.name in _NAME_COLUMNS else column).rechunk()

        return _with_each_column(with_hashed_ids(self), compact)


def with_hashed_ids(batch: PostBatch) -> PostBatch:
    """Return the batch's events with 64-bit hashes for the ids of posts, unless they have those already."""

    def hashed(column: pl.Series) -> pl.Series:
        if column.name not in _POST_ID_COLUMNS or column.dtype == pl.UInt64:
            return column
        hashes = column.hash().rechunk()
        return hashes.set(column.is_null().rechunk(), None) if column.has_nulls() else hashes

    return _with_each_column(batch, hashed)


def _with_each_column(batch: PostBatch, change: Callable[[pl.Series], pl.Series]) -> PostBatch:
    """Return the batch's events with every column changed, and without its follows and details."""
    posts, interactions, removals = (pl.DataFrame(list(map(change, frame))) for frame in batch.event_frames)
    return PostBatch(posts, interactions, removals)


def joined(batches: Iterable[PostBatch]) -> PostBatch:
    """Put the rows of the batches one after another, without merging them. Any may have columns of its own."""
    every = list(batches) or [PostBatch()]
    if len(every) == 1:
        return every[0]

    def stacked(frames: list[pl.DataFrame]) -> pl.DataFrame:
        return pl.concat([frame for frame in frames if frame.height] or frames[:1], how="diagonal", rechunk=False)

    # A caller may add its columns to empty batches only, or to all but those.
    widest = max((batch.posts for batch in every), key=lambda posts: posts.width)
    posts = pl.concat([widest.clear(), stacked([batch.posts for batch in every])], how="diagonal_relaxed")
    interactions = stacked([batch.interactions for batch in every])
    removals = stacked([batch.removals for batch in every])
    return PostBatch(posts, interactions, removals, follows=stacked([batch.follows for batch in every]))


def with_fresh_texts(posts: pl.DataFrame) -> pl.DataFrame:
    """Make the column of texts anew. A text that was set to null would otherwise stay in the column's buffer."""
    return posts.with_columns(text=pl.Series(posts["text"].to_list(), dtype=pl.String))


def placed_after(batch: PostBatch, place: int) -> PostBatch:
    """Shift the places of plain events, so that they continue a stream that has come as far as `place`."""
    frames: dict[str, Any] = {
        name: frame.with_columns(pl.col(PLACE) + place)
        for name, frame in batch.frames.items()
        if place and PLACE in frame
    }
    return replace(batch, **frames)


def erasure_of(account: str) -> PostBatch:
    """Return a batch that does nothing but delete this account."""
    return PostBatch(removals=pl.from_dicts([{"account": account}], REMOVALS))
