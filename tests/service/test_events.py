import json

import pytest
from live import as_lines, eventually
from post_events import SAMPLES, status, tweet
from stories import HOUR, did

from sparseshield.posts import read_archive
from sparseshield.service.metrics import readings


def counts(live):
    metrics = live.service.metrics
    return readings(metrics.posts)[""], readings(metrics.interactions)


@pytest.mark.parametrize("platform", SAMPLES)
def test_every_platform_is_read_and_repeats_are_dropped(live, platform):
    assert live.send(*SAMPLES[platform])["skipped"] == []
    first = counts(live)
    live.send(*SAMPLES[platform])
    assert counts(live) == first
    assert first[0] >= 1
    assert sum(first[1].values()) >= 1


def test_real_samples_give_what_the_archive_reader_finds(live, shared):
    path = shared / "data/streams/bluesky/expected_v1.jsonl"
    assert live.platform.post("/v1/events", content=path.read_bytes()).json()["event_count"] == 152
    archive = read_archive(path, keep_removed=True)
    (posts, interactions) = counts(live)
    assert (posts, sum(interactions.values())) == (archive.posts.height, archive.interactions.height)


@pytest.mark.parametrize(
    "spell", [as_lines, json.dumps, lambda events: "\ufeff" + as_lines(events).replace("\n", "\r\n\r\n")]
)
def test_a_forum_mixes_posts_likes_and_deletions(live, spell):
    events = [
        {"id": 1, "author": "007", "text": "Welcome"},
        {"id": 2, "author": "7", "text": "Thanks", "reply_to": 1},
        {"user": "cy", "kind": "like", "post": 1},
        {"id": 3, "author": "007", "text": "BADWORD"},
        {"id": 4, "author": "007", "text": "BADWORD"},
        {"id": 4, "deleted": True},
    ]
    assert live.platform.post("/v1/events?wait=true", content=spell(events)).json()["event_count"] == 6
    assert sorted(live.decision("3")["users"]) == ["7", "cy"]
    assert live.decision("4") is None
    assert live.rerank(7, [3, 1]) == [1, 3]


def test_an_edit_rescores(live, story):
    live.tell(story)
    post = {"id": "p", "author": did("ann")}
    for text, order in ("fine", "pa"), ("BADWORD", "ap"), ("sorry", "pa"), ("BADWORD again", "ap"):
        live.send(post | {"text": text})
        assert live.rerank(did("bob"), ["p", "a"]) == list(order)
    assert len(live.decisions()) == 1


def test_a_late_copy_of_an_earlier_version_changes_nothing(live):
    first = status(5, 1, "<p>BADWORD</p>", created_at="2026-03-02T10:00:00Z")
    live.send(first)
    live.send({"event": "status.update", "payload": json.dumps(status(5, 1, edited_at="2026-03-02T10:05:00Z"))})
    live.send(first)
    assert live.decision("5")["status"] == "cleared"


def test_a_copy_that_a_retweet_cut_short_clears_no_flag(live):
    live.send(tweet(1, 10, "nice day BADWORD"))
    live.send(tweet(2, 20, "RT", retweeted_status=tweet(1, 10, "nice day… https://t.example/1")))
    assert live.decision("1")["status"] == "active"


def test_a_post_that_is_deleted_and_created_again_is_judged_afresh(live, story):
    post = story.post("ann", 5 * HOUR, "BADWORD")
    created = story.events[-1]
    story.delete(5 * HOUR + 1, post)
    live.tell(story)
    live.send(created)
    assert live.decision(post) is None
    live.send(created | {"time_us": created["time_us"] + 2_000_000})
    assert eventually(lambda: live.decision(post)["users"])


def test_damaged_lines_are_named_and_the_rest_is_kept(live):
    body = '{"id":"1","author":"ann","text":"BADWORD"}\n{"id":\n{"user":"ann","deleted":true}\n{"id":"2","text":"x"}'
    receipt = live.platform.post("/v1/events", content=body).json()
    assert (receipt["event_count"], [fault["line"] for fault in receipt["skipped"]]) == (1, [2, 3, 4])
    assert live.decision("1")
