"""The final state of an archive: which posts and interactions remain after all events, and a tally of the rest."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from sparseshield.errors import InputError
from sparseshield.growing import MISSING, Records, moved
from sparseshield.posts.batch import KINDS
from sparseshield.posts.events import record, rules
from sparseshield.posts.events.keys import KeySet
from sparseshield.posts.events.registry import Numbers, Registry, Taken
from sparseshield.posts.events.timeline import Timeline
from sparseshield.posts.log import PLAIN_EVENTS, SHARED_IDS, TABLE_OF_POSTS, ReadLog
from sparseshield.scratch import IN_MEMORY
from sparseshield.tables import shown

_EVENTS_AT_ONCE = 1 << 16
_UNRESOLVED = ("reposts of", "quotes of", "replies to", "likes of", "mentions in")  # in the order of `KINDS`
# Of a post: the positions of its last version and its last change, counted from 1 so that 0 is none, and its flags.
_LAST = np.dtype([("version", "i8"), ("change", "i8"), ("flags", "u2")])
_UNUSED = np.dtype([("position", "i8"), ("id", "u8"), ("source", "u8"), ("kind", "u1"), ("outcome", "u1")])
_NOTED_OUTCOMES = (rules.DELETED, rules.NOT_AUTHOR, rules.AMBIGUOUS, rules.NOTHING_TO_DELETE)


class Settled:
    """Applies the rules to a whole history, fills in the `log`, and lets a graph `follow` the changes.

    A position is an event's place in the history. `is_known` and `stands` have an entry for each event of the
    registry's log. `winners`, `deleted_by`, `post_keys` and `post_flags` have one for each post that has a version.
    """

    def __init__(
        self,
        history: Iterable[Timeline],
        log: ReadLog,
        registry: Registry,
        follow: Callable[[Records], None] | None = None,
    ) -> None:
        self.registry = registry
        self._last = np.zeros(0, _LAST)
        self._unused = [np.zeros(0, _UNUSED)]
        self._repeat_count = 0
        self._version_count = 0
        position = 0
        for timeline in history:
            for start in range(0, len(timeline.events), _EVENTS_AT_ONCE):
                events = timeline.events[start : start + _EVENTS_AT_ONCE]
                taken = registry.take(IN_MEMORY.copy(events, len(events)))
                if follow:
                    follow(taken.changes)
                self._note(position, events, taken)
                position += len(events)
                registry.pages.release()

        registry.close()
        unused = np.concatenate(self._unused)
        self._settle_posts()
        self._settle_interactions(log)
        self._settle_late_copies(unused[unused["outcome"] == rules.DELETED])
        self._fill_log(log, unused)
        refused = unused[(unused["outcome"] == rules.NOT_AUTHOR) & (unused["kind"] >= record.POST)]
        _note_shared_ids(refused, history, log)

    @cached_property
    def is_present_post(self) -> NDArray[np.bool_]:
        """For each post, whether it is public and not deleted."""
        return (self.post_flags & record.UNSHOWN == 0) & (self.deleted_by == MISSING)

    def count_present_posts(self, flag: int) -> int:
        """Count the remaining posts whose last version has this flag of `record`."""
        return int(np.count_nonzero(self.post_flags[self.is_present_post] & flag))

    def ties(self) -> Iterator[Numbers]:
        """Yield the numbers of the remaining interactions that join two users, some at a time."""
        for stretch, entries in self._stretches():
            yield stretch.start + np.flatnonzero(self.stands[stretch] & (entries["source"] != entries["user"]))

    def _note(self, start: int, events: Records, taken: Taken) -> None:
        """Note what became of these events, which lie from position `start` on."""
        self._note_unused(start, events, taken.results["outcome"])
        self._note_versions(start, events, taken.changes)

    def _note_unused(self, start: int, events: Records, outcomes: NDArray[np.uint8]) -> None:
        is_repeat = (outcomes == rules.REPEAT) | (outcomes == rules.OUTDATED)
        self._repeat_count += int(np.count_nonzero(is_repeat & (events["kind"] <= record.POST)))
        rows = np.flatnonzero(np.isin(outcomes, _NOTED_OUTCOMES))
        unused = np.zeros(len(rows), _UNUSED)
        unused["position"] = start + rows
        unused["outcome"] = outcomes[rows]
        for field in "id", "source", "kind":
            unused[field] = events[field][rows]
        self._unused.append(unused)

    def _note_versions(self, start: int, events: Records, changes: Records) -> None:
        self._last = moved(self._last, len(self.registry.book.posts))
        last = self._last
        what = changes["what"]
        changes = changes.compress((what == rules.NEW_VERSION) | (what == rules.POST_DELETED))
        positions = start + 1 + changes["row"].astype(np.int64)
        is_version = changes["what"] == rules.NEW_VERSION
        edited = changes["post"][is_version]
        self._version_count += len(edited)
        np.maximum.at(last["change"], changes["post"], positions)
        np.maximum.at(last["version"], edited, positions[is_version])
        last["flags"][edited] = events["flags"][last["version"][edited] - 1 - start]

    def _settle_posts(self) -> None:
        posts = np.flatnonzero(self._last["version"])
        posts = posts[np.argsort(self._last["version"][posts])]
        last = self._last[posts]
        self.winners: Numbers = last["version"] - 1  # the position of each post's last version, in order
        self.deleted_by: Numbers = np.where(last["change"] > last["version"], last["change"] - 1, MISSING)
        records = self.registry.book.posts
        keys = np.empty(len(records), np.uint64)
        for stretch in self.registry.post_pages.stretches(records):
            keys[stretch] = records["key"][stretch]
        self.post_keys = keys[posts]
        self.post_flags = last["flags"].copy()
        self._last = np.zeros(0, _LAST)

    def _settle_interactions(self, log: ReadLog) -> None:
        is_erased = self.registry.book.users["is_erased"].copy()
        self.is_known = np.zeros(len(self.registry), np.bool_)  # an interaction whose source is known
        self.stands = self.is_known.copy()
        self.has_ties = False  # between two users, whether or not they stand
        unknown_counts = np.zeros(len(KINDS), np.int64)
        for stretch, entries in self._stretches():
            sources = entries["source"]
            is_used = (entries["kind"] < record.POST) & (entries["user"] != MISSING)
            is_known = is_used & (sources != MISSING)
            self.is_known[stretch] = is_known
            self.has_ties |= bool((is_known & (sources != entries["user"])).any())
            self.stands[stretch] = is_known & (entries["marks"] & rules.STANDS != 0) & ~is_erased[sources]
            unknown_counts += np.bincount(entries["kind"][is_used & ~is_known], minlength=len(KINDS))
        for kind, count in zip(_UNRESOLVED, unknown_counts.tolist(), strict=True):
            log.unresolved[f"{kind} a post whose author is unknown"] += count

    def _settle_late_copies(self, late: Records) -> None:
        """Find the positions of what came only after its deletion, once each."""
        posts = late[late["kind"] == record.POST]
        interactions = late[late["kind"] != record.POST]
        self.late_posts = _once_each(posts, [self.post_keys])
        known_ids = (entries["id"][self.is_known[stretch]] for stretch, entries in self._stretches())
        self.late_interactions = _once_each(interactions, known_ids)

    def _stretches(self) -> Iterator[tuple[slice, Records]]:
        entries = self.registry.log
        return ((stretch, entries[stretch]) for stretch in self.registry.pages.stretches(entries))

    def _fill_log(self, log: ReadLog, unused: Records) -> None:
        edit_count = self._version_count - len(self.winners)
        log.repeated_count += self._repeat_count + edit_count
        log.deleted["posts"] += int(np.count_nonzero(self.deleted_by != MISSING)) + len(self.late_posts)
        log.deleted["interactions"] += int(np.count_nonzero(self.is_known & ~self.stands)) + len(self.late_interactions)
        log.deleted["accounts"] += int(self.registry.state["erased"])
        ids = unused["id"]
        outcomes = unused["outcome"]
        idle = np.setdiff1d(ids[outcomes == rules.NOTHING_TO_DELETE], ids[outcomes == rules.DELETED])
        log.unresolved["deletes of something that is not in the archive"] += len(idle)
        log.refuse("deletions that do not say which of two kinds they mean", np.sum(outcomes == rules.AMBIGUOUS))


def _once_each(late: Records, known_ids: Iterable[NDArray[np.uint64]]) -> Numbers:
    """Return the position of the first copy of each event, leaving out those with a known id."""
    if len(late):
        late_ids = KeySet([late["id"]])
        known = KeySet(ids[late_ids.has(ids)] for ids in known_ids)
        late = late[~known.has(late["id"])]
    identities = late["id"] + late["kind"] + late["source"]
    return np.sort(late["position"][np.unique(identities, return_index=True)[1]])


def _note_shared_ids(refused: Records, history: Iterable[Timeline], log: ReadLog) -> None:
    """Count the ids that several authors' posts share, or raise an error if the files may each count from 1.

    On a platform a shared id is rare damage, but such tables would lose most of their posts to it.
    """
    formats = [file.format for file in log.files]
    may_count_alike = any(name.startswith(TABLE_OF_POSTS) for name in formats) or formats.count(PLAIN_EVENTS) > 1
    if len(refused) and may_count_alike and (clash := _clash(refused[0], history)):
        raise InputError(
            f"{clash}; give each post an id of its own, across all files, "
            "or name the right column with --column id=NAME",
            file=log.files[0].name if len(log.files) == 1 else None,
        )
    log.refuse(SHARED_IDS, len(np.unique(refused["id"])))


def _clash(refused: Records, history: Iterable[Timeline]) -> str | None:
    """Name the two authors whose posts share the id. Return None if the refused event is no post."""
    first_author = None
    position = int(refused["position"])
    for timeline in history:
        events = timeline.events
        versions = np.flatnonzero((events["id"] == refused["id"]) & (events["kind"] == record.POST))
        if first_author is None and len(versions):
            first_author = timeline.user(versions[0])
        if position >= len(events):
            position -= len(events)
        elif first_author and timeline.is_post(position):
            post = timeline.id(position)  # a hash, in a compact batch
            named = f" {shown(post)}" if isinstance(post, str) else ""
            return f"posts by {shown(first_author)} and {shown(timeline.user(position))} have the same id{named}"
        else:
            break
    return None
