"""Twitter's API v1.1: streams and search results."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Annotated, Any

from msgspec import Meta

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
from sparseshield.times import SECOND

MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_MONTH_NUMBERS = {name: f"{number:02}" for number, name in enumerate(MONTHS, 1)}
_MINUTES_AND_SECONDS = {f":{second // 60:02}:{second % 60:02} ": second * SECOND for second in range(3600)}
_NOTICES = {"limit", "scrub_geo", "disconnect", "warning", "status_withheld", "user_withheld", "info"}
Milliseconds = Annotated[str, Meta(pattern=r"\A[0-9]{1,14}\Z")]


class User(Struct):
    id_str: Id


class Mention(Struct):
    id_str: str | None = None


class Entities(Struct):
    user_mentions: list[Mention] | None = None


class Extension(Struct):
    full_text: str | None = None
    entities: Entities | None = None


class EditHistory(Struct):
    initial_tweet_id: Id


class Tweet(Struct):
    id_str: Id
    user: User
    created_at: str | None = None
    text: str | None = None
    full_text: str | None = None
    extended_tweet: Extension | None = None
    entities: Entities | None = None
    lang: str | None = None
    in_reply_to_status_id_str: str | None = None
    in_reply_to_user_id_str: str | None = None
    quoted_status_id_str: str | None = None
    quoted_status: "Tweet | None" = None
    retweeted_status: "Tweet | None" = None
    edit_history: EditHistory | None = None


class Search(Struct):
    statuses: list[Tweet]
    account: None = None  # an archive of Mastodon statuses has one


class Deleted(Struct):
    id_str: Id


class Deletion(Struct):
    status: Deleted
    timestamp_ms: Milliseconds | None = None


class DeleteNotice(Struct):
    delete: Deletion


class Profile(User):
    screen_name: str | None = None
    created_at: str | None = None
    statuses_count: Count = None
    favourites_count: Count = None
    followers_count: Count = None
    friends_count: Count = None
    listed_count: Count = None


class Profiles(Struct):
    """The parts of a tweet or a search that lead to profiles. Only a stream says when it was sent."""

    user: Profile | None = None
    timestamp_ms: Milliseconds | Annotated[int, Meta(ge=0, lt=10**14)] | None = None
    retweeted_status: "Profiles | None" = None
    quoted_status: "Profiles | None" = None
    statuses: "list[Profiles] | None" = None


def _add_tweets(tweets: Iterable[Tweet], rows: Rows) -> None:
    for tweet in tweets:
        if original := tweet.retweeted_status:  # the outer text is cut, and its mentions are the original's
            time = _time(tweet.created_at)
            if rows.originals.get(original.id_str) != original:
                _add_original(original, rows)
                rows.originals[original.id_str] = original
            post = original.edit_history.initial_tweet_id if original.edit_history else original.id_str
            rows.reposts += (tweet.id_str, original.user.id_str, tweet.user.id_str, post, None, time)
        else:
            _add_original(tweet, rows)


def _add_original(tweet: Tweet, rows: Rows) -> str:
    """Add a tweet that is no retweet, and return the id of its first version, by which it goes."""
    post = tweet.edit_history.initial_tweet_id if tweet.edit_history else tweet.id_str
    user = tweet.user.id_str
    time = _time(tweet.created_at)
    language = tweet.lang
    extension = tweet.extended_tweet
    text = (extension and extension.full_text) or tweet.full_text or tweet.text
    edited = None if post == tweet.id_str else time or 0
    rows.post(post, user, time, edited, unescape(text) if text and rows.text else text, language)
    answered = tweet.in_reply_to_user_id_str
    if answered or tweet.in_reply_to_status_id_str:
        rows.interaction(post, "reply", answered or None, user, tweet.in_reply_to_status_id_str, time, language)
    quoted = None
    if original := tweet.quoted_status:
        quoted = original.user.id_str
        rows.interaction(post, "quote", quoted, user, _add_original(original, rows), time, language)
    elif tweet.quoted_status_id_str:
        rows.interaction(post, "quote", None, user, tweet.quoted_status_id_str, time, language)
    entities = (extension and extension.entities) or tweet.entities
    if entities and entities.user_mentions:
        for mention in entities.user_mentions:
            if mention.id_str and mention.id_str not in (answered, quoted):
                rows.interaction(post, "mention", mention.id_str, user, None, time, language)
    return post


def _time(date: str | None) -> int | None:
    """Read `Mon Mar 02 10:00:00 +0000 2020`, or the ISO date that some collectors put in its place."""
    if date and date[3:4] == " ":
        # Two look-ups, for the hour and for the time within it, are much quicker than parsing.
        within_hour = _MINUTES_AND_SECONDS.get(date[13:20])
        if within_hour is not None:
            return _hour(date[:13], date[20:]) + within_hour
    return microseconds(date)


@lru_cache(1 << 14)
def _hour(start: str, end: str) -> int:
    """Read a date's start, such as `Mon Mar 02 10`, and its end, such as `+0000 2020`."""
    month, day, hour = start[4:7], start[8:10], start[11:]
    zone, year = end[:5], end[6:]
    return microseconds(f"{year}-{_MONTH_NUMBERS.get(month)}-{day}T{hour}:00{zone}") or 0


def _add_searches(searches: Iterable[Search], rows: Rows) -> None:
    for search in searches:
        _add_tweets(search.statuses, rows)
        rows.extra_events += max(len(search.statuses) - 1, 0)


def _add_deletes(notices: Iterable[DeleteNotice], rows: Rows) -> None:
    for notice in notices:
        stamp = notice.delete.timestamp_ms
        rows.remove(notice.delete.status.id_str, int(stamp) * 1000 if stamp else None)


def _ignore_notices(notices: Iterable[dict[str, dict[str, Any]]], rows: Rows) -> None:
    for notice in notices:
        if _NOTICES.isdisjoint(notice):
            raise DamagedEventError("not a tweet")
        rows.ignored["account and stream notices"] += 1


def _add_profiles(view: Profiles, details: DetailRows, seen: int | None = None) -> None:
    seen = seen or int(view.timestamp_ms or 0) * 1000 or None
    if user := view.user:
        counts = user.statuses_count, user.favourites_count, user.followers_count, user.friends_count, user.listed_count
        details.profiles += (user.id_str, seen, user.screen_name, _time(user.created_at), *counts)
    for inner in view.retweeted_status, view.quoted_status, *(view.statuses or ()):
        if inner:
            _add_profiles(inner, details, seen)


_read_profiles = profile_reader(Profiles, _add_profiles)
FORMAT = Format(
    "Twitter v1.1",
    (
        Shape(Tweet, _add_tweets, _read_profiles),
        Shape(DeleteNotice, _add_deletes),
        Shape(Search, _add_searches, _read_profiles),
        Shape(dict[str, dict[str, Any]], _ignore_notices),
    ),
    ("id_str",),
)
