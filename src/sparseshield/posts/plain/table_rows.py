"""From a table's rows, with a column for each role, to posts and interactions."""

import logging
from dataclasses import replace

import polars as pl

from sparseshield.posts.batch import INTERACTIONS, POSTS, PRIVATE, REMOVALS, SENDERS_HATE, PostBatch, joined
from sparseshield.posts.extras import CONTEXT
from sparseshield.posts.formats.reddit import REMOVED_TEXTS
from sparseshield.posts.log import ReadLog
from sparseshield.posts.plain.columns import (
    BARE_REPOSTS,
    FOLLOW_OF_NAME,
    KIND_OF_NAME,
    LINK_ROLES,
    OTHER_KINDS,
    POST_KINDS,
    PRIVATE_KIND,
    PUBLIC_VISIBILITIES,
    REFERENCES,
    RETWEET,
    YES,
    Roles,
    is_set,
    replies_pass_on,
    retweets_carry_text,
)
from sparseshield.posts.plain.exporters import Exporter
from sparseshield.posts.plain.follow_lists import as_follows
from sparseshield.posts.plain.retweets import Retweets
from sparseshield.posts.plain.roles import names_by_id
from sparseshield.posts.rows import NOT_PUBLIC, conform
from sparseshield.tables import Table, shown
from sparseshield.tables.constants import empty_frame

_TEXT_PARTS = ("title", "text", "descriptions", "card_title", "card_description")
_USUAL_PRIVATE = ("private", "direct", "limited", "followers", "specified")
_KIND = pl.col.kind.str.to_lowercase().str.replace_all("[ -]", "_")
_NO_ID = pl.lit(None, pl.String)
_IS_DELETED = is_set("deleted")
_IS_MARKED = pl.col.is_repost.str.contains(YES.pattern)


