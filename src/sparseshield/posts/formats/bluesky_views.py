"""Posts as Bluesky's API shows them: in searches, feeds and threads."""

from collections.abc import Iterable
from typing import Any

import msgspec
from msgspec import Raw, field

from sparseshield.posts.formats.base import DamagedEventError, Format, Id, Shape, Struct, microseconds
from sparseshield.posts.formats.bluesky_posts import add_post, author_of, own_date, read_record
from sparseshield.posts.rows import Rows


class Account(Struct):
    did: Id


class Dated(Struct, kw_only=True):
    indexed_at: str | None = field(name="indexedAt", default=None)
    indexed_at_in_python: str | None = field(name="indexed_at", default=None)  # as the atproto package saves it

    @property
    def seen(self) -> int | None:
        return microseconds(self.indexed_at or self.indexed_at_in_python)


class PostView(Dated):
    uri: Id
    author: Account
    record: Raw


class Context(Struct):
    """The posts above a reply in a feed. Either may be gone or blocked."""

    root: Raw = Raw()
    parent: Raw = Raw()


class Reason(Dated):
    by: Account | None = None  # who reposted; a pinned post has none
    uri: str | None = None


class Item(Struct):
    """An entry of a feed or of a thread."""

    post: PostView
    reply: Context | None = None
    reason: Reason | None = None
    parent: Raw = Raw()
    replies: list[Raw] | None = None


class Thread(Struct):
    thread: Item


def _add_views(views: Iterable[PostView], rows: Rows) -> None:
    for view in views:
        if not author_of(view.uri):
            raise DamagedEventError("a view of something other than a post")
        record = read_record(view.record)
        seen = view.seen or own_date(record)
        if seen is None:
            raise DamagedEventError("a post without a date")
        add_post(view.uri, view.author.did, seen, False, record, rows)


def _add_items(items: Iterable[Item], rows: Rows) -> None:
    for item in items:
        post = item.post
        reason = item.reason
        _add_views([post], rows)
        if reason and reason.by:
            repost = reason.uri or f"{post.uri}/reposted-by/{reason.by.did}"
            rows.reposts += (repost, post.author.did, reason.by.did, post.uri, None, reason.seen)
        if item.reply:
            _add_views(_present(PostView, [item.reply.root, item.reply.parent]), rows)
        _add_items(_present(Item, [item.parent, *(item.replies or ())]), rows)


def _present(kind: Any, parts: list[Raw]) -> list[Any]:
    """Decode the parts that are there, leaving out the placeholders for posts that are gone or blocked."""
    found = []
    for part in filter(None, parts):
        try:
            found.append(msgspec.json.decode(part, type=kind))
        except msgspec.ValidationError:
            continue
    return found


def _add_threads(threads: Iterable[Thread], rows: Rows) -> None:
    _add_items((thread.thread for thread in threads), rows)


FORMAT = Format(
    "Bluesky API",
    (Shape(PostView, _add_views), Shape(Item, _add_items), Shape(Thread, _add_threads)),
    ("indexedAt", "indexed_at", "record"),
)
