"""Warnings belong to the user, wherever and whenever the work was done."""

import logging
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

_logger = logging.getLogger("sparseshield")


class _Holder(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.thread, self.messages = threading.get_ident(), list[str]()

    def emit(self, record: logging.LogRecord) -> None:
        if record.thread == self.thread:
            self.messages.append(record.getMessage())
            record.levelno = -1  # below every later handler's level; other threads' records go on as ever


@contextmanager
def held_warnings() -> Iterator[list[str]]:
    """Collect this thread's warnings instead of showing them."""
    _logger.addHandler(holder := _Holder())
    try:
        yield holder.messages
    finally:
        _logger.removeHandler(holder)


def repeat_warnings(messages: Iterable[str]) -> None:
    for message in messages:
        _logger.warning("%s", message)
