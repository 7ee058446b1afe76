"""Viewers' keys, remembered so that few requests wait for a look-up. Only the event loop's thread comes here."""

import asyncio
import math
import time
from collections import OrderedDict
from typing import NamedTuple

from sparseshield.service.feed.documents import WEB, Documents
from sparseshield.service.feed.tokens import Failure, Key, UnverifiedError, read_key
from sparseshield.service.health import Health

MAX_KEYS = 100_000
MAX_LOOKUPS = 32  # at once, of each kind of DID, so that slow did:web hosts cannot hold up the directory's viewers
KEY_SECONDS = 3600  # for which a key is remembered
RETRY_SECONDS = 30  # for which a failure is, and between look-ups that bad signatures cause
_STALE_SECONDS = 86_400  # for which a key still serves while its document cannot be reached
_DIRECTORY = "DID directory"  # its part in the health


class _Entry(NamedTuple):
    found: Key | Failure
    found_at: float
    fresh_until: float
    refetched_at: float  # when a bad signature caused this look-up, if one did


class SigningKeys:
    """A cache of keys by DID, which drops the least recently used. Requests for one DID share one look-up."""

    def __init__(self, documents: Documents, health: Health) -> None:
        self._documents = documents
        self._health = health
        self._entries: OrderedDict[str, _Entry] = OrderedDict()
        self._web_lookups: dict[str, asyncio.Task[_Entry]] = {}
        self._directory_lookups: dict[str, asyncio.Task[_Entry]] = {}

    async def of(self, did: str, *, fetched_after: float = -math.inf) -> Key:
        """Return an account's key, or raise `UnverifiedError`.

        A key from before `fetched_after` is fetched again, but not so often that forged tokens could flood its host.
        """
        now = time.monotonic()
        entry = self._entries.get(did)
        lookups = self._web_lookups if did.startswith(WEB) else self._directory_lookups
        refetches = entry is not None and entry.found_at < fetched_after and now - entry.refetched_at >= RETRY_SECONDS
        if entry and now < entry.fresh_until and not refetches:
            self._entries.move_to_end(did)
        elif did in lookups or len(lookups) < MAX_LOOKUPS:
            if did not in lookups:
                lookups[did] = asyncio.create_task(self._look_up(did, now if refetches else -math.inf))
                lookups[did].add_done_callback(lambda _: lookups.pop(did))
            entry = await asyncio.shield(lookups[did])
        else:
            entry = self._usable(did)
            if not entry:
                raise UnverifiedError(Failure.BUSY)
        if isinstance(entry.found, Failure):
            raise UnverifiedError(entry.found)
        return entry.found

    async def _look_up(self, did: str, refetched_at: float) -> _Entry:
        found: Key | Failure
        try:
            found = read_key(await self._documents.fetch(did), did)
        except UnverifiedError as error:
            found = error.failure
        now = time.monotonic()
        lifetime = KEY_SECONDS if isinstance(found, Key) else RETRY_SECONDS
        entry = _Entry(found, now, now + lifetime, refetched_at)
        if found is Failure.UNREACHABLE and (earlier := self._usable(did)):
            entry = entry._replace(found=earlier.found, found_at=earlier.found_at)
        if not did.startswith(WEB):
            self._report(found)
        self._entries[did] = entry
        self._entries.move_to_end(did)
        if len(self._entries) > MAX_KEYS:
            self._entries.popitem(last=False)
        return entry

    def _usable(self, did: str) -> _Entry | None:
        """Return the entry with a key that may still serve while no fresh one can be had."""
        entry = self._entries.get(did)
        is_usable = entry and isinstance(entry.found, Key) and time.monotonic() - entry.found_at < _STALE_SECONDS
        return entry if is_usable else None

    def _report(self, found: Key | Failure) -> None:
        if found is Failure.UNREACHABLE:
            self._health.report(_DIRECTORY, "it does not answer, so new viewers get no shields", 10 * RETRY_SECONDS)
        else:
            self._health.resolve(_DIRECTORY)
