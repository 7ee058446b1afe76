"""The daily cap, a change of policy, and a backlog."""

import pytest
from forum_model import score
from stepped import Stepped

from sparseshield.times import SECOND


def audience(author, readers):
    yield {"id": f"by {author}", "author": author, "text": "hello"}
    for reader in readers:
        yield {"id": f"{reader} to {author}", "author": reader, "repost_of": f"by {author}"}


def harmful(author, names, text="BADWORD"):
    return [{"id": str(name), "author": author, "text": text} for name in names]


@pytest.fixture
def live(tmp_path):
    service = Stepped(tmp_path, lambda texts: list(map(score, texts)), daily_cap=8, probability=0.5)
    service.send(*audience("ann", ["bob"]), *audience("eve", ["bob"]))
    yield service
    service.close()


def decide(live, events):
    live.now += 2 * SECOND
    live.send(*events).raise_for_status()
    live.now += 2 * SECOND
    live.plan()
    return live.decisions()


def shield_count(live):
    return sum(
        decision["users"] == ["bob"] and decision["status"] == "active" for decision in live.decisions().values()
    )


def test_a_flood_cannot_use_up_the_cap(live):
    decisions = decide(live, harmful("ann", range(10)))
    assert [decision["outcome"] for decision in decisions.values()] == ["shielded"] * 8 + ["daily cap reached"] * 2
    decisions = decide(live, harmful("eve", ["other"]))
    assert (decisions["other"]["users"], decisions["0"]["outcome"]) == (["bob"], "shields lifted")
    decisions = decide(live, [{"id": "r", "author": "cy", "repost_of": "9"}])
    assert (decisions["9"]["users"], shield_count(live)) == (["bob"], 8)
    assert live.rerank("bob", ["9", "other", "0", "1", "2"]) == ["0", "1", "9", "other", "2"]


def test_many_authors_meet_the_cap(live):
    for number in range(9):
        decisions = decide(live, [*audience(f"author{number}", ["bob"]), *harmful(f"author{number}", [number])])
    assert [decision["outcome"] for decision in decisions.values()] == ["shielded"] * 8 + ["daily cap reached"]


def test_the_cap_follows_the_ledger(live):
    decide(live, harmful("ann", range(8)))
    for decision in 1, 2:
        live.client.post(f"/v1/decisions/{decision}/reverse")
    decide(live, [{"id": "2", "deleted": True}])
    assert [decide(live, harmful("ann", [name]))[name]["users"] for name in "abcd"] == [["bob"]] * 3 + [[]]
    for decision in 1, 2:
        live.client.post(f"/v1/decisions/{decision}/confirm")
    assert shield_count(live) == 8
    assert "8 <small" in live.client.get("/dashboard/shielded").text


def test_flags_below_a_new_threshold_lapse_unless_confirmed(live):
    live.restart(mode="shadow", threshold=0.5, probability=0.5)
    decide(live, [*harmful("ann", ["high"]), *harmful("ann", ["low", "confirmed"], "rude")])
    live.client.post(f"/v1/decisions/{live.decisions()['confirmed']['id']}/confirm")
    live.restart(threshold=0.8)
    assert live.rerank("bob", ["high", "confirmed", "low"]) == ["low", "high", "confirmed"]
    assert (live.decisions()["low"]["status"], live.decisions()["low"]["enforced_at"]) == ("lapsed", None)


def test_a_plan_without_its_users_says_so(live):
    decide(live, [*audience("dee", ["bob", "cy"]), *harmful("dee", ["p"])])
    assert "last for 2 users" in live.client.get("/dashboard/review").text
    live.client.delete("/v1/users/cy")
    assert "last for 1 user," in live.client.get("/dashboard/review").text
    live.restart(exempt=["bob"])
    decision = live.decisions()["p"]
    assert (decision["users"], decision["feeds_touched"], decision["estimate"]["saved"]) == (["(erased)"], 0, 0)
    assert "Nobody is shielded." in live.client.get(f"/dashboard/decisions/{decision['id']}").text


def test_a_backlog_shows_and_the_most_at_stake_goes_first(live):
    live.restart(probability=0.5, feeds_per_post=50)
    live.send(*audience("star", [f"fan{number}" for number in range(30)]))
    live.send(*harmful("ann", range(20)), *harmful("star", ["big"]), *harmful("nobody", range(20, 40)))
    live.now += 6 * SECOND
    live.service.check_itself()
    assert "41 flagged posts wait" in live.client.get("/health").json()["problems"]["backlog"]
    live.service.plan_next()
    planned = [(post, len(d["users"]), d["fell_back"]) for post, d in live.decisions().items() if d["outcome"]]
    assert planned == [("big", 30, True)]
    live.plan()
    live.service.check_itself()
    assert not live.service.health.problems


def test_health_notices_a_decision_that_is_not_obeyed(live):
    decide(live, harmful("ann", ["p"]))
    with live.service.database.writing() as db:
        db.execute("DELETE FROM shields")
    live.service.check_itself()
    assert live.client.get("/health?strict=true").status_code == 503
    assert list(live.service.health.problems) == ["demotion"]
