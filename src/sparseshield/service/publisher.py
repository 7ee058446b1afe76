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
from sparseshield.times import machine_time

_CASES_AT_ONCE = 200
_PATIENCE_SECONDS = 10
_DEFAULTS = {"partitioner": "murmur2_random", "message.max.bytes": 16 << 20}  # keys land where Java's clients put them
_FIXED = {"enable.idempotence": True, "delivery.report.only.error": False}  # keeps the order through retries


class Publisher:
    """The cursor is a revision, stored once the brokers have acknowledged all up to it."""

    def __init__(self, settings: Publish) -> None:
        self._topic, self._cursor = settings.topic, f"revision published to {settings.topic}"
        self._options = client_options(settings, library.Producer, _DEFAULTS, _FIXED)
        self._producer: Any = None

    def step(self, database: Database, stopping: threading.Event) -> None:
        """Publish all that is new."""
        while found := Cases(database.reader).changed_after(fact(database.reader, self._cursor, 0), _CASES_AT_ONCE):
            try:
                self._send(found, stopping)
            except Exception:
                self._discard()  # what it still holds may be erased before the next attempt
                raise
            with database.writing() as db:
                set_fact(db, self._cursor, found[-1].revision)

    def _discard(self) -> None:
        producer, self._producer = self._producer, None
        if producer is not None:
            producer.purge()
            producer.poll(0)

    def _send(self, found: list[Case], stopping: threading.Event) -> None:
        if self._producer is None:
            self._producer = library.Producer(self._options)
        producer, deadline = self._producer, time.monotonic() + _PATIENCE_SECONDS
        outcomes: list[Any] = []
        for case in found:
            value = None if case.ending == Status.ERASED else msgspec.json.encode(case.to_dict(machine_time()))
            producer.produce(self._topic, value, str(case.id), on_delivery=lambda error, _: outcomes.append(error))
        while producer.flush(0.1) and time.monotonic() < deadline and not stopping.is_set():
            pass
        if errors := [error.str() for error in outcomes if error]:
            raise NotPublishedError(f"Kafka refused a decision: {errors[0]}")
        if len(outcomes) < len(found) or stopping.is_set():
            raise NotPublishedError(f"Kafka did not answer within {_PATIENCE_SECONDS} seconds")


class NotPublishedError(InputError):
    """Logged without a traceback, since the fault lies outside."""
