"""Expiry is a change like any other, for whoever follows the decisions."""

from live import eventually, running

from sparseshield.ledger import expiry

TWO_DAYS = 48 * 3600


def send_flagged(live, *names):
    live.send(*({"id": name, "author": "ann", "text": "BADWORD"} for name in names))


def cursor(live):
    return live.platform.get("/v1/decisions").json()["next"]


def told_after(live, revision):
    return [(decision["post_id"], decision["status"]) for decision in live.decisions(after=revision)]


def test_each_expiry_is_told_once_though_many_share_a_time(tmp_path, monkeypatch):
    monkeypatch.setattr(expiry, "_AT_ONCE", 2)
    with running(tmp_path) as live:
        send_flagged(live, *"abcde")
        live.moderator.post(f"/v1/decisions/{live.decision('b')['id']}/reverse").raise_for_status()
        live.service.clock.skip(TWO_DAYS / 2)
        send_flagged(live, "later")
        before = cursor(live)
        live.service.clock.skip(TWO_DAYS / 2 + 1)
        eventually(lambda: len(told_after(live, before)) == 4)
        assert told_after(live, before) == [(name, "expired") for name in "acde"]
        after = cursor(live)
        expiry.record_expiries(live.service.database, live.service.clock())
        assert told_after(live, after) == []
