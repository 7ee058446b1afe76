"""Against the mock cluster that is built into librdkafka."""

import ctypes
import json
import socket
from contextlib import closing

import confluent_kafka
import pytest
from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, Producer, TopicPartition
from live import as_lines, eventually, running
from stories import HOUR
from streams import keys, reading, stored_posts

from sparseshield.ledger.sql import fact, set_fact
from sparseshield.service import publisher
from sparseshield.service.sources.kafka_values import decode_values


class Cluster:
    def __init__(self):
        self.producer = Producer({"test.mock.num.brokers": 1, "log_level": 0})
        (broker,) = self.producer.list_topics(timeout=30).brokers.values()
        self.servers = f"{broker.host}:{broker.port}"

    def send(self, values):
        for number, value in enumerate(values):
            self.producer.produce("posts", value, partition=number % 4)
        assert not self.producer.flush(30)

    def source(self, **settings):
        return [{"kind": "kafka", "servers": self.servers, "topics": "posts", **settings}]


@pytest.fixture
def cluster():
    return Cluster()


def posts(numbers):
    return [json.dumps({"id": str(number), "author": "ann", "text": "hello"}) for number in numbers]


def test_each_partition_resumes_from_the_ledger(tmp_path, cluster, shared):
    cluster.send((shared / "data/streams/bluesky/expected_v1.jsonl").read_bytes().splitlines())
    with running(tmp_path, sources=cluster.source(options={"client": {"id": "test"}})) as live:
        eventually(lambda: reading(live.service, "events", "kafka") == 152)
        assert json.loads(live.cursor("kafka"))["offsets"] == {"posts": dict.fromkeys("0123", 38)}
    cluster.send([*posts(range(3)), b"\xff{", None])
    with running(tmp_path, sources=cluster.source()) as live:
        eventually(lambda: sum(json.loads(live.cursor("kafka"))["offsets"]["posts"].values()) == 157)
        eventually(lambda: reading(live.service, "skipped", "kafka") == 1)
        assert eventually(lambda: reading(live.service, "events", "kafka")) == 3
        assert live.problems() == {}


def test_latest_is_fixed_at_the_first_start_and_a_quiet_topic_is_alive(tmp_path, cluster):
    cluster.send(posts(range(4)))
    with running(tmp_path, sources=cluster.source(start="latest", silence_seconds=3)) as live:
        eventually(lambda: live.cursor("kafka"))
        eventually(lambda: reading(live.service, "lag", "kafka") > 0.7)
        eventually(lambda: reading(live.service, "lag", "kafka") < 0.6)
        assert live.problems() == {}
    cluster.send(posts([7]))
    with running(tmp_path, sources=cluster.source(start="latest")) as live:
        assert eventually(lambda: stored_posts(live.service)) == keys(live.service, "7")


def test_a_lost_offset_is_a_gap_and_lost_brokers_are_a_fault(tmp_path, cluster):
    cluster.send(posts([1]))
    cursor = {"cluster": cluster.producer.list_topics(timeout=30).cluster_id, "offsets": {"posts": {"0": 99}}}
    with running(tmp_path) as live, live.service.database.writing() as db:
        set_fact(db, "cursor of kafka", json.dumps(cursor))
    with running(tmp_path, sources=cluster.source(silence_seconds=2)) as live:
        eventually(lambda: len(stored_posts(live.service)))
        assert "no longer in its partition" in live.problems()["gap in kafka"]
        del cluster.producer  # and the cluster with it
        assert "127.0.0.1" not in eventually(lambda: live.problems().get("source kafka"))


def test_a_message_reads_the_same_in_any_company(story):
    mastodon = {"id": "m", "account": {"id": "1"}, "visibility": "public", "content": "<p>hi</p>"}
    values = [
        *posts(range(300)),
        json.dumps(mastodon, indent=1),
        json.dumps({"post_id": "other keys", "user": "bob", "body": "hi"}),
        as_lines(story.events[:3]),
        json.dumps([{"id": "in an array", "author": "cy", "text": "hi"}]),
        '{"id": "3", "deleted": true}',
        '{"user": "bob", "kind": "repost", "post": "2"}',
        '{"nothing": "known"}',
        "7",
    ]
    together, log = decode_values([value.encode() for value in values])
    alone = [decode_values([value.encode()])[0] for value in values[299:]]
    for frame in "posts", "interactions", "removals":
        whole, *parts = (set(getattr(batch, frame).drop("place", strict=False).rows()) for batch in (together, *alone))
        assert whole >= set().union(*parts)
    assert (together.posts.height, together.interactions.height, together.removals.height) == (304, 3, 1)
    assert log.skipped_count == 2


