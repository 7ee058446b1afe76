"""Reddit dumps from Pushshift and Arctic Shift. A comment names only its parent; `merge` finds the author."""

from collections.abc import Iterable
from typing import Annotated, Any

from msgspec import Meta, field
from numpy import base_repr

from sparseshield.posts.extras import NOBODY
from sparseshield.posts.formats.base import LATEST_SECOND, DamagedEventError, Format, Id, Shape, Struct, unescape
from sparseshield.posts.rows import Rows

GONE_USERS = frozenset({"", "[deleted]", "[removed]"})
NOT_USERS = GONE_USERS | {"AutoModerator"}
BY_NOBODY = "posts by deleted accounts or AutoModerator"
REMOVED_TEXTS = frozenset({"[deleted]", "[removed]"})
ALL_GONE = "posts whose author and text were both deleted"


class Rescan(Struct):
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
        name, user, time, text = item.id, item.author, item.created_utc, item.body
        time = time * 1_000_000 if type(time) is int else _time(time)
        if text is not None:
            post, kind, parent = name if "_" in name else f"t1_{name}", "reply", item.parent_id or item.link_id
            if isinstance(parent, int):
                parent = f"t1_{base_repr(parent, 36).lower()}"
        elif item.title is not None:
            post, kind, parent = name if "_" in name else f"t3_{name}", "quote", item.crosspost_parent
            text = (
                item.title if not item.selftext or item.selftext in REMOVED_TEXTS else f"{item.title}\n{item.selftext}"
            )
        else:
            raise DamagedEventError("neither a comment's body nor a submission's title")
        if user is None or user in NOT_USERS:
            if not rows.extras.authorless or (user and user not in GONE_USERS):
                rows.ignored[ALL_GONE if text in REMOVED_TEXTS else BY_NOBODY] += 1
                continue
            user, parent = NOBODY, None
        edited = (time if item.edited is True else _time(item.edited)) if item.edited else None
        if item.rescan and item.rescan.was_deleted_later:
            rows.remove(post, _time(item.rescan.retrieved_2nd_on or item.created_utc), "post")
        rows.post(post, user, time, edited, "" if text in REMOVED_TEXTS else unescape(text), None)
        if wants_context:
            rows.locate(item.subreddit, item.link_id if kind == "reply" else post)
        if parent:
            rows.interaction(post, kind, None, user, parent, time, None, True)


def _time(seconds: float | str) -> int:
    try:
        if 0 <= (number := float(seconds)) <= LATEST_SECOND:
            return int(number * 1e6)
    except ValueError:
        pass
    raise DamagedEventError("unreadable date")


FORMAT = Format("Reddit", (Shape(Item, _add_items),), ("link_id", "selftext", "subreddit"))
