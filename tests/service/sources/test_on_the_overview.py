"""Each kind of source has a card with its rate, its lag and, when it fails, the cause."""

import hmac
import html
import json
import re
import socket
from contextlib import ExitStack

import pytest
from confluent_kafka import Producer
from live import eventually, running
from post_events import forum_post, status
from stories import Story
from streams import serving

from sparseshield.service.sources.settings import KINDS

SECRET = "a-secret"
EVENT = {"id": "1", "author": "ann", "text": "hello", "time": "2026-03-02T10:00:00Z"}


def card(live, name):
    page = live.moderator.get("/dashboard/overview").text
    own = page.partition(f'id="source-{name}">')[2].partition("\n  </div>")[0]
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", own)).split())


def call(live, name, kind, secret):
    body = {"event": "status.created", "object": status(1, "ann", created_at=EVENT["time"])}
    if kind == "discourse":
        body = {"post": forum_post(1, 1, "fine", topic_archetype="regular", category_id=5)}
    content = json.dumps(body).encode()
    signature = f"sha256={hmac.new(secret.encode(), content, 'sha256').hexdigest()}"
    headers = dict.fromkeys(["X-Hub-Signature", "X-Discourse-Event-Signature"], signature)
    live.anyone.post(f"/v1/webhooks/{name}", content=content, headers=headers | {"X-Discourse-Event": "post_created"})


def working_and_failing(kind, stack, folder):
    """The settings of two sources."""
    if kind == "jetstream":
        (story := Story()).post("ann", 0, "hello")
        servers = [stack.enter_context(own) for own in (serving(story.events), serving(answer=lambda *_: (500, {})))]
        return [{"url": f"ws://{server.host}"} for server in servers]
    if kind == "mastodon":

        def answer(path, query):
            if query.get("stream") == ["user"]:
                return 401, {}
            return path != "/api/v1/streaming" and (404, {})

        message = {"stream": ["public"], "event": "update", "payload": json.dumps(status(1, "ann"))}
        shared = {"url": f"http://{stack.enter_context(serving([message], answer=answer)).host}", "token_env": "SECRET"}
        return shared, shared | {"stream": "user"}
    if kind == "kafka":
        producer = Producer({"test.mock.num.brokers": 1, "log_level": 0})
        stack.callback(producer.flush)  # which also keeps its brokers alive
        (broker,) = producer.list_topics(timeout=30).brokers.values()
        producer.produce("posts", json.dumps(EVENT))
        producer.flush(30)
        deaf = stack.enter_context(socket.socket())
        deaf.bind(("127.0.0.1", 0))
        failing = {"servers": f"127.0.0.1:{deaf.getsockname()[1]}", "topics": "posts", "silence_seconds": 1}
        return {"servers": f"{broker.host}:{broker.port}", "topics": "posts"}, failing
    if kind == "replay":
        (folder / "good.jsonl").write_text(json.dumps(EVENT))
        (folder / "bad.jsonl").write_text(json.dumps(EVENT | {"time": "teatime"}))
        return [{"path": str(folder / name)} for name in ("good.jsonl", "bad.jsonl")]
    return [{"secret_env": "SECRET"}] * 2


@pytest.mark.parametrize("kind", KINDS)
def test_its_rate_lag_and_failure(kind, tmp_path, monkeypatch):
    monkeypatch.setenv("SECRET", SECRET)
    with ExitStack() as stack:
        pair = zip(("good", "bad"), working_and_failing(kind, stack, tmp_path), strict=True)
        sources = [{"kind": kind, "name": name} | settings for name, settings in pair]
        live = stack.enter_context(running(tmp_path / "state", sources=sources))
        if "secret_env" in sources[0]:
            assert "Waiting for its first webhook" in card(live, "good")
            call(live, "good", kind, SECRET)
            call(live, "bad", kind, "another secret")
        good = eventually(lambda: "good 1 event," in (words := card(live, "good")) and words, 20)
        assert float(re.search(r"([\d.]+) a second", good)[1]) > 0
        assert re.search(r"\d (s|min|hours|days) of lag", good)
        assert "Failing" not in good
        cause = eventually(lambda: live.problems().get("gap in bad" if kind == "replay" else "source bad"), 20)
        assert f"bad 0 events, 0 damaged Failing: {cause}" in card(live, "bad")
