"""Following Kafka topics. Offsets are stored with the events in the ledger, and never committed to the brokers."""

import time
from contextlib import closing
from typing import Any

import msgspec
from msgspec import Struct, field

from sparseshield.service.sources.follower import TICK_SECONDS, Arrivals, Follower, Parcel, SourceError
from sparseshield.service.sources.kafka_clients import client_options, library
from sparseshield.service.sources.kafka_values import decode_values
from sparseshield.service.sources.settings import Kafka

Partition = tuple[str, int]

_DEFAULTS = {"group.id": "sparseshield", "fetch.wait.max.ms": 100, "queued.max.messages.kbytes": 16_384}
_FIXED = {"enable.auto.commit": False, "auto.offset.reset": "error", "enable.partition.eof": True}
_MESSAGES_AT_ONCE = 500
_PATIENCE_SECONDS, _IDLE_CHECK_SECONDS, _BUSY_CHECK_SECONDS = 8, 5, 60


class Cursor(Struct):
    cluster: str | None
    offsets: dict[str, dict[int, int]] = field(default_factory=dict)  # the next to read, by topic and partition


class Reader:
    def __init__(self, source: Kafka) -> None:
        self._source, self._options = source, client_options(source, library.Consumer, _DEFAULTS, _FIXED)
        self._topics = [source.topics] if isinstance(source.topics, str) else source.topics
        self._patience = min(_PATIENCE_SECONDS, source.silence_seconds)
        self._cursor = Cursor(None)

    def __call__(self, follower: Follower) -> None:
        with closing(library.Consumer(self._options)) as consumer:
            try:
                self._resume(consumer, follower)
                follower.follow(self._arrivals(consumer, follower), self._pack, self._source.silence_seconds)
            except library.KafkaException as error:
                consumer.poll(0)  # writes the client's own reasons to the log
                raise SourceError(f"Kafka failed ({error.args[0].name().lstrip('_')})") from error

    def _resume(self, consumer: Any, follower: Follower) -> None:
        """Where `latest` lies is stored at once, or a restart would skip what came meanwhile."""
        cluster = consumer.list_topics(self._topics[0], self._patience).cluster_id
        cursor = msgspec.json.decode(stored, type=Cursor) if (stored := follower.cursor) else Cursor(cluster)
        if cursor.cluster != cluster:
            follower.report_gap("this is another cluster, so the stored offsets do not apply")
        self._cursor = cursor if cursor.cluster == cluster else Cursor(cluster)
        new = set(self._topics) - self._cursor.offsets.keys()
        if new and self._source.start == "latest":
            for topic, number in self._partitions(consumer):
                if topic in new:
                    _, end = consumer.get_watermark_offsets(library.TopicPartition(topic, number), self._patience)
                    self._cursor.offsets.setdefault(topic, {})[number] = end
            follower.hand_over(self._pack([]))

    def _arrivals(self, consumer: Any, follower: Follower) -> Arrivals[Any]:
        """A quiet topic is alive while its brokers answer and every partition is read to its end."""
        assigned: set[Partition] = set()
        behind: set[Partition] = set()
        messages: list[Any] = []
        checked_at = -float("inf")
        idle_pause = min(_IDLE_CHECK_SECONDS, self._source.silence_seconds / 3)
        while True:
            if time.monotonic() - checked_at >= (_BUSY_CHECK_SECONDS if messages else idle_pause):
                leaders = self._partitions(consumer)
                if new := leaders.keys() - assigned:
                    consumer.incremental_assign([self._position(*partition) for partition in new])
                    assigned |= new
                    behind |= new
                if min(leaders.values()) < 0:
                    follower.report_gap("a partition has no leader, so its events are waiting", 2 * _BUSY_CHECK_SECONDS)
                elif not behind:
                    yield []
                checked_at = time.monotonic()
            messages = []
            for message in consumer.consume(_MESSAGES_AT_ONCE, TICK_SECONDS):
                partition, error = (message.topic(), message.partition()), message.error()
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
            yield messages or None

    def _partitions(self, consumer: Any) -> dict[Partition, int]:
        """With the broker that leads each."""
        leaders: dict[Partition, int] = {}
        for topic in self._topics:
            found = consumer.list_topics(topic, self._patience).topics[topic]
            if found.error:
                raise library.KafkaException(found.error)
            leaders |= {(topic, number): partition.leader for number, partition in found.partitions.items()}
        return leaders

    def _position(self, topic: str, number: int) -> Any:
        offset = self._cursor.offsets.get(topic, {}).get(number, library.OFFSET_BEGINNING)
        return library.TopicPartition(topic, number, offset)

    def _pack(self, messages: list[Any]) -> Parcel:
        last = {(message.topic(), message.partition()): message for message in messages}
        for (topic, number), message in last.items():
            self._cursor.offsets.setdefault(topic, {})[number] = message.offset() + 1
        events, log = decode_values([value for message in messages if (value := message.value())])
        stamps = [stamp / 1000 for message in last.values() if (stamp := message.timestamp()[1]) > 0]
        return Parcel.of(events, log, msgspec.json.encode(self._cursor).decode(), min([*stamps, time.time()]))
