"""Following Kafka topics. Offsets are stored with the events in the ledger, and never committed to the brokers."""

import time
from contextlib import closing
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct, field

from sparseshield.service.sources.follower import TICK_SECONDS, Arrivals, Follower, SourceBatch, SourceError
from sparseshield.service.sources.kafka_clients import client_options, library
from sparseshield.service.sources.kafka_values import decode_values
from sparseshield.service.sources.settings import Kafka

_DEFAULTS = {"group.id": "sparseshield", "fetch.wait.max.ms": 100, "queued.max.messages.kbytes": 16_384}
_FIXED = {"enable.auto.commit": False, "auto.offset.reset": "error", "enable.partition.eof": True}
_MESSAGES_AT_ONCE = 500
_TIMEOUT_SECONDS = 8
# How often the brokers are asked for their partitions, without messages and with them.
_IDLE_CHECK_SECONDS = 5
_BUSY_CHECK_SECONDS = 60
_NO_LEADER = -1


class Partition(NamedTuple):
    topic: str
    number: int


class Cursor(Struct):
    cluster: str | None
    offsets: dict[str, dict[int, int]] = field(default_factory=dict)  # the next to read, by topic and partition


class Reader:
    """Reads every partition of the topics, without a consumer group."""

    def __init__(self, source: Kafka) -> None:
        self._source = source
        self._options = client_options(source, library.Consumer, _DEFAULTS, _FIXED)
        self._topics = [source.topics] if isinstance(source.topics, str) else source.topics
        self._timeout = min(_TIMEOUT_SECONDS, source.silence_seconds)
        self._cursor = Cursor(None)

    def __call__(self, follower: Follower) -> None:
        with closing(library.Consumer(self._options)) as consumer:
            try:
                self._resume(consumer, follower)
                follower.follow(self._arrivals(consumer, follower), self._decode, self._source.silence_seconds)
            except library.KafkaException as error:
                consumer.poll(0)  # writes the client's own reasons to the log
                raise SourceError(f"Kafka failed ({error.args[0].name().lstrip('_')})") from error

    def _resume(self, consumer: Any, follower: Follower) -> None:
        """Take up the stored cursor. Where `latest` lies is stored at once, or a restart would skip what came since."""
        cluster = consumer.list_topics(self._topics[0], self._timeout).cluster_id
        stored = follower.cursor
        self._cursor = msgspec.json.decode(stored, type=Cursor) if stored else Cursor(cluster)
        if self._cursor.cluster != cluster:
            follower.report_gap("this is another cluster, so the stored offsets do not apply")
            self._cursor = Cursor(cluster)
        new_topics = set(self._topics) - self._cursor.offsets.keys()
        if new_topics and self._source.start == "latest":
            for partition in self._leaders(consumer):
                if partition.topic in new_topics:
                    _, end = consumer.get_watermark_offsets(library.TopicPartition(*partition), self._timeout)
                    self._set_offset(partition, end)
            follower.submit(self._decode([]))

    def _arrivals(self, consumer: Any, follower: Follower) -> Arrivals[Any]:
        """Yield the messages. It counts as a heartbeat if the brokers answer and every partition is read to its end."""
        assigned: set[Partition] = set()
        behind: set[Partition] = set()
        messages: list[Any] = []
        checked_at = -float("inf")
        idle_pause = min(_IDLE_CHECK_SECONDS, self._source.silence_seconds / 3)
        while True:
            if time.monotonic() - checked_at >= (_BUSY_CHECK_SECONDS if messages else idle_pause):
                leaders = self._leaders(consumer)
                if new := leaders.keys() - assigned:
                    consumer.incremental_assign([self._position(partition) for partition in new])
                    assigned |= new
                    behind |= new
                if _NO_LEADER in leaders.values():
                    follower.report_gap("a partition has no leader, so its events are waiting", 2 * _BUSY_CHECK_SECONDS)
                elif not behind:
                    yield []
                checked_at = time.monotonic()
            messages = _consume(consumer, follower, behind)
            yield messages or None

    def _leaders(self, consumer: Any) -> dict[Partition, int]:
        """Return each partition of the topics, with the broker that leads it."""
        leaders: dict[Partition, int] = {}
        for topic in self._topics:
            found = consumer.list_topics(topic, self._timeout).topics[topic]
            if found.error:
                raise library.KafkaException(found.error)
            leaders |= {Partition(topic, number): partition.leader for number, partition in found.partitions.items()}
        return leaders

    def _position(self, partition: Partition) -> Any:
        offset = self._cursor.offsets.get(partition.topic, {}).get(partition.number, library.OFFSET_BEGINNING)
        return library.TopicPartition(*partition, offset)

    def _set_offset(self, partition: Partition, offset: int) -> None:
        self._cursor.offsets.setdefault(partition.topic, {})[partition.number] = offset

    def _decode(self, messages: list[Any]) -> SourceBatch:
        last_messages = {_partition_of(message): message for message in messages}
        as_of = time.time()
        for partition, message in last_messages.items():
            self._set_offset(partition, message.offset() + 1)
            _, milliseconds = message.timestamp()
            if milliseconds > 0:
                as_of = min(as_of, milliseconds / 1000)
        values = (message.value() for message in messages)
        events, log = decode_values([value for value in values if value])
        return SourceBatch.of(events, log, msgspec.json.encode(self._cursor).decode(), as_of)


def _consume(consumer: Any, follower: Follower, behind: set[Partition]) -> list[Any]:
    """Return the messages that have come, and keep `behind` to the partitions that are not read to their end."""
    messages = []
    for message in consumer.consume(_MESSAGES_AT_ONCE, TICK_SECONDS):
        partition = _partition_of(message)
        error = message.error()
        if error is None:
            messages.append(message)
            behind.add(partition)
        elif error.code() == library.KafkaError._PARTITION_EOF:
            behind.discard(partition)
        elif error.code() == library.KafkaError._AUTO_OFFSET_RESET:
            follower.report_gap("a stored offset is no longer in its partition, which is read from its start")
            consumer.incremental_unassign([library.TopicPartition(*partition)])
            consumer.incremental_assign([library.TopicPartition(*partition, library.OFFSET_BEGINNING)])
        # The client looks for its group's coordinator, which fetching from given offsets does not need.
        elif error.code() != library.KafkaError.GROUP_AUTHORIZATION_FAILED:
            raise library.KafkaException(error)
    return messages


def _partition_of(message: Any) -> Partition:
    return Partition(message.topic(), message.partition())
