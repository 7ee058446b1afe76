"""Erasing one user from a state folder, whether or not a service is running on it."""

import math
import sqlite3
import time
from collections.abc import Callable
from contextlib import suppress

from sparseshield.engine.policy import Policy
from sparseshield.engine.setting import Setting
from sparseshield.errors import InputError
from sparseshield.ledger import erasure
from sparseshield.ledger.database import Database
from sparseshield.ledger.erasure import Erasure
from sparseshield.ledger.folder import StateInUseError, holding
from sparseshield.service.chores import erase_offline
from sparseshield.service.driver import Driver
from sparseshield.times import machine_time

_POLL_SECONDS = 0.1


def erase(database: Database, user: str, patience: float) -> Erasure:
    """Returns only once the events are swept and checked, old copies in the file are zeroed and its log is empty."""
    if not user.strip():
        raise InputError("name the user to erase, by the id that events give them")
    try:
        held, asked_at = erasure.held_of(database.reader, user), machine_time()
        with database.writing() as db:
            erasure.request(db, user)
        _insist(lambda: _is_done(database, user), patience, "the running service has not swept its events")
        if left := erasure.event_count(database.reader, user, asked_at):
            raise _unfinished(f"{left} stored events still name the user")
        with database.writing() as db:
            erasure.hurry_slack(db)
        obstacle = "old copies are still in the file, as when another program is reading the ledger"
        _insist(lambda: _is_cleared(database), patience, obstacle)
    except (sqlite3.OperationalError, OSError) as error:
        raise _unfinished(f"cannot write the ledger: {error}") from error
    return held


def _is_done(database: Database, user: str) -> bool:
    """Does it here if no service holds the folder, which also covers one that stops while it is waited for."""
    if erasure.is_under_way(database.reader, user):
        with suppress(StateInUseError), holding(database.path.parent):
            policy = Policy(probability=0, window_days=math.inf)
            erase_offline(database, Driver(database, policy, machine_time, Setting()), machine_time())
    return not erasure.is_under_way(database.reader, user)


def _is_cleared(database: Database) -> bool:
    with suppress(StateInUseError), holding(database.path.parent):
        erasure.clear_slack(database, machine_time())
    return not erasure.is_slack_hurried(database.reader)


def _insist(step: Callable[[], bool], patience: float, obstacle: str) -> None:
    deadline = time.monotonic() + patience
    while not step():
        if time.monotonic() > deadline:
            raise _unfinished(f"after {patience:g} seconds, {obstacle}")
        time.sleep(_POLL_SECONDS)


def _unfinished(cause: str) -> InputError:
    return InputError(f"the erasure is not complete: {cause}; run it again")
