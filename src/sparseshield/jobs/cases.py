"""A flagged post while it is being decided."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from sparseshield.engine.rounds import Attempt
from sparseshield.graph.history import END_OF_TIME, History
from sparseshield.graph.network import NO_USERS, Offsets
from sparseshield.graph.user_ids import Users


@dataclass
class Case:
    number: int
    post: dict[str, Any]
    author: Users  # empty if they are on no edge
    known: int  # when this text could first be read
    shown: int  # when the post first reached feeds
    events: Offsets  # all that users will do with the post, in time order
    reposts: Offsets  # those of them that are reposts

    attempt_count: int = 0
    needed_method: bool = False  # in any attempt
    rounds: list[Attempt] = field(default_factory=list)  # those that added users
    first: Attempt | None = None
    last: Attempt | None = None
    shielded: Users = field(default_factory=lambda: NO_USERS)
    reposts_seen: int = 0
    prevented: set[int] = field(default_factory=set)  # reposts that would not have happened had every shield held


def open_cases(history: History, flagged: pl.DataFrame) -> Iterator[Case]:
    """In the order in which their posts became known. Each post has its own `number`."""
    numbers = history.users.to_frame("author").with_row_index("user")
    named = history.frame.select(id="post", first="time").with_row_index("events")
    named = named.join(flagged.select("id"), on="id", how="semi", maintain_order="left")
    posts = (
        flagged.join(numbers, on="author", how="left")
        .join(named.group_by("id").agg("events", pl.col.first.min()), on="id", how="left")
        # Nobody could act before the text was seen, and no post is later than its first repost, whatever its date.
        .with_columns(shown=pl.coalesce("seen", pl.min_horizontal("time", "first"), END_OF_TIME))
        .with_columns(known=pl.max_horizontal("shown", "edited"))
        .sort("known", "number")
    )
    for post in posts.iter_rows(named=True):
        events = np.array(post.pop("events") or [], np.int64)
        author = NO_USERS if post["user"] is None else np.array([post["user"]], np.int32)
        reposts = events[history.events.are_reposts[events]]
        yield Case(post["number"], post, author, post["known"], post["shown"], events, reposts)
