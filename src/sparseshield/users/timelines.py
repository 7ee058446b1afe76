"""Each user's latest posts and reposts, from archives of any length.

Batches wait in a private temporary folder. Memory holds no text beyond a batch, and few rows beyond those kept.
"""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sparseshield import progress
from sparseshield.errors import InputError
from sparseshield.graph.network import distinct
from sparseshield.posts import PostBatch, ReadLog, merge, read_batches
from sparseshield.posts.batch import PLACE, SENDERS_HATE
from sparseshield.posts.details import LINKS, PROFILES, Details
from sparseshield.posts.read.archives import Paths
from sparseshield.times import DAY, machine_time
from sparseshield.users.options import UserList, at_least, listed_users
from sparseshield.users.reposts import Reposts, places_in

Keys = NDArray[np.uint64]

LATEST_POSTS = 200
_TEXTS_AT_ONCE = 1 << 15
_EARLIEST = np.iinfo(np.int64).min
# Among copies of a post, `merge` prefers the longest text, so a stand-in of that length takes its place.
_STAND_INS = pl.Series(["x" * length for length in range(1024)])


@dataclass(frozen=True, eq=False)
class Timelines:
    """`entries` has a row for each post or repost, by `user` (a place in `users`), the latest first.

    Its `kind` is post, reply, quote or repost. Its `text` is a number that `texts` resolves: for a repost the
    original's, and null where the archive lacks it. `urls` and `hashtags` are null unless the format marks them.
    `own_hate` is the score or label that the archive gives the post, if any.
    """

    entries: pl.DataFrame
    reposts: Reposts
    profiles: pl.DataFrame  # the latest of each user that has one
    end: int | None  # the time of the latest entry
    log: ReadLog
    _keys: Keys
    _text_files: list[Path]

    @property
    def users(self) -> pl.Series:
        return self.reposts.users

    @property
    def text_count(self) -> int:
        return len(self._keys)

    @property
    def own_score_count(self) -> int:
        return self.entries["own_hate"].count()

    def texts(self, description: str, among: pl.Series | None = None) -> Iterator[tuple[NDArray[np.int64], pl.Series]]:
        """The numbers and texts of the entries, or of those `among` them, each once, a batch at a time."""
        wanted = np.full(self.text_count, among is None)
        if among is not None:
            wanted[among.drop_nulls().to_numpy()] = True
        with progress.task(description, int(wanted.sum())) as advance:
            for file in self._text_files if self.text_count else ():
                for part in _load(file).iter_slices(_TEXTS_AT_ONCE):
                    numbers, found = _find(self._keys, part["key"])
                    found &= wanted[numbers]
                    if found.any():
                        wanted[numbers[found]] = False
                        yield numbers[found], part["text"].filter(found)
                        advance(int(found.sum()))


@contextmanager
def open_timelines(
    archives: Paths,
    *,
    posts: int = LATEST_POSTS,
    users: UserList | None = None,
    columns: Mapping[str, str] | None = None,
) -> Iterator[Timelines]:
    """The `posts` latest of everyone, or of the `users` given. Repeats, edits and deletes count as in `merge`."""
    limit, log = at_least(1, posts, "the number of posts"), ReadLog()
    chosen = None if users is None else pl.Series(listed_users(users), dtype=pl.String).unique()
    with TemporaryDirectory(prefix="sparseshield-") as folder:
        shelf = _Shelf(Path(folder))
        for batch in read_batches(archives, log=log, columns=columns, details=True):
            shelf.add(batch)
        archive = merge(_recent(shelf, limit, chosen), log=ReadLog(log.files))
        entries = _entries(archive, limit, chosen)
        if entries.is_empty():
            raise InputError("the archive has no post or repost" + " by any of the users listed" * (chosen is not None))
        everyone, entries = _numbered(entries, chosen)
        edges = entries.filter(_passes_on(entries["kind"])).select("user", "source").drop_nulls()
        keys = distinct(entries["key"].drop_nulls().to_numpy())
        numbers = pl.Series(_find(keys, entries["key"].fill_null(0))[0]).cast(pl.UInt32)
        entries = entries.with_columns(text=pl.when(pl.col.key.is_not_null()).then(numbers)).drop("key", "source")
        reposts = Reposts.of_edges(everyone, edges["user"].to_numpy(), edges["source"].to_numpy())
        end = entries.select(pl.col.time.max()).item()
        del archive
        yield Timelines(entries, reposts, shelf.profiles(), end, log, keys, shelf.files("texts"))


