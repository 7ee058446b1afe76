"""Notices, appeals, and the statements of posts that are demoted twice or deleted."""

import hmac
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from live import eventually, running

from sparseshield.times import DAY, MINUTE

SECRET = "a secret of twelve letters"


@pytest.fixture
def platform(monkeypatch):
    """It refuses notices about the posts in `refused`, and any with a wrong signature."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            signature = f"sha256={hmac.new(SECRET.encode(), body, 'sha256').hexdigest()}"
            notice = json.loads(body)
            is_taken = self.headers["X-Sparseshield-Signature"] == signature and notice["post_id"] not in server.refused
            (server.taken if is_taken else server.failed).append(notice)
            self.send_response(204 if is_taken else 500)
            self.end_headers()

    monkeypatch.setenv("SECRET", SECRET)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.taken = []
        server.failed = []
        server.refused = set()
        server.policy = {"notices": {"url": f"http://127.0.0.1:{server.server_port}/hook", "secret_env": "SECRET"}}
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


def told(live, platform):
    """What has come since the last call."""
    before = len(platform.taken)
    live.plan()
    for _ in range(8):
        live.service.notifier.step(live.service.database)
    return [(notice["post_id"], notice["type"], notice["cause"]) for notice in platform.taken[before:]]


def statements(live):
    return list(map(json.loads, live.client.get("/v1/export?format=dsa&clause=1&explanation=hate").text.splitlines()))


def test_a_post_that_is_demoted_twice_and_deleted_keeps_two_statements(forum, platform):
    live = forum(**platform.policy)
    live.post("the post", "BADWORD")
    live.client.post("/v1/decisions/1/reverse")
    live.client.post("/v1/decisions/1/confirm")
    live.now += 3 * DAY
    live.service.chores.tidy()
    kinds = [("demoted", None), ("restored", "reversed"), ("demoted", None), ("expired", None)]
    assert told(live, platform) == [("the post", *kind) for kind in kinds]
    first, second = before = statements(live)
    assert first["puid"] != second["puid"]
    assert [notice["puid"] for notice in platform.taken] == [first["puid"]] * 2 + [second["puid"]] * 2
    assert [(notice["author"], notice["automated"]) for notice in platform.taken[::2]] == [
        ("ann", True),
        ("ann", False),
    ]
    live.client.delete("/v1/users/ann")
    assert statements(live) == before


def test_notices_wait_in_the_ledger_and_one_that_fails_holds_up_no_other_post(forum, platform):
    live = forum(**platform.policy)
    platform.refused = {"1", "gone"}
    for post in "1", "gone", "2":
        live.post(post, "BADWORD")
    live.post("1", "sorry")
    assert told(live, platform) == [("2", "demoted", None)]
    assert "HTTP 500" in live.service.health.problems["notices"]
    live.send({"id": "gone", "deleted": True})
    live.restart(probability=0.9, mode="shadow", **platform.policy)
    platform.refused = set()
    live.now += MINUTE
    assert told(live, platform) == [("2", "restored", "shadow"), ("1", "demoted", None), ("1", "restored", "cleared")]
    assert platform.failed[0]["id"] == platform.taken[-2]["id"]
    live.post("3", "BADWORD")
    assert (told(live, platform), len(statements(live)), live.service.health.problems) == ([], 3, {})


def test_a_held_out_post_gets_no_notice_or_statement(forum, platform, monkeypatch):
    monkeypatch.setattr("sparseshield.engine.casework.is_drawn", lambda *_: True)
    live = forum(holdout=0.5, **platform.policy)
    live.post("1", "BADWORD")
    live.client.post("/v1/decisions/1/appeal")
    live.client.post("/v1/decisions/1/confirm")
    assert told(live, platform) == statements(live) == []


@pytest.mark.parametrize(("route", "outcome"), [("confirm", "denied"), ("reverse", "granted")])
def test_another_moderator_hears_an_appeal(forum, platform, route, outcome):
    live = forum(**platform.policy)
    ida = live.as_moderator("ida")
    jo = live.as_moderator("jo")
    live.post("1", "BADWORD")
    live.client.post("/v1/decisions/1/confirm", headers=ida)
    for _ in range(2):
        answer = live.client.post("/v1/decisions/1/appeal", json={"reason": "a quotation"}, headers=live.as_platform)
    assert (answer.json()["appeal"], live.is_last("1")) == ("open", True)
    assert "another moderator must hear it" in live.client.get("/dashboard/review", headers=ida).text
    assert live.client.post(f"/v1/decisions/1/{route}", headers=ida).status_code == 409
    assert live.client.post("/v1/flags", json={"post": "1"}, headers=ida).status_code == 409
    assert live.client.post(f"/v1/decisions/1/{route}", headers=jo).json()["appeal"] == outcome
    assert (live.is_last("1"), told(live, platform)[-1]) == (outcome == "denied", ("1", "appeal_closed", outcome))
    assert "Nothing here" in live.client.get("/dashboard/review").text
    assert live.client.post("/v1/decisions/1/appeal").status_code == 409
    assert [entry["note"] for entry in live.client.get("/v1/decisions/1").json()["history"]] == [
        None,
        "a quotation",
        None,
    ]


def test_the_running_service_sends_them(tmp_path, platform):
    with running(tmp_path, confirmed="everyone", **platform.policy) as live:
        live.moderator.post("/v1/flags", json={"post": "1", "author": "ann"}).raise_for_status()
        assert "every feed" in eventually(lambda: platform.taken)[0]["facts"]
