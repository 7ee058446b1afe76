"""Plain tables of posts or of interactions: CSV, TSV, xlsx or Parquet."""

import io
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain

import polars as pl

from sparseshield.errors import InputError
from sparseshield.inputs import HEAD_BYTES, Input
from sparseshield.posts.batch import INTERACTIONS, POSTS, PRIVATE, REMOVALS, PostBatch
from sparseshield.posts.formats.reddit import BY_NOBODY, NOT_USERS, REMOVED_TEXTS
from sparseshield.posts.log import TABLE_OF_POSTS, FileLog, ReadLog
from sparseshield.posts.plain.columns import (
    FOLLOW_OF_NAME,
    KIND_OF_NAME,
    NOT_DELETED,
    OTHER_KINDS,
    PRIVATE_VISIBILITIES,
    REFERENCES,
    RETWEET,
    USUAL_NAMES,
    Roles,
    find_roles,
    replies_pass_on,
)
from sparseshield.posts.plain.follow_lists import as_follows
from sparseshield.posts.rows import NOT_PUBLIC, conform, primary_languages
from sparseshield.tables import Table, plain_name, read_table_batches, to_ids, to_times
from sparseshield.tables.cells import blanked, without_missing
from sparseshield.tables.constants import constant, empty_frame

_TEXT_ROLES = ("text", "title")
_LINK_ROLES = ("source", "post", "via", *REFERENCES.values(), *(f"{role}_user" for role in REFERENCES.values()))
_NOT_USERS = list(NOT_USERS)
_BINARY = (b"PAR1", b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_REMEDY = "not a known archive, nor a table of posts (author and text) or of interactions (source, target and kind)"


class NotPostsError(InputError):
    """The file holds something else."""


class _Start(Input):
    """The first rows of a pipe, which can be read without using them up."""

    @contextmanager
    def open(self, advance: Callable[[float], None] | None = None, *, keep: bool = True) -> Iterator[io.BufferedReader]:
        with super().open(keep=True) as stream:
            head = stream.peek()
        if len(head) == HEAD_BYTES:
            head = head[: head.rfind(b"\n")]
            head += b'"' * (head.count(b'"') % 2 and not head.startswith(b"{"))  # cut inside a cell
        yield io.BufferedReader(io.BytesIO(head))


def holds_posts(source: Input, columns: Mapping[str, str]) -> bool:
    head = source.head()
    if not head.startswith(_BINARY) and not columns:
        start = re.sub(rb"[\W_]", b"", head[: 1 << 14].lower())
        telling = (name for role in ("author", "kind", "post") for name in USUAL_NAMES[role])
        if not any(plain_name(name).encode() in start for name in telling):
            return False  # spares a large edge list from being parsed twice
    try:
        _open(_Start(**vars(source)) if source.size is None else source, columns, None)
    except NotPostsError:
        return False
    return True


def read_post_table(
    source: Input, advance: Callable[[float], None], log: ReadLog, *, text: bool, columns: Mapping[str, str]
) -> Iterator[PostBatch]:
    roles, tables = _open(source, columns, advance)
    of_posts = "author" in roles
    file = FileLog(source.name, TABLE_OF_POSTS if of_posts else "table of interactions")
    log.files.append(file)
    for table in tables:
        file.events += table.frame.height
        every_row = _by_role(_complete_rows(table, roles, file), roles)
        rows = every_row.remove(pl.col("author" if of_posts else "target").is_in(_NOT_USERS))
        log.ignored[BY_NOBODY] += every_row.height - rows.height
        if of_posts:
            batch = _from_posts(rows, table, replies_pass_on(roles), log)
            yield batch if text else replace(batch, posts=batch.posts.with_columns(text=pl.lit(None, pl.String)))
        else:
            yield _from_interactions(rows, log)
    file.warn()


def _open(
    source: Input, columns: Mapping[str, str], advance: Callable[[float], None] | None
) -> tuple[Roles, Iterator[Table]]:
    names = [*chain.from_iterable(USUAL_NAMES.values()), *columns.values()]
    texts = [name for role in _TEXT_ROLES for name in ([columns[role]] if role in columns else USUAL_NAMES[role])]
    tables = read_table_batches(source, names=names, text=[name for name in texts if name != "post"], advance=advance)
    head = source.head()
    try:
        first = next(tables)
    except InputError as error:
        if re.search(rb"(?i)author|user", head[: 1 << 10]) and source.suffix not in (".md", ".html"):
            raise  # most likely a table of posts, with a fault
        raise NotPostsError(f"{_REMEDY}: {error.cause}", file=source.name, line=error.line) from None
    roles = find_roles(first, columns)
    if roles is None:
        found = ", ".join(repr(name[:40]) for name in first.frame.columns[:12])
        detail = f"its columns are {found}; say which role each has" if first.has_header else "it has no header row"
        raise NotPostsError(f"{_REMEDY}: {detail}", file=source.name)
    return roles, chain([first], tables)


def _complete_rows(table: Table, roles: Roles, file: FileLog) -> Table:
    for role in ("author", "target", "kind"):
        if role in roles and (role != "kind" or "target" in roles) and table.frame[roles[role]].has_nulls():
            is_empty = table.frame[roles[role]].is_null()
            for line in table.lines.filter(is_empty):
                file.skip(line, f"no {role}")
                file.events -= 1
            table = table.filter(~is_empty)
    return table


def _by_role(table: Table, roles: Roles) -> pl.DataFrame:
    """A column for every role, null where the table has none."""

    def cells(role: str) -> pl.Series:
        if role not in roles:
            return constant(None, pl.Int64() if role in ("time", "edited") else pl.String(), table.frame.height)
        if role in ("time", "edited"):
            return to_times(table, roles[role])
        column = table.frame[roles[role]]
        if role in ("id", "author", "target", *_LINK_ROLES):
            filled = table.filter(column.is_not_null()) if column.has_nulls() else table
            to_ids(filled, roles[role])  # warns of rounded ids
        if role in _LINK_ROLES and role != "source":
            column = without_missing(column)
            own = roles.get("author" if role.endswith("_user") else "id")
            if own and not table.frame[own].str.ends_with(".0").any():
                column = column.str.replace(r"^([0-9]{1,15})\.0$", "$1")  # pandas makes floats of a column with gaps
        if role == "language":
            column = primary_languages(column)
        return blanked(column, column.is_in(_NOT_USERS)) if role in _LINK_ROLES else column

    return pl.DataFrame({role: cells(role) for role in USUAL_NAMES})


def _made_up_id(*parts: str) -> pl.Expr:
    """The same for the same row in any file, so that it counts once."""
    return pl.format("row-{}", pl.struct(parts).hash())


def _from_posts(rows: pl.DataFrame, table: Table, replies_pass: bool, log: ReadLog) -> PostBatch:
    post = pl.col("id")
    if rows["id"].has_nulls():
        post = post.fill_null(_made_up_id("author", "time", *_TEXT_ROLES, *_LINK_ROLES))
    has_reddit_parents = table.find(["link_id"]) or rows["reply_to"].str.contains("^t[13]_").any()
    if prefix := "t1_" if has_reddit_parents else "t3_" if table.find(["selftext"]) else None:
        post = pl.when(post.str.contains("_")).then(post).otherwise(prefix + post)  # as Reddit's parents are named
    parts = [pl.when(~pl.col(role).is_in(list(REMOVED_TEXTS))).then(role) for role in reversed(_TEXT_ROLES)]
    whole_text = pl.concat_str(parts, separator="\n", ignore_nulls=True)
    rows = rows.with_columns(id=post, text=whole_text, target="author")
    is_private = pl.col.visibility.str.to_lowercase().is_in(PRIVATE_VISIBILITIES)
    private = rows.filter(is_private).select("id", "author", time="edited", kind=pl.lit(PRIVATE))
    log.ignored[NOT_PUBLIC] += private.height
    rows = rows.remove(is_private)

    links = {
        kind: pl.col(role).is_not_null() | pl.col(f"{role}_user").is_not_null() for kind, role in REFERENCES.items()
    }
    interactions = [
        _as_interactions(
            rows.filter(links[kind], ~links["repost"] | (kind == "repost")).with_columns(
                kind=pl.lit(kind), source=f"{role}_user", post=role
            ),
            replies_pass,
        )
        for kind, role in REFERENCES.items()
        if rows[role].count() or rows[f"{role}_user"].count()
    ]
    posts, removals = conform(rows, POSTS), conform(private, REMOVALS)
    if rows["repost_of"].count() or rows["repost_of_user"].count():
        posts = pl.concat([conform(rows.filter(~links["repost"]), POSTS), _retweeted(rows)])
    if rows["deleted"].count():
        is_kept = pl.col.deleted.str.strip_chars().str.contains(f"^(?:{NOT_DELETED.pattern})$")
        kind = pl.when(links["repost"]).then(pl.lit("repost")).otherwise(pl.lit("post"))
        removals = pl.concat([removals, conform(rows.filter(~is_kept).select("id", "author", kind=kind), REMOVALS)])
    return PostBatch(posts, pl.concat(interactions or [empty_frame(INTERACTIONS)]), removals)


def _retweeted(rows: pl.DataFrame) -> pl.DataFrame:
    """The originals that retweets spell out. An export often holds no other copy of them."""
    copies = rows.filter(pl.col.repost_of.is_not_null(), pl.col.repost_of_user.is_not_null())
    copies = copies.select("language", id="repost_of", author="repost_of_user", text=pl.col.text.str.extract(RETWEET))
    return conform(copies.drop_nulls("text"), POSTS)


def _from_interactions(rows: pl.DataFrame, log: ReadLog) -> PostBatch:
    is_follow = pl.col.kind.str.to_lowercase().is_in(list(FOLLOW_OF_NAME))
    follows = as_follows(rows.drop_nulls("source"))
    rows = rows.remove(is_follow, pl.col.source.is_not_null())
    kind = pl.col.kind.fill_null("repost").str.to_lowercase().replace_strict(KIND_OF_NAME, default=None)
    rows = rows.with_columns(kind=kind)
    log.ignored[OTHER_KINDS] += rows["kind"].null_count()
    # Rows with neither a time nor a post may look alike and still be separate events.
    can_repeat = pl.col.time.is_not_null() | pl.col.post.is_not_null()
    event = pl.col.id.fill_null(pl.when(can_repeat).then(_made_up_id("kind", "source", "target", "post", "time")))
    return PostBatch(
        interactions=_as_interactions(rows.with_columns(id=event).drop_nulls("kind"), True), follows=follows
    )


def _as_interactions(rows: pl.DataFrame, replies_pass: bool) -> pl.DataFrame:
    passes_on = pl.col.kind.is_in(["repost", "quote", "reply"] if replies_pass else ["repost", "quote"])
    return conform(rows.with_columns(pl.col.kind.cast(INTERACTIONS["kind"]), passes_on=passes_on), INTERACTIONS)
