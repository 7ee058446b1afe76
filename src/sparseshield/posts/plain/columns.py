"""The usual names of the columns in a plain table of posts or interactions."""

import re
from collections.abc import Iterable, Mapping

import polars as pl

from sparseshield.errors import InputError
from sparseshield.posts.batch import BLOCK, FOLLOW
from sparseshield.posts.extras import COMMUNITY, THREAD
from sparseshield.posts.plain.exporters import Exporter
from sparseshield.tables import Table, plain_name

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
FOLLOW_OF_NAME = {  # the kind, and whether it then stands
    **dict.fromkeys(_names("follow follows followed following"), (FOLLOW, True)),
    **dict.fromkeys(_names("unfollow unfollowed"), (FOLLOW, False)),
    **dict.fromkeys(_names("block blocks blocked"), (BLOCK, True)),
    **dict.fromkeys(_names("unblock unblocked"), (BLOCK, False)),
}
OTHER_KINDS = "other kinds of interaction"
REFERENCES = {"reply": "reply_to", "repost": "repost_of", "quote": "quote_of"}
LINK_ROLES = ("source", "post", "via", *REFERENCES.values(), *(f"{role}_user" for role in REFERENCES.values()))
HANDLES = _names("screen_name user_screen_name author.username handle username user_name")
# As in a `deleted` column. MySQL, Go and .NET write a date of zeros, or the first of all, for one that is not set.
NOT_SET = re.compile(r"(?i)0(\.0)?|f(alse)?|no?|-?|#?n/?a[nt]?|none|null|(0000-00-00|0001-01-01).*")
PUBLIC_VISIBILITIES = ("public", "unlisted")
PRIVATE_KIND = re.compile(r"private|direct|whisper|^(dm|pm)s?$")
YES = re.compile(r"(?i)^(1(\.0)?|t(rue)?|y(es)?)$")
BARE_REPOSTS = "marks of a repost on rows that name no original, which are read as posts"
RETWEET = r"(?s)^\s*RT @(\w+): (.+)"
_MICROBLOG_WORDS = ("status", "tweet", "inreplytouser", "inreplytoaccount", "screenname")
_INTERACTION_ROLES = ("id", "source", "target", "kind", "post", "via", "time", "language", "deleted")


def check_roles(given: Mapping[str, str]) -> None:
    roles = [*USUAL_NAMES, *CONTEXT_NAMES]
    for role in given:
        if role not in roles:
            raise InputError(f"{role!r} is not a role that a column can have; choose from {', '.join(roles)}")


def context_roles(columns: Iterable[str], given: Mapping[str, str]) -> Roles:
    """The columns, or the keys of a plain event, that say where a post appeared.

    >>> context_roles(["Subreddit", "room", "link_id"], {"thread": "room"})
    {'community': 'Subreddit', 'thread': 'room'}
    """
    by_name = {plain_name(column): column for column in columns}
    roles = {}
    for role, usual in CONTEXT_NAMES.items():
        names = map(plain_name, filter(None, [given[role]]) if role in given else usual)
        if column := next((by_name[name] for name in names if name in by_name), None):
            roles[role] = column
    return roles


def is_set(column: str) -> pl.Expr:
    """Whether a cell says yes, or gives a date. Null if it is empty."""
    return ~pl.col(column).str.strip_chars().str.contains(f"^(?:{NOT_SET.pattern})$")


def replies_pass_on(roles: Roles) -> bool:
    """On a forum a reply shows its parent to new readers. On Twitter and Mastodon it does not.

    >>> replies_pass_on({"reply_to": "parent_id"}), replies_pass_on({"reply_to": "in_reply_to_status_id"})
    (True, False)
    """
    names = plain_name(roles.get("reply_to", "") + roles.get("reply_to_user", ""))
    return not any(word in names for word in _MICROBLOG_WORDS)


def retweets_carry_text(roles: Roles) -> bool:
    """A retweet has no words of its own. A repost on a forum may."""
    return "retweet" in plain_name("".join(roles.get(role, "") for role in ("repost_of", "repost_of_user")))


def names_by_id(column: str) -> bool:
    return _naming(column) == "id"


