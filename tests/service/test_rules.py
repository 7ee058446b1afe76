"""The rules for events, each as `serve` and as `run` apply it."""

import shutil
from datetime import datetime

import pytest
from live import as_lines
from stepped import Stepped
from stories import bad_word

import sparseshield as ss
from sparseshield.times import DAY, HOUR, SECOND, from_datetime, to_text

THREAD = [{"id": "1", "author": "ann", "text": "hello"}, {"id": "2", "author": "bob", "text": "hi", "reply_to": "1"}]
POST = {"id": "p", "author": "ann", "text": "BADWORD", "time": "2026-03-01T10:00:00Z"}
CLEAN = POST | {"text": "fine"}
EARLY = {"edited_at": "2026-03-01T10:10:00Z"}
LATE = {"edited_at": "2026-03-01T10:20:00Z"}
AHEAD, FURTHER = {"edited_at": "2026-03-02T02:00:00Z"}, {"edited_at": "2026-03-02T02:01:00Z"}  # of the clock
DELETE = {"id": "p", "deleted": True}
LIKE = {"id": "p", "user": "cy", "kind": "like", "post": "1"}
UNDO = DELETE | {"kind": "like"}


@pytest.fixture
def live(tmp_path):
    service = Stepped(tmp_path / "state", bad_word)
    yield service
    service.close()


def one_by_one(live, events):
    for event in events:
        live.now += SECOND
        live.send(event)
        live.plan()


def archived(tmp_path, events):
    (path := tmp_path / "events.jsonl").write_text(as_lines(events))
    return path


@pytest.mark.parametrize("how", ["one by one", "twice in one request", "with restarts", "run"])
@pytest.mark.parametrize(
    ("events", "flagged"),
    [
        ([CLEAN | EARLY, POST], None),
        ([POST | AHEAD, CLEAN | FURTHER, POST | AHEAD], None),
        ([CLEAN, POST, CLEAN], "BADWORD"),
        ([CLEAN, CLEAN | {"text": "nice"}, POST, CLEAN | {"text": "nice"}], "BADWORD"),
        ([POST, CLEAN | EARLY, POST | LATE], "BADWORD"),
        ([CLEAN | {"edited_at": "2099-01-01T00:00:00Z"}, POST | LATE], "BADWORD"),
        ([POST, POST | {"text": ""}], None),
        ([POST, POST | {"text": "[deleted]"}], None),
        ([POST, POST | {"visibility": "private"}], None),
        ([POST, POST | EARLY, POST | {"visibility": "direct"}], None),
        ([POST | EARLY | {"visibility": "private"}, POST], None),
        ([POST | {"visibility": "private"}, POST], "BADWORD"),
        ([POST | {"text": ""}, POST, POST | {"text": ""}], "BADWORD"),
        ([POST, DELETE, POST], None),
        ([DELETE, POST], None),
        ([POST, DELETE, POST | LATE], "BADWORD"),
        ([CLEAN, DELETE, POST], "BADWORD"),
        ([POST | LATE, DELETE | {"deleted_at": EARLY["edited_at"]}], "BADWORD"),
        ([POST, {"account": "ann", "deleted": True}, POST | AHEAD], None),
        ([POST, CLEAN | LATE | {"author": "eve"}], "BADWORD"),
        ([POST, DELETE | {"author": "eve"}], "BADWORD"),
        ([POST, LIKE, UNDO], "BADWORD"),
        ([POST, LIKE, DELETE], "BADWORD"),
        ([POST, LIKE, DELETE | {"kind": "post"}], None),
    ],
)
def test_what_a_post_comes_to(live, tmp_path, how, events, flagged):
    if how == "run":
        texts = [decision.text for decision in ss.run(archived(tmp_path, THREAD + events), detector=bad_word).decisions]
        assert texts == [flagged] * bool(flagged)
        return
    live.send(*THREAD)
    if how == "twice in one request":
        for _ in range(2):
            live.now += SECOND
            live.send(*events)
            live.plan()
    for event in events if how != "twice in one request" else ():
        one_by_one(live, [event])
        if how == "with restarts":
            live.service.chores.tidy()
            live.restart()
    decision = live.decisions().get("p")
    assert (decision and live.client.get(f"/v1/decisions/{decision['id']}").json()["text"]) == flagged
    assert live.rerank("bob", ["p", "a"]) == (["a", "p"] if flagged else ["p", "a"])


@pytest.mark.parametrize(
    ("events", "count"),
    [
        ([LIKE, UNDO, LIKE], 1),
        ([LIKE, DELETE, LIKE], 1),
        ([LIKE | {"time": 1772359200}, UNDO, LIKE | {"time": 1772359260}], 1),
        ([LIKE | {"time": 1772359200}, UNDO, LIKE | {"time": 1772359200}], 0),
        ([LIKE | {"time": 1772359200}, LIKE | {"time": 1772359260}, UNDO | {"time": 1772359230}], 1),
        ([LIKE, LIKE, UNDO], 0),
    ],
)
def test_a_like_that_is_undone_and_made_again(live, tmp_path, events, count):
    one_by_one(live, THREAD + events)
    assert (("ann", "cy") in live.edges()) == bool(count)
    live.service.chores.tidy()
    live.restart()
    assert (("ann", "cy") in live.edges()) == bool(count)
    assert ss.read_graph(archived(tmp_path, THREAD + events)).to_polars()["likes"].sum() == count


