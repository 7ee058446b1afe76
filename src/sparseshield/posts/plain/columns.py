"""The usual names of the columns in a plain table of posts or interactions."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import polars as pl

from sparseshield.errors import InputError
from sparseshield.posts.batch import BLOCK, FOLLOW
from sparseshield.posts.extras import COMMUNITY, THREAD
from sparseshield.tables import plain_name

Roles = dict[str, str]  # a role, and the column that plays it


def _names(names: str) -> tuple[str, ...]:
    return tuple(names.split())


# Best first; letter case and punctuation do not matter.
USUAL_NAMES = {
    "id": _names("id_str id comment_id tweet_id status_id message_id post_id uri"),
    "author": _names(
        "author_id user_id_str user_id account_id author user username user_name screen_name user_screen_name"
        " author_name author_username handle account actor poster sender user_did did"
    ),
    "text": _names("full_text text body content message tweet tweet_text post_text comment selftext raw post"),
    "title": _names("title"),
    "time": _names(
        "time timestamp created_at created_utc created datetime date_time posted_at published_at publish_date"
        " tweet_time post_date timestamp_utc date"
    ),
    "edited": _names("edited_at"),
    "deleted": _names("deleted is_deleted deleted_at"),
    "visibility": _names("visibility privacy"),
    "is_private": _names("is_private private is_whisper whisper"),
    "language": _names("language lang tweet_language"),
    "hate": _names("hate"),
    "reply_to": _names(
        "reply_to reply_to_id reply_to_post_id in_reply_to in_reply_to_id in_reply_to_status_id_str"
        " in_reply_to_status_id in_reply_to_tweet_id referenced_tweets.replied_to.id parent_id parent_post_id parent"
        " reply_to_status_id"
    ),
    "reply_to_user": _names(
        "reply_to_user reply_to_user_id in_reply_to_user_id_str in_reply_to_user_id in_reply_to_account_id"
        " in_reply_to_screen_name reply_to_author parent_author reply_to_screen_name in_reply_to_username"
    ),
    "repost_of": _names(
        "repost_of retweet_of reblog_of reblog_of_id retweeted_status_id retweeted_id retweet_tweet_id retweet_id"
        " retweet_status_id referenced_tweets.retweeted.id"
    ),
    "repost_of_user": _names(
        "repost_of_user retweeted_user_id retweet_user_id retweeted_user retweet_screen_name retweeted_username"
    ),
    "is_repost": _names("is_repost is_retweet is_reblog is_rt"),
    "quote_of": _names("quote_of quoted_status_id quoted_id quoted_tweet_id referenced_tweets.quoted.id"),
    "quote_of_user": _names("quote_of_user quoted_user_id quoted_user"),
    # A table of interactions:
    "source": _names("source source_id source_user influencer original_author post_author"),
    "target": _names("target target_id target_user"),
    "kind": _names("kind interaction interaction_type action event_type event type"),
    "post": _names("post post_id tweet_id status_id"),
    "via": _names("via"),
}
# Looked for on request only, since such common words must not decide which row is the header.
CONTEXT_NAMES = {
    COMMUNITY: _names("community subreddit forum channel board community_id forum_id channel_id category_id"),
    THREAD: _names("thread thread_id link_id conversation_id topic_id submission_id root_id"),
}
KIND_NAMES = {
    "repost": _names("repost reposts reposted retweet retweets retweeted rt boost reblog share shared"),
    "quote": _names("quote quotes quoted quote_tweet"),
    "reply": _names("reply replies replied replied_to replies_to re comment answer"),
    "like": _names("like likes liked favorite favourite upvote"),
    "mention": _names("mention mentions mentioned mt mentionsinreplyto mentionsinquote"),
}
KIND_OF_NAME = {name: kind for kind, names in KIND_NAMES.items() for name in names}
POST_KINDS = _names(  # among rows that have a text
    "post tweet original status topic thread submission story article question message note text photo image video"
    " link poll regular t1 t3 edit edited update updated create created"
)


class FollowMeaning(NamedTuple):
    kind: str  # FOLLOW or BLOCK
    stands: bool  # false for an undoing


FOLLOW_OF_NAME = {
    **dict.fromkeys(_names("follow follows followed following"), FollowMeaning(FOLLOW, True)),
    **dict.fromkeys(_names("unfollow unfollowed"), FollowMeaning(FOLLOW, False)),
    **dict.fromkeys(_names("block blocks blocked"), FollowMeaning(BLOCK, True)),
    **dict.fromkeys(_names("unblock unblocked"), FollowMeaning(BLOCK, False)),
}
OTHER_KINDS = "other kinds of interaction"
REFERENCES = {"reply": "reply_to", "repost": "repost_of", "quote": "quote_of"}
LINK_ROLES = ("source", "post", "via", *REFERENCES.values(), *(f"{role}_user" for role in REFERENCES.values()))
ID_ROLES = ("id", "author", "target", *LINK_ROLES)
HANDLES = _names("screen_name user_screen_name author.username handle username user_name")
# As in a `deleted` column. MySQL, Go and .NET write a date of zeros, or the first of all, for one that is not set.
NOT_SET = re.compile(r"(?i)0(\.0)?|f(alse)?|no?|-?|#?n/?a[nt]?|none|null|(0000-00-00|0001-01-01).*")
PUBLIC_VISIBILITIES = ("public", "unlisted")
PRIVATE_KIND = re.compile(r"private|direct|whisper|^(dm|pm)s?$")
YES = re.compile(r"(?i)^(1(\.0)?|t(rue)?|y(es)?)$")
BARE_REPOSTS = "marks of a repost on rows that name no original, which are read as posts"
RETWEET = r"(?s)^\s*RT @(\w+): (.+)"
_MICROBLOG_WORDS = ("status", "tweet", "inreplytouser", "inreplytoaccount", "screenname")


def check_roles(given: Mapping[str, str]) -> None:
    """Refuse a role that no column can have."""
    roles = [*USUAL_NAMES, *CONTEXT_NAMES]
    for role in given:
        if role not in roles:
            raise InputError(f"{role!r} is not a role that a column can have; choose from {', '.join(roles)}")


def context_roles(columns: Iterable[str], given: Mapping[str, str]) -> Roles:
    """Find the columns, or the keys of a plain event, that say where a post appeared.

    >>> context_roles(["Subreddit", "room", "link_id"], {"thread": "room"})
    {'community': 'Subreddit', 'thread': 'room'}
    """
    by_name = {plain_name(column): column for column in columns}
    roles = {}
    for role, usual in CONTEXT_NAMES.items():
        if role in given and not given[role]:
            continue
        names = map(plain_name, [given[role]] if role in given else usual)
        if column := next((by_name[name] for name in names if name in by_name), None):
            roles[role] = column
    return roles


def is_set(column: str) -> pl.Expr:
    """Tell whether each cell says yes, or gives a date. An empty cell gives null."""
    return ~pl.col(column).str.strip_chars().str.contains(f"^(?:{NOT_SET.pattern})$")


def replies_pass_on(roles: Roles) -> bool:
    """Tell by the columns' names whether this is a forum, where a reply shows its parent to new readers.

    >>> replies_pass_on({"reply_to": "parent_id"}), replies_pass_on({"reply_to": "in_reply_to_status_id"})
    (True, False)
    """
    names = plain_name(roles.get("reply_to", "") + roles.get("reply_to_user", ""))
    return not any(word in names for word in _MICROBLOG_WORDS)


def retweets_carry_text(roles: Roles) -> bool:
    """Tell whether a repost's text is its original's. A retweet has no words of its own, but a forum's repost may."""
    return "retweet" in plain_name("".join(roles.get(role, "") for role in ("repost_of", "repost_of_user")))
