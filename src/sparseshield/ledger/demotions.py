"""Which posts of a feed rank last for its viewer. It is read from the ledger each time, so it cannot fall behind."""

from collections.abc import Sequence
from sqlite3 import Connection

import msgspec
import numpy as np

from sparseshield.ledger.sql import listed
from sparseshield.posts.events.keys import LastingKeys

_MAX_LISTED = 400  # past this, it is quicker to ask about each post of the feed

# The ids of all the posts and reposts that a viewer is shielded from, and the number of rows that they came from.
_ALL_OF_VIEWER = f"""
SELECT count(*), '[' || coalesce(group_concat(ids), '') || ']' FROM (
    SELECT json_quote(post_id) || coalesce(repost_ids, '') AS ids FROM shields WHERE user = ?1 AND expires_at > ?2
    UNION ALL
    SELECT json_quote(coalesce(id, key)) FROM shields CROSS JOIN reposts USING (decision)
    WHERE shields.user = ?1 AND expires_at > ?2 AND repost_ids IS NULL
    LIMIT {_MAX_LISTED}
)"""
# The indices of those of a feed's posts, each given as an id and a key, that a viewer is shielded from.
_EACH_OF_FEED = """
SELECT json_group_array(feed.key) FROM json_each(?3) AS feed WHERE EXISTS (
    SELECT 1 FROM shields WHERE user = ?1 AND expires_at > ?2 AND decision IN (
        SELECT id FROM decisions WHERE post_id = json_extract(feed.value, '$[0]')
        UNION ALL
        SELECT decision FROM reposts WHERE reposts.key = json_extract(feed.value, '$[1]')
    )
)"""


def demoted(db: Connection, keys: LastingKeys, viewer: str, posts: Sequence[str], now: int) -> set[str]:
    """Return those of the posts from which the viewer is shielded, or that are reposts of such a post."""
    row_count, listing = db.execute(_ALL_OF_VIEWER, (viewer, now)).fetchone()
    ids = msgspec.json.decode(listing)
    if row_count < _MAX_LISTED and int not in map(type, ids):  # a number is the key of a repost whose id is unknown
        return set(ids).intersection(posts)
    (indices,) = db.execute(_EACH_OF_FEED, (viewer, now, with_keys(posts, keys))).fetchone()
    return {posts[index] for index in msgspec.json.decode(indices)}


def signed_keys(posts: Sequence[str], keys: LastingKeys) -> list[int]:
    """Return the posts' keys as the ledger stores them."""
    return keys(posts, "post").view(np.int64).tolist()


def with_keys(posts: Sequence[str], keys: LastingKeys) -> str:
    """Encode each post's id and key, as one parameter."""
    return listed(zip(posts, signed_keys(posts, keys), strict=True))