class _Shelf:
    """Batches on disk, with their texts apart."""

    def __init__(self, folder: Path) -> None:
        self.names = pl.Categories.random()
        self.removals: list[pl.DataFrame] = []
        self._folder, self._count = folder, 0
        self._profiles = [PROFILES.to_frame()]

    def add(self, batch: PostBatch) -> None:
        details, text = batch.details or Details(), pl.col.text
        links = details.links.group_by("id", "seen").max()
        posts = batch.posts.join(links, on=LINKS.names()[:2], how="left").with_columns(
            key=pl.when(text.str.contains(r"\S")).then(text.hash()),
            length=text.str.len_bytes().clip(0, len(_STAND_INS) - 1),
            has_hashtags=~pl.col.id.str.contains("^t[13]_"),  # Reddit has none
        )
        frames = {
            "texts": posts.select("key", "text").drop_nulls().unique("key", maintain_order=True),
            "posts": posts.drop("text"),
            "interactions": batch.interactions.filter(~pl.col.kind.is_in(["like", "mention"])),
        }
        for name, frame in frames.items():
            frame.drop(PLACE, strict=False).write_ipc(self._folder / f"{name}-{self._count}", compression="lz4")
        self._count += 1
        removals = batch.removals.drop(PLACE, strict=False)
        self.removals.append(PostBatch(removals=removals).compacted(self.names).removals)
        self._profiles.append(details.profiles)
        if sum(map(len, self._profiles)) > 2 * len(self._profiles[0]):
            self._profiles = [self.profiles()]

    def files(self, name: str) -> list[Path]:
        return [self._folder / f"{name}-{number}" for number in range(self._count)]

    def frames(self, name: str) -> Iterator[pl.DataFrame]:
        """The posts or the interactions, compacted."""
        for file in self.files(name):
            yield PostBatch(_load(file)).compacted(self.names).posts  # columns are compacted by their names

    def profiles(self) -> pl.DataFrame:
        """Where a format does not date its profiles, the one with the most posts is taken for the latest."""
        order = dict.fromkeys(["seen", "statuses", *PROFILES.names()[2:]])
        return pl.concat(self._profiles).sort(list(order)).unique("user", keep="last")


def _load(file: Path) -> pl.DataFrame:
    return pl.read_ipc(file.read_bytes())


def _find(keys: Keys, wanted: pl.Series) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """Places among sorted keys, and whether each is there."""
    values = wanted.to_numpy()
    places = np.searchsorted(keys, values).clip(0, max(len(keys) - 1, 0))
    return places, keys[places] == values if len(keys) else np.zeros(len(values), np.bool_)


def _sorted_keys(columns: Iterable[pl.Series]) -> Keys:
    return distinct(np.concatenate([column.drop_nulls().to_numpy() for column in columns]))


def _cutoffs(shelf: _Shelf, limit: int) -> pl.DataFrame:
    """For each user with `limit` entries that are sure to count, the time of the oldest. Nothing earlier matters."""
    removals = pl.concat(shelf.removals)
    removed, gone = _sorted_keys([removals["id"]]), removals["account"].drop_nulls().implode()
    is_true_date = pl.col.time <= machine_time() + DAY

    def candidates() -> Iterator[pl.DataFrame]:
        for frame in shelf.frames("posts"):
            yield frame.filter(is_true_date, pl.col.edited.is_null()).select("id", "time", user="author")
        for frame in shelf.frames("interactions"):
            sure = frame.filter(is_true_date, pl.col.kind == "repost", ~pl.col.source.is_in(gone))
            yield sure.select("id", "time", user="target").drop_nulls()

    def latest(frames: list[pl.DataFrame]) -> pl.DataFrame:
        rows = pl.concat(frames).sort("time").unique("id", keep="first", maintain_order=True)
        return rows.filter(pl.int_range(pl.len(), 0, -1).over("user") <= limit)

    held: list[pl.DataFrame] = []
    for frame in candidates():
        held.append(frame.filter(~_find(removed, frame["id"])[1]))
        if sum(map(len, held)) > 2 * len(held[0]):
            held = [latest(held)]
    oldest = latest(held).group_by("user").agg(pl.len(), cutoff=pl.col.time.min())
    return oldest.filter(pl.col.len == limit).drop("len")


