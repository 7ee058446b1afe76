"""Links to posts on the platform, from the policy's `post_url`."""

import re
from urllib.parse import quote

from sparseshield.engine.reporting import author_in
from sparseshield.errors import InputError

_PLACEHOLDER = re.compile(r"\{(\w*)\}")


def check_pattern(pattern: str) -> None:
    """Refuse a pattern that does not name the post, or in which a post's id could change the host."""
    names = set(_PLACEHOLDER.findall(pattern))
    has_fixed_host = re.match(r"https?://[^/{}\s]+/\S*\Z", pattern)
    if not (has_fixed_host and names & {"id", "key"} and names <= {"id", "key", "author"}):
        raise InputError("post_url must look like https://HOST/posts/{id}; it may also hold {key} and {author}")


def link(pattern: str | None, post: str | None, author: str | None) -> str | None:
    """Fill in the pattern, or return None if it needs what is not known. A Bluesky post's id names its author.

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
    if any(values[name] in ("", ".", "..") for name in _PLACEHOLDER.findall(pattern)):
        return None
    return _PLACEHOLDER.sub(lambda found: quote(values[found[1]], safe=":@"), pattern)
