"""The state folder: the lock that keeps a second service out, and who may read its files."""

import os
import sqlite3
import stat
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sparseshield.errors import InputError
from sparseshield.outputs import check_folder

DEFAULT_STATE = "sparseshield-state"
_LOCK = "lock"


class StateInUseError(InputError):
    pass


@contextmanager
def holding(folder: str | os.PathLike[str]) -> Iterator[None]:
    """Make the folder, for its owner alone, and keep other processes out until the block or the process ends."""
    check_folder(folder)
    Path(folder).mkdir(0o700, parents=True, exist_ok=True)
    try:  # SQLite locks a file in the same way on every system
        lock = sqlite3.connect(Path(folder, _LOCK), timeout=0, check_same_thread=False)
        lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
            raise InputError(f"cannot use this state folder: {error}", file=folder) from error
        raise StateInUseError("another sparseshield process is using this state folder", file=folder) from error
    with closing(lock):
        yield


def keep_private(path: Path) -> None:
    """Take away others' access to a file. One that was restored from a backup has whatever permissions it was given."""
    if not path.exists():
        return
    mode = path.stat().st_mode
    if mode & (stat.S_IRWXG | stat.S_IRWXO):
        try:
            path.chmod(mode & stat.S_IRWXU)
        except OSError as error:
            cause = f"others can read this file, and that cannot be changed: {error.strerror}"
            raise InputError(cause, file=path) from error
