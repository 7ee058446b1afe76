"""Events that come late, twice, out of order or damaged."""

import polars as pl
from live import eventually, running
from stories import HOUR, did

THREAD = [
    {"id": "1", "author": "ann", "text": "hello", "time": "2026-03-02T09:00:00Z"},
    {"id": "2", "author": "bob", "text": "hello", "time": "2026-03-02T09:01:00Z", "reply_to": "1"},
    {"id": "3", "author": "cy", "text": "hello", "time": "2026-03-02T09:02:00Z", "reply_to": "2"},
]
HARMFUL = {"id": "p", "author": "ann", "text": "BADWORD", "time": "2026-03-02T10:00:00Z"}


def stored_ids(live):
    return {name for name in ("1", "2", "3", "4", "p", "u") if live.stands(name)}


def test_a_small_body_is_answered_once_its_post_is_planned_for(live):
    live.platform.post("/v1/events", json=[*THREAD, HARMFUL])
    assert live.rerank("bob", ["p", "a"]) == ["a", "p"]


def test_history_that_comes_after_a_post_brings_it_another_round(live):
    live.send(HARMFUL)
    assert live.decision("p")["outcome"] == "no known audience"
    assert "too_old_count" not in live.send(*THREAD)
    eventually(lambda: live.rerank("bob", ["p", "a"]) == ["a", "p"], 20)
    assert live.send(THREAD[1] | {"id": "old", "time": "2020-01-01"})["too_old_count"] == 1


def test_what_was_deleted_is_not_stored_when_it_comes_late(live):
    undated = {"id": "u", "author": "cy", "text": "BADWORD"}
    live.send(THREAD[0], HARMFUL, undated)
    live.send(*({"id": name, "deleted": True} for name in "2p"), {"account": "cy", "deleted": True})
    eventually(lambda: stored_ids(live) == {"1"})
    afterwards = THREAD[2] | {"id": "4", "time": "2026-03-02T11:00:00Z"}
    live.send(*THREAD, undated, HARMFUL, afterwards)
    assert stored_ids(live) == {"1", "4"}
    assert {decision["status"] for decision in live.decisions()} == {"erased"}


def test_the_latest_edit_wins_in_any_order(live):
    first, second = (HARMFUL | {"edited_at": f"2026-03-02T10:{minute}:00Z"} for minute in (10, 20))
    live.send(second | {"text": "sorry"}, HARMFUL)
    live.send(first)
    assert live.decision("p") is None


def test_a_zero_byte_in_an_id_blocks_nothing(live, story):
    post = story.post("ann", 5 * HOUR, "BADWORD")
    live.tell(story)
    story.like("zed", 6 * HOUR, post + "\0")
    story.delete(6 * HOUR, post + "\0")
    live.tell(story)
    assert live.decision(post)["status"] == "active"


def test_a_panic_ends_no_thread(live, monkeypatch):
    def panic(*_):
        monkeypatch.undo()
        raise pl.exceptions.PanicException("")

    monkeypatch.setattr(live.service.driver._engine, "take", panic)
    assert live.platform.post("/v1/events", json=THREAD, timeout=20).status_code == 503
    live.send(*THREAD)
    monkeypatch.setattr(live.service.driver._engine, "plan_next", panic)
    live.platform.post("/v1/events?wait=false", json=[HARMFUL | {"id": "a"}, HARMFUL])
    eventually(lambda: live.decision("p")["users"], 20)


def test_an_exemption_lifts_earlier_shields(tmp_path, story):
    post = story.post("ann", 5 * HOUR, "BADWORD")
    with running(tmp_path) as live:
        live.tell(story)
    with running(tmp_path, exempt=[did("bob")]) as live:
        assert [live.rerank(did(user), [post, "a"])[0] for user in ("bob", "cy")] == [post, "a"]


def test_confirming_after_expiry_shields_nobody(live):
    live.send(*THREAD, HARMFUL)
    live.moderator.post("/v1/decisions/1/reverse")
    live.service.clock.skip(49 * HOUR)
    assert live.moderator.post("/v1/decisions/1/confirm").json()["status"] == "expired"
    assert live.service.database.reader.execute("SELECT * FROM shields").fetchall() == []
