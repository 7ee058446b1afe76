import gzip
import json
import logging
import threading
import time

import pytest
from live import eventually, running
from streams import hang_up, keys, reading, serving, stored_posts

from sparseshield.ledger.cases import Cases
from sparseshield.service.sources import mastodon

TOKEN = "a-secret-token"
STREAMING = "/api/v1/streaming"
TIMELINES = "/api/v1/timelines"


@pytest.fixture(autouse=True)
def token(monkeypatch):
    monkeypatch.setenv("MASTODON_TOKEN", TOKEN)


def source(server, **settings):
    return [{"kind": "mastodon", "url": f"http://{server.host}", "token_env": "MASTODON_TOKEN", **settings}]


def status(number, content="<p>fine</p>"):
    return {"id": str(number), "account": {"id": "1", "acct": "ann"}, "visibility": "public", "content": content}


def envelope(event, payload):
    return {"stream": ["public"], "event": event, "payload": payload if type(payload) is str else json.dumps(payload)}


def streaming_only(path, query):
    return path != STREAMING and (404, {"error": "Not found"})


def test_trap_6_heartbeats_edits_and_deletes(tmp_path):
    flagged = threading.Event()
    script = [
        lambda connection: connection.ping(),
        {"stream": ["public"], "event": "filters_changed"},
        envelope("update", status(5)),
        envelope("status.update", status(5, "<p>fine</p><p>BADWORD</p>")),
        lambda _: flagged.wait(60),
        envelope("delete", "5"),
    ]
    with serving(script, answer=streaming_only) as server, running(tmp_path, sources=source(server)) as live:
        eventually(lambda: live.decision("5"))
        assert Cases(live.service.database.reader).get(1).text == "fine\nBADWORD"
        flagged.set()
        eventually(lambda: not live.decision("5"))
        assert (live.problems(), reading(live.service, "skipped", "mastodon")) == ({}, 0)


def test_heartbeats_alone_are_alive(tmp_path):
    with (
        serving([], answer=streaming_only) as server,
        running(tmp_path, sources=source(server, silence_seconds=1.5)) as live,
    ):
        time.sleep(3)
        assert (live.problems(), len(server.queries(STREAMING))) == ({}, 1)
        assert reading(live.service, "lag", "mastodon") < 2.5


def test_the_real_samples_arrive_live_and_through_a_gap(tmp_path, shared):
    folder = shared / "data/streams/mastodon"
    with gzip.open(folder / "climatechange_replies.derived.jsonl.gz") as lines:
        statuses = sorted(map(json.loads, lines), key=lambda status: int(status["id"]))[-200:]
    lines = [line.split(": ", 1)[1] for line in (folder / "user_stream.derived.sse").open() if line[0] in "ed"]
    notices = [envelope(event.strip(), data.strip()) for event, data in zip(lines[::2], lines[1::2], strict=True)]

    def answer(path, query):
        if path == f"{TIMELINES}/tag/climate":
            later = [status for status in statuses if int(status["id"]) > int(query["min_id"][0])]
            return 200, later[: int(query["limit"][0])][::-1]
        return 200, {"configuration": {"urls": {"streaming": f"ws://{streaming.host}"}}}

    with (
        serving([*(envelope("update", status) for status in statuses[:90]), hang_up], notices) as streaming,
        serving(answer=answer) as server,
        running(tmp_path, sources=source(server, stream="hashtag:local", tag="#climate")) as live,
    ):
        eventually(lambda: reading(live.service, "events", "mastodon") == 206 and not live.problems())
        assert set(stored_posts(live.service)) > set(keys(live.service, (status["id"] for status in statuses)))
    assert streaming.queries() == [{"stream": ["hashtag:local"], "tag": ["climate"]}] * 2
    assert [query["local"] for query in server.queries(TIMELINES)] == [["true"]] * 4


