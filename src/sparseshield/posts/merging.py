"""Joining batches into one account of what happened, whatever order they came in."""

from collections.abc import Callable, Iterable

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sparseshield.errors import InputError
from sparseshield.growing import MISSING, Records
from sparseshield.posts.batch import ALIAS, KINDS, PLACE, PRIVATE, PostBatch, joined
from sparseshield.posts.events import record, rules
from sparseshield.posts.events.dates import tied_places, without_false_dates
from sparseshield.posts.events.keys import quick_keys
from sparseshield.posts.events.registry import Numbers, Registry
from sparseshield.posts.events.timeline import Timeline
from sparseshield.posts.log import PLAIN_EVENTS, TABLE_OF_POSTS, ReadLog
from sparseshield.posts.own_scores import with_shared_scores
from sparseshield.tables import shown
from sparseshield.times import FOREVER, NO_DATE

_EVENTS_AT_ONCE = 1 << 16
_UNRESOLVED = ("reposts of", "quotes of", "replies to", "likes of", "mentions in")
_WORKING_COLUMNS = (PLACE, ALIAS, "digest", "length")


def merge(batches: Iterable[PostBatch], *, log: ReadLog | None = None, keep_removed: bool = False) -> PostBatch:
    """One batch, sorted by time (undated rows first), in which each post and interaction stands once.

    The latest edit of a post wins, and brings along any columns that the caller added. An interaction that names
    only a post gets that post's author, or is dropped and counted. Whatever was deleted is left out; with
    `keep_removed` it stays, without text, and both frames get a `removed` time that is null for all other rows.
    Other people's reposts of a deleted post stay, since they did happen.
    """
    log = log or ReadLog()
    settled = Settled(Timeline(without_false_dates(with_shared_scores(joined(batches)), log)), log, Registry())
    removals = settled.timeline.batch.removals.drop(PLACE, strict=False).remove(pl.col.kind.eq_missing(PRIVATE))
    posts = _posts(settled, keep_removed)
    return PostBatch(posts, _interactions(settled, keep_removed), removals.unique().sort("time", "id", "account"))


