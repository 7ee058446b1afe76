"""Erasing one user from a state folder, whether or not a service is running on it."""

import math
import sqlite3
import time
from collections.abc import Callable
from contextlib import suppress

from sparseshield.engine.driver_options import DriverOptions
from sparseshield.engine.policy import Policy
from sparseshield.errors import InputError
from sparseshield.ledger import erasure, snapshot
from sparseshield.ledger.database import Database
from sparseshield.ledger.erasure import Erasure
from sparseshield.ledger.folder import StateInUseError, holding
from sparseshield.service.chores import erase_offline
from sparseshield.service.driver import Driver
from sparseshield.times import machine_time

_POLL_SECONDS = 0.1


def erase(database: Database, user: str, patience: float) -> Erasure:
    """Erase a user, and return what was held of them.

    It returns only once the events are swept and checked, old copies in the file are zeroed and its log is empty.
    """
    if not user.strip():
        raise InputError("name the user to erase, by the id that events give them")
    try:
        held = erasure.held_of(database.reader, user)
        asked_at = machine_time()
        with database.writing() as db:
            erasure.request(db, user)
        _wait_until(lambda: _try_sweeping(database, user), patience, "the running service has not swept its events")
        snapshot.delete_file(database)  # which the service would replace only when that is due
        if left := erasure.event_count(database.reader, user, asked_at):
            raise _unfinished(f"{left} stored events still name the user")
        with database.writing() as db:
            erasure.request_slack_clearing(db)
        obstacle = "old copies are still in the file, as when another program is reading the ledger"
        _wait_until(lambda: _try_clearing(database), patience, obstacle)
    except (sqlite3.OperationalError, OSError) as error:
        raise _unfinished(f"cannot write the ledger: {error}") from error
    return held


def _try_sweeping(database: Database, user: str) -> bool:
    """Return whether the user's events are swept. If no service holds the folder just now, sweep them here."""
    if erasure.is_under_way(database.reader, user):
        with suppress(StateInUseError), holding(database.path.parent):
            policy = Policy(probability=0, window_days=math.inf)
            erase_offline(database, Driver(database, policy, machine_time, DriverOptions()), machine_time())
    return not erasure.is_under_way(database.reader, user)


def _try_clearing(database: Database) -> bool:
    """Return whether old copies in the file are zeroed. If no service holds the folder just now, zero them here."""
    with suppress(StateInUseError), holding(database.path.parent):
        erasure.clear_slack(database, machine_time())
    return not erasure.is_slack_clearing_requested(database.reader)


def _wait_until(step: Callable[[], bool], patience: float, obstacle: str) -> None:
    deadline = time.monotonic() + patience
    while not step():
        if time.monotonic() > deadline:
            raise _unfinished(f"after {patience:g} seconds, {obstacle}")
        time.sleep(_POLL_SECONDS)


def _unfinished(cause: str) -> InputError:
    return InputError(f"the erasure is not complete: {cause}; run it again")
