"""The policy's `[[sources]]`, `[publish]` and `[notices]` tables."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Any, Literal, get_args
from urllib.parse import urlsplit

from msgspec import Meta, field

from sparseshield.engine.policy import Positive, Section
from sparseshield.errors import InputError
from sparseshield.posts.formats.jetstream_records import BLOCK, FOLLOW, LIKE, POST, REPOST

# The names of the sources that no policy lists.
DEMO = "demo"
HISTORY = "history"
HTTP = "http"

Word = Annotated[str, Meta(min_length=1)]
Topic = Annotated[str, Meta(pattern=r"^[A-Za-z0-9._-]{1,249}\Z")]
_MASTODON_STREAMS = ("public", "public:local", "public:remote", "user", "hashtag", "hashtag:local", "list")


class Source(Section, tag_field="kind", frozen=True, kw_only=True):
    """What every `[[sources]]` table has. docs/sources.md explains each kind's settings."""

    name: Annotated[str, Meta(pattern=r"^[\w.-]{1,40}\Z")] | None = None

    @property
    def kind(self) -> str:
        return str(self.__struct_config__.tag)

    @property
    def label(self) -> str:
        """What its cursor is stored under, and what the health and the metrics call it."""
        return self.name or self.kind


class Jetstream(Source, tag="jetstream", frozen=True, kw_only=True):
    url: str
    version: Literal[1, 2] | None = None
    collections: Annotated[list[Word], Meta(min_length=1, max_length=100)] = field(
        default_factory=lambda: [POST, REPOST, LIKE, FOLLOW, BLOCK]
    )
    silence_seconds: Positive = 30

    def __post_init__(self) -> None:
        _check_address("url", self.url, "wss", "ws")
        if not any(_covers(pattern, POST) for pattern in self.collections):
            raise InputError(f"collections must include {POST}, or nothing could be flagged")


class Mastodon(Source, tag="mastodon", frozen=True, kw_only=True):
    url: str
    streaming_url: str | None = None
    stream: str = "public"
    tag: Word | None = None
    list: Word | int | None = None
    token_env: Word | None = None
    token_file: Path | None = None
    silence_seconds: Positive = 60

    def __post_init__(self) -> None:
        _check_address("url", self.url, "https", "http")
        if self.streaming_url is not None:
            _check_address("streaming_url", self.streaming_url, "wss", "ws")
        if self.stream not in _MASTODON_STREAMS:
            raise InputError(f"unknown stream {self.stream!r}; choose from {', '.join(_MASTODON_STREAMS)}")
        for stream, setting in ("hashtag", "tag"), ("list", "list"):
            if self.stream.startswith(stream) != (getattr(self, setting) is not None):
                raise InputError(f'stream = "{stream}" and the setting {setting!r} go together')
        if (self.token_env is None) == (self.token_file is None):
            raise InputError("say where the access token is, with either token_env or token_file")


class Webhook(Source, frozen=True, kw_only=True):
    secret_env: Word | None = None
    secret_file: Path | None = None

    def __post_init__(self) -> None:
        if (self.secret_env is None) == (self.secret_file is None):
            raise InputError("say where the webhook's secret is, with either secret_env or secret_file")


class MastodonWebhook(Webhook, tag="mastodon-webhook", frozen=True, kw_only=True):
    pass


class Discourse(Webhook, tag="discourse", frozen=True, kw_only=True):
    pass


class Kafka(Source, tag="kafka", frozen=True, kw_only=True):
    servers: Word | Annotated[list[Word], Meta(min_length=1)]
    topics: Topic | Annotated[list[Topic], Meta(min_length=1)]
    start: Literal["earliest", "latest"] = "earliest"
    options: dict[str, Any] = field(default_factory=dict)
    options_env: dict[str, Any] = field(default_factory=dict)
    silence_seconds: Positive = 30


class ReplaySource(Source, tag="replay", frozen=True, kw_only=True):
    path: Path
    speed: Annotated[float, Meta(gt=0, le=1e9)] | None = None
    columns: dict[str, str] = field(default_factory=dict)


class Publish(Section, frozen=True, kw_only=True):
    servers: Word | Annotated[list[Word], Meta(min_length=1)]
    topic: Topic
    options: dict[str, Any] = field(default_factory=dict)
    options_env: dict[str, Any] = field(default_factory=dict)


class NoticeSettings(Section, frozen=True, kw_only=True):
    url: str
    secret_env: Word | None = None
    secret_file: Path | None = None

    def __post_init__(self) -> None:
        _check_address("url", self.url, "https", "http")
        if (self.secret_env is None) == (self.secret_file is None):
            raise InputError("say where the secret that signs notices is, with either secret_env or secret_file")


AnySource = Jetstream | Mastodon | Kafka | ReplaySource | MastodonWebhook | Discourse
KINDS = tuple(str(source.__struct_config__.tag) for source in get_args(AnySource))


def check_together(sources: list[AnySource]) -> None:
    """Refuse sources that one service cannot follow together."""
    for label, count in Counter([DEMO, HISTORY, HTTP, *(source.label for source in sources)]).items():
        if count > 1:
            raise InputError(f"the name {label!r} is taken; give each source a name of its own")
    if len({host_of(source.url) for source in sources if isinstance(source, Mastodon)}) > 1:
        raise InputError("Mastodon's ids hold within one server only, so each server needs a service of its own")
    kinds = set(map(type, sources))
    if Discourse in kinds and kinds & {Mastodon, MastodonWebhook}:
        raise InputError("Discourse and Mastodon both number their users from 1, so each needs a service of its own")


def host_of(url: str) -> str:
    return urlsplit(url).netloc.lower()


def _covers(pattern: str, collection: str) -> bool:
    if pattern.endswith(".*"):
        return collection.startswith(pattern.removesuffix("*"))
    return pattern == collection


def _check_address(setting: str, url: str, secure: str, plain: str) -> None:
    """Refuse an address that is not a plain URL of either scheme, without repeating it, since it may hold a secret."""
    try:
        parts = urlsplit(url)
        is_sound = parts.scheme in (secure, plain) and (parts.hostname or "").encode("idna") and parts.port != 0
    except ValueError:
        is_sound = False
    if not is_sound or " " in url or not url.isprintable():
        raise InputError(f"{setting} must look like {secure}://HOST or {plain}://HOST:PORT")
    if parts.query or parts.fragment or "@" in parts.netloc:
        raise InputError(f"{setting} cannot hold a query, a fragment or a password")