class Settled:
    """How a whole archive ends. It fills in the `log`, and lets a graph `follow` its changes.

    Arrays have an entry for each event of the timeline, and positions are places in it.
    """

    def __init__(
        self, timeline: Timeline, log: ReadLog, registry: Registry, follow: Callable[[Records], None] | None = None
    ) -> None:
        self.timeline = timeline
        self.registry = registry
        events = timeline.events
        self.outcomes = np.empty(len(events), np.uint8)
        self.numbers = np.empty(len(events), np.int64)  # in the registry's log
        undone_by = np.full(len(events), MISSING, np.int32)  # by number
        self._versions: list[Records] = []
        erasures: dict[int, int] = {}
        for start in range(0, len(events), _EVENTS_AT_ONCE):
            part = slice(start, start + _EVENTS_AT_ONCE)
            results, changes = registry.take(events[part].copy())
            self.outcomes[part] = results["outcome"]
            self.numbers[part] = results["number"]
            if follow:
                follow(changes)
            changes = changes[changes["what"] >= rules.UNDONE]
            changes["row"] += start
            undone = changes[changes["what"] == rules.UNDONE]
            undone_by[undone["subject"]] = undone["row"]
            self._versions.append(changes[np.isin(changes["what"], (rules.NEW_VERSION, rules.POST_DELETED))])
            erasures |= changes[changes["what"] == rules.USER_ERASED][["user", "row"]].tolist()

        # The log has no row for an event that changed nothing.
        self.positions = np.flatnonzero(self.numbers != MISSING)
        undone_by = undone_by[: len(registry)]
        erased_by = np.full(len(registry.book.users) + 1, MISSING, np.int32)
        erased_by[list(erasures)] = list(erasures.values())
        erased_by[MISSING] = MISSING
        sources = registry.log["source"]
        self.undone_by: Records = np.where(undone_by == MISSING, erased_by[sources], undone_by)
        is_used = (registry.log["kind"] < record.POST) & (self.outcomes[self.positions] == rules.USED)
        self.is_known = is_used & (sources != MISSING)  # by number, like the next
        self.stands = self.is_known & (self.undone_by == MISSING)
        self.winners, self.deleted_by = self._last_versions()
        self._fill_log(log, is_used)

    @property
    def standing_posts(self) -> Numbers:
        """The positions of the versions that win, for posts that are public and not deleted."""
        is_shown = self.timeline.events["flags"][self.winners] & record.UNSHOWN == 0
        return self.winners[is_shown & (self.deleted_by == MISSING)]

    def late_copies(self, *, of_posts: bool) -> Numbers:
        """The positions of what came only after its deletion, once each."""
        events = self.timeline.events
        late = np.flatnonzero(self.outcomes == rules.DELETED)
        late = late[(events["kind"][late] == record.POST) == of_posts]
        known = self.winners if of_posts else self.positions[self.is_known]
        late = late[~np.isin(events["id"][late], events["id"][known])] if len(late) else late
        identities = events["id"][late] + events["kind"][late] + events["source"][late]
        return np.sort(late[np.unique(identities, return_index=True)[1]])

    def _last_versions(self) -> tuple[Numbers, Numbers]:
        """For each post, the position of its last version, and that of its deletion or MISSING."""
        changes = np.concatenate([np.zeros(0, rules.CHANGE), *self._versions])
        winners = np.full(len(self.registry.book.posts), MISSING)
        last_changes = winners.copy()
        versions = changes[changes["what"] == rules.NEW_VERSION]
        np.maximum.at(winners, versions["post"], versions["row"])
        np.maximum.at(last_changes, changes["post"], changes["row"])
        posts = np.flatnonzero(winners != MISSING)
        posts = posts[np.argsort(winners[posts])]
        return winners[posts], np.where(last_changes[posts] > winners[posts], last_changes[posts], MISSING)

    def _fill_log(self, log: ReadLog, is_used: NDArray[np.bool_]) -> None:
        kinds, outcomes = self.timeline.events["kind"], self.outcomes
        unknown = self.registry.log["kind"][is_used & ~self.is_known]
        for kind, count in enumerate(np.bincount(unknown, minlength=len(KINDS)).tolist()):
            log.unresolved[f"{_UNRESOLVED[kind]} a post whose author is unknown"] += count
        is_repeat = np.isin(outcomes, (rules.REPEAT, rules.OUTDATED)) & (kinds <= record.POST)
        edit_count = np.count_nonzero((kinds == record.POST) & (outcomes == rules.USED)) - len(self.winners)
        log.repeated_count += int(np.count_nonzero(is_repeat) + edit_count)
        deleted_post_count = np.count_nonzero(self.deleted_by != MISSING) + len(self.late_copies(of_posts=True))
        undone_count = np.count_nonzero(self.is_known & ~self.stands) + len(self.late_copies(of_posts=False))
        log.deleted["posts"] += int(deleted_post_count)
        log.deleted["interactions"] += int(undone_count)
        log.deleted["accounts"] += int(self.registry.state["erased"])
        ids = self.timeline.events["id"]
        idle = np.setdiff1d(ids[outcomes == rules.NOTHING_TO_DELETE], ids[outcomes == rules.DELETED])
        log.unresolved["deletes of something that is not in the archive"] += len(idle)
        log.refuse("deletions that do not say which of two kinds they mean", np.sum(outcomes == rules.AMBIGUOUS))
        self._note_shared_ids(np.flatnonzero((outcomes == rules.NOT_AUTHOR) & (kinds >= record.POST)), log)

    def _note_shared_ids(self, refused: Numbers, log: ReadLog) -> None:
        """On a platform this is rare damage. Tables that each count from 1 would lose most of their posts to it."""
        events, timeline = self.timeline.events, self.timeline
        formats = [file.format for file in log.files]
        posts = [position for position in refused[:1] if timeline.is_post(position)]
        if not posts or not (
            any(name.startswith(TABLE_OF_POSTS) for name in formats) or formats.count(PLAIN_EVENTS) > 1
        ):
            log.refuse("ids that posts by several authors share", len(np.unique(events["id"][refused])))
            return
        first = np.flatnonzero((events["id"] == events["id"][posts[0]]) & (events["kind"] == record.POST))[0]
        post = timeline.id(first)  # a hash, in a compact batch
        raise InputError(
            f"posts by {shown(timeline.user(first))} and {shown(timeline.user(posts[0]))} have the same id"
            f"{f' {shown(post)}' if isinstance(post, str) else ''}; "
            "give each post an id of its own, across all files, or name the right column with --column id=NAME",
            file=log.files[0].name if len(log.files) == 1 else None,
        )


