"""Interactions in time order, laid over the edges that they make."""

from dataclasses import dataclass
from datetime import date, datetime
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sparseshield.errors import InputError
from sparseshield.graph.network import Mask, Offsets, distinct, frozen, group_by_tail
from sparseshield.graph.stand_ins import with_stand_in_posts
from sparseshield.graph.user_ids import Users, number_ids, number_keys
from sparseshield.posts import PostBatch
from sparseshield.tables import Table, to_times

Times = NDArray[np.int64]
Moment = datetime | date | str | float

END_OF_TIME = 1 << 62  # where undated events go, so that no dated decision can learn from them
NEVER = END_OF_TIME + 1


@dataclass(frozen=True)
class Scope:
    """Which events count: those from `since` up to but not including `until`, in a language."""

    since: Moment | None = None
    until: Moment | None = None
    language: str | None = None

    def of(self, archive: PostBatch) -> PostBatch:
        return PostBatch(self.select(archive.posts), self.select(archive.interactions))

    def select(self, events: pl.DataFrame) -> pl.DataFrame:
        tests = []
        if self.since is not None:
            tests.append(pl.col("time") >= to_microseconds(self.since))
        if self.until is not None:
            tests.append(pl.col("time") < to_microseconds(self.until))
        if self.language is not None:
            code = pl.col("language").cast(pl.String).str.to_lowercase().str.extract("^([a-z]+)")
            tests.append(code == self.language.lower().split("-")[0])
        for column in {name for test in tests for name in test.meta.root_names()}:
            if column not in events.columns:
                raise InputError(f"cannot filter by {column}, because the input does not give it")
        return events.filter(tests) if tests else events


def to_microseconds(moment: Moment) -> int:
    """Any spelling that a table may use. A time without a zone is in UTC.

    >>> to_microseconds("1970-01-02")
    86400000000
    """
    table = Table("", pl.DataFrame({"time": [str(moment)]}), pl.Series([0]))
    try:
        return to_times(table, "time", required=True)[0]
    except InputError:
        raise InputError(f"{str(moment)!r} is not a clear time; write it as 2026-03-31 or 2026-03-31T18:00Z") from None


def to_text(time: int | None) -> str | None:
    if time is None or time >= END_OF_TIME:
        return None
    return f"{np.datetime_as_string(np.datetime64(time, 'us'), 'ms' if time % 1_000_000 else 's')}Z"


class Events(NamedTuple):
    """Interactions between two users, in time order. -1 stands for none."""

    times: Times
    edges: Users  # from the author to the user who acted
    posts: Users  # the post acted on
    vias: Users  # the earlier event, a repost, through which the archive says that the post came
    via_edges: Users  # from that reposter to the user who acted
    passes_on: Mask  # only the first time that this user passes this post on
    are_reposts: Mask


class Postings(NamedTuple):
    """When each post by one of the users became known, in that order."""

    times: Times
    steps: Users  # the event before which it stands
    authors: Users
    posts: Users


@dataclass(frozen=True)
class History:
    """Users are numbered, and each row's edges placed, by first appearance: later events change nothing earlier."""

    users: pl.Series
    offsets: Offsets
    tails: Users
    heads: Users
    frame: pl.DataFrame  # a row for each of the events
    events: Events
    removed: Times  # when each event was undone, or NEVER; empty if the archive leaves undone events out
    postings: Postings
    post_count: int

    @classmethod
    def of(cls, archive: PostBatch, *, via_edges: bool = True) -> "History":
        """With `via_edges`, meeting a post through someone's repost also makes an edge from that reposter."""
        frame = archive.interactions
        standing = frame["source"] != frame["target"]
        if "removed" in frame:
            standing &= frame["time"].is_not_null() | frame["removed"].is_null()
        frame = _undated_last(with_stand_in_posts(frame if standing.all() else frame.filter(standing)))
        posts = archive.posts.select("id", "author", time=pl.max_horizontal("time", "seen")).drop_nulls("author")
        users, sources, targets, authors = _number_users(frame, posts)

        times, are_reposts = frame["time"].to_numpy(), (frame["kind"] == "repost").to_numpy()
        subjects, postings, post_count = _number_posts(frame, posts, sources, authors)
        vias = _find_vias(frame, are_reposts, targets, subjects)
        relayed = np.flatnonzero(vias >= 0) if via_edges else np.empty(0, np.int64)
        offsets, tails, heads, edges, relay_edges = _number_edges(len(users), sources, targets, relayed, vias)

        passing = np.flatnonzero(frame["passes_on"].to_numpy())
        passes_on = np.zeros(len(times), np.bool_)
        passes_on[passing[number_keys(_pairs(subjects[passing], targets[passing]))[1]]] = True
        columns: list[Any] = [times, edges, subjects, vias, relay_edges, passes_on, are_reposts]
        removed = frame["removed"].fill_null(NEVER).to_numpy() if "removed" in frame else np.empty(0, np.int64)
        return cls(users, offsets, tails, heads, frame, Events(*map(frozen, columns)), removed, postings, post_count)

    @property
    def last_date(self) -> int:
        dated = np.searchsorted(self.events.times, END_OF_TIME)
        return int(self.events.times[dated - 1]) if dated else 0

    def standing_edges(self) -> Users:
        """The edges of every event that was never undone, in ascending order."""
        kept = self.removed == NEVER if len(self.removed) else slice(None)
        edges = np.concatenate([self.events.edges[kept], self.events.via_edges[kept]])
        return distinct(edges[edges >= 0])


