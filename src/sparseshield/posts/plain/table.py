"""Plain tables of posts or of interactions: CSV, TSV, xlsx or Parquet."""

import io
import re
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import polars as pl

from sparseshield.errors import InputError
from sparseshield.inputs import HEAD_BYTES, Input
from sparseshield.posts.batch import PostBatch
from sparseshield.posts.extras import CONTEXT, NO_EXTRAS, NOBODY, Extras
from sparseshield.posts.formats.reddit import ALL_GONE, BY_NOBODY, GONE_USERS, NOT_USERS, REMOVED_TEXTS
from sparseshield.posts.log import TABLE_OF_POSTS, FileLog, ReadLog
from sparseshield.posts.plain.columns import HANDLES, ID_ROLES, LINK_ROLES, USUAL_NAMES, Roles, context_roles
from sparseshield.posts.plain.exporters import EXPORTERS, OWN_ROLES, Exporter, exporter_of
from sparseshield.posts.plain.roles import find_roles, names_by_id
from sparseshield.posts.plain.table_rows import PostRows, from_interactions, without_text
from sparseshield.posts.rows import primary_languages
from sparseshield.tables import Table, plain_name, read_table_batches, to_ids, to_times
from sparseshield.tables.cells import blanked, without_missing
from sparseshield.tables.constants import constant
from sparseshield.tables.foreign import ForeignFileError
from sparseshield.tables.labels import to_scores

