"""The parts of Jetstream's events that are read, in both wire formats."""

from typing import Any, Literal

from msgspec import Raw, field

from sparseshield.posts.formats.base import Id, Microseconds, Struct

POST, REPOST, LIKE = "app.bsky.feed.post", "app.bsky.feed.repost", "app.bsky.feed.like"
FOLLOW, BLOCK = "app.bsky.graph.follow", "app.bsky.graph.block"


class Link(Struct):
    uri: str


class Reply(Struct):
    parent: Link


class Quoted(Struct):
    uri: str | None = None
    record: Link | None = None  # a quote with media lies one level deeper


class Image(Struct):
    alt: str | None = None


class Embed(Struct):
    record: Quoted | None = None
    images: list[Image] | None = None
    alt: str | None = None  # of a video
    media: "Embed | None" = None
    external: Raw = Raw()  # a link card


class Feature(Struct):
    did: str | None = None  # only mentions have one
    uri: Raw = Raw()
    tag: Raw = Raw()


class Facet(Struct):
    features: list[Feature]


class Record(Struct):
    created_at: str | None = field(name="createdAt", default=None)
    subject: Link | str | None = None
    via: Link | None = None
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
    did: Id
    time_us: Microseconds
    commit: Commit | None = None
    account: Account | None = None


class Payload(Commit):
    type: str = field(name="$type", default="")
    did: str = ""
    time: str | None = None
    account: Account | None = None
    status: str | None = None
    active: Any = None


class Frame(Struct):
    type: Literal["message", "error"] = field(name="$type")
    payload: Payload | None = None


class ForeignCommit(Struct):
    collection: str


class ForeignEvent(Struct):
    """Other applications' records use the same field names for other things."""

    commit: ForeignCommit | None = None
    payload: ForeignCommit | None = None
