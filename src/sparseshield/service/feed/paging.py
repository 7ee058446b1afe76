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

MOST_HELD = 500  # beyond this, the post that was held longest is served
_SEAL_BYTES = 12
_BEFORE_ALL = (1 << 62, 0)


class Page(NamedTuple):
    posts: list[str]
    cursor: str | None


class _Scroll(NamedTuple):
    newest: int  # the last post's number when the scroll began
    place: tuple[int, int]  # the time and number of the last post walked past
    held: list[int]  # how far each number is below `newest`, which is shorter


def page(db: Connection, cursor: str | None, limit: int, demoted: Callable[[Sequence[str]], set[str]]) -> Page:
    """`demoted` tells which of some posts rank last. Only the last page is short, and it has no cursor."""
    key = f"cursor {fact(db, 'salt')}".encode()
    newest, place, offsets = _opened(cursor, key) if cursor else _Scroll(feed.last_number(db), _BEFORE_ALL, [])
    numbers = [newest - offset for offset in offsets]
    standing = feed.numbered(db, numbers)
    held = [(number, standing[number]) for number in numbers if number in standing]
    posts: list[str] = []
    while len(posts) < limit and (rows := feed.following(db, newest, place, limit - len(posts))):
        last = demoted([post for _, _, post in rows])
        for _, number, post in rows:
            if post not in last:
                posts.append(post)
            else:
                held.append((number, post))
                if len(held) > MOST_HELD:
                    posts.append(held.pop(0)[1])
        place = rows[-1][0], rows[-1][1]
    room = limit - len(posts)
    posts, held = posts + [post for _, post in held[:room]], held[room:]
    if not held and not feed.following(db, newest, place, 1):
        return Page(posts, None)
    return Page(posts, _sealed(_Scroll(newest, place, [newest - number for number, _ in held]), key))


def _sealed(scroll: _Scroll, key: bytes) -> str:
    packed = msgspec.msgpack.encode(scroll)
    return base64.urlsafe_b64encode(_seal(packed, key) + packed).decode().rstrip("=")


def _opened(cursor: str, key: bytes) -> _Scroll:
    try:
        raw = base64.urlsafe_b64decode(cursor + "==")
    except ValueError:
        raw = b""
    if not hmac.compare_digest(raw[:_SEAL_BYTES], _seal(raw[_SEAL_BYTES:], key)):
        raise InputError("this cursor did not come from this feed; start again without one")
    return msgspec.msgpack.decode(raw[_SEAL_BYTES:], type=_Scroll)


def _seal(packed: bytes, key: bytes) -> bytes:
    return hmac.digest(key, packed, "sha256")[:_SEAL_BYTES]