def _posts(settled: Settled, keep_removed: bool) -> pl.DataFrame:
    timeline, every = settled.timeline, settled.timeline.batch.posts
    positions, deleted_by = _with_late(settled.winners, settled.deleted_by, settled.late_copies(of_posts=True))
    is_kept = (timeline.rows[positions] < every.height) & (keep_removed | (deleted_by == MISSING))
    positions, deleted_by = positions[is_kept], deleted_by[is_kept]
    posts = every[timeline.rows[positions]].drop(_WORKING_COLUMNS, strict=False)
    if every.height > posts.height:  # an edit keeps the date of the first version, and a new creation is an edit
        firsts = every.group_by("id").agg(pl.col.time.min(), first_seen=pl.col.seen.min())
        posts = posts.update(firsts, on="id").join(firsts.drop("time"), on="id", how="left", maintain_order="left")
        again = pl.when(pl.col.seen > pl.col.first_seen).then("seen")
        posts = posts.with_columns(edited=pl.coalesce("edited", again), seen="first_seen").drop("first_seen")
    posts = posts.with_columns(text=pl.col.text.replace("", None))
    if keep_removed:
        posts = _with_removed(posts, settled, deleted_by)
        posts = posts.with_columns(text=pl.when(pl.col.removed.is_null()).then("text"))
    return _in_time_order(posts, ["id"])


def _interactions(settled: Settled, keep_removed: bool) -> pl.DataFrame:
    """Each takes what it leaves out from the post that it names."""
    timeline, posts = settled.timeline, settled.timeline.batch.posts
    numbers = np.flatnonzero(settled.is_known if keep_removed else settled.stands)
    positions, undone_by = settled.positions[numbers], settled.undone_by[numbers]
    if keep_removed:
        positions, undone_by = _with_late(positions, undone_by, settled.late_copies(of_posts=False))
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
    """What came after its deletion was removed as it came."""
    return np.concatenate([positions, late]), np.concatenate([removed_by, late])


def _with_removed(frame: pl.DataFrame, settled: Settled, removed_by: Numbers) -> pl.DataFrame:
    """`removed` is never before the row's own time, which also stands in for an undated removal."""
    dates = np.where(removed_by == MISSING, FOREVER, settled.timeline.events["time"][removed_by])
    removed = pl.Series(np.where(dates == NO_DATE, 0, dates)).replace(FOREVER, None)
    return frame.with_columns(removed=pl.when(removed < pl.col.time).then("time").otherwise(removed))


def _in_time_order(frame: pl.DataFrame, tie_breakers: list[str]) -> pl.DataFrame:
    """Only rows that tie pay for a comparison of their ids."""
    times = frame["time"].fill_null(NO_DATE).to_numpy()
    order = np.argsort(times, kind="stable")
    ties = tied_places(times[order])
    if len(ties):
        keys = frame.select("time", *tie_breakers)[order[ties]]
        order[ties] = order[ties][keys.select(pl.arg_sort_by(keys.columns)).to_series().to_numpy()]
    return frame[order]