def test_a_closed_timeline_is_a_gap_and_a_busy_one_is_waited_for(tmp_path):
    answers = [(429, {}), (422, {})]
    scripts = [envelope("update", status(9)), envelope("update", status(10)), hang_up], [], [envelope("delete", "1")]

    def answer(path, query):
        return answers.pop(0) if path.startswith(TIMELINES) else streaming_only(path, query)

    with serving(*scripts, answer=answer) as server, running(tmp_path, sources=source(server)) as live:
        eventually(lambda: reading(live.service, "events", "mastodon") == 3)
        assert "HTTP 422" in live.problems()["gap in mastodon"]
    assert [query["min_id"] for query in server.queries(TIMELINES)] == [["10"]] * 2


def test_the_token_travels_in_a_header_and_shows_nowhere(tmp_path, caplog):
    caplog.set_level(logging.DEBUG)
    caplog.set_level(logging.INFO, "websockets.server")
    caplog.handler.setLevel(logging.DEBUG)
    (tmp_path / "token").write_text(f"{TOKEN}\n")
    refusals = [(401, {"error": TOKEN})]
    with serving(
        [{"error": f"{TOKEN} lacks the scope", "status": 401}],
        answer=lambda path, query: streaming_only(path, query) or (refusals and refusals.pop()),
    ) as server:
        sources = source(server, token_env=None, token_file=str(tmp_path / "token"))
        with running(tmp_path / "state", sources=sources) as live:
            eventually(lambda: "refused the stream (401)" in str(live.problems()))
    assert "HTTP 401; check the token" in caplog.text
    assert TOKEN not in caplog.text + str(server.queries())
    assert {headers["Authorization"] for *_, headers in server.requests} == {f"Bearer {TOKEN}"}


def test_a_mute_is_no_deletion(tmp_path, monkeypatch):
    """5 is muted, 6 is by someone who blocked the token's user, and 7 is deleted. The first look is over the limit."""
    monkeypatch.setattr(mastodon, "_PAUSE_SECONDS", 0.1)
    limits = [(429, {})]
    planned = threading.Event()

    def answer(path, query):
        if path.startswith("/api/v1/statuses/"):
            has_token = "Authorization" in server.requests[-1][2]
            is_seen = path.endswith("5") or (path.endswith("6") and not has_token)
            return limits.pop() if limits else (200, status(path[-1])) if is_seen else (404, {})
        return streaming_only(path, query)

    script = [envelope("update", status(number, "BADWORD")) for number in (5, 6, 7)]
    script += [lambda _: planned.wait(60), *(envelope("delete", number) for number in "756")]
    with serving(script, answer=answer) as server, running(tmp_path, sources=source(server, stream="user")) as live:
        eventually(lambda: live.decision("7"))
        planned.set()
        eventually(lambda: not live.decision("7"))
        assert (bool(live.decision("5")), bool(live.decision("6")), live.problems()) == (True, True, {})
        assert "doubted" not in live.cursor("mastodon")
    assert server.queries(f"{TIMELINES}/home") == [{"limit": ["1"]}]  # the visit that keeps the user active


def test_a_home_timeline_that_has_moved_on_is_a_gap(tmp_path):
    kept = [status(number) for number in (21, 20)]

    def answer(path, query):
        if not path.startswith(TIMELINES):
            return streaming_only(path, query)
        after, before = (int(query.get(name, [default])[0]) for name, default in (("min_id", 0), ("max_id", 99)))
        return 200, [status for status in kept if after < int(status["id"]) < before]

    with (
        serving([envelope("update", status(9)), hang_up], answer=answer) as server,
        running(tmp_path, sources=source(server, stream="user")) as live,
    ):
        eventually(lambda: len(stored_posts(live.service)) == 3)
        assert "no longer reaches back" in live.problems()["gap in mastodon"]


def test_a_feed_that_is_switched_off_is_not_healthy(tmp_path):
    """The server still answers 200, and a role may have the right to see the feed all the same."""
    access = {"live_feeds": {"local": "disabled", "remote": "disabled"}}

    def answer(path, query):
        if path.startswith(TIMELINES):
            return 200, [status(1)] if "local" in query else []
        return path != STREAMING and (200, {"configuration": {"timelines_access": access}})

    with serving([], answer=answer) as server, running(tmp_path, sources=source(server)) as live:
        assert eventually(live.problems) == {
            "gap in mastodon": "the server has switched off this feed for remote posts"
        }
