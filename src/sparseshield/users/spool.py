"""An archive's batches in a temporary folder, and the part of them that can be among anyone's latest posts.

Ids are hashes here. Texts lie in files of their own, each under its hash, which a post has as its `key`.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sparseshield.graph.network import Mask
from sparseshield.posts import PostBatch
from sparseshield.posts.batch import PLACE
from sparseshield.posts.details import PROFILES, Details
from sparseshield.sorting import distinct
from sparseshield.times import DAY, machine_time
from sparseshield.users.accumulator import Accumulator

Keys = NDArray[np.uint64]

_EARLIEST = np.iinfo(np.int64).min
# Among copies of a post, `merge` prefers the longest text, so a placeholder of that length stands in for the text.
_PLACEHOLDERS = pl.Series(["x" * length for length in range(1024)])


class Spool:
    """Keeps posts, interactions and texts on disk. Only removals and each user's latest profile stay in memory."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._batch_count = 0
        self._user_names = pl.Categories.random()
        self._removals: list[pl.DataFrame] = []
        self._profiles = Accumulator(PROFILES.to_frame(), _latest_profiles)

    def add(self, batch: PostBatch) -> None:
        details = batch.details or Details()
        text = pl.col.text
        links = details.links.group_by("id", "seen").max()
        posts = batch.posts.join(links, on=["id", "seen"], how="left").with_columns(
            key=pl.when(text.str.contains(r"\S")).then(text.hash()),
            length=text.str.len_bytes().clip(0, len(_PLACEHOLDERS) - 1),
            has_hashtags=~pl.col.id.str.contains("^t[13]_"),  # Reddit has none
        )
        frames = {
            "texts": posts.select("key", "text").drop_nulls().unique("key", maintain_order=True),
            "posts": posts.drop("text"),
            "interactions": batch.interactions.filter(~pl.col.kind.is_in(["like", "mention"])),
        }
        for name, frame in frames.items():
            frame.drop(PLACE, strict=False).write_ipc(self._folder / f"{name}-{self._batch_count}", compression="lz4")
        self._batch_count += 1
        removals = batch.removals.drop(PLACE, strict=False)
        self._removals.append(PostBatch(removals=removals).compacted(self._user_names).removals)
        self._profiles.add(details.profiles)

    def profiles(self) -> pl.DataFrame:
        return self._profiles.result()

    def texts(self) -> Iterator[pl.DataFrame]:
        """Yield each batch's `key` and `text`."""
        return self._stored("texts")

    def recent(self, limit: int, chosen: pl.Series | None) -> Iterator[PostBatch]:
        """Yield all that can be among the `limit` latest of a chosen user, and the posts to which it refers."""
        cutoffs = self._cutoffs(limit)
        listed = None if chosen is None else chosen.cast(pl.Categorical(self._user_names)).implode()

        def is_recent(frame: pl.DataFrame, user_column: str) -> pl.Series:
            rows = frame.select("time", user=user_column).join(cutoffs, on="user", how="left", maintain_order="left")
            recent = pl.col.time.fill_null(_EARLIEST) >= pl.col.cutoff.fill_null(_EARLIEST)
            return rows.select(recent if listed is None else recent & pl.col.user.is_in(listed)).to_series()

        interactions = pl.concat(frame.filter(is_recent(frame, "target")) for frame in self._compacted("interactions"))
        recent_ids = (frame["id"].filter(is_recent(frame, "author")) for frame in self._compacted("posts"))
        # Posts are chosen by id and not by date, since an edit needs its first version too.
        wanted = sorted_keys([interactions["post"], interactions["id"], *recent_ids])
        removals = pl.concat(self._removals)
        yield PostBatch(pl.DataFrame(), interactions, removals)
        for frame in self._compacted("posts"):
            _, is_wanted = find_keys(wanted, frame["id"])
            posts = frame.filter(is_wanted)
            posts = posts.with_columns(text=_PLACEHOLDERS.gather(posts["length"])).drop("length")
            yield PostBatch(posts, interactions.clear(), removals.clear())

    def _cutoffs(self, limit: int) -> pl.DataFrame:
        """For each user with `limit` entries that are sure to count, return the time of the oldest of those."""

        def latest(entries: pl.DataFrame) -> pl.DataFrame:
            entries = entries.sort("time").unique("id", keep="first", maintain_order=True)
            return entries.filter(pl.int_range(pl.len(), 0, -1).over("user") <= limit)

        frames = self._certain_entries()
        entries = Accumulator(next(frames), latest)
        for frame in frames:
            entries.add(frame)
        oldest = entries.result().group_by("user").agg(pl.len(), cutoff=pl.col.time.min())
        return oldest.filter(pl.col.len == limit).drop("len")

    def _certain_entries(self) -> Iterator[pl.DataFrame]:
        """Yield the `id`, `time` and `user` of the posts and reposts that no edit, removal or false date can undo."""
        removals = pl.concat(self._removals)
        removed_ids = sorted_keys([removals["id"]])
        removed_users = removals["account"].drop_nulls().implode()
        has_true_date = pl.col.time <= machine_time() + DAY

        def without_removed(entries: pl.DataFrame) -> pl.DataFrame:
            _, is_removed = find_keys(removed_ids, entries["id"])
            return entries.filter(~is_removed)

        for frame in self._compacted("posts"):
            posts = frame.filter(has_true_date, pl.col.edited.is_null())
            yield without_removed(posts.select("id", "time", user="author"))
        for frame in self._compacted("interactions"):
            reposts = frame.filter(has_true_date, pl.col.kind == "repost", ~pl.col.source.is_in(removed_users))
            yield without_removed(reposts.select("id", "time", user="target").drop_nulls())

    def _stored(self, name: str) -> Iterator[pl.DataFrame]:
        for number in range(self._batch_count):
            yield pl.read_ipc((self._folder / f"{name}-{number}").read_bytes())

    def _compacted(self, name: str) -> Iterator[pl.DataFrame]:
        """Yield the posts or the interactions. Columns are compacted by their names, so either can go in as posts."""
        for frame in self._stored(name):
            yield PostBatch(frame).compacted(self._user_names).posts


def sorted_keys(columns: Iterable[pl.Series]) -> Keys:
    return distinct(np.concatenate([column.drop_nulls().to_numpy() for column in columns]))


def find_keys(keys: Keys, wanted: pl.Series) -> tuple[NDArray[np.int64], Mask]:
    """Return the index of each wanted key among the sorted `keys`, and whether it is there."""
    if not len(keys):
        return np.zeros(len(wanted), np.int64), np.zeros(len(wanted), np.bool_)
    values = wanted.to_numpy()
    indices = np.searchsorted(keys, values).clip(0, len(keys) - 1)
    return indices, keys[indices] == values


def _latest_profiles(profiles: pl.DataFrame) -> pl.DataFrame:
    """Where a format does not date its profiles, the one with the most posts is taken for the latest."""
    order = dict.fromkeys(["seen", "statuses", *PROFILES.names()[2:]])
    return profiles.sort(list(order)).unique("user", keep="last")
