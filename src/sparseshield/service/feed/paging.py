"""Pages of the feed, in which each post comes once however the feed and its decisions change meanwhile.

A scroll walks the posts that were there when it began, newest first. A post that is demoted when the walk reaches it
is held back in the cursor, and the held posts come when the walk ends. So nothing is stored for a scroll.
"""

import base64
import hmac
from collections.abc import Callable, Sequence
from sqlite3 import Connection
from typing import NamedTuple

import msgspec

from sparseshield.errors import InputError
from sparseshield.ledger import feed
from sparseshield.ledger.sql import fact

MAX_HELD = 500  # beyond this, the post that was held longest is served
_SIGNATURE_BYTES = 12
_TOP = (1 << 62, 0)  # the place before the newest post


class Page(NamedTuple):
    posts: list[str]
    cursor: str | None


class _Scroll(NamedTuple):
    newest: int  # the last post's number when the scroll began
    place: tuple[int, int]  # the time and number of the last post walked past
    held: list[int]  # how far each number is below `newest`, which is shorter


class _Held(NamedTuple):
    number: int
    post: str


def page(db: Connection, cursor: str | None, limit: int, demoted: Callable[[Sequence[str]], set[str]]) -> Page:
    """Return the page after the cursor. Only the last page is short, and it has no cursor.

    `demoted` tells which of some posts rank last.
    """
    key = f"cursor {fact(db, 'salt')}".encode()
    scroll = _decode_cursor(cursor, key) if cursor else _Scroll(feed.last_number(db), _TOP, [])
    newest = scroll.newest
    place = scroll.place
    held = _still_held(db, scroll)
    posts: list[str] = []
    while len(posts) < limit and (rows := feed.following(db, newest, place, limit - len(posts))):
        ranked_last = demoted([post for _, _, post in rows])
        for time, number, post in rows:
            place = time, number
            if post not in ranked_last:
                posts.append(post)
            else:
                held.append(_Held(number, post))
                if len(held) > MAX_HELD:
                    posts.append(held.pop(0).post)
    room = limit - len(posts)
    posts += [entry.post for entry in held[:room]]
    del held[:room]
    if not held and not feed.following(db, newest, place, 1):
        return Page(posts, None)
    return Page(posts, _encode_cursor(_Scroll(newest, place, [newest - entry.number for entry in held]), key))


def _still_held(db: Connection, scroll: _Scroll) -> list[_Held]:
    """Return the scroll's held posts, without those that have left the feed since."""
    numbers = [scroll.newest - offset for offset in scroll.held]
    posts = feed.numbered(db, numbers)
    return [_Held(number, posts[number]) for number in numbers if number in posts]


def _encode_cursor(scroll: _Scroll, key: bytes) -> str:
    packed = msgspec.msgpack.encode(scroll)
    return base64.urlsafe_b64encode(_signature(packed, key) + packed).decode().rstrip("=")


def _decode_cursor(cursor: str, key: bytes) -> _Scroll:
    try:
        raw = base64.urlsafe_b64decode(cursor + "==")
    except ValueError:
        raw = b""
    packed = raw[_SIGNATURE_BYTES:]
    if not hmac.compare_digest(raw[:_SIGNATURE_BYTES], _signature(packed, key)):
        raise InputError("this cursor did not come from this feed; start again without one")
    return msgspec.msgpack.decode(packed, type=_Scroll)


def _signature(packed: bytes, key: bytes) -> bytes:
    return hmac.digest(key, packed, "sha256")[:_SIGNATURE_BYTES]