def _recent(shelf: _Shelf, limit: int, chosen: pl.Series | None) -> Iterator[PostBatch]:
    """All that can be among someone's latest, and the posts to which it refers."""
    cutoffs = _cutoffs(shelf, limit)
    listed = None if chosen is None else chosen.cast(pl.Categorical(shelf.names)).implode()

    def is_recent(frame: pl.DataFrame, user: str) -> pl.Series:
        rows = frame.select("time", user=user).join(cutoffs, on="user", how="left", maintain_order="left")
        recent = pl.col.time.fill_null(_EARLIEST) >= pl.col.cutoff.fill_null(_EARLIEST)
        return rows.select(recent if listed is None else recent & pl.col.user.is_in(listed)).to_series()

    interactions = pl.concat(frame.filter(is_recent(frame, "target")) for frame in shelf.frames("interactions"))
    recent = (frame["id"].filter(is_recent(frame, "author")) for frame in shelf.frames("posts"))
    named = _sorted_keys([interactions["post"], interactions["id"], *recent])  # an edit needs its first version too
    yield PostBatch(pl.DataFrame(), interactions, pl.concat(shelf.removals))
    for frame in shelf.frames("posts"):
        posts = frame.filter(_find(named, frame["id"])[1])
        yield PostBatch(
            posts.with_columns(text=_STAND_INS.gather(posts["length"])).drop("length"),
            interactions.clear(),
            shelf.removals[0].clear(),
        )


def _entries(archive: PostBatch, limit: int, chosen: pl.Series | None) -> pl.DataFrame:
    """With the `source` whom each reposts, quotes or answers."""
    content = "key", "urls", "hashtags", "has_hashtags", "own_hate"
    own_hate = pl.col(SENDERS_HATE) if SENDERS_HATE in archive.posts else pl.lit(None, pl.Float64)
    posts = archive.posts.with_columns(own_hate=own_hate)
    acts = archive.interactions.select("id", "kind", "source", "post", "time", user="target")
    is_own = (pl.col.kind != "repost") & pl.col.id.is_in(posts["id"].implode()).fill_null(False)
    # Of a quote that is also a reply, the quote counts: it comes first among the kinds.
    links = acts.filter(is_own).sort("kind", "post").unique("id", keep="first").select("id", "kind", "source")
    own = posts.select("id", "time", *content, user="author").join(links, on="id", how="left")
    originals = posts.select(*content, post="id")
    others = acts.filter(~is_own).with_columns(post=pl.when(pl.col.kind == "repost").then("post"))
    entries = pl.concat([own, others.join(originals, on="post", how="left").drop("post")], how="diagonal")
    if chosen is not None:
        entries = entries.filter(pl.col.user.cast(pl.String).is_in(chosen.implode()))
    entries = entries.sort("time", "id", descending=True, nulls_last=True, maintain_order=True)
    kind = pl.col.kind.cast(pl.String).fill_null("post").cast(pl.Enum(["post", "reply", "quote", "repost"]))
    return entries.filter(pl.int_range(pl.len()).over("user") < limit).with_columns(kind).drop("id")


def _passes_on(kinds: pl.Series) -> pl.Series:
    """Where nobody reposts, as on a forum, replies take their place."""
    return kinds.is_in(["repost", "quote"] if (kinds == "repost").any() else ["quote", "reply"])


def _numbered(entries: pl.DataFrame, chosen: pl.Series | None) -> tuple[pl.Series, pl.DataFrame]:
    """Everyone who posts or is reposted, in order of their ids, and the entries with places for ids."""
    present = pl.concat([entries["user"], entries["source"].filter(_passes_on(entries["kind"]))]).unique().drop_nulls()
    if chosen is not None:
        present = present.filter(present.cast(pl.String).is_in(chosen.implode()))
    present = present.gather(present.cast(pl.String).arg_sort())
    places = {name: places_in(present, entries[name]) for name in ("user", "source")}
    return present.cast(pl.String), entries.with_columns(**places).sort("user", maintain_order=True)
