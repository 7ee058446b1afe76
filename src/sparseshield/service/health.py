"""What is wrong with the service at present."""

import logging
import math
import sqlite3
import time
from typing import NamedTuple

from polars.exceptions import PanicException

from sparseshield.errors import InputError
from sparseshield.service.backoff import LONGEST_PAUSE_SECONDS

# The parts of the service that more than one module reports on.
STORAGE = "storage"
DETECTOR = "detector"

FAILURES = (Exception, PanicException)  # a panic is no `Exception`, and would end its thread unnoticed
_STORAGE_PROBLEM_SECONDS = 2 * LONGEST_PAUSE_SECONDS  # so that it shows from one retry to the next
_log = logging.getLogger(__name__)


class _Problem(NamedTuple):
    cause: str
    until: float


class Health:
    """The current problem of each part of the service.

    Anyone may read `/health`, so a cause never holds a post, a user, an address or a path.
    """

    def __init__(self) -> None:
        self._problems: dict[str, _Problem] = {}

    @property
    def problems(self) -> dict[str, str]:
        now = time.monotonic()
        return {part: problem.cause for part, problem in self._problems.copy().items() if problem.until > now}

    def report(self, part: str, cause: str, seconds: float = math.inf, *, log: bool = True) -> None:
        """Show a problem for so many seconds, or until it is resolved. A new cause is logged."""
        if log and self.problems.get(part) != cause:
            _log.warning("%s: %s", part, cause)
        self._problems[part] = _Problem(cause, time.monotonic() + seconds)

    def report_error(self, part: str, error: BaseException, seconds: float = math.inf) -> None:
        """Show the type of an error, and log the rest. A failure of SQLite is the storage's, whichever part met it."""
        if isinstance(error, sqlite3.OperationalError):
            self.report(STORAGE, f"cannot write the ledger: {error}", _STORAGE_PROBLEM_SECONDS)
            return
        if part not in self.problems:
            _log.error("%s: %s", part, error, exc_info=None if isinstance(error, InputError) else error)
        self.report(part, f"failed with {type(error).__name__}; the log has the details", seconds)

    def resolve(self, part: str) -> None:
        self._problems.pop(part, None)