_TEXT_ROLES = ("text", "title")
_TIME_ROLES = ("time", "edited", "reposted_at")
_MAY_BE_MISSING = ("visibility", "is_repost", *OWN_ROLES, *CONTEXT)  # as R's NA is
_TELLTALES = [name for exporter in EXPORTERS for name in exporter.telltales.split()]
# A text file holds no posts or interactions unless one of these is among its first bytes.
_SEARCHED_BYTES = 1 << 14
_TELLING = [plain_name(name).encode() for role in ("author", "kind", "post") for name in USUAL_NAMES[role]]
_NOT_USERS = list(NOT_USERS)
_STAND_IN = "(none)"  # the column of authors, in a table without one
_BINARY = (b"PAR1", b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # how Parquet, xlsx and xls files start
_HEADER_BYTES = 1 << 10
_SHOWN_COLUMNS = 12
_REMEDY = "not a known archive, nor a table of posts (author and text) or of interactions (source, target and kind)"


class NotPostsError(InputError):
    """The file holds something other than posts or interactions."""


class _Opened(NamedTuple):
    roles: Roles
    exporter: Exporter | None
    tables: Iterator[Table]  # its rows, a batch at a time


class _Start(Input):
    """The first rows of a pipe, which can be read without using them up."""

    @contextmanager
    def open(self, advance: Callable[[float], None] | None = None, *, keep: bool = True) -> Iterator[io.BufferedReader]:
        with super().open(keep=True) as stream:
            head = stream.peek()
        if len(head) == HEAD_BYTES:
            head = head[: head.rfind(b"\n")]
            is_cut_inside_cell = head.count(b'"') % 2 == 1 and not head.startswith(b"{")
            if is_cut_inside_cell:
                head += b'"'
        yield io.BufferedReader(io.BytesIO(head))


def holds_posts(source: Input, columns: Mapping[str, str]) -> bool:
    """Tell whether a table holds posts or interactions, by its first rows."""
    head = source.head()
    if not head.startswith(_BINARY) and not columns:
        start = re.sub(rb"[\W_]", b"", head[:_SEARCHED_BYTES].lower())
        if not any(name in start for name in (*_TELLING, b"vertex1")):
            return False  # spares a large edge list from being parsed twice
    try:
        _open(_Start(**vars(source)) if source.size is None else source, columns, None)
    except NotPostsError:
        return False
    return True


def read_post_table(
    source: Input,
    advance: Callable[[float], None] | None,
    log: ReadLog,
    *,
    text: bool,
    columns: Mapping[str, str],
    extras: Extras,
) -> Iterator[PostBatch]:
    """Yield the batches of a table of posts or of interactions. Raises `NotPostsError` for any other file."""
    roles, exporter, tables = _open(source, columns, advance, extras)
    if not text:
        roles.pop("hate", None)
    of_posts = "author" in roles
    kind = TABLE_OF_POSTS if of_posts else "table of interactions"
    file = FileLog(source.name, f"{kind}, from {exporter.name}" if exporter else kind)
    log.files.append(file)
    left_out = list(NOT_USERS - GONE_USERS) if of_posts and extras.authorless else _NOT_USERS
    post_rows = PostRows(roles, exporter, log) if of_posts else None
    for table in tables:
        if not exporter and not file.columns:
            file.note_columns(table, {role: column for role, column in roles.items() if column != _STAND_IN})
        file.events += table.frame.height
        if of_posts and extras.authorless:
            table = _with_authors(table, roles)
        cleaned = _without_additions(table, roles, exporter) if exporter else table
        every_row = _by_role(_complete_rows(cleaned, roles, file), roles)
        rows = every_row.remove(pl.col("author" if of_posts else "target").is_in(left_out))
        gone_count = _emptied_count(every_row) - _emptied_count(rows)
        log.ignored[ALL_GONE] += gone_count
        log.ignored[BY_NOBODY] += every_row.height - rows.height - gone_count
        batch = post_rows.batch(rows, table) if post_rows else from_interactions(rows, log)
        yield batch if text else without_text(batch)
    if post_rows and (last := post_rows.last_batch()):
        yield last if text else without_text(last)
    file.warn()


def _open(
    source: Input, columns: Mapping[str, str], advance: Callable[[float], None] | None, extras: Extras = NO_EXTRAS
) -> _Opened:
    """Read a table's first rows, and find out what its columns mean."""
    names = [*chain.from_iterable(USUAL_NAMES.values()), *_TELLTALES, *columns.values()]
    texts = [name for role in _TEXT_ROLES for name in ([columns[role]] if role in columns else USUAL_NAMES[role])]
    tables = read_table_batches(source, names=names, text=[name for name in texts if name != "post"], advance=advance)
    head = source.head()
    try:
        first = next(tables)
    except ForeignFileError as error:
        raise NotPostsError(error.cause, file=source.name) from None
    except InputError as error:
        if re.search(rb"(?i)author|user", head[:_HEADER_BYTES]) and source.suffix not in (".md", ".html"):
            raise  # most likely a table of posts, with a fault
        raise NotPostsError(f"{_REMEDY}: {error.cause}", file=source.name, line=error.line) from None
    exporter = exporter_of(first.frame.columns)
    roles = find_roles(first, columns, exporter)
    if roles is None and extras.authorless and first.has_header:
        with_author = replace(first, frame=first.frame.with_columns(pl.lit(NOBODY).alias(_STAND_IN)))
        roles = find_roles(with_author, {**columns, "author": _STAND_IN})
    if roles is None:
        found = ", ".join(repr(name[:40]) for name in first.frame.columns[:_SHOWN_COLUMNS])
        detail = f"its columns are {found}; say which role each has" if first.has_header else "it has no header row"
        raise NotPostsError(f"{_REMEDY}: {detail}", file=source.name)
    is_json = head.removeprefix(BOM_UTF8).lstrip().startswith((b"{", b"["))
    if "hate" not in columns and not is_json:  # in a table, such a column is more often a label or an old score
        roles.pop("hate", None)
    roles = {role: column for role, column in roles.items() if role not in CONTEXT}
    if extras.context and "author" in roles:
        roles |= context_roles(first.frame.columns, columns)
    return _Opened(roles, exporter, chain([first], tables))


def _emptied_count(rows: pl.DataFrame) -> int:
    """Count the rows whose text says that it was removed, and that have no title either."""
    return int((rows["text"].is_in(list(REMOVED_TEXTS)) & rows["title"].is_null()).sum())


def _with_authors(table: Table, roles: Roles) -> Table:
    """Give an author to the posts that have none. Without ids, only its line tells a post from one with its words."""
    column = roles["author"]
    nobody = pl.lit(NOBODY) if "id" in roles else pl.format("[line {}]", table.lines)
    if column == _STAND_IN:
        return replace(table, frame=table.frame.with_columns(nobody.alias(column)))
    is_gone = pl.col(column).is_null() | pl.col(column).is_in(list(GONE_USERS))
    return replace(table, frame=table.frame.with_columns(pl.when(is_gone).then(nobody).otherwise(column).alias(column)))


def _without_additions(table: Table, roles: Roles, exporter: Exporter) -> Table:
    """Cut from the cells what the exporting tool added to them."""
    cuts = {roles[role]: pattern for role, pattern in exporter.cuts.items() if role in roles}
    cells = (pl.col(column).str.replace_all(pattern, "").replace("", None) for column, pattern in cuts.items())
    return replace(table, frame=table.frame.with_columns(cells))


def _complete_rows(table: Table, roles: Roles, file: FileLog) -> Table:
    """Skip and log the rows that lack their user or, in a table of interactions, their kind."""
    needed = ("author", "target", "kind") if "target" in roles else ("author",)
    for role in needed:
        if role in roles and table.frame[roles[role]].has_nulls():
            is_empty = table.frame[roles[role]].is_null()
            for line in table.lines.filter(is_empty):
                file.skip(line, f"no {role}")
                file.events -= 1
            table = table.filter(~is_empty)
    return table


def _by_role(table: Table, roles: Roles) -> pl.DataFrame:
    """Return a column for every role, null where the table has none, and one for the author's `handle`."""
    no_texts = constant(None, pl.String(), table.frame.height)
    columns = dict.fromkeys((*USUAL_NAMES, *OWN_ROLES, *CONTEXT), no_texts)
    columns |= dict.fromkeys(_TIME_ROLES, constant(None, pl.Int64(), table.frame.height))
    columns["hate"] = constant(None, pl.Float64(), table.frame.height)
    columns |= {role: _cells(table, roles, role) for role in columns if role in roles}
    handle = roles.get("author")
    if handle and names_by_id(handle):
        handle = table.find(HANDLES)
    columns["handle"] = table.frame[handle] if handle else no_texts
    return pl.DataFrame(columns)


def _cells(table: Table, roles: Roles, role: str) -> pl.Series:
    """Read the column that has this role."""
    name = roles[role]
    if role in _TIME_ROLES:
        return to_times(table, name)
    if role == "hate":
        return to_scores(table, name)
    if role in LINK_ROLES and role != "source":
        return _optional_links(table, roles, role)
    column = table.frame[name]
    if role in ID_ROLES:
        _check_ids(table, name, column)
    if role == "source":
        return blanked(column, column.is_in(_NOT_USERS))
    if role in _MAY_BE_MISSING:
        return blanked(column, column == "NA")
    return primary_languages(column) if role == "language" else column


def _optional_links(table: Table, roles: Roles, role: str) -> pl.Series:
    """Read ids of other posts or users. Most rows have none, and every tool writes such a gap in its own way."""
    column = table.frame[roles[role]]
    column = blanked(column, column.is_in(["[]", "{}"]))
    _check_ids(table, roles[role], column)
    column = without_missing(column)
    own_ids = roles.get("author" if role.endswith("_user") else "id")
    if own_ids and not table.frame[own_ids].str.ends_with(".0").any():
        column = column.str.replace(r"^([0-9]{1,15})\.0$", "$1")  # pandas makes floats of a column with gaps
    return blanked(column, column.is_in(_NOT_USERS))


def _check_ids(table: Table, name: str, column: pl.Series) -> None:
    """Refuse lists, and warn of rounded ids, in the rows where `column` has a value."""
    to_ids(table.filter(column.is_not_null()), name)
