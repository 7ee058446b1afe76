"""Scores and labels that come with the posts, and take the detector's place."""

from collections.abc import Sequence

import msgspec
import polars as pl

from sparseshield.plurals import counted
from sparseshield.posts.archive import Archive
from sparseshield.posts.batch import PLACE, SENDERS_HATE
from sparseshield.tables import plain_name, shown
from sparseshield.tables.cells import MISSING_VALUES
from sparseshield.tables.labels import NOT_A_SCORE, label_score

_ID_KEYS = ("id_str", "id", "uri")
_SCORED_COLUMNS = (SENDERS_HATE, "hate", "offensive", "flagged", "text")  # only flagged posts may have kept their text
_decode_keys = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


class ScoreError(ValueError):
    """The value is neither a score nor a label."""


def source_of_scores(own_count: int, other_count: int, detector: str) -> str:
    """Say where the scores came from, given how many posts brought one, and how many the detector scored.

    >>> source_of_scores(0, 9, "compact"), source_of_scores(9, 0, "compact")
    ('the detector compact', 'your own scores')
    >>> source_of_scores(8, 1, "compact")
    'your own scores for 8 posts, and the detector compact for 1'
    """
    if not own_count:
        return f"the detector {detector}"
    if not other_count:
        return "your own scores"
    return f"your own scores for {counted(own_count, 'post')}, and the detector {detector} for {other_count:,}"


def with_shared_scores(archive: Archive) -> Archive:
    """Give each copy of a post, such as the one inside a retweet, the score that came with another copy.

    Plain events keep what each brought, as they do in the service.
    """
    if not archive.may_have("posts", SENDERS_HATE):
        return archive
    columns = pl.selectors.by_name(_SCORED_COLUMNS, require_all=False)
    scored = [
        posts.drop_nulls(SENDERS_HATE).select(columns, copy=_copy(posts))
        for posts in archive.frames("posts")
        if SENDERS_HATE in posts and posts[SENDERS_HATE].count()
    ]
    if not scored:
        return archive
    donors = pl.concat(scored, rechunk=True).unique("copy", keep="first").sort("copy")

    def share(posts: pl.DataFrame) -> pl.DataFrame:
        if SENDERS_HATE not in posts:
            posts = posts.with_columns(pl.lit(None, pl.Float64).alias(SENDERS_HATE))
        copies = posts.select(_copy(posts)).to_series()
        nearest = donors[donors["copy"].search_sorted(copies).clip(upper_bound=donors.height - 1)]
        takes_score = pl.col(SENDERS_HATE).is_null() & (nearest["copy"] == copies)
        if PLACE in posts:
            takes_score &= pl.col(PLACE).is_null()
        shared = nearest.drop("copy")
        return posts.with_columns(pl.when(takes_score).then(column).otherwise(column.name) for column in shared)

    return archive.changed("posts", share)


def _copy(posts: pl.DataFrame) -> pl.Expr:
    """Return a hash that is the same for all copies of one version of a post."""
    return pl.struct("id", "digest" if "digest" in posts else "text").hash()


def as_score(value: object) -> float | None:
    """Return the value if it is a number from 0 to 1, and otherwise None."""
    try:
        score = float(str(value))
    except ValueError:
        return None
    return score if 0 <= score <= 1 else None


def named_score(value: object, key: str) -> float | None:
    """Read a score or a label under a key that the user has named. Return None for a blank.

    >>> [named_score(value, "label") for value in (0.25, True, "no", "NA")]
    [0.25, 1.0, 0.0, None]
    """
    if str(value).strip().lower() in MISSING_VALUES:
        return None
    for score in as_score(value), label_score(str(value)):
        if score is not None:
            return score
    raise ScoreError(f"{shown(key)} {NOT_A_SCORE}")


class ScoredLine:
    """A line in a platform's format, to which the user may have added a score under the key `name`."""

    def __init__(self, line: bytes, name: str) -> None:
        self._values = _decode_keys(line)
        self.score: float | None = None
        key = self._key(name)
        if key is not None:
            self.score = named_score(msgspec.json.decode(self._values[key]), key)

    def _key(self, name: str) -> str | None:
        if name in self._values:
            return name
        wanted = plain_name(name)
        return next((key for key in self._values if plain_name(key) == wanted), None)

    def own_post(self, posts: Sequence[str]) -> int | None:
        """Return which of the posts that the line gave the score is for. A repost's score is for its original."""
        if len(posts) == 1:
            return 0
        ids = [str(msgspec.json.decode(self._values[key])) for key in _ID_KEYS if key in self._values]
        return next((place for place, post in enumerate(posts) if post in ids), None)