def _undated_last(frame: pl.DataFrame) -> pl.DataFrame:
    """A merged batch is in time order, with its undated rows first."""
    undated = frame["time"].null_count()
    return pl.concat([frame[undated:], frame[:undated].with_columns(time=pl.lit(END_OF_TIME, pl.Int64))])


def _pairs(first: Users, second: Users) -> NDArray[np.uint64]:
    return np.column_stack([first, second]).view(np.uint64).ravel()


def _number_users(frame: pl.DataFrame, posts: pl.DataFrame) -> tuple[pl.Series, Users, Users, Users]:
    """The users' ids; each event's source and target; each post's author, or -1 if they are in no event."""
    ids, numbers = number_ids(pl.concat([frame["source"], frame["target"], posts["author"]]))
    ends, authors = numbers[: 2 * len(frame)].reshape(2, -1).T.ravel(), numbers[2 * len(frame) :]
    renumbered, first_rows = number_keys(ends.astype(np.uint64))
    places = np.full(len(ids), -1, np.int32)
    places[ends[first_rows]] = np.arange(len(first_rows))
    return ids.gather(ends[first_rows]).cast(pl.String), renumbered[::2], renumbered[1::2], places[authors]


def _find_vias(frame: pl.DataFrame, are_reposts: Mask, targets: Users, subjects: Users) -> Users:
    """A `via` counts only if it names an earlier repost of the same post by someone else."""
    vias = np.full(len(frame), -1, np.int32)
    if frame["via"].count():
        reposts, children = np.flatnonzero(are_reposts), np.flatnonzero(frame["via"].is_not_null().to_numpy())
        ids = pl.concat([frame["id"].filter(are_reposts), frame["via"].drop_nulls()])
        numbers, first_rows = number_keys(ids.hash().to_numpy())
        places = first_rows[numbers[len(reposts) :]]
        children, parents = children[places < len(reposts)], reposts[places[places < len(reposts)]]
        sound = (parents < children) & (targets[parents] != targets[children])
        sound &= (subjects[parents] == subjects[children]) & (subjects[children] >= 0)
        vias[children[sound]] = parents[sound]
    return vias


def _number_edges(
    user_count: int, sources: Users, targets: Users, relayed: Offsets, vias: Users
) -> tuple[Offsets, Users, Users, Users, Users]:
    """The rows' offsets, tails and heads; each event's edge from the author, and from the reposter."""
    pairs = np.insert(_pairs(sources, targets), relayed, _pairs(targets[vias[relayed]], targets[relayed]))
    numbers, first_rows = number_keys(pairs)
    tails, heads = pairs[first_rows].view(np.int32).reshape(-1, 2).T
    offsets, order = group_by_tail(user_count, tails)
    slots = np.empty(len(order), np.int32)
    slots[order] = np.arange(len(order))
    inserted, via_edges = relayed + np.arange(len(relayed)), np.full(len(sources), -1, np.int32)
    via_edges[relayed] = slots[numbers[inserted]]
    return offsets, tails[order], heads[order], slots[np.delete(numbers, inserted)], via_edges


def _number_posts(
    frame: pl.DataFrame, posts: pl.DataFrame, sources: Users, authors: Users
) -> tuple[Users, Postings, int]:
    """A post that the archive lacks, or does not date, becomes known with the first event that names it."""
    times, naming = frame["time"].to_numpy(), np.flatnonzero(frame["post"].is_not_null().to_numpy())
    numbers, first_rows = number_keys(pl.concat([frame["post"].drop_nulls(), posts["id"]]).hash().to_numpy())
    subjects, own = np.full(len(frame), -1, np.int32), numbers[len(naming) :]
    subjects[naming] = numbers[: len(naming)]

    firsts = naming[first_rows[first_rows < len(naming)]]
    count, named = len(first_rows), slice(len(firsts))
    known, steps, owners = np.full(count, END_OF_TIME), np.full(count, len(frame), np.int32), np.empty(count, np.int32)
    owners[own] = authors
    known[named], steps[named], owners[named] = times[firsts], firsts, sources[firsts]
    dated, dates = own[posts["time"].is_not_null().to_numpy()], posts["time"].drop_nulls().to_numpy()
    known[dated] = np.minimum(known[dated], dates)
    steps[dated] = np.searchsorted(times, known[dated])
    order = np.flatnonzero(owners >= 0).astype(np.int32)
    order = order[np.lexsort([known[order], steps[order]])]
    return subjects, Postings(*map(frozen, (known[order], steps[order], owners[order], order))), count
