"""Batches and tables of posts under pseudonyms."""

from dataclasses import replace

import polars as pl

from sparseshield.posts.batch import ALIAS, PostBatch
from sparseshield.posts.details import Details
from sparseshield.posts.extras import COMMUNITY, THREAD
from sparseshield.posts.formats.reddit import NOT_USERS
from sparseshield.posts.plain.columns import CONTEXT_NAMES, HANDLES, REFERENCES, USUAL_NAMES
from sparseshield.pseudonyms import Pseudonyms
from sparseshield.tables import plain_name

_USER_COLUMNS = ("author", "source", "target", "account", "user")
_POST_COLUMNS = ("id", "post", "via", THREAD, ALIAS)
_PROFILE_PAGE = "u_"  # on Reddit, the community of that name is one user's own


def _names_of(*roles: str) -> frozenset[str]:
    return frozenset(plain_name(name) for role in roles for name in (USUAL_NAMES | CONTEXT_NAMES).get(role, [role]))


_USER_NAMES = _names_of("author", "source", "target", *(f"{role}_user" for role in REFERENCES.values()), *HANDLES)
_POST_NAMES = _names_of("id", "post", "via", THREAD, *REFERENCES.values())
_TEXT_NAMES = _names_of("text", "title")
_COMMUNITY_NAMES = _names_of(COMMUNITY)
_HARMLESS_NAMES = _names_of("time", "edited", "language", "kind", "is_repost", "visibility", "hate", "label", "class")


def with_pseudonyms(batch: PostBatch, names: Pseudonyms, *, keep_post_ids: bool = False) -> PostBatch:
    """Replace the ids of users and posts. Texts are changed later, so that a detector reads them as written."""

    def renamed(frame: pl.DataFrame) -> pl.DataFrame:
        columns = [names.users(frame[name]) for name in _USER_COLUMNS if name in frame]
        if not keep_post_ids:
            columns += [names.posts(frame[name]) for name in _POST_COLUMNS if name in frame]
        if COMMUNITY in frame:
            columns.append(_communities(frame[COMMUNITY], names).cast(frame[COMMUNITY].dtype))
        return frame.with_columns(columns)

    details = batch.details
    if details:
        profiles = details.profiles.with_columns(handle=pl.lit(None, pl.String))
        details = Details(*map(renamed, (profiles, details.links, details.account_events)))
    return PostBatch(**{name: renamed(frame) for name, frame in batch.frames.items()}, details=details)


def with_pseudonyms_in_texts(batch: PostBatch, names: Pseudonyms) -> PostBatch:
    """Replace the names in the texts, and drop them from the `words` behind each flag."""
    if "text" not in batch.posts:
        return batch
    posts = batch.posts.with_columns(names.texts(batch.posts["text"]))
    return replace(batch, posts=with_words_of(posts, "text"))


def meet_users(batch: PostBatch, names: Pseudonyms) -> None:
    for users in batch.posts["author"], *batch.interactions.select("source", "target"):
        names.meet(users)


def with_words_of(posts: pl.DataFrame, text: str) -> pl.DataFrame:
    """Keep only those `words` behind each flag that the column `text` still has."""
    if "words" not in posts:
        return posts
    kept = [
        words and " ".join(word for word in words.split() if word in written)
        for words, written in posts.select("words", text).iter_rows()
    ]
    return posts.with_columns(words=pl.Series(kept, dtype=pl.String))


def pseudonymous_column(cells: pl.Series, names: Pseudonyms) -> pl.Series | None:
    """Put pseudonyms in a column of the user's own table. Return None if its name does not say what it holds."""
    name = plain_name(cells.name)
    if name in _USER_NAMES:
        users = names.users(cells)
        names.meet(users)
        return cells.zip_with(cells.is_in(list(NOT_USERS)).fill_null(True), users)
    if name in _POST_NAMES:
        return names.posts(cells)
    if name in _TEXT_NAMES:
        return names.texts(cells)
    if name in _COMMUNITY_NAMES:
        return _communities(cells, names)
    return cells if name in _HARMLESS_NAMES else None


def _communities(cells: pl.Series, names: Pseudonyms) -> pl.Series:
    cells = cells.cast(pl.String)
    owners = cells.str.extract(f"^{_PROFILE_PAGE}(.+)")
    return (_PROFILE_PAGE + names.users(owners)).fill_null(names.texts(cells)).alias(cells.name)
