"""Collecting warnings where work is done, so that they can be shown to the user elsewhere or later."""

import logging
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

_logger = logging.getLogger("sparseshield")


class _Collector(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.thread = threading.get_ident()
        self.messages: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        if record.thread == self.thread:
            self.messages.append(record.getMessage())
            record.levelno = -1  # below every later handler's level, so that none shows it


@contextmanager
def held_warnings() -> Iterator[list[str]]:
    """Collect this thread's warnings instead of showing them."""
    collector = _Collector()
    _logger.addHandler(collector)
    try:
        yield collector.messages
    finally:
        _logger.removeHandler(collector)


def repeat_warnings(messages: Iterable[str]) -> None:
    for message in messages:
        _logger.warning("%s", message)
