"""Links to posts on the platform, from the policy's `post_url`."""

import re
from urllib.parse import quote

from sparseshield.engine.reporting import author_in
from sparseshield.errors import InputError

_PLACE = re.compile(r"\{(\w*)\}")


def check_pattern(pattern: str) -> None:
    names = set(_PLACE.findall(pattern))
    if (
        not re.match(r"https?://[^/{}\s]+/\S*\Z", pattern)
        or not names & {"id", "key"}
        or names - {"id", "key", "author"}
    ):
        raise InputError("post_url must look like https://HOST/posts/{id}; it may also hold {key} and {author}")


def link(pattern: str | None, post: str | None, author: str | None) -> str | None:
    """None if the pattern needs what is not known. A Bluesky post's id names its author.

    >>> link("https://x.example/{author}/{key}", "at://did:plc:a/app.bsky.feed.post/3k", None)
    'https://x.example/did:plc:a/3k'
    >>> link("https://x.example/p/{id}", "../a?b", None), link("https://x.example/{author}/{id}", "1", None)
    ('https://x.example/p/..%2Fa%3Fb', None)
    """
    if not pattern or not post:
        return None
    if (named := author_in(post)) is not None:
        author = named
    values = {"id": post, "key": post.rpartition("/")[2], "author": author or ""}
    if any(values[name] in ("", ".", "..") for name in _PLACE.findall(pattern)):
        return None
    return _PLACE.sub(lambda place: quote(values[place[1]], safe=":@"), pattern)
