"""Each user's latest posts and reposts, from archives of any length.

Batches wait in a private temporary folder. Memory holds no text beyond a batch, and few rows beyond those kept.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sparseshield import progress
from sparseshield.errors import InputError
from sparseshield.posts import PostBatch, ReadLog, merge, read_batches
from sparseshield.posts.batch import SENDERS_HATE
from sparseshield.posts.read.archives import Paths
from sparseshield.users.options import UserList, at_least, listed_users
from sparseshield.users.reposts import Reposts, indices_in
from sparseshield.users.spool import Keys, Spool, find_keys, sorted_keys

LATEST_POSTS = 200
_TEXTS_AT_ONCE = 1 << 15
_KINDS = pl.Enum(["post", "reply", "quote", "repost"])


@dataclass(frozen=True, eq=False)
class Timelines:
    """Each user's latest posts and reposts, and the graph that those make.

    `entries` has a row for each post or repost. It is sorted by user, the latest entry first, and has these columns:

    - `user` is an index into `users`.
    - `time` is its date, and `kind` is post, reply, quote or repost.
    - `text` is a number that `texts` resolves. A repost has its original's, or null where the archive lacks that.
    - `urls` and `hashtags` are counts, and null unless the format marks them. `has_hashtags` is false on Reddit.
    - `own_hate` is the score or label that the archive gives the post, if any.
    """

    entries: pl.DataFrame
    reposts: Reposts
    profiles: pl.DataFrame  # the latest of each user that has one
    end: int | None  # the time of the latest entry
    log: ReadLog
    _keys: Keys  # the hash of each text, by its number
    _spool: Spool

    @property
    def users(self) -> pl.Series:
        return self.reposts.users

    @property
    def text_count(self) -> int:
        return len(self._keys)

    @property
    def own_score_count(self) -> int:
        return self.entries["own_hate"].count()

    def for_everyone(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Turn rows for some users, by their index in `user`, into a row for every user in order."""
        everyone = pl.int_range(len(self.users), dtype=pl.UInt32, eager=True).to_frame("user")
        return everyone.join(rows, on="user", how="left", maintain_order="left").drop("user")

    def texts(self, description: str, among: pl.Series | None = None) -> Iterator[tuple[NDArray[np.int64], pl.Series]]:
        """Yield batches of numbers and their texts, each once. `among` limits the numbers."""
        is_wanted = np.full(self.text_count, among is None)
        if among is not None:
            is_wanted[among.drop_nulls().to_numpy()] = True
        if not is_wanted.any():
            return
        with progress.task(description, int(is_wanted.sum())) as advance:
            for frame in self._spool.texts():
                for part in frame.iter_slices(_TEXTS_AT_ONCE):
                    numbers, is_found = find_keys(self._keys, part["key"])
                    is_found &= is_wanted[numbers]
                    if is_found.any():
                        is_wanted[numbers[is_found]] = False
                        yield numbers[is_found], part["text"].filter(is_found)
                        advance(int(is_found.sum()))


@contextmanager
def open_timelines(
    archives: Paths,
    *,
    posts: int = LATEST_POSTS,
    users: UserList | None = None,
    columns: Mapping[str, str] | None = None,
) -> Iterator[Timelines]:
    """Read the `posts` latest of everyone, or of the `users` given. Repeats, edits and deletes count as in `merge`."""
    limit = at_least(1, posts, "the number of posts")
    log = ReadLog()
    chosen = None if users is None else pl.Series(listed_users(users), dtype=pl.String).unique()
    with TemporaryDirectory(prefix="sparseshield-") as folder:
        spool = Spool(Path(folder))
        for batch in read_batches(archives, log=log, columns=columns, details=True):
            spool.add(batch)
        entries = _entries(merge(spool.recent(limit, chosen), log=ReadLog(log.files)), limit, chosen)
        if entries.is_empty():
            by_whom = "" if chosen is None else " by any of the users listed"
            raise InputError(f"the archive has no post or repost{by_whom}")
        everyone, entries = _numbered(entries, chosen)
        edges = entries.filter(_passes_on(entries["kind"])).select("user", "source").drop_nulls()
        reposts = Reposts.of_edges(everyone, edges["user"].to_numpy(), edges["source"].to_numpy())
        keys = sorted_keys([entries["key"]])
        numbers, _ = find_keys(keys, entries["key"].fill_null(0))
        text = pl.when(pl.col.key.is_not_null()).then(pl.Series(numbers).cast(pl.UInt32))
        entries = entries.with_columns(text=text).drop("key", "source")
        end = entries.select(pl.col.time.max()).item()
        yield Timelines(entries, reposts, spool.profiles(), end, log, keys, spool)


def _entries(archive: PostBatch, limit: int, chosen: pl.Series | None) -> pl.DataFrame:
    """Return each user's latest entries, with the `source` whom each reposts, quotes or answers."""
    content = "key", "urls", "hashtags", "has_hashtags", "own_hate"
    own_hate = pl.col(SENDERS_HATE) if SENDERS_HATE in archive.posts else pl.lit(None, pl.Float64)
    posts = archive.posts.with_columns(own_hate=own_hate)
    interactions = archive.interactions.select("id", "kind", "source", "post", "time", user="target")
    is_post_too = (pl.col.kind != "repost") & pl.col.id.is_in(posts["id"].implode()).fill_null(False)
    # Of a quote that is also a reply, the quote counts: it comes first among the kinds.
    links = interactions.filter(is_post_too).sort("kind", "post").unique("id", keep="first")
    own = posts.select("id", "time", *content, user="author")
    own = own.join(links.select("id", "kind", "source"), on="id", how="left")
    # Of the other interactions, only a repost takes on the content of the post that it is about.
    others = interactions.filter(~is_post_too).with_columns(post=pl.when(pl.col.kind == "repost").then("post"))
    others = others.join(posts.select(*content, post="id"), on="post", how="left").drop("post")
    entries = pl.concat([own, others], how="diagonal")
    if chosen is not None:
        entries = entries.filter(pl.col.user.cast(pl.String).is_in(chosen.implode()))
    entries = entries.sort("time", "id", descending=True, nulls_last=True, maintain_order=True)
    entries = entries.filter(pl.int_range(pl.len()).over("user") < limit)
    return entries.with_columns(pl.col.kind.cast(pl.String).fill_null("post").cast(_KINDS)).drop("id")


def _passes_on(kinds: pl.Series) -> pl.Series:
    """Where nobody reposts, as on a forum, replies take their place."""
    return kinds.is_in(["repost", "quote"] if (kinds == "repost").any() else ["quote", "reply"])


def _numbered(entries: pl.DataFrame, chosen: pl.Series | None) -> tuple[pl.Series, pl.DataFrame]:
    """Return everyone who posts or is reposted, sorted by id, and the entries with indices in place of ids."""
    present = pl.concat([entries["user"], entries["source"].filter(_passes_on(entries["kind"]))]).unique().drop_nulls()
    if chosen is not None:
        present = present.filter(present.cast(pl.String).is_in(chosen.implode()))
    present = present.gather(present.cast(pl.String).arg_sort())
    indices = {name: indices_in(present, entries[name]) for name in ("user", "source")}
    return present.cast(pl.String), entries.with_columns(**indices).sort("user", maintain_order=True)
