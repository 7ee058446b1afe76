"""Generated events as a platform would send them, with the fields and sizes that real ones have.

A template's `<name>` stands for a column. An event has columns of its own (`id`, `user`, `time`, `text`), and the same
again with `subject_`, `quoted_` and `via_` in front for the events that it refers to.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from sparseshield.posts.formats.jetstream_records import FOLLOW, LIKE, POST, REPOST
from sparseshield.posts.generate.activity import Act


@dataclass(frozen=True)
class Platform:
    """How one platform writes its ids and its lines."""

    user_prefix: str
    event_id: pl.Expr  # from `number`, `act` and `user`
    line: Callable[[], pl.Expr]
    has_likes_and_follows: bool


def _fill(template: str, **values: pl.Expr) -> pl.Expr:
    """Fill in a template. Each `<name>` is one of the `values`, or else a column."""
    parts = re.split(r"<(\w+)>", template)
    return pl.concat_str(
        values.get(part, pl.col(part)) if place % 2 else pl.lit(part) for place, part in enumerate(parts) if part
    )


def _optional(condition: pl.Expr, template: str, **values: pl.Expr) -> pl.Expr:
    return pl.when(condition).then(_fill(template, **values)).otherwise(pl.lit(""))


def _date(column: str, spelling: str) -> pl.Expr:
    return pl.col(column).cast(pl.Datetime("us")).dt.to_string(spelling)


def _collection(act: pl.Expr) -> pl.Expr:
    return act.replace_strict({Act.REPOST: REPOST, Act.LIKE: LIKE, Act.FOLLOW: FOLLOW}, default=POST)


def _record_key(number: pl.Expr) -> pl.Expr:
    return _fill("3g<key>", key=number.cast(pl.String).str.zfill(11))


def _content_id(number: str) -> pl.Expr:
    return _fill("bafyreigenerated<key>", key=pl.col(number).cast(pl.String).str.zfill(43))


def _commit() -> pl.Expr:
    """Write the fields of a commit, without braces."""
    act = pl.col.act
    is_delete = act == Act.DELETE
    subject = _fill('{"cid":"<cid>","uri":"<subject_id>"}', cid=_content_id("subject"))
    mention = (
        ',"facets":[{"features":[{"$type":"app.bsky.richtext.facet#mention","did":"<other>"}],'
        '"index":{"byteEnd":<end>,"byteStart":0}}]'
    )
    post = pl.concat_str(
        _optional(act == Act.REPLY, ',"reply":{"parent":<link>,"root":<link>}', link=subject),
        _optional(act == Act.QUOTE, ',"embed":{"$type":"app.bsky.embed.record","record":<link>}', link=subject),
        _optional(pl.col.other.is_not_null(), mention, end=pl.col.text.str.find(" ")),
        _fill(',"langs":["en"],"text":"<text>"'),
    )
    via = _optional(pl.col.via >= 0, ',"via":{"cid":"<cid>","uri":"<via_id>"}', cid=_content_id("via"))
    details = (
        pl.when(act <= Act.QUOTE)
        .then(post)
        .when(act == Act.FOLLOW)
        .then(_fill(',"subject":"<other>"'))
        .otherwise(_fill(',"subject":<link><path>', link=subject, path=via))
    )
    collection = _collection(pl.when(is_delete).then("subject_act").otherwise(act))
    record = ',"record":{"$type":"<type>","createdAt":"<date>"<details>},"cid":"<cid>"'
    date = _date("time", "%Y-%m-%dT%H:%M:%S%.3fZ")
    return _fill(
        '"rev":"<rev>","operation":"<operation>","collection":"<type>","rkey":"<key>"<record>',
        rev=_record_key(pl.col.number),
        operation=pl.when(is_delete).then(pl.lit("delete")).otherwise(pl.lit("create")),
        type=collection,
        key=_record_key(pl.when(is_delete).then("subject").otherwise("number")),
        record=_optional(~is_delete, record, type=collection, date=date, details=details, cid=_content_id("number")),
    )


def _jetstream_line() -> pl.Expr:
    return _fill('{"did":"<user>","time_us":<time>,"kind":"commit","commit":{<commit>}}', commit=_commit())


def _jetstream_v2_line() -> pl.Expr:
    template = (
        '{"$type":"message","payload":{"$type":"network.bsky.jetstream.subscribeEvents#commit",'
        '"seq":<place>,"did":"<user>","time":"<date>",<commit>}}'
    )
    return _fill(template, date=_date("time", "%Y-%m-%dT%H:%M:%S%.6fZ"), commit=_commit())


_TWITTER_USER = (
    '{"id_str":"<who>","name":"Invented account","screen_name":"<who>","location":"Nowhere","url":null,'
    '"description":"An invented account in a generated stream.","translator_type":"none","protected":false,'
    '"verified":false,"followers_count":120,"friends_count":140,"listed_count":0,"favourites_count":800,'
    '"statuses_count":900,"created_at":"Mon Jan 06 12:00:00 +0000 2020","utc_offset":null,"time_zone":null,'
    '"geo_enabled":false,"lang":null,"contributors_enabled":false,"is_translator":false,'
    '"profile_background_color":"F5F8FA","profile_background_image_url":"","profile_background_tile":false,'
    '"profile_link_color":"1DA1F2","profile_sidebar_border_color":"C0DEED","profile_sidebar_fill_color":"DDEEF6",'
    '"profile_text_color":"333333","profile_use_background_image":true,'
    '"profile_image_url_https":"https://images.example/<who>/normal.jpg","default_profile":true,'
    '"default_profile_image":false,"following":null,"follow_request_sent":null,"notifications":null}'
)


def _tweet(prefix: str, text: pl.Expr, embedded: pl.Expr) -> pl.Expr:
    """Write the tweet whose columns have this prefix, with another tweet `embedded` in it."""

    def column(name: str) -> pl.Expr:
        return pl.col(prefix + name)

    parent = "quoted_" if prefix else "subject_"
    is_reply = (column("act") == Act.REPLY) & pl.lit(prefix != "quoted_")
    template = (
        '{"created_at":"<date>","id":<tweet>,"id_str":"<tweet>","text":"<words>","source":"generated",'
        '"truncated":false<reply>,"user":' + _TWITTER_USER + ',"geo":null,"coordinates":null,"place":null<embedded>,'
        '"quote_count":0,"reply_count":0,"retweet_count":0,"favorite_count":0,'
        '"entities":{"hashtags":[],"urls":[],"user_mentions":[<mention>],"symbols":[]},'
        '"favorited":false,"retweeted":false,"filter_level":"low","lang":"en"}'
    )
    mentioned = pl.when(column("act") == Act.REPOST).then("subject_user").otherwise(column("other"))
    reply = f',"in_reply_to_status_id_str":"<{parent}id>","in_reply_to_user_id_str":"<{parent}user>"'
    return _fill(
        template,
        date=_date(f"{prefix}time", "%a %b %d %H:%M:%S +0000 %Y"),
        tweet=column("id"),
        words=text,
        who=column("user"),
        reply=_optional(is_reply, reply),
        embedded=embedded,
        mention=_optional(mentioned.is_not_null(), '{"screen_name":"<who>","id_str":"<who>"}', who=mentioned),
    )


def _twitter_line() -> pl.Expr:
    act = pl.col.act
    is_retweet = act == Act.REPOST
    quoted = _tweet("quoted_", pl.col.quoted_text, pl.lit(""))
    inner = _optional(pl.col.subject_act == Act.QUOTE, ',"quoted_status":<tweet>', tweet=quoted)
    key = pl.when(is_retweet).then(pl.lit("retweeted_status")).otherwise(pl.lit("quoted_status"))
    subject = _tweet("subject_", pl.col.subject_text, inner)
    embedded = _optional(is_retweet | (act == Act.QUOTE), ',"<key>":<tweet>', key=key, tweet=subject)
    text = pl.when(is_retweet).then(_fill("RT @<subject_user>: <subject_text>").str.head(140)).otherwise("text")
    delete = '{"delete":{"status":{"id_str":"<subject_id>","user_id_str":"<user>"},"timestamp_ms":"<stamp>"}}'
    return (
        pl.when(act == Act.DELETE).then(_fill(delete, stamp=pl.col.time // 1000)).otherwise(_tweet("", text, embedded))
    )


_ADDRESS = _fill("at://<user>/<type>/<key>", type=_collection(pl.col.act), key=_record_key(pl.col.number))
PLATFORMS = {
    "jetstream": Platform("did:example:", _ADDRESS, _jetstream_line, has_likes_and_follows=True),
    "jetstream-v2": Platform("did:example:", _ADDRESS, _jetstream_v2_line, has_likes_and_follows=True),
    "twitter-v1": Platform("", (pl.col.number + 10**18).cast(pl.String), _twitter_line, has_likes_and_follows=False),
}
