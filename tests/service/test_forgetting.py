import random

import pytest
from live import eventually, running
from stories import DAY, HOUR, did

from sparseshield.service.metrics import readings

NOW = 5 * HOUR


def held(live):
    """Every byte of the state folder, and the names in the stored events."""
    return " ".join(live.stored().names.values()).encode() + b"".join(
        path.read_bytes() for path in live.folder.glob("*.*")
    )


def test_a_deleted_post_leaves_no_trace(live, story):
    post = story.post("ann", NOW, "BADWORD in confidence")
    story.repost("zed", NOW + 1, post)
    story.post("ann", NOW, "a harmless remark")
    live.tell(story)
    assert b"in confidence" in held(live)
    assert b"harmless remark" not in held(live)
    story.delete(NOW + 2, post)
    live.tell(story)
    assert live.decisions() == [{"id": 1, "status": "erased"}]
    assert live.rerank(did("bob"), [post, "a"]) == [post, "a"]
    eventually(lambda: b"in confidence" not in held(live) and post.encode() not in held(live), 20)
    assert b"zed" in held(live)


@pytest.mark.parametrize("how", ["event", "route"])
def test_a_deleted_account_leaves_no_trace(live, story, how):
    others = story.post("ann", NOW, "BADWORD")
    story.post("bob", NOW, "BADWORD in confidence")
    live.tell(story)
    story.repost("fan1", NOW + 2, others, via=story.repost("bob", NOW + 1, others))
    live.tell(story)
    assert did("bob") in live.decision(others)["users"]
    if how == "event":
        live.send({"did": did("bob"), "time_us": live.service.clock(), "account": {"status": "deleted"}})
    else:
        assert live.platform.delete(f"/v1/users/{did('bob')}").status_code == 204
    eventually(lambda: b"in confidence" not in held(live) and b"example:bob" not in held(live), 20)
    assert "(erased)" in live.decision(others)["users"]
    assert live.rerank(did("cy"), [others, "a"]) == ["a", others]


def test_no_copy_is_left_where_rows_have_moved(tmp_path):
    chance, numbers = random.Random(0), list(range(3000))
    with running(tmp_path) as live:
        live.service.driver.plan_next = lambda: None  # planning them all would only take time
        for first in range(0, len(numbers), 100):
            chance.shuffle(numbers)
            events = (
                {
                    "id": f"<{chance.random()}post {n}>",
                    "author": f"<user {n}>",
                    "text": f"BADWORD <text {n}>" * (n % 9 + 1),
                }
                for n in range(first, first + 100)
            )
            live.platform.post("/v1/events?wait=false", json=list(events)).raise_for_status()
        gone = numbers[:300]
        live.platform.post("/v1/events", json=[{"account": f"<user {n}>", "deleted": True} for n in gone])

        def traces():
            content = held(live)
            return [
                mark for n in gone for kind in ("post", "user", "text") if (mark := f"{kind} {n}>".encode()) in content
            ]

        try:
            eventually(lambda: not traces(), 30)
        finally:
            assert traces() == []


def test_an_undone_like_leaves_the_graph_and_one_made_again_stays(live):
    like = {"id": "l", "user": "bob", "kind": "like", "post": "1", "source": "ann"}
    for event, edge_count in (
        (like | {"time": 1.7e9}, 1),
        ({"id": "l", "deleted": True}, 0),
        (like | {"time": 1.7e9 + 99}, 1),
    ):
        live.send(event)
        assert len(live.edges()) == edge_count


def test_text_and_then_decisions_are_pruned(live, story):
    story.post("ann", NOW, "BADWORD in confidence")
    live.tell(story)
    database, skipped = live.service.database, 0
    for days, text, shields, status in (
        (2.9, True, True, 200),
        (29, True, False, 200),
        (31, False, False, 200),
        (186, False, False, 404),
    ):
        live.service.clock.skip((days - skipped) * DAY)
        skipped = days
        live.service.chores.tidy()
        answer = live.moderator.get("/v1/decisions/1")
        assert (answer.status_code, bool(answer.json().get("text"))) == (status, text)
        assert bool(database.reader.execute("SELECT * FROM shields").fetchall()) == shields
    eventually(lambda: b"in confidence" not in held(live))


def likes(first, count):
    chance = random.Random(first)
    return [
        {"user": chance.random(), "kind": "like", "source": "ann", "post": number}
        for number in range(first, first + count)
    ]


def test_the_oldest_go_first_at_the_caps(tmp_path):
    with running(tmp_path, limits={"events": 1000, "decisions": 2}) as live:
        for number in range(4):
            live.send(*likes(400 * number, 400), {"id": f"p{number}", "author": "bob", "text": "BADWORD"})
        eventually(lambda: readings(live.service.metrics.evicted) == {"events": 802, "decisions": 2})
        assert sorted(decision["post_id"] for decision in live.decisions()) == ["p2", "p3"]
        assert b"p3" in held(live)


def test_for_room_on_disk_events_go_before_active_decisions(tmp_path):
    with running(tmp_path, limits={"disk_mb": 0.3}) as live:
        live.send({"id": "p", "author": "bob", "text": "BADWORD"}, *likes(0, 10_000))
        eventually(lambda: readings(live.service.metrics.evicted))
        assert live.service.database.used_bytes <= 300_000
        assert live.decision("p")["status"] == "active"