def test_an_edit_with_other_keys_stays_after_its_post():
    first = {"id": "1", "author": "ann", "text": "first", "lang": "en"}
    edit = {"id": "1", "author": "ann", "text": "edit"}
    values = [*posts([0]), json.dumps(first), json.dumps(edit)]
    assert decode_values([value.encode() for value in values])[0].posts["text"].to_list() == ["hello", "first", "edit"]


def test_decisions_are_published_after_an_outage_at_expiry_and_at_erasure(tmp_path, cluster, story, monkeypatch):
    post = story.post("ann", 5 * HOUR, "BADWORD")
    with socket.socket() as unheard, monkeypatch.context() as patch:
        unheard.bind(("127.0.0.1", 0))
        patch.setattr(publisher, "_TIMEOUT_SECONDS", 0.2)
        with running(tmp_path, publish={"servers": f"127.0.0.1:{unheard.getsockname()[1]}", "topic": "out"}) as live:
            live.tell(story)
            eventually(lambda: "publishing" in live.problems())
    with (
        closing(Consumer({"bootstrap.servers": cluster.servers, "group.id": "test"})) as consumer,
        running(tmp_path, publish={"servers": cluster.servers, "topic": "out"}) as live,
    ):
        eventually(lambda: fact(live.service.database.reader, "revision published to out"))
        consumer.assign([TopicPartition("out", number, OFFSET_BEGINNING) for number in range(4)])
        message = consumer.poll(60)
        decision = json.loads(message.value())
        assert (message.key(), decision["post_id"], decision["outcome"]) == (b"1", post, "shielded")
        assert b"BADWORD" not in message.value()
        live.service.clock.skip(49 * 3600)
        while json.loads(consumer.poll(60).value())["status"] != "expired":
            pass
        story.delete(6 * HOUR, post)
        live.tell(story)
        while (message := consumer.poll(60)).value() is not None:
            pass
        assert (message.key(), live.problems()) == (b"1", {})


class FaultyCluster:
    """The same mock, through librdkafka's C functions, which can make a kind of request fail."""

    PRODUCE = 0
    FIND_COORDINATOR = 10

    def __init__(self):
        self._library = ctypes.CDLL(confluent_kafka.cimpl.__file__)  # which finds the names of what it links to
        self._client = self._call("new", 0, ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_size_t())
        self._cluster = self._call("mock_cluster_new", self._client, 1)
        self.servers = ctypes.string_at(self._call("mock_cluster_bootstraps", self._cluster)).decode()

    def fail(self, request, error, count):
        errors = (ctypes.c_int * count)(*[error] * count)
        self._call("mock_push_request_errors_array", self._cluster, request, ctypes.c_size_t(count), errors)

    def close(self):
        self._call("mock_cluster_destroy", self._cluster)
        self._call("destroy", self._client)

    def _call(self, name, *arguments):
        function = getattr(self._library, f"rd_kafka_{name}")
        function.restype = ctypes.c_void_p
        return ctypes.c_void_p(function(*arguments))


def test_reading_needs_no_right_to_a_group(tmp_path):
    with closing(FaultyCluster()) as cluster:
        cluster.fail(cluster.FIND_COORDINATOR, KafkaError.GROUP_AUTHORIZATION_FAILED, 1000)
        producer = Producer({"bootstrap.servers": cluster.servers, "log_level": 0})
        producer.produce("posts", posts([1])[0])
        assert not producer.flush(30)
        with running(tmp_path, sources=[{"kind": "kafka", "servers": cluster.servers, "topics": "posts"}]) as live:
            eventually(lambda: stored_posts(live.service), patience=30)
            assert live.problems() == {}


def test_a_decision_that_the_topic_refuses_is_sent_without_its_bulk(tmp_path, story):
    story.post("ann", 5 * HOUR, "BADWORD")
    with running(tmp_path) as live:
        live.tell(story)
    with closing(FaultyCluster()) as cluster:
        cluster.fail(cluster.PRODUCE, KafkaError.MSG_SIZE_TOO_LARGE, 1)
        publish = {"servers": cluster.servers, "topic": "out", "options": {"message.max.bytes": 2000}}
        with (
            closing(Consumer({"bootstrap.servers": cluster.servers, "group.id": "test"})) as consumer,
            running(tmp_path, publish=publish) as live,
        ):
            eventually(lambda: fact(live.service.database.reader, "revision published to out"))
            consumer.assign([TopicPartition("out", number, OFFSET_BEGINNING) for number in range(4)])
            value = consumer.poll(60).value()
            assert (len(value) < 1000, json.loads(value)["id"], live.problems()) == (True, 1, {})
            assert "estimate" in json.loads(value)["omitted"]
