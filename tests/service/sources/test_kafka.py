"""Against the mock cluster that is built into librdkafka."""

import json
import socket
from contextlib import closing

import pytest
from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition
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
    first, edit = (
        {"id": "1", "author": "ann", "text": "first", "lang": "en"},
        {"id": "1", "author": "ann", "text": "edit"},
    )
    values = [*posts([0]), json.dumps(first), json.dumps(edit)]
    assert decode_values([value.encode() for value in values])[0].posts["text"].to_list() == ["hello", "first", "edit"]


def test_decisions_are_published_after_an_outage_and_erased(tmp_path, cluster, story, monkeypatch):
    post = story.post("ann", 5 * HOUR, "BADWORD")
    with socket.socket() as unheard, monkeypatch.context() as patch:
        unheard.bind(("127.0.0.1", 0))
        patch.setattr(publisher, "_PATIENCE_SECONDS", 0.2)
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
        story.delete(6 * HOUR, post)
        live.tell(story)
        while (message := consumer.poll(60)).value() is not None:
            pass
        assert (message.key(), live.problems()) == (b"1", {})
