"""Copying a ledger while it is in use, and putting a copy back."""

import os
import secrets
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from sparseshield.errors import InputError
from sparseshield.ledger.database import APPLICATION_ID, FILE, Database, NoLedgerError
from sparseshield.ledger.folder import holding
from sparseshield.ledger.sql import fact, set_fact
from sparseshield.times import machine_time


def back_up(state: str | os.PathLike[str], out: str | os.PathLike[str]) -> int:
    """Copy the ledger as of one moment, in the format that it has, and return the copy's size in bytes."""
    ledger = Path(state, FILE)
    target = Path(out).resolve()
    if not ledger.is_file():
        raise NoLedgerError(state)
    if Path(state).resolve() in target.parents:
        raise InputError("write backups outside the state folder, since erasure does not reach them", file=out)
    if target.exists() and not target.is_file():
        raise InputError("name a file to write", file=out)
    target.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".backup-", dir=target.parent) as folder:
        draft = Path(folder, FILE)
        draft.touch(0o600)
        try:
            with closing(_read_only(ledger)) as db:
                db.execute("VACUUM INTO ?", (str(draft),))  # which leaves erased data's old copies behind
        except sqlite3.DatabaseError as error:
            raise InputError(f"cannot copy the ledger: {error}", file=out) from error
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        draft.replace(target)
    return target.stat().st_size


def restore(backup: str | os.PathLike[str], state: str | os.PathLike[str]) -> None:
    """Put a backup into a folder without a ledger. An older format is converted, and the backup stays as it is."""
    _check(Path(backup))
    with holding(state), TemporaryDirectory(prefix=".restore-", dir=state) as folder:
        if any(Path(state).glob(f"{FILE}*")):
            raise InputError(f"there is a ledger here already; move the files {FILE}* away first", file=state)
        shutil.copyfile(backup, Path(folder, FILE))
        with closing(Database(folder)) as database, database.writing() as db:
            # What happened after the backup is lost, but others have seen its statements' ids and its revisions.
            set_fact(db, "name", secrets.token_hex(8))
            set_fact(db, "revision", max(fact(db, "revision", 0), machine_time()))
        Path(folder, FILE).replace(Path(state, FILE))


def _read_only(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)


def _check(backup: Path) -> None:
    try:
        with closing(_read_only(backup)) as db:
            (application,) = db.execute("PRAGMA application_id").fetchone()
            (finding,) = db.execute("PRAGMA quick_check").fetchone()
    except sqlite3.DatabaseError as error:
        raise InputError(f"this is no backup of a ledger, or it is damaged: {error}", file=backup) from error
    if application != APPLICATION_ID or finding != "ok":
        raise InputError("this is no backup of a ledger, or it is damaged", file=backup)