def test_what_is_not_used_is_counted_and_named(live):
    live.send(*THREAD, POST | EARLY, LIKE)
    others = {"id": "x", "deleted": True}, {"user": "cy", "kind": "view", "post": "1"}
    receipt = live.send(THREAD[1], CLEAN, POST | {"author": "eve"}, DELETE, *others).json()
    assert (receipt["event_count"], [fault["line"] for fault in receipt["skipped"]]) == (4, [3, 4])
    assert receipt["unused"] == {
        "other kinds of interaction": 1,
        "repeats": 1,
        "older than the version that stands": 1,
        "ids of another author's post": 1,
        "ambiguous deletions": 1,
        "deletions of nothing that is known": 1,
    }


def test_run_reads_the_services_plain_events(shared, tmp_path):
    shutil.copy(shared / "faults/plain-events.jsonl", tmp_path)
    run = ss.run(
        tmp_path / "plain-events.jsonl", out=tmp_path / "out", detector=lambda texts: [len(text) > 9 for text in texts]
    )
    assert (run.decisions, run.log.skipped_count, run.post_count, run.edge_count) == ([], 0, 1, 1)
    assert not any(
        "refugees" in file.read_text() or "vermin" in file.read_text() for file in (tmp_path / "out").iterdir()
    )


def forum(start, count, prefix=""):
    """Bob answers each of ann's posts. Without a start, they are undated."""
    for number in range(count):
        time = {"time": to_text(start + number * 60 * SECOND)} if start else {}
        yield {"id": f"{prefix}p{number}", "author": f"{prefix}ann", "text": "hello"} | time
        yield {
            "id": f"{prefix}r{number}",
            "author": f"{prefix}bob",
            "text": "hi",
            "reply_to": f"{prefix}p{number}",
        } | time


@pytest.mark.parametrize("where", [0, 7, 600, 1200])
@pytest.mark.parametrize("stray", ["2026-03-01T00:00:00Z", "2025-06-01T00:00:00Z"])
def test_a_stray_date_in_a_history_moves_nothing(live, where, stray):
    history = list(forum(from_datetime(datetime(2024, 6, 1)), 600))
    history.insert(where, {"id": "stray", "author": "eve", "text": "hello", "reply_to": "elsewhere", "time": stray})
    for start in range(0, len(history), 5 if where < 10 else 400):
        assert "too_old_count" not in live.send(*history[start : start + (5 if where < 10 else 400)]).json()
    live.service.chores.tidy()
    live.restart()
    one_by_one(live, [{"id": "p", "author": "ann", "text": "BADWORD"}])
    assert live.decisions()["p"]["users"][0] == "bob"
    assert len(live.service.driver.community.registry) == 1803


def test_undated_events_happen_when_they_arrive(live):
    live.send(*forum(live.now - 20 * DAY, 50, "old "))
    live.send(*forum(None, 100))
    live.send(*forum(live.now, 1, "one "))
    live.service.chores.tidy()
    assert {("old ann", "old bob"), ("ann", "bob")} <= live.edges().keys()
    live.now += HOUR
    live.send(*forum(live.now - HOUR, 30, "new "))
    live.service.chores.tidy()
    live.restart()
    assert {tail for tail, _ in live.edges()} == {"ann", "one ann", "new ann"}
    assert len(live.service.driver.community.registry) == 3 * 181


def test_a_repost_does_not_change_what_replies_mean(live, tmp_path):
    events = [*forum(None, 30), {"id": "again", "author": "cy", "repost_of": "p0"}]
    live.send(*events)
    assert live.edges()["ann", "bob"] > 0.8
    assert ss.read_graph(archived(tmp_path, events)).to_edges()[1][2] > 0.8
    live.restart(replies_pass_on=False)
    assert live.edges()["ann", "bob"] < 0.2
    assert ss.read_graph(archived(tmp_path, events), replies_pass_on=False).to_edges()[1][2] < 0.2


def test_the_rules_outlast_the_window(tmp_path):
    live = Stepped(tmp_path, bad_word, expiry_hours=1000)
    live.send(*THREAD, POST | EARLY, POST | {"id": "gone"}, POST | {"id": "erased", "author": "eve"})
    live.send({"id": "gone", "deleted": True}, {"account": "eve", "deleted": True})
    for _ in range(2):
        live.now += 16 * DAY
        live.service.chores.tidy()
        assert not len(live.service.driver.community.registry)
        live.send(CLEAN, CLEAN | LATE | {"author": "bob"}, POST | {"id": "gone"})
        live.send(POST | {"id": "erased", "author": "eve"})
        assert [(post, decision["hate"]) for post, decision in live.decisions().items()] == [("p", 1)]
        live.restart(expiry_hours=1000)
    live.send(DELETE)
    assert not live.decisions()
    live.close()
