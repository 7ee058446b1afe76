"""The tables that known tools export, and what their columns mean. Each row follows the tool's own source."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from sparseshield.tables import plain_name

# Roles that only an exporter's columns have.
OWN_ROLES = (
    "mentions",  # several users in one cell
    "acted_on",  # the user whom the row's `kind` is about
    "reposted_by",  # a user in whose feed the post was found as a repost
    "reposted_at",
    "descriptions",  # of its images
    "card_title",
    "card_description",
)
_ID_ROLES = ("id", "author", "reply_to", "reply_to_user", "repost_of", "repost_of_user", "quote_of", "quote_of_user")


@dataclass(frozen=True)
class Exporter:
    """A tool that exports posts as a table.

    All such tools are for microblogs, where a reply passes nothing on, and a retweet's row has its original's text.
    """

    name: str
    telltales: str  # a table with all these columns is its export
    columns: dict[str, str]  # for each role, the names that its versions use, best first
    cuts: dict[str, str] = field(default_factory=dict)  # for a role, a pattern for what the tool adds to its cells
    keeps_escapes: bool = True  # Twitter's &amp;, &lt; and &gt;


EXPORTERS = (
    Exporter(
        "twarc-csv",
        telltales="author_id referenced_tweets.retweeted.id",
        columns={
            "id": "id",
            "author": "author_id",
            "text": "text",
            "time": "created_at",
            "language": "lang",
            "reply_to": "referenced_tweets.replied_to.id",
            "reply_to_user": "in_reply_to_user_id",
            "repost_of": "referenced_tweets.retweeted.id",
            "repost_of_user": "retweeted_user_id",
            "quote_of": "referenced_tweets.quoted.id",
            "quote_of_user": "quoted_user_id",
        },
    ),
    Exporter(
        "rtweet",
        telltales="user_id status_id reply_to_status_id is_retweet",
        columns={
            "id": "status_id",
            "author": "user_id",
            "text": "text",
            "time": "created_at",
            "language": "lang",
            "reply_to": "reply_to_status_id",
            "reply_to_user": "reply_to_user_id",
            "is_repost": "is_retweet",
            "repost_of": "retweet_status_id",
            "repost_of_user": "retweet_user_id",
            "quote_of": "quoted_status_id",
            "quote_of_user": "quoted_user_id",
            "mentions": "mentions_user_id",
        },
        cuts=dict.fromkeys((*_ID_ROLES, "mentions"), r"\bx"),  # which keeps ids from being read as numbers
    ),
    Exporter(
        "twitteR",
        telltales="screenName replyToSN",
        columns={
            "id": "id",
            "author": "screenName",
            "text": "text",
            "time": "created",
            "reply_to": "replyToSID",
            "reply_to_user": "replyToSN",
            "is_repost": "isRetweet",
        },
    ),
    Exporter(
        "minet, Twitter",
        telltales="user_id to_userid to_tweetid",
        columns={
            "id": "id",
            "author": "user_id",
            "text": "text",
            "descriptions": "media_alt_texts",
            "time": "timestamp_utc",
            "language": "lang",
            "reply_to": "to_tweetid",
            "reply_to_user": "to_userid",
            "repost_of": "retweeted_id",
            "repost_of_user": "retweeted_user_id",
            "quote_of": "quoted_id",
            "quote_of_user": "quoted_user_id",
            "mentions": "mentioned_ids",
        },
        cuts={"text": r"(?s) ?« \w+: .* — https?://\S+ »"},  # the text of a quoted post
        keeps_escapes=False,
    ),
    Exporter(
        "minet, Bluesky",
        telltales="uri user_did to_post_uri",
        columns={
            "id": "uri",
            "author": "user_did",
            "text": "original_text text",
            "descriptions": "media_alt_texts",
            "card_title": "card_title",
            "card_description": "card_description",
            "time": "timestamp_utc",
            "reply_to": "to_post_uri",
            "reply_to_user": "to_user_did",
            "quote_of": "quoted_uri",
            "quote_of_user": "quoted_user_did",
            "mentions": "mentioned_user_dids",
            "reposted_by": "repost_by_user_did",
            "reposted_at": "repost_timestamp_utc",
        },
        keeps_escapes=False,
    ),
    Exporter(
        "4CAT, Twitter",
        telltales="author body language_guess is_reply",
        columns={
            "id": "id",
            "author": "author",  # its links name users by their handles
            "text": "body",
            "time": "timestamp",
            "language": "language_guess",
            "reply_to_user": "replied_user replied_author",
            "is_repost": "is_retweet",
            "repost_of_user": "retweeted_user",
            "quote_of": "quote_tweet_id",
            "quote_of_user": "quoted_user quote_author",
            "mentions": "mentions",
        },
    ),
    Exporter(
        "4CAT, Bluesky",
        telltales="author body replied_to_post replied_to_user",
        columns={
            "id": "id",
            "author": "author",
            "text": "body",
            "time": "timestamp created_at",
            "reply_to_user": "replied_to_user",
            "quote_of_user": "quoted_user",
        },
        keeps_escapes=False,
    ),
    Exporter(
        "NodeXL",
        telltales="vertex_1 vertex_2 relationship tweet",  # a row for each user whom a tweet names
        columns={
            "id": "imported_id",
            "author": "vertex_1",
            "acted_on": "vertex_2",
            "kind": "relationship",
            "text": "tweet",
            "time": "relationship_date_utc tweet_date_utc",
            "reply_to": "in_reply_to_tweet_id",
            "visibility": "visibility",
        },
        # A row that is hidden is only not drawn, while one to skip is left out.
        cuts={"id": "^'", "reply_to": "^'", "visibility": "(?i)^(show|hide)$"},
    ),
)


def exporter_of(columns: Iterable[str]) -> Exporter | None:
    """Return the tool whose exports have these columns, if there is one."""
    names = set(map(plain_name, columns))
    fitting = (exporter for exporter in EXPORTERS if names.issuperset(map(plain_name, exporter.telltales.split())))
    return next(fitting, None)
