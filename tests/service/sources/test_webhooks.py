"""Bodies and signatures as Discourse and Mastodon make them."""

import hmac
import json

import pytest
from live import eventually, running
from post_events import forum_post, status
from streams import keys, reading, stored_posts

SECRET = "a secret of twelve letters"
LATER = "2026-03-02T11:00:00.000Z"


def signature(body, secret=SECRET):
    return f"sha256={hmac.new(secret.encode(), body, 'sha256').hexdigest()}"


def from_discourse(live, event, **body):
    content = json.dumps(body).encode()
    headers = {"X-Discourse-Event": event, "X-Discourse-Event-Signature": signature(content)}
    return live.anyone.post("/v1/webhooks/discourse", content=content, headers=headers).raise_for_status().json()


def from_mastodon(live, event, about, secret=SECRET):
    content = json.dumps({"event": event, "created_at": LATER, "object": about}).encode()
    headers = {"X-Hub-Signature": signature(content, secret)}
    return live.anyone.post("/v1/webhooks/mastodon-webhook", content=content, headers=headers)


def post(number, user, cooked="<p>fine</p>", **others):
    return forum_post(number, user, cooked, **{"topic_archetype": "regular", "category_id": 5} | others)


@pytest.fixture(autouse=True)
def secret(monkeypatch):
    monkeypatch.setenv("SECRET", SECRET)


def listening(folder, kind):
    return running(folder, sources=[{"kind": kind, "secret_env": "SECRET"}])


def test_a_forum_through_a_restart(tmp_path):
    with listening(tmp_path, "discourse") as live:
        assert from_discourse(live, "ping", ping="OK") == {"unused": {"webhooks of other kinds": 1}}
        from_discourse(live, "post_created", post=post(1, 1))
        from_discourse(live, "post_created", post=post(3, 3, reply_to_post_number=2))  # which overtook its parent
        from_discourse(live, "post_created", post=post(2, 2))
    with listening(tmp_path, "discourse") as live:
        from_discourse(live, "post_created", post=post(4, 4, reply_to_post_number=2))
        from_discourse(live, "post_liked", like={"post": post(4, 4, reply_to_post_number=2), "user": {"id": 1}})
        assert set(live.edges()) == {("1", "2"), ("2", "3"), ("2", "4"), ("4", "1")}

        hateful = post(2, 2, "<p>BADWORD</p>", updated_at=LATER)
        from_discourse(live, "post_edited", post=hateful)
        assert live.decision("702")["author"] == "2"
        from_discourse(live, "post_destroyed", post=hateful)
        assert live.decision("702") is None
        from_discourse(live, "post_recovered", post=hateful)
        assert live.decision("702")
        from_discourse(live, "user_destroyed", user={"id": 2, "username": "bob"})
        assert (live.decision("702"), set(live.edges()), live.problems()) == (None, {("4", "1")}, {})


def test_private_messages_and_whispers_never_enter(tmp_path):
    message = post(1, 1, "BADWORD", topic_archetype="private_message", category_id=None)
    with listening(tmp_path, "discourse") as live:
        for hidden in message, post(2, 1, "BADWORD", post_type=4):
            assert from_discourse(live, "post_created", post=hidden) == {"unused": {"private and direct posts": 1}}
            from_discourse(live, "post_liked", like={"post": hidden, "user": {"id": 2}})
        assert (live.decisions(), live.edges(), stored_posts(live.service), live.stored().names) == ([], {}, [], {})


def test_mastodon_and_its_signature(tmp_path):
    original = status(1, "ann", "BADWORD")
    with listening(tmp_path, "mastodon-webhook") as live:
        assert from_mastodon(live, "status.created", original, "another secret").status_code == 401
        assert live.platform.post("/v1/webhooks/mastodon-webhook", json={}).status_code == 401
        assert "check the secret" in live.problems()["source mastodon-webhook"]
        assert from_mastodon(live, "status.created", {"id": "9"}).status_code == 400
        for about in original, status(2, "bob", reblog=original), status(3, "cy", "BADWORD", visibility="direct"):
            from_mastodon(live, "status.created", about).raise_for_status()
        from_mastodon(live, "account.created", {"id": "7", "email": "x"}).raise_for_status()
        from_mastodon(live, "status.created", original, "a stranger's")
        eventually(lambda: live.decision("1"))
        assert (set(stored_posts(live.service)), live.problems()) == (set(keys(live.service, "1")), {})
        assert set(live.edges()) == {("ann", "bob")}


def test_a_flag_on_discourse_is_a_report(tmp_path):
    flag = {"id": 3, "type": "ReviewableFlaggedPost", "category_id": 5, "raw": "BADWORD"}
    with listening(tmp_path, "discourse") as live:
        from_discourse(live, "post_created", post=post(1, 1))
        from_discourse(live, "post_created", post=post(2, 2, "BADWORD"))
        from_discourse(live, "post_created", post=post(3, 1, "a whisper", post_type=4))
        for number, decision in (701, 2), (702, 1), (703, None):
            answer = from_discourse(live, "reviewable_created", reviewable=flag | {"post_id": number})
            assert answer == {"unused": {}, "reported": {str(number): decision}}
        flag["post_id"] = 702
        assert "reported" not in from_discourse(live, "reviewable_score_updated", reviewable=flag)
        for other in {"category_id": None}, {"type": "ReviewableUser"}:
            assert "reported" not in from_discourse(live, "reviewable_created", reviewable=flag | other)
        assert [reading(live.service, "reports", label) for label in ("report", "detector")] == [1, 1]
        assert (live.decision("701")["status"], live.decision("701")["author"]) == ("suspected", "1")


def test_a_report_on_mastodon_has_its_public_statuses_scored(tmp_path):
    statuses = [status(1, "ann", "BADWORD"), status(2, "ann"), status(3, "ann", "BADWORD", visibility="direct")]
    with listening(tmp_path, "mastodon-webhook") as live:
        answer = from_mastodon(live, "report.created", {"category": "violation", "statuses": statuses}).json()
        assert answer == {"unused": {"private and direct posts": 1}, "reported": {"1": 1, "2": 2}}
        assert live.decision("2")["status"] == "suspected"
        assert live.moderator.get("/v1/decisions/2").json()["text"]