class PostRows:
    """Converts the batches of one table of posts."""

    def __init__(self, roles: Roles, exporter: Exporter | None, log: ReadLog) -> None:
        self._roles = roles
        self._log = log
        self._replies_pass_on = not exporter and replies_pass_on(roles)
        self._retweets_carry_text = bool(exporter) or retweets_carry_text(roles)
        self._is_escaped = bool(exporter and exporter.keeps_escapes)
        self._schema = pl.Schema(POSTS)
        if "hate" in roles:
            self._schema[SENDERS_HATE] = pl.Float64()
        self._schema.update({role: pl.String() for role in CONTEXT if role in roles})
        self._retweets = Retweets(self._schema, authors_are_names=not names_by_id(roles["author"]))

    def batch(self, rows: pl.DataFrame, table: Table) -> PostBatch:
        """Convert some rows. A step whose column is empty is left out, since each query takes time to start."""
        rows = rows.with_columns(id=_post_id(rows, table), text=self._whole_text(), target="author")
        rows = rows.rename({"hate": SENDERS_HATE})
        if rows["is_private"].count() or rows["kind"].count():
            is_marked = is_set("is_private") | _KIND.str.contains(PRIVATE_KIND.pattern)
            rows = rows.with_columns(visibility=pl.when(is_marked).then(pl.lit("private")).otherwise("visibility"))
        parts = []
        if rows["visibility"].count():
            is_private = ~pl.col.visibility.str.to_lowercase().is_in(PUBLIC_VISIBILITIES)
            parts.append(self._withdrawn(rows.filter(is_private), table))
            rows = rows.remove(is_private)
        if rows["kind"].count():
            rows, acts = self._by_kind(rows, table)
            parts.append(from_interactions(acts, self._log))
        rows, reposts = self._without_reposts(rows)
        posts = conform(rows, self._schema)
        parts += [self._from_reposts(reposts, rows), PostBatch(posts, self._links(rows))]
        for kind, own in ("post", rows), ("repost", reposts):
            if own["deleted"].count():
                deleted = own.filter(_IS_DELETED).select("id", "author", kind=pl.lit(kind))
                parts.append(PostBatch(removals=conform(deleted, REMOVALS)))
        return joined(parts[::-1])

    def last_batch(self) -> PostBatch | None:
        """Return the retweets that had to wait for the table's end, if any did."""
        return self._retweets.batch(self._log)

    def _whole_text(self) -> pl.Expr:
        roles = [role for role in _TEXT_PARTS if role in self._roles] or ["text"]
        parts = [pl.when(~pl.col(role).is_in(list(REMOVED_TEXTS))).then(role) for role in roles]
        text = pl.concat_str(parts, separator="\n", ignore_nulls=True)
        return text.str.replace_many({"&lt;": "<", "&gt;": ">", "&amp;": "&"}) if self._is_escaped else text

    def _withdrawn(self, private: pl.DataFrame, table: Table) -> PostBatch:
        self._log.ignored[NOT_PUBLIC] += private.height
        values = private["visibility"]
        self._warn_of(values.filter(~values.str.to_lowercase().is_in(_USUAL_PRIVATE)), "visibility", table)
        return PostBatch(
            removals=conform(private.select("id", "author", time="edited", kind=pl.lit(PRIVATE)), REMOVALS)
        )

    def _by_kind(self, rows: pl.DataFrame, table: Table) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Split off the likes and other acts. Posts and reposts get their link in the column for their kind."""
        kinds = pl.when(_KIND.is_in(POST_KINDS)).then(pl.lit("post")).otherwise(_kind_of_name())
        rows = rows.with_columns(own_kind=kinds, linked=pl.coalesce("post", "reply_to"))
        is_act = pl.col.kind.is_not_null() & (pl.col.own_kind.is_null() | (pl.col.own_kind == "like"))
        acts = rows.filter(is_act).with_columns(source="acted_on", post="linked")
        unknown = acts.filter(pl.col.own_kind.is_null(), ~_KIND.is_in(list(FOLLOW_OF_NAME)))
        self._warn_of(unknown["kind"], "kind", table)

        def where(kind: str, value: str | pl.Expr) -> pl.Expr:
            return pl.when(pl.col.own_kind == kind).then(value)

        links = {}
        for kind, role in REFERENCES.items():
            links[role] = pl.coalesce(role, where(kind, "linked"))
            links[f"{role}_user"] = pl.coalesce(f"{role}_user", where(kind, "acted_on"))
        # One column of parents may serve all kinds.
        is_no_reply = (pl.col.own_kind == "mention") | (pl.col.reply_to == links["quote_of"])
        links["reply_to"] = pl.when(is_no_reply).then(_NO_ID).otherwise(links["reply_to"])
        links["mentions"] = pl.coalesce("mentions", where("mention", "acted_on"))
        links["is_repost"] = pl.coalesce("is_repost", where("repost", pl.lit("yes")))
        return rows.remove(is_act).with_columns(**links), acts

    def _without_reposts(self, rows: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Split off the reposts. `RT @name:` marks one, unless the table has a column that would say so."""
        is_linked = pl.col.repost_of.is_not_null() | pl.col.repost_of_user.is_not_null()
        is_unsaid = pl.col.is_repost.is_null() & pl.lit("repost_of" not in self._roles)
        is_spelled = pl.col.text.str.contains(RETWEET) & (_IS_MARKED | is_unsaid)
        is_repost = rows.select((is_linked | is_spelled).fill_null(False)).to_series()
        if rows["is_repost"].count():
            bare_count = rows.select((_IS_MARKED & ~is_repost).sum()).item()
            self._log.ignored[BARE_REPOSTS] += bare_count
        return (rows.filter(~is_repost), rows.filter(is_repost)) if is_repost.any() else (rows, rows.clear())

    def _from_reposts(self, reposts: pl.DataFrame, posts: pl.DataFrame) -> PostBatch:
        """Return the reposts and the originals that they spell out, of which an export often holds no other copy."""
        if not reposts.height:
            self._retweets.note(reposts, posts)
            return PostBatch()
        text = pl.col.text.str.extract(RETWEET, 2)
        if self._retweets_carry_text:
            text = text.fill_null(pl.col.text.replace("", None))
        reposts = reposts.with_columns(text=text, name=pl.col.text.str.extract(RETWEET, 1))
        has_author = pl.col.repost_of_user.is_not_null()
        is_complete = has_author & pl.col.repost_of.is_not_null()
        must_wait = ~is_complete & pl.col.text.is_not_null() & (has_author | pl.col.name.is_not_null())
        self._retweets.note(reposts.filter(must_wait), posts)
        originals = reposts.filter(is_complete).drop_nulls("text")
        originals = originals.select("language", "text", SENDERS_HATE, id="repost_of", author="repost_of_user")
        return PostBatch(conform(originals, self._schema), self._of_kind("repost", reposts.remove(must_wait)))

    def _links(self, posts: pl.DataFrame) -> pl.DataFrame:
        """Return the replies, quotes and mentions in these posts, and the reposts through which they were found."""
        links = [
            self._of_kind(kind, posts.filter(pl.any_horizontal(pl.col(role, f"{role}_user").is_not_null())))
            for kind, role in REFERENCES.items()
            if posts[role].count() or posts[f"{role}_user"].count()
        ]
        if posts["mentions"].count():
            users = pl.col.mentions.str.extract_all(r"[\w.:-]+").list.unique(maintain_order=True)
            mentions = posts.with_columns(source=users).explode("source", empty_as_null=False).drop_nulls("source")
            mentions = mentions.filter(pl.col.source.ne_missing(pl.col(f"{role}_user")) for role in REFERENCES.values())
            mentions = mentions.sort("source", maintain_order=True)  # a post's may stand in several rows, in any order
            links.append(_as_interactions(mentions.with_columns(kind=pl.lit("mention"), post=_NO_ID)))
        if posts["reposted_by"].count():
            reposts = posts.drop_nulls("reposted_by").with_columns(
                id=_made_up_id("id", "reposted_by"),
                source="author",
                target="reposted_by",
                post="id",
                time="reposted_at",
            )
            links.append(_as_interactions(reposts.with_columns(kind=pl.lit("repost"))))
        return pl.concat(links or [empty_frame(INTERACTIONS)])

    def _of_kind(self, kind: str, rows: pl.DataFrame) -> pl.DataFrame:
        role = REFERENCES[kind]
        rows = rows.with_columns(kind=pl.lit(kind), source=f"{role}_user", post=role)
        return _as_interactions(rows, replies_pass=self._replies_pass_on)

    def _warn_of(self, values: pl.Series, role: str, table: Table) -> None:
        """Warn, once for each table, that rows are left out because of these unknown values."""
        if len(values) and not table.notes.get((role, "unknown")):
            table.notes[role, "unknown"] = True
            logging.getLogger(__name__).warning(
                "%s: rows whose %s is unknown, such as %s, are left out; to keep them, give --column %s=",
                *(table.file, role, shown(values[0]), role),
            )


