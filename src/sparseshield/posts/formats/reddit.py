"""Reddit dumps from Pushshift and Arctic Shift. A comment names only its parent; `merge` finds the author."""

from collections.abc import Iterable
from typing import Annotated, Any

from msgspec import Meta, field
from numpy import base_repr

from sparseshield.posts.extras import NOBODY
from sparseshield.posts.formats.base import LATEST_SECOND, DamagedEventError, Format, Id, Shape, Struct, unescape
from sparseshield.posts.rows import Rows
from sparseshield.times import SECOND

GONE_USERS = frozenset({"", "[deleted]", "[removed]"})
NOT_USERS = GONE_USERS | {"AutoModerator"}
BY_NOBODY = "posts by deleted accounts or AutoModerator"
REMOVED_TEXTS = frozenset({"[deleted]", "[removed]"})
ALL_GONE = "posts whose author and text were both deleted"


_ID_BASE = 36


class Rescan(Struct):
    """What the archiver found when it fetched an item a second time."""

    was_deleted_later: bool | None = None
    retrieved_2nd_on: float | None = None


class Item(Struct):
    """A comment or a submission."""

    id: Id
    created_utc: Annotated[int, Meta(ge=0, le=LATEST_SECOND)] | float | str
    author: str | None = None
    edited: bool | float | str | None = None
    body: str | None = None
    link_id: str | None = None
    parent_id: str | int | None = None
    title: str | None = None
    selftext: str | None = None
    crosspost_parent: str | None = None
    subreddit: Any = None
    rescan: Rescan | None = field(name="_meta", default=None)


def _add_items(items: Iterable[Item], rows: Rows) -> None:
    wants_context = rows.extras.context
    for item in items:
        time = item.created_utc * SECOND if type(item.created_utc) is int else _time(item.created_utc)
        if item.body is not None:
            post = item.id if "_" in item.id else f"t1_{item.id}"
            text = item.body
            kind = "reply"
            parent = item.parent_id or item.link_id
            if isinstance(parent, int):
                parent = f"t1_{base_repr(parent, _ID_BASE).lower()}"
        elif item.title is not None:
            post = item.id if "_" in item.id else f"t3_{item.id}"
            text = item.title
            if item.selftext and item.selftext not in REMOVED_TEXTS:
                text = f"{text}\n{item.selftext}"
            kind = "quote"
            parent = item.crosspost_parent
        else:
            raise DamagedEventError("neither a comment's body nor a submission's title")
        user = item.author
        if user is None or user in NOT_USERS:
            if not rows.extras.authorless or (user and user not in GONE_USERS):
                rows.ignored[ALL_GONE if text in REMOVED_TEXTS else BY_NOBODY] += 1
                continue
            user = NOBODY
            parent = None
        edited = None
        if item.edited:  # old dumps say only that it was
            edited = time if item.edited is True else _time(item.edited)
        if item.rescan and item.rescan.was_deleted_later:
            rows.remove(post, _time(item.rescan.retrieved_2nd_on or item.created_utc), "post")
        rows.post(post, user, time, edited, "" if text in REMOVED_TEXTS else unescape(text), None)
        if wants_context:
            rows.locate(item.subreddit, item.link_id if kind == "reply" else post)
        if parent:
            rows.interaction(post, kind, None, user, parent, time, None, forum=True)


def _time(seconds: float | str) -> int:
    try:
        number = float(seconds)
        if 0 <= number <= LATEST_SECOND:
            return int(number * SECOND)
    except ValueError:
        pass
    raise DamagedEventError("unreadable date")


FORMAT = Format("Reddit", (Shape(Item, _add_items),), ("link_id", "selftext", "subreddit"))
