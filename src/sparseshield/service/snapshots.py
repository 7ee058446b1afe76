"""Making the community from the stored events, and keeping a snapshot so that most of them need no replay.

A snapshot is made by a replay of its own, and never from the community in use. So events do not wait for it, and it
knows nothing that an earlier sweep has taken out of the ledger.
"""

import shutil
import time
from collections.abc import Callable
from contextlib import AbstractContextManager

from sparseshield.engine.community import Community
from sparseshield.engine.policy import Policy
from sparseshield.execution.versions import code_checksum, versions
from sparseshield.ledger import chunks, snapshot
from sparseshield.ledger.chunks import Chunk
from sparseshield.ledger.database import Database
from sparseshield.ledger.snapshot import SnapshotScope
from sparseshield.posts.events.keys import Keys
from sparseshield.posts.events.registry import Registry
from sparseshield.scratch import IN_MEMORY, Pages

_MIN_NEW_EVENTS = 1_000_000  # fewer are replayed in seconds
_NEW_SHARE = 0.05  # of the stored events, that must have come since the last snapshot
_ROOM_FOR_EVENTS = 1.2  # times those that are stored
_BYTES_AN_EVENT = 200  # of a snapshot, unless one has proved larger
_BYTES_A_SECOND = 500_000  # paces the writing, which would otherwise wear out a disk
_ROOM_TO_MAKE = 2  # times its size, with the working files
_MIN_FREE_BYTES = 1e9  # that it leaves to the ledger


class Snapshots:
    """Restores and renews one ledger's snapshot, which is valid only for the same software and graph settings."""

    def __init__(
        self, database: Database, policy: Policy, keys: Keys, chunk_lock: AbstractContextManager[object]
    ) -> None:
        self._database = database
        self._policy = policy
        self._keys = keys
        self._chunk_lock = chunk_lock
        software = code_checksum(), versions()  # read now, since an upgrade may be installed while the service runs
        self._terms = repr(
            [software, str(policy.probability), policy.window, policy.replies_pass_on, policy.uses_forecast]
        )
        self._measured_bytes_an_event = 0.0
        self._next_write_at = 0.0

    def community(self, pages: Pages = IN_MEMORY) -> Community:
        """Make the community as it is after all the stored events. The caller holds the `chunk_lock`.

        Its posts stay in memory: a mapped file of them would be written out again and again while the service runs.
        """
        db = self._database.reader
        listing = chunks.listing(db)
        community, scope = self._restored(listing, pages, IN_MEMORY)
        with community.graph.loading():
            for group in chunks.groups(_after(scope, listing)):
                _take(community, chunks.read(db, group))
        return community

    def keep(self, max_bytes: float, is_stopping: Callable[[], bool]) -> None:
        """Make a snapshot if one is due. Drop it if the disk is short, or it and the ledger pass `max_bytes`.

        One that is outdated goes as soon as another may be written, also if none can be.
        """
        database = self._database
        may_write = time.monotonic() >= self._next_write_at
        with self._chunk_lock:
            listing = chunks.listing(database.reader)
            event_count = sum(chunk.row_count for chunk in listing)
            scope = self._scope_to_build_on()
            new_count = sum(chunk.row_count for chunk in _after(scope, listing))
            is_due = may_write and new_count >= max(_MIN_NEW_EVENTS, _NEW_SHARE * event_count)
            expected_size = max(_BYTES_AN_EVENT, self._measured_bytes_an_event) * event_count
            size = max(expected_size, snapshot.size(database))
            free_bytes = shutil.disk_usage(database.path.parent).free
            if is_due:
                free_bytes -= int(_ROOM_TO_MAKE * size)
            has_room = free_bytes >= _MIN_FREE_BYTES and database.used_bytes + size <= max_bytes
            is_left_over = may_write and not is_due and not scope
            if is_left_over or not has_room:
                snapshot.drop(database)
                return
        try:
            is_made = is_due and self.make(is_stopping)
        except Exception:
            if not scope:
                snapshot.delete_file(database)
            raise
        if is_made:
            written = snapshot.size(database)
            self._measured_bytes_an_event = written / event_count
            self._next_write_at = time.monotonic() + written / _BYTES_A_SECOND

    def make(self, is_stopping: Callable[[], bool] = lambda: False) -> bool:
        """Write a new snapshot, unless a sweep comes between, and say whether. One thread at a time may call it."""
        database = self._database
        db = database.reader
        pages = Pages(on_disk=True, folder=database.path.parent)  # since the community in use needs the memory
        with self._chunk_lock:
            listing = chunks.listing(db)
            if not listing:
                return False
            if self._scope_to_build_on():
                community, earlier = self._restored(listing, pages, pages)
            else:
                community, earlier = self._empty(listing, pages, pages), None
            scope = SnapshotScope(self._terms, (earlier or listing[0]).first_arrived, listing[-1].number)
            with database.writing() as writer:
                snapshot.hold(writer, scope.last_chunk)

        def is_wanted() -> bool:
            return not is_stopping() and snapshot.is_being_made(db)

        with community.graph.loading():
            for group in chunks.groups(_after(earlier, listing)):
                with self._chunk_lock:
                    if not is_wanted():
                        return False
                    content = chunks.read(db, group)
                _take(community, content)
        with self._chunk_lock:
            return is_wanted() and snapshot.write(database, scope, community.arrays(), pages, is_stopping)

    def _scope_to_build_on(self) -> SnapshotScope | None:
        """Return the snapshot's scope, unless it is lost or outdated."""
        scope = snapshot.scope_of(self._database.reader)
        return scope if scope and not scope.is_outdated and snapshot.size(self._database) else None

    def _restored(
        self, listing: list[Chunk], pages: Pages, post_pages: Pages
    ) -> tuple[Community, SnapshotScope | None]:
        """Return the snapshot's community and what it covers, or an empty community if no snapshot fits."""
        community = Community(self._policy, self._keys, Registry(pages, post_pages=post_pages))
        scope = snapshot.scope_of(self._database.reader)
        fits = scope and listing and listing[0].number <= scope.last_chunk and scope.terms == self._terms
        arrays = snapshot.read(self._database, community.arrays(), community.zeros, pages) if fits else None
        if not arrays:
            snapshot.drop(self._database)
            return self._empty(listing, pages, post_pages), None
        community.adopt(arrays)
        community.forget(listing[0].first_arrived)  # what has been evicted, or has grown too old, since
        return community, scope

    def _empty(self, listing: list[Chunk], pages: Pages, post_pages: Pages) -> Community:
        """Return a community with room for the stored events and some more, which spares it growing."""
        room = int(_ROOM_FOR_EVENTS * sum(chunk.row_count for chunk in listing))
        return Community(self._policy, self._keys, Registry(pages, room, post_pages=post_pages))


def _after(scope: SnapshotScope | None, listing: list[Chunk]) -> list[Chunk]:
    """Return the chunks that a snapshot does not cover."""
    return [chunk for chunk in listing if not scope or chunk.number > scope.last_chunk]


def _take(community: Community, content: chunks.Content) -> None:
    for _ in community.take(content.events, content.name_of):
        community.registry.pages.release()
