"""Joining batches into one account of what happened, whatever order they came in."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from sparseshield.growing import MISSING, Records
from sparseshield.posts.archive import Archive
from sparseshield.posts.batch import ALIAS, PLACE, PRIVATE, PostBatch, joined
from sparseshield.posts.events import rules
from sparseshield.posts.events.arrivals import tied_places
from sparseshield.posts.events.dates import without_false_dates
from sparseshield.posts.events.keys import quick_keys
from sparseshield.posts.events.registry import Numbers, Registry, Taken
from sparseshield.posts.events.timeline import Timeline
from sparseshield.posts.log import ReadLog
from sparseshield.posts.own_scores import with_shared_scores
from sparseshield.posts.settled import Settled
from sparseshield.times import FOREVER, NO_DATE

_WORKING_COLUMNS = (PLACE, ALIAS, "digest", "length")


def merge(batches: Iterable[PostBatch], *, log: ReadLog | None = None, keep_removed: bool = False) -> PostBatch:
    """Join batches into one, in which each post and each interaction appears once.

    The latest edit of a post wins, and brings along any columns that the caller added. An interaction that names
    only a post gets that post's author, or is dropped and counted. Other people's reposts of a deleted post stay,
    since they did happen. All rows are held in memory, and sorted.

    Args:
        batches: Batches from `read_batches` or a `Decoder`, in any order.
        log: Counts what was repeated, deleted or could not be resolved.
        keep_removed: Keep what was deleted, without its text. Posts and interactions then get a `removed` time,
            which is null for all other rows.

    Returns:
        A batch whose frames are sorted by time, with undated rows first.

    Examples:
        >>> from sparseshield.posts import Decoder
        >>> decoder = Decoder()
        >>> decoder.feed(b'{"id_str":"1","user":{"id_str":"10"},"text":"hello"}')
        >>> batch = decoder.take()
        >>> merge([batch, batch]).posts["text"].to_list()
        ['hello']
    """
    log = log or ReadLog()
    archive = without_false_dates(with_shared_scores(Archive(joined(batches))), log)
    settled = _Located(Timeline(archive.held), log)
    removals = settled.timeline.batch.removals.drop(PLACE, strict=False).remove(pl.col.kind.eq_missing(PRIVATE))
    posts = _posts(settled, keep_removed)
    return PostBatch(posts, _interactions(settled, keep_removed), removals.unique().sort("time", "id", "account"))


class _Located(Settled):
    """A `Settled` that also knows where each logged event lies in its one timeline, and which event undid it."""

    def __init__(self, timeline: Timeline, log: ReadLog) -> None:
        self.timeline = timeline
        self.numbers = np.empty(len(timeline.events), np.int64)  # in the registry's log, by position
        self._undone_by = np.full(len(timeline.events), MISSING)  # by number
        self._erasures: dict[int, int] = {}  # the position of each, by user
        super().__init__([timeline], log, Registry())
        self.positions = np.flatnonzero(self.numbers != MISSING)  # the log lacks the events that changed nothing

        erased_by = np.full(len(self.registry.book.users) + 1, MISSING)
        erased_by[list(self._erasures)] = list(self._erasures.values())
        erased_by[MISSING] = MISSING  # the spare last entry serves the events that have no source
        undone_by = self._undone_by[: len(self.registry)]
        self.undone_by = np.where(undone_by == MISSING, erased_by[self.registry.log["source"]], undone_by)

    def _note(self, start: int, events: Records, taken: Taken) -> None:
        super()._note(start, events, taken)
        results, changes = taken
        self.numbers[start : start + len(events)] = results["number"]
        undone = changes[changes["what"] == rules.UNDONE]
        self._undone_by[undone["subject"]] = start + undone["row"].astype(np.int64)
        for user, row in changes[changes["what"] == rules.USER_ERASED][["user", "row"]].tolist():
            self._erasures[user] = start + row


def _posts(settled: _Located, keep_removed: bool) -> pl.DataFrame:
    """Return the row of each post's last version."""
    timeline = settled.timeline
    every = timeline.batch.posts
    positions, deleted_by = _with_late(settled.winners, settled.deleted_by, settled.late_posts)
    is_public = timeline.rows[positions] < every.height  # a private version comes from a row of the removals
    is_kept = is_public & (keep_removed | (deleted_by == MISSING))
    positions = positions[is_kept]
    deleted_by = deleted_by[is_kept]
    posts = every[timeline.rows[positions]].drop(_WORKING_COLUMNS, strict=False)
    if every.height > posts.height:
        posts = _with_first_dates(posts, every)
    posts = posts.with_columns(text=pl.col.text.replace("", None))
    if keep_removed:
        posts = _with_removed(posts, settled, deleted_by)
        posts = posts.with_columns(text=pl.when(pl.col.removed.is_null()).then("text"))
    return _in_time_order(posts, ["id"])


