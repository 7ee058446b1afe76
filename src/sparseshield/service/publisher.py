"""Publishing each new or changed decision to Kafka, at least once."""

import threading
import time
from typing import Any

import msgspec

from sparseshield.engine.case import Case, Status
from sparseshield.errors import InputError
from sparseshield.ledger.cases import Cases
from sparseshield.ledger.database import Database
from sparseshield.ledger.sql import fact, set_fact
from sparseshield.service.sources.kafka_clients import client_options, library
from sparseshield.service.sources.settings import Publish
from sparseshield.times import Clock

_CASES_AT_ONCE = 200
_TIMEOUT_SECONDS = 10
_FLUSH_SECONDS = 0.1  # between looks at whether the service is stopping
_LIMIT = "message.max.bytes"  # of a batch too
_DEFAULTS = {
    "partitioner": "murmur2_random",  # puts keys where Java's clients do
    _LIMIT: 1_000_000,  # what brokers take by default
}
_FIXED = {"enable.idempotence": True, "delivery.report.only.error": False}  # keeps the order through retries
_FRAMING_BYTES = 300  # left for what Kafka puts around a value
_MIN_LIMIT = 1000
_ALWAYS_SENT = ("id", "status", "expires_at")
_TOO_LARGE = (library.KafkaError.MSG_SIZE_TOO_LARGE, library.KafkaError.RECORD_LIST_TOO_LARGE)


class TooLargeError(Exception):
    """The topic takes smaller messages than the producer's limit."""


class NotPublishedError(InputError):
    """Kafka did not take a decision. An `InputError` is logged without a traceback, as the fault lies outside."""


class Publisher:
    """Sends changed decisions to a topic. Its cursor is the ledger's revision up to which the brokers have them all."""

    def __init__(self, settings: Publish, clock: Clock) -> None:
        self._clock = clock
        self._topic = settings.topic
        self._cursor_fact = f"revision published to {settings.topic}"
        self._options = client_options(settings, library.Producer, _DEFAULTS, _FIXED)
        self._producer: Any = None

    def step(self, database: Database, stopping: threading.Event) -> None:
        """Publish all that is new."""
        db = database.reader
        while found := Cases(db).changed_after(fact(db, self._cursor_fact, 0), _CASES_AT_ONCE):
            try:
                self._send(found, stopping)
            except TooLargeError:
                self._discard()
                self._options[_LIMIT] = max(int(self._options[_LIMIT]) // 2, _MIN_LIMIT)
                continue
            except Exception:
                self._discard()  # what it still holds may be erased before the next attempt
                raise
            with database.writing() as writer:
                set_fact(writer, self._cursor_fact, found[-1].revision)

    def _discard(self) -> None:
        producer = self._producer
        self._producer = None
        if producer is not None:
            producer.purge()
            producer.poll(0)

    def _send(self, found: list[Case], stopping: threading.Event) -> None:
        if self._producer is None:
            self._producer = library.Producer(self._options)
        producer = self._producer
        deadline = time.monotonic() + _TIMEOUT_SECONDS
        outcomes: list[Any] = []
        limit = int(self._options[_LIMIT])
        for case in found:
            value = None if case.ending == Status.ERASED else _within(limit, case.to_dict(self._clock()))
            producer.produce(self._topic, value, str(case.id), on_delivery=lambda error, _: outcomes.append(error))
        while producer.flush(_FLUSH_SECONDS) and time.monotonic() < deadline and not stopping.is_set():
            pass
        if limit > _MIN_LIMIT and any(error and error.code() in _TOO_LARGE for error in outcomes):
            raise TooLargeError
        if errors := [error.str() for error in outcomes if error]:
            raise NotPublishedError(f"Kafka refused a decision: {errors[0]}")
        if len(outcomes) < len(found) or stopping.is_set():
            raise NotPublishedError(f"Kafka did not answer within {_TIMEOUT_SECONDS} seconds")


def _within(limit: int, decision: dict[str, Any]) -> bytes:
    """Encode a decision as JSON. One that is too large would hold up all after it, so it loses its largest keys.

    >>> _within(1000, {"id": 1, "users": ["ann"] * 500, "author": "bob"})
    b'{"id":1,"author":"bob","omitted":["users"]}'
    """
    value = msgspec.json.encode(decision)
    while len(value) > limit - _FRAMING_BYTES and (parts := decision.keys() - {*_ALWAYS_SENT, "omitted"}):
        largest = max(sorted(parts), key=lambda key: len(msgspec.json.encode(decision[key])))
        del decision[largest]
        decision.setdefault("omitted", []).append(largest)
        value = msgspec.json.encode(decision)
    return value
