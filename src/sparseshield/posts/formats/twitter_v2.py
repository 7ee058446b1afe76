"""Twitter's API v2, as twarc2 saves it: pages, stream events and flattened tweets."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any

from msgspec import Meta, field
from msgspec.structs import astuple

from sparseshield.posts.formats.base import (
    Count,
    DamagedEventError,
    Format,
    Id,
    Shape,
    Struct,
    microseconds,
    profile_reader,
    unescape,
)
from sparseshield.posts.rows import DetailRows, Rows

_KINDS = {"retweeted": "repost", "quoted": "quote", "replied_to": "reply"}
_RETWEET_MENTION_START = len("RT ")
Nothing = Annotated[dict[Any, Any], Meta(max_length=0)] | None  # R writes {} for an empty list

WITHOUT_AUTHOR = "tweets collected without author_id"


class User(Struct):
    id: str | None = None
    username: str | None = None
    start: int | None = None  # of a mention


class Entities(Struct):
    mentions: list[User] | Nothing = None


class Note(Struct):
    text: str | None = None
    entities: Entities | None = None


class Tweet(Struct):
    """A tweet, or a reference to one: flattening merges the two."""

    id: Id
    type: str = ""
    author_id: str | None = None
    text: str | None = None
    created_at: str | None = None
    lang: str | None = None
    in_reply_to_user_id: str | None = None
    conversation_id: Any = None
    community_id: Any = None
    referenced_tweets: "list[Tweet] | Nothing" = None
    entities: Entities | None = None
    note_tweet: Note | None = None
    edit_history_tweet_ids: list[Id] | Nothing = None


class Includes(Struct):
    tweets: list[Tweet] | Nothing = None
    users: list[User] | Nothing = None


class Expansions(Struct, forbid_unknown_fields=True):
    """A page's `includes` in a file of their own, as academictwitteR keeps them."""

    users: Annotated[list["Named"], Meta(min_length=1)]
    tweets: list[Tweet] | Nothing = None
    media: Any = None
    places: Any = None
    polls: Any = None


class Named(Struct):
    id: Id
    username: str
    name: str


class Page(Struct):
    data: list[Tweet] | Tweet
    includes: Includes | None = None


class EmptyPage(Struct, forbid_unknown_fields=True):
    errors: list[Any] | None = None
    meta: dict[str, Any] | None = None
    data: None = None
    includes: Any = None
    twarc: Any = field(name="__twarc", default=None)
    matching_rules: Any = None


class Metrics(Struct):
    """A user's counts, in the order of `PROFILE_COUNTS`."""

    tweet_count: Count = None
    like_count: Count = None
    followers_count: Count = None
    following_count: Count = None
    listed_count: Count = None


class Profile(User):
    created_at: str | None = None
    public_metrics: Metrics | None = None


class Retrieval(Struct):
    retrieved_at: str | None = None


class Profiles(Struct):
    """The parts of a page or a flattened tweet that lead to profiles."""

    author: Profile | None = None
    users: list[Profile] | None = None
    includes: "Profiles | None" = None
    referenced_tweets: "list[Profiles] | Nothing" = None
    twarc: Retrieval | None = field(name="__twarc", default=None)


def _add_pages(pages: Iterable[Page], rows: Rows) -> None:
    for page in pages:
        tweets = page.data if isinstance(page.data, list) else [page.data]
        if any(tweet.text is None for tweet in tweets):
            raise DamagedEventError("a page of something other than tweets")
        includes = page.includes or Includes()
        known = {tweet.id: tweet for tweet in (*(includes.tweets or ()), *tweets)}
        user_ids = {user.username.lower(): user.id for user in includes.users or () if user.username}
        for tweet in known.values():
            _add_tweet(tweet, known, user_ids, rows)
        rows.extra_events += max(len(tweets) - 1, 0)


def _add_expansions(files: Iterable[Expansions], rows: Rows) -> None:
    for file in files:
        _add_flattened(file.tweets or (), rows)


def _add_flattened(tweets: Iterable[Tweet], rows: Rows) -> None:
    for tweet in tweets:
        if not tweet.author_id or tweet.text is None:
            raise DamagedEventError("a tweet without its author_id or text")
        _add_tweet(tweet, {}, {}, rows)


def _add_tweet(tweet: Tweet, known: Mapping[str, Tweet], user_ids: Mapping[str, str | None], rows: Rows) -> None:
    """Add a tweet and its interactions, given the tweets on its page by id, and the users' ids by handle."""
    user = tweet.author_id
    if not user:
        rows.ignored[WITHOUT_AUTHOR] += 1
        return
    post = _first_id(tweet)
    time = microseconds(tweet.created_at)
    language = tweet.lang
    note = tweet.note_tweet
    entities = (note and note.entities) or tweet.entities
    mentions = {  # by where they start in the text; one that does not say gets a key that no other has
        mention.start or -place: mention.id or user_ids.get((mention.username or "").lower())
        for place, mention in enumerate((entities and entities.mentions) or ())
    }
    references = {_KINDS.get(reference.type): reference for reference in tweet.referenced_tweets or ()}
    if "repost" in references:  # whatever else it names belongs to the original
        references = {"repost": references["repost"]}
    named = {"repost": mentions.get(_RETWEET_MENTION_START), "reply": tweet.in_reply_to_user_id}
    sources = []
    for kind, reference in references.items():
        if kind is None:
            continue
        if reference.author_id and reference.text is not None:
            _add_tweet(reference, known, user_ids, rows)
        original = known.get(reference.id, reference)
        source = original.author_id or named.get(kind) or None
        sources.append(source)
        rows.interaction(post, kind, source, user, _first_id(original), time, language)
    if "repost" in references:
        return
    text = (note and note.text) or tweet.text
    edited = None if post == tweet.id else time or 0
    rows.post(post, user, time, edited, text and unescape(text), language)
    if rows.extras.context:
        rows.locate(tweet.community_id, tweet.conversation_id)
    for source in mentions.values():
        if source and source not in sources:
            rows.interaction(post, "mention", source, user, None, time, language)


def _first_id(tweet: Tweet) -> str:
    """Return the id of a tweet's first version, which stands for the new id that each edit gets."""
    return tweet.edit_history_tweet_ids[0] if tweet.edit_history_tweet_ids else tweet.id


def _ignore_empty(pages: Iterable[EmptyPage], rows: Rows) -> None:
    for page in pages:
        if page.errors is None and page.meta is None:
            raise DamagedEventError("not a page of tweets")
        rows.ignored["pages without tweets"] += 1


def _add_profiles(view: Profiles, details: DetailRows, seen: int | None = None) -> None:
    seen = microseconds(view.twarc.retrieved_at) if view.twarc else seen
    for user in view.author, *(view.users or ()):
        if user and user.id:
            counts = astuple(user.public_metrics or Metrics())
            details.profiles += (user.id, seen, user.username, microseconds(user.created_at), *counts)
    for inner in view.includes, *(view.referenced_tweets or ()):
        if inner:
            _add_profiles(inner, details, seen)


_read_profiles = profile_reader(Profiles, _add_profiles)
FORMAT = Format(
    "Twitter v2",
    (
        Shape(Page, _add_pages, _read_profiles),
        Shape(Tweet, _add_flattened, _read_profiles),
        Shape(Expansions, _add_expansions, _read_profiles),
        Shape(EmptyPage, _ignore_empty),
    ),
    ("data", "__twarc", "referenced_tweets", "edit_history_tweet_ids", "public_metrics", "entities", "users"),
)