def find_roles(table: Table, given: Mapping[str, str], exporter: Exporter | None = None) -> Roles | None:
    """A table of interactions has a `target`, and one of posts an `author`. None for any other table.

    A role that is `given` an empty name has no column.
    """
    chosen = {role: table.require([name]) for role, name in given.items() if name}
    free = [name for name in table.frame.columns if name not in chosen.values()]
    rest = Table(table.file, table.frame.select(free).clear(), table.lines)
    if exporter and "author" not in chosen:  # its links fit its own column of authors only
        own = {role: rest.find(names.split()) for role, names in exporter.columns.items() if role not in given}
        return {role: column for role, column in own.items() if column} | chosen
    usual = {role: rest.find(names) for role, names in USUAL_NAMES.items() if role not in given}
    roles = {role: column for role, column in usual.items() if column} | chosen
    if not table.has_header and not given:
        return None

    is_post_column = "text" in roles and (roles["text"] != roles.get("post") or not _has_kinds(table, roles))
    has_references = any(role in roles or f"{role}_user" in roles for role in REFERENCES.values())
    if "author" in roles and "target" not in chosen and (is_post_column or has_references or "title" in roles):
        roles = _naming_users_alike(rest, roles, chosen)
        unused = {"source", "target"}
        if "kind" not in chosen and not _has_kinds(table, roles) and not _is_kind_of_posts(table, roles):
            unused |= {"kind", "post"}
        if roles.get("post") in (roles.get("id"), roles.get("text")):
            unused.add("post")
        return {role: column for role, column in roles.items() if role not in unused}

    if not {"source", "target"} & roles.keys() and "author" not in chosen:
        owners, actors = ([name for name in USUAL_NAMES["author"] if ("author" in name) == own] for own in (1, 0))
        if (owner := rest.find(owners)) and (actor := rest.find(actors)):  # the user acted on the author's post
            roles |= {"source": owner, "target": actor}
    if "target" not in roles and "author" in roles:  # the user who acted
        roles["target"] = roles["author"]
    if roles.get("id") == roles.get("post"):
        roles.pop("id", None)
    if not _has_kinds(table, roles) and "kind" not in chosen and not {"source", "post"} <= roles.keys():
        roles.pop("kind", None)
    if "target" in roles and sum(role in roles for role in ("source", "kind", "post")) >= 2:
        return {role: roles[role] for role in _INTERACTION_ROLES if role in roles}
    return None


def _naming_users_alike(table: Table, roles: Roles, chosen: Roles) -> Roles:
    """Authors by `user_id` and their replies by `in_reply_to_screen_name` would make two users of each."""
    links = [f"{role}_user" for role in REFERENCES.values() if f"{role}_user" in roles.keys() - chosen.keys()]
    own = _naming(roles["author"])
    if not own or not (unlike := [role for role in links if _naming(roles[role]) not in (own, None)]):
        return roles

    def column(role: str, naming: str | None) -> str | None:
        return table.find(name for name in USUAL_NAMES[role] if _naming(name) == naming)

    alike = {role: column(role, own) for role in unlike}
    if not all(alike.values()) and "author" not in chosen:
        others = {role: column(role, _naming(roles[unlike[0]])) for role in ("author", *links)}
        alike = others if all(others.values()) else alike
    for role, found in alike.items():
        if not found and role.removesuffix("_user") not in roles:  # else the post that it names gives the user
            cause = f"{roles['author']!r} and {roles[role]!r} do not name users in the same way"
            raise InputError(f"{cause}; if they do, say so with --column {role}=NAME", file=table.file)
    return {role: found for role, found in (roles | alike).items() if found}


def _naming(column: str) -> str | None:
    """Whether a column holds users' ids or their names, where its own name says."""
    name = plain_name(column)
    return "id" if name.endswith(("id", "idstr")) else "name" if name.endswith(("name", "handle")) else None


def _has_kinds(table: Table, roles: Roles) -> bool:
    """An edge list may have a `type` too, such as Gephi's `Directed`."""
    return "kind" in roles and table.frame[roles["kind"]].str.to_lowercase().is_in(list(KIND_OF_NAME)).any()


def _is_kind_of_posts(table: Table, roles: Roles) -> bool:
    if "kind" not in roles:
        return False
    kinds = table.frame[roles["kind"]].str.to_lowercase()
    return (kinds.is_in(POST_KINDS) | kinds.str.contains(PRIVATE_KIND.pattern)).any()