def _with_first_dates(posts: pl.DataFrame, versions: pl.DataFrame) -> pl.DataFrame:
    """Give an edited post the dates of its first version. A post that was created a second time counts as edited."""
    firsts = versions.group_by("id").agg(pl.col.time.min(), first_seen=pl.col.seen.min())
    posts = posts.update(firsts, on="id").join(firsts.drop("time"), on="id", how="left", maintain_order="left")
    seen_again = pl.when(pl.col.seen > pl.col.first_seen).then("seen")
    return posts.with_columns(edited=pl.coalesce("edited", seen_again), seen="first_seen").drop("first_seen")


def _interactions(settled: _Located, keep_removed: bool) -> pl.DataFrame:
    """Return the row of each interaction, with a missing source or language taken from the post that it names."""
    timeline = settled.timeline
    posts = timeline.batch.posts
    numbers = np.flatnonzero(settled.is_known if keep_removed else settled.stands)
    positions = settled.positions[numbers]
    undone_by = settled.undone_by[numbers]
    if keep_removed:
        positions, undone_by = _with_late(positions, undone_by, settled.late_interactions)
    rows = timeline.batch.interactions[timeline.rows[positions] - posts.height].drop(PLACE, strict=False)

    own_rows = np.full(len(settled.registry.book.posts) + 1, MISSING)  # of each post's last version
    winners = settled.winners[timeline.rows[settled.winners] < posts.height]
    own_rows[settled.registry.log["post"][settled.numbers[winners]]] = timeline.rows[winners]
    named_rows = pl.Series(own_rows[settled.registry.post_numbers(quick_keys(rows["post"]))]).replace(MISSING, None)
    if ALIAS in posts:
        rows = rows.with_columns(post=pl.coalesce(posts["id"].gather(named_rows), "post"))
    named = posts.select(pl.col("author", "language").gather(named_rows))
    author = named["author"]
    rows = rows.with_columns(
        source=pl.when(kind="reply").then(pl.coalesce(author, "source")).otherwise(pl.coalesce("source", author)),
        language=pl.when(pl.col.kind.is_in(["repost", "like"]), pl.col.language.is_null())
        .then(named["language"])
        .otherwise("language"),
    )
    if keep_removed:
        rows = _with_removed(rows, settled, undone_by).drop_nulls("source")
    return _in_time_order(rows, ["id", "kind", "source", "target", "post", "via"])


def _with_late(positions: Numbers, removed_by: Numbers, late: Numbers) -> tuple[Numbers, Numbers]:
    """Add the events that came after their own deletion. Each counts as removed by itself, as it came."""
    return np.concatenate([positions, late]), np.concatenate([removed_by, late])


def _with_removed(frame: pl.DataFrame, settled: _Located, removed_by: Numbers) -> pl.DataFrame:
    """Add the column `removed`. It is never before the row's own time, which also stands in for an undated removal."""
    dates = np.where(removed_by == MISSING, FOREVER, settled.timeline.events["time"][removed_by])
    removed = pl.Series(np.where(dates == NO_DATE, 0, dates)).replace(FOREVER, None)
    return frame.with_columns(removed=pl.when(removed < pl.col.time).then("time").otherwise(removed))


def _in_time_order(frame: pl.DataFrame, tie_breakers: list[str]) -> pl.DataFrame:
    """Sort by time. Only the rows that tie pay for a comparison of their ids."""
    times = frame["time"].fill_null(NO_DATE).to_numpy()
    order = np.argsort(times, kind="stable")
    ties = tied_places(times[order])
    if len(ties):
        keys = frame.select("time", *tie_breakers)[order[ties]]
        order[ties] = order[ties][keys.select(pl.arg_sort_by(keys.columns)).to_series().to_numpy()]
    return frame[order]