def from_interactions(rows: pl.DataFrame, log: ReadLog) -> PostBatch:
    """Convert the rows of a table of interactions, which may hold follows too."""
    if rows["deleted"].count():
        log.ignored["rows of deleted interactions"] += rows.select(_IS_DELETED.sum()).item()
        rows = rows.remove(_IS_DELETED)
    is_follow = pl.col.kind.str.to_lowercase().is_in(list(FOLLOW_OF_NAME))
    follows = as_follows(rows.drop_nulls("source"))
    rows = rows.remove(is_follow, pl.col.source.is_not_null())
    rows = rows.with_columns(pl.col.kind.fill_null("repost")).with_columns(kind=_kind_of_name())
    log.ignored[OTHER_KINDS] += rows["kind"].null_count()
    # Rows with neither a time nor a post may look alike and still be separate events.
    can_repeat = pl.col.time.is_not_null() | pl.col.post.is_not_null()
    event = pl.col.id.fill_null(pl.when(can_repeat).then(_made_up_id("kind", "source", "target", "post", "time")))
    rows = rows.with_columns(id=event).drop_nulls("kind")
    return PostBatch(interactions=_as_interactions(rows, replies_pass=True), follows=follows)


def without_text(batch: PostBatch) -> PostBatch:
    return replace(batch, posts=batch.posts.with_columns(text=pl.lit(None, pl.String)))


def _kind_of_name() -> pl.Expr:
    return _KIND.replace_strict(KIND_OF_NAME, default=None)


def _post_id(rows: pl.DataFrame, table: Table) -> pl.Expr:
    """Return each row's id, made up if it has none, and with the prefix by which Reddit names a parent."""
    post = pl.col("id")
    if rows["id"].has_nulls():
        post = post.fill_null(_made_up_id("author", "time", "text", "title", *LINK_ROLES))
    if table.find(["link_id"]) or rows["reply_to"].str.contains("^t[13]_").any():
        prefix = "t1_"  # Reddit's comments
    elif table.find(["selftext"]):
        prefix = "t3_"  # its submissions
    else:
        return post
    return pl.when(post.str.contains("_")).then(post).otherwise(prefix + post)


def _made_up_id(*parts: str) -> pl.Expr:
    """Make an id from these columns. It is the same for the same row in any file, so that it counts once."""
    return pl.format("row-{}", pl.struct(parts).hash())


def _as_interactions(rows: pl.DataFrame, *, replies_pass: bool = False) -> pl.DataFrame:
    passes_on = pl.col.kind.is_in(["repost", "quote", "reply"] if replies_pass else ["repost", "quote"])
    return conform(rows.with_columns(pl.col.kind.cast(INTERACTIONS["kind"]), passes_on=passes_on), INTERACTIONS)
