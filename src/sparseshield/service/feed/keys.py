"""Viewers' keys, remembered so that few requests wait for a look-up. Only the event loop's thread comes here."""

import asyncio
import math
import time
from collections import OrderedDict
from typing import NamedTuple

from sparseshield.service.feed.documents import WEB, Documents
from sparseshield.service.feed.tokens import Failure, Key, UnverifiedError, read_key
from sparseshield.service.health import Health

MOST_KEYS = 100_000
MOST_LOOKUPS = 32  # at once, of each kind of DID, so that slow did:web hosts cannot hold up the directory's viewers
KEY_SECONDS, RETRY_SECONDS = 3600, 30
_STALE_SECONDS = 86_400  # for which a key still serves while its document cannot be reached
_DIRECTORY = "DID directory"


class _Entry(NamedTuple):
    found: Key | Failure
    found_at: float
    fresh_until: float
    doubted_at: float


class Keys:
    def __init__(self, documents: Documents, health: Health) -> None:
        self._documents, self._health = documents, health
        self._entries: OrderedDict[str, _Entry] = OrderedDict()
        self._lookups: dict[bool, dict[str, asyncio.Task[_Entry]]] = {True: {}, False: {}}

    async def of(self, did: str, *, doubted_since: float | None = None) -> Key:
        """After a signature fails, `doubted_since` is when its request came: an older key may have been rotated."""
        now, entry = time.monotonic(), self._entries.get(did)
        lookups = self._lookups[did.startswith(WEB)]
        is_doubted = bool(
            entry and doubted_since and entry.found_at < doubted_since and now - entry.doubted_at >= RETRY_SECONDS
        )
        if entry and now < entry.fresh_until and not is_doubted:
            self._entries.move_to_end(did)
        elif did in lookups or len(lookups) < MOST_LOOKUPS:
            if did not in lookups:
                lookups[did] = asyncio.create_task(self._look_up(did, now if is_doubted else -math.inf))
                lookups[did].add_done_callback(lambda _: lookups.pop(did))
            entry = await asyncio.shield(lookups[did])
        elif not (entry := self._usable(did)):
            raise UnverifiedError(Failure.BUSY)
        if isinstance(entry.found, Failure):
            raise UnverifiedError(entry.found)
        return entry.found

    async def _look_up(self, did: str, doubted_at: float) -> _Entry:
        found: Key | Failure
        try:
            found = read_key(await self._documents.fetch(did), did)
        except UnverifiedError as error:
            found = error.failure
        now = time.monotonic()
        entry = _Entry(found, now, now + (KEY_SECONDS if isinstance(found, Key) else RETRY_SECONDS), doubted_at)
        if found is Failure.UNREACHABLE and (earlier := self._usable(did)):
            entry = entry._replace(found=earlier.found, found_at=earlier.found_at)
        if not did.startswith(WEB):
            self._report(found)
        self._entries[did] = entry
        self._entries.move_to_end(did)
        if len(self._entries) > MOST_KEYS:
            self._entries.popitem(last=False)
        return entry

    def _usable(self, did: str) -> _Entry | None:
        entry = self._entries.get(did)
        is_usable = entry and isinstance(entry.found, Key) and time.monotonic() - entry.found_at < _STALE_SECONDS
        return entry if is_usable else None

    def _report(self, found: Key | Failure) -> None:
        if found is Failure.UNREACHABLE:
            self._health.report(_DIRECTORY, "it does not answer, so new viewers get no shields", 10 * RETRY_SECONDS)
        else:
            self._health.resolve(_DIRECTORY)
