"""What only some jobs want to know of posts, and so is read on request."""

from dataclasses import dataclass

import polars as pl

COMMUNITY, THREAD = "community", "thread"
CONTEXT = (COMMUNITY, THREAD)
NOBODY = "[deleted]"  # stands for the author of a post that has none


@dataclass(frozen=True)
class Extras:
    """Says which optional facts about posts a reader should keep."""

    context: bool = False  # the columns `community` and `thread`, in the batches whose format gives them
    authorless: bool = False  # the posts of deleted accounts, and the rows of a table that names no authors


NO_EXTRAS = Extras()


def with_context(posts: pl.DataFrame) -> pl.DataFrame:
    """Add the columns `community` and `thread` as nulls, if no file gave them."""
    return posts.with_columns(pl.lit(None, pl.String).alias(name) for name in CONTEXT if name not in posts)


def place_name(value: object) -> str | None:
    """Return a community's or thread's id as text. Some collectors save a whole object there, which is passed over."""
    return (str(value).strip() or None) if type(value) in (str, int) else None
