"""A cache beside the ledger: the arrays that a replay of its first chunks gives.

The file holds only their bytes. The ledger says what they are, with checksums, so no other file passes for it.
Callers hold the driver's `chunk_lock`.
"""

import math
import os
import zlib
from collections.abc import Callable
from io import BufferedReader
from itertools import accumulate
from pathlib import Path
from sqlite3 import Connection
from typing import Any, BinaryIO

import msgspec
import numpy as np
from numpy.typing import NDArray

from sparseshield.errors import InputError
from sparseshield.growing import Records
from sparseshield.ledger.database import Database
from sparseshield.ledger.folder import keep_private
from sparseshield.ledger.sql import fact, set_fact
from sparseshield.named_arrays import Arrays
from sparseshield.outputs import replacing
from sparseshield.parallel import parallel_map
from sparseshield.scratch import Pages

FILE = "snapshot"
# Names in `facts`.
_SCOPE = "snapshot"
_PARTS = "snapshot's parts"
_HELD = "chunks held for the snapshot"  # the number of the last
_IS_BEING_MADE = "snapshot is being made"
_READERS = 3  # threads; with more, the largest array would still take as long
_BYTES_AT_ONCE = 4 << 20


class SnapshotScope(msgspec.Struct, frozen=True):
    """What a snapshot was made from."""

    terms: str  # everything that the arrays depend on, other than the events
    first_arrived: int  # of any event that has gone into it
    last_chunk: int
    is_outdated: bool = False  # it holds events that a sweep has since taken out, and so must be made anew


class _Part(msgspec.Struct, frozen=True):
    dtype: str
    shape: list[int]
    size: int  # in bytes, without the zeros at its end
    checksum: int


class _StoppedError(Exception):
    pass


def scope_of(db: Connection) -> SnapshotScope | None:
    try:
        return msgspec.json.decode(fact(db, _SCOPE, ""), type=SnapshotScope)
    except msgspec.DecodeError:  # there is none, or another version wrote it
        return None


def last_held(db: Connection) -> int:
    """The chunks up to this one are in a snapshot, or going into one. Whoever changes them must first `outdate` it."""
    return fact(db, _HELD, 0)


def hold(db: Connection, last_chunk: int) -> None:
    """Begin a snapshot of the chunks up to this one."""
    set_fact(db, _HELD, last_chunk)
    set_fact(db, _IS_BEING_MADE, True)


def is_being_made(db: Connection) -> bool:
    """Whether the snapshot that was begun last is still wanted."""
    return bool(fact(db, _IS_BEING_MADE))


def outdate(database: Database) -> None:
    """Prepare for a sweep: end the hold of a snapshot that is being made, and mark the one that there is.

    That one still serves a restart, since the deletions that the sweep carries out are replayed after it.
    """
    scope = scope_of(database.reader)
    if not scope:
        drop(database)
        return
    _delete_drafts(database)
    with database.writing() as db:
        set_fact(db, _SCOPE, msgspec.json.encode(msgspec.structs.replace(scope, is_outdated=True)))
        set_fact(db, _HELD, scope.last_chunk)
        set_fact(db, _IS_BEING_MADE, False)


def delete_file(database: Database) -> None:
    """Any process may do this, and without the lock. The service then does as if there were no snapshot."""
    _path(database).unlink(missing_ok=True)


def drop(database: Database) -> None:
    """Delete the snapshot, and end the hold of one that is being made."""
    delete_file(database)
    _delete_drafts(database)
    if last_held(database.reader):
        with database.writing() as db:
            db.execute("DELETE FROM facts WHERE name IN (?, ?, ?, ?)", (_SCOPE, _PARTS, _HELD, _IS_BEING_MADE))


def size(database: Database) -> int:
    """Return the snapshot's size in bytes, or 0 if there is none."""
    try:
        return _path(database).stat().st_size
    except FileNotFoundError:
        return 0


def write(
    database: Database, scope: SnapshotScope, arrays: Arrays, pages: Pages, is_stopping: Callable[[], bool]
) -> bool:
    """Write the snapshot, and say whether it was.

    It is not if the service is stopping: once that lets go of its folder, a user may be erased there.
    """
    parts = {}
    try:
        with replacing(_path(database), private=True) as file:
            for name, array in arrays.items():
                content = _without_last_zeros(_bytes_of(np.ascontiguousarray(array)), pages)
                parts[name] = _Part(array.dtype.str, list(array.shape), len(content), _store(content, file, pages))
                if is_stopping():
                    raise _StoppedError
    except _StoppedError:
        return False
    with database.writing() as db:
        set_fact(db, _SCOPE, msgspec.json.encode(scope))
        set_fact(db, _PARTS, msgspec.json.encode(parts))
    return True


def read(
    database: Database, examples: Arrays, zeros: Callable[[int, np.dtype[Any]], Records], pages: Pages
) -> Arrays | None:
    """Return None if it is lost or damaged. An array of records gets the type of the example with its name."""
    parts = msgspec.json.decode(fact(database.reader, _PARTS), type=dict[str, _Part])
    starts = dict(zip(parts, accumulate((part.size for part in parts.values()), initial=0), strict=False))

    def read_part(name: str) -> bool:
        with _path(database).open("rb") as file:
            file.seek(starts[name])
            return _fill(_bytes_of(arrays[name])[: parts[name].size], file, pages) == parts[name].checksum

    arrays = {}
    try:
        keep_private(_path(database))
        for name, part in parts.items():
            array = zeros(math.prod(part.shape), examples[name].dtype if name in examples else np.dtype(part.dtype))
            arrays[name] = array if len(part.shape) == 1 else array.reshape(part.shape)
        largest_first = sorted(parts, key=lambda name: -parts[name].size)
        is_whole = all(parallel_map(read_part, largest_first, _READERS))
    except (OSError, InputError):
        return None
    return arrays if is_whole else None


def _delete_drafts(database: Database) -> None:
    """Delete what a crash has left."""
    for draft in database.path.parent.glob(f".{FILE}.*"):
        draft.unlink(missing_ok=True)


def _path(database: Database) -> Path:
    return database.path.with_name(FILE)


def _bytes_of(array: Records) -> NDArray[np.uint8]:
    return array.reshape(-1).view(np.uint8)


def _without_last_zeros(content: NDArray[np.uint8], pages: Pages) -> NDArray[np.uint8]:
    """Arrays have room to grow, which takes neither disk nor memory."""
    end = len(content)
    while end and not content[max(end - _BYTES_AT_ONCE, 0) : end].any():
        end = max(end - _BYTES_AT_ONCE, 0)
        pages.release()
    return content[:end]


def _store(content: NDArray[np.uint8], file: BinaryIO, pages: Pages) -> int:
    """Write the bytes, and return their checksum."""
    checksum = 0
    for stretch in pages.stretches(content):
        if stretch.start:  # or else a commit of the ledger might wait for gigabytes to reach the disk
            os.fsync(file.fileno())
        file.write(content[stretch].data)
        checksum = zlib.crc32(content[stretch].data, checksum)
    return checksum


def _fill(content: NDArray[np.uint8], file: BufferedReader, pages: Pages) -> int:
    """Read into the bytes, and return their checksum."""
    checksum = 0
    for stretch in pages.stretches(content):
        file.readinto(content[stretch].data)
        checksum = zlib.crc32(content[stretch].data, checksum)
    return checksum
