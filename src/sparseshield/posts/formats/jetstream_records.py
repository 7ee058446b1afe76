"""The parts of Jetstream's events that are read, in both wire formats."""

from typing import Any, Literal

from msgspec import Raw, field

from sparseshield.posts.formats.base import Id, Microseconds, Struct

POST = "app.bsky.feed.post"
REPOST = "app.bsky.feed.repost"
LIKE = "app.bsky.feed.like"
FOLLOW = "app.bsky.graph.follow"
BLOCK = "app.bsky.graph.block"


class Link(Struct):
    uri: str


class Reply(Struct):
    parent: Link
    root: Raw = Raw()


class Quoted(Struct):
    uri: str | None = None
    record: Link | None = None  # a quote with media lies one level deeper


class Image(Struct):
    alt: str | None = None


class Card(Struct):
    title: str | None = None
    description: str | None = None


class Embed(Struct):
    record: Quoted | None = None
    images: list[Image] | None = None
    items: list[Image] | None = None  # of a gallery
    alt: str | None = None  # of a video
    media: "Embed | None" = None
    external: Card | None = None


class Feature(Struct):
    did: str | None = None  # only mentions have one
    uri: Raw = Raw()
    tag: Raw = Raw()


class Facet(Struct):
    features: list[Feature]


class Record(Struct):
    created_at: str | None = field(name="createdAt", default=None)
    created_at_in_python: str | None = field(name="created_at", default=None)  # as the atproto package saves it
    subject: Link | str | None = None
    via: Link | str | None = None  # on a post, some clients write their own name
    text: str = ""
    langs: list[str] | None = None
    reply: Reply | None = None
    embed: Embed | None = None
    facets: list[Facet] | None = None


class Commit(Struct):
    operation: str = ""
    collection: str = ""
    rkey: str = ""
    record: Record | None = None


class Account(Struct):
    status: str | None = None
    active: Any = None


class Event(Struct):
    """A line of version 1."""

    did: Id
    time_us: Microseconds
    commit: Commit | None = None
    account: Account | None = None


class Sync(Struct):
    rev: str = ""


class Payload(Commit):
    type: str = field(name="$type", default="")
    did: str = ""
    time: str | None = None
    rev: str | None = None
    sync: Sync | None = None
    account: Account | None = None
    status: str | None = None
    active: Any = None


class Frame(Struct):
    """A line of version 2."""

    type: Literal["message", "error"] = field(name="$type")
    payload: Payload | None = None


class OddCommit(Struct):
    collection: str
    operation: str = ""
    rkey: str = ""
    record: Raw = Raw()


class OddPayload(OddCommit):
    did: str = ""
    time: str | None = None
    rev: str | None = None


class OddEvent(Struct):
    """A line whose record has a known field of another type. Other applications and clients reuse the names."""

    commit: OddCommit | None = None
    payload: OddPayload | None = None
    did: str = ""
    time_us: Microseconds | None = None
