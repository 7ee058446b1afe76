import json
import socket
import threading
import time
from datetime import UTC, datetime

import pytest
from live import eventually, running
from post_events import MINUTE, NOON, address, commit
from stories import HOUR, START, Story, bad_word, did
from streams import hang_up, keys, reading, serving, stored, stored_count, stored_posts

from sparseshield.posts import read_archive
from sparseshield.posts.events.record import POST

V2 = "network.bsky.jetstream.subscribeEvents"


def source(server, path="", **settings):
    return [{"kind": "jetstream", "url": f"ws://{server.host}{path}", **settings}]


def as_v2(event, seq):
    date = datetime.fromtimestamp(event["time_us"] // 10**6, UTC).replace(microsecond=event["time_us"] % 10**6)
    own = event.get("commit") or {event["kind"]: event[event["kind"]]}
    payload = {"$type": f"{V2}#{event['kind']}", "seq": seq, "did": event["did"], "time": date.isoformat(), **own}
    return {"$type": "message", "payload": payload}


def reposts(*seconds):
    story = Story()
    for second in seconds:
        story.repost(f"fan{second}", second, f"at://{did('ann')}/app.bsky.feed.post/first")
    return story.events


@pytest.mark.parametrize("version", [1, 2])
def test_the_real_sample_is_stored_as_its_archive_reads(tmp_path, shared, version):
    path = shared / "data/streams/bluesky/expected_v1.jsonl"
    lines = path.read_text().rstrip("\n").split("\n")
    expected = read_archive(path)
    script = lines if version == 1 else [as_v2(json.loads(line), seq) for seq, line in enumerate(lines, 1)]
    with serving(script) as server, running(tmp_path, sources=source(server, version=version)) as live:
        eventually(lambda: reading(live.service, "events", "jetstream") == 152)
        events = stored(live.service)
        ids = [*expected.posts["id"], *expected.interactions["id"]]
        assert sorted(events["id"][events["kind"] <= POST]) == sorted(keys(live.service, ids))
        assert live.problems() == {}
    ((path, query, _),) = server.requests
    assert path == ("/subscribe" if version == 1 else f"/xrpc/{V2}")
    assert query.keys() == {"wantedCollections" if version == 1 else "collections", "maxMessageSizeBytes"}


def test_trap_8_a_silent_socket_and_a_replay_out_of_order(tmp_path):
    first, second, third, fourth = reposts(1, 2, 3, 4)
    resume = threading.Event()
    scripts = [first, third], *[[first, third, lambda _: resume.wait(60), second, fourth]] * 20
    with (
        serving(*scripts) as server,
        running(tmp_path, sources=source(server, "/subscribe", silence_seconds=1)) as live,
    ):
        eventually(lambda: reading(live.service, "events", "jetstream") >= 4)
        assert live.problems() == {"source jetstream": "silent for 1 seconds"}  # repeats are no recovery
        assert int(server.queries()[1]["cursor"][0]) < second["time_us"]
        before = time.time()
        lag = reading(live.service, "lag", "jetstream")  # of this moment, though nothing is being stored
        assert before <= lag + START + 3 <= time.time()
        resume.set()
        eventually(lambda: not live.problems())
        assert stored_count(live.service, "repost") == 4


def test_trap_10_an_authors_date_moves_nothing(tmp_path):
    story = Story()
    story.habit("ann", ["bob"], posts=3)
    dates = {"a": "2099-01-01T00:00:00Z", "b": "2026-03-02T12:01:00Z", "c": "2014-01-01T00:00:00Z"}
    posts = [story.post(name, 12 * HOUR + 60 * place, createdAt=dates[name]) for place, name in enumerate(dates)]
    with serving(story.events) as server, running(tmp_path, sources=source(server, version=1)) as live:
        eventually(lambda: reading(live.service, "events", "jetstream") == 9)
        assert stored_posts(live.service)[-3:] == keys(live.service, posts)
        assert list(live.edges()) == [(did("ann"), did("bob"))]
        assert len(live.stored().events) == 9
        assert json.loads(live.cursor("jetstream"))["time_us"] == story.events[-1]["time_us"]


def test_a_sequence_number_holds_for_its_own_host_alone(tmp_path):
    events = [as_v2(event, seq) for seq, event in enumerate(reposts(10, 20, 30), 7)]
    with serving(events[:1], events[:2]) as server, serving(events[1:]) as other:
        for place, count in (server, 1), (server, 2), (other, 3):
            with running(tmp_path, sources=source(place)) as live:
                eventually(lambda: stored_count(live.service, "repost") == count)  # noqa: B023
    assert [query.get("cursor") for query in server.queries()] == [None, ["7"]]
    assert other.queries()[0]["cursor"] == [str(round((START + 15) * 1e6))]


def test_an_error_frame_and_a_cursor_that_is_too_old(tmp_path):
    first, late = (as_v2(event, seq) for seq, event in enumerate(reposts(10, 50 * HOUR), 7))
    too_slow = {"$type": "error", "error": "ConsumerTooSlow", "message": "secret"}
    resume = threading.Event()
    outdated = {"$type": "message", "payload": {"$type": f"{V2}#info", "name": "OutdatedCursor"}}

    def answer(path, query):
        return query.get("cursor") == ["7"] and (400, {"error": "CursorTooOld", "message": "secret"})

    with (
        serving([first, too_slow, hang_up], [outdated, lambda _: resume.wait(60), late], answer=answer) as server,
        running(tmp_path, sources=source(server)) as live,
    ):
        eventually(lambda: "gap in jetstream" in live.problems())
        assert live.problems()["source jetstream"] == "the server ended the stream (ConsumerTooSlow)"
        resume.set()
        eventually(lambda: "source jetstream" not in live.problems())
        assert live.problems() == {
            "gap in jetstream": "the cursor is older than the server's history, so events were missed"
        }
        assert (stored_count(live.service, "repost"), reading(live.service, "skipped", "jetstream")) == (2, 0)
    assert int(server.queries()[2]["cursor"][0]) >= 10**15


def test_a_cursor_moved_without_notice_is_a_gap(tmp_path):
    first, late = reposts(10, 10 + HOUR)
    with serving([first, hang_up], [late]) as server, running(tmp_path, sources=source(server, version=1)) as live:
        cause = eventually(lambda: live.problems().get("gap in jetstream"))
    assert cause == "the server resumed 60 minutes after the cursor"


def test_damage_fragments_line_breaks_and_a_deleted_account(tmp_path):
    story = Story()
    flagged = threading.Event()
    post = story.post("ann", 1, "é日😀\u2028 BADWORD")
    story.post("bob", 2)
    split = json.dumps(story.events[0], ensure_ascii=False).encode()
    future = reposts(3)[0] | {"time_us": 4 * 10**15}
    account = {"did": did("ann"), "time_us": round((START + 9) * 1e6), "account": {"status": "deleted"}}
    script = [[bytes([byte]) for byte in split], "{cut", b"\xff", json.dumps(story.events[1], indent=2), future]
    with (
        serving([*script, lambda _: flagged.wait(60), account]) as server,
        running(tmp_path, sources=source(server, version=1)) as live,
    ):
        eventually(lambda: reading(live.service, "events", "jetstream") == 3)
        assert eventually(lambda: reading(live.service, "skipped", "jetstream")) == 2
        assert json.loads(live.cursor("jetstream"))["time_us"] == story.events[1]["time_us"]
        assert live.decision(post)
        flagged.set()
        eventually(lambda: not live.decision(post))


def test_events_wait_while_they_cannot_be_stored(tmp_path):
    story = Story()
    mended = threading.Event()
    posts = [story.post(f"user{number}", number, "BADWORD" if number % 3500 == 0 else "fine") for number in range(7001)]

    def detector(texts):
        assert mended.is_set()
        return bad_word(texts)

    with serving(story.events) as server, running(tmp_path, detector, sources=source(server, version=1)) as live:
        eventually(lambda: "detector" in live.problems())
        assert live.cursor("jetstream") is None
        mended.set()
        eventually(lambda: reading(live.service, "events", "jetstream") == len(posts))
        assert stored_posts(live.service) == keys(live.service, posts)
        assert len(live.decisions()) == 3


def test_a_dead_source_shows_without_its_address(tmp_path):
    with socket.socket() as unheard, serving(answer=lambda path, query: (404, "")) as server:
        unheard.bind(("127.0.0.1", 0))
        dead = {"kind": "jetstream", "name": "dead", "url": f"ws://127.0.0.1:{unheard.getsockname()[1]}"}
        with running(tmp_path, sources=[dead, *source(server)]) as live:
            eventually(lambda: len(live.problems()) == 2)
            assert live.problems() == {
                "source dead": "connection failed: Connection refused",
                "source jetstream": "the server answered HTTP 404; does it speak version 2?",
            }
            assert live.rerank("ann", ["1", "2"]) == ["1", "2"]


def test_an_update_only_ever_adds_a_flag(tmp_path):
    def version(key, minute, text, operation="update"):
        return commit("ann", key, at=NOON + minute * MINUTE, operation=operation, text=text)

    with running(tmp_path) as live:
        live.send(version("1", 0, "BADWORD", "create"), version("1", 1, "harmless"), version("2", 0, "fine", "create"))
        live.send(version("2", 2, "BADWORD"))
    with running(tmp_path) as live:
        receipt = live.send(version("1", 3, "", "create"), version("2", 3, "fine again"))
        assert receipt["unused"] == {"updates of a flagged Bluesky post": 2}
        assert [decision["status"] for decision in live.decisions()] == ["active"] * 2


def test_a_sync_is_remembered_through_a_restart(tmp_path):
    def copy(key, seq, rev):
        event = as_v2(commit("ann", key, text="BADWORD", createdAt="2024-01-01T00:00:00Z", at=now), seq)
        event["payload"]["rev"] = rev
        return event

    now = round(time.time() * 1e6)
    sync = as_v2({"did": "ann", "time_us": now, "kind": "sync", "sync": {"rev": "again"}}, 1)
    with serving([sync], [copy("old", 2, "again"), copy("backdated", 3, "later")]) as server:
        with running(tmp_path, sources=source(server)) as live:
            eventually(lambda: live.cursor("jetstream"))
        with running(tmp_path, sources=source(server)) as live:
            assert [decision["post_id"] for decision in eventually(live.decisions)] == [address("ann", "backdated")]
