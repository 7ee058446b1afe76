import time
from types import SimpleNamespace

import pytest
from live import eventually, running
from stories import DAY, HOUR, START, bad_word, did, names

import sparseshield as ss
from sparseshield.ledger import records, shields

NOW = 5 * HOUR


def test_a_harmful_post_ranks_last_for_the_shielded_alone(tmp_path, story):
    post = story.post("ann", NOW, "BADWORD")
    with running(tmp_path, budget=1) as live:
        live.tell(story)
        assert names(live.decision(post)["users"]) == ["bob"]
        assert live.rerank(did("bob"), ["z", post, 7, "a", "z"]) == ["z", 7, "a", "z", post]
        assert live.rerank(did("cy"), [post, "a"]) == [post, "a"]
        assert live.rerank("stranger", []) == []


def test_it_decides_as_run_does(tmp_path, story):
    story.post("ann", NOW, "BADWORD")
    (expected,) = ss.run(story.write(tmp_path), detector=bad_word, delay=0).decisions
    with running(tmp_path / "state") as live:
        live.tell(story)
        (decision,) = live.decisions()
    assert decision["users"] == expected.users != []
    assert decision["estimate"]["saved"] == pytest.approx(expected.estimate.saved, rel=0.05)


def test_shadow_mode_decides_and_changes_no_feed_until_it_is_switched(tmp_path, story):
    post = story.post("ann", NOW, "BADWORD")
    with running(tmp_path, mode="shadow") as live:
        live.tell(story)
        assert did("bob") in live.decision(post)["users"]
        assert live.decision(post)["enforced_at"] is None
        assert live.rerank(did("bob"), [post, "a"]) == [post, "a"]
    with running(tmp_path) as live:
        assert live.rerank(did("bob"), [post, "a"]) == ["a", post]
        assert live.decision(post)["enforced_at"]


def test_reposts_move_with_the_post_until_they_are_undone(live, story):
    post = story.post("ann", NOW, "BADWORD")
    live.tell(story)
    repost, like = story.repost("zed", NOW + 1, post), story.like("zed", NOW + 1, post)
    quote = story.quote("yan", NOW + 1, post)
    live.tell(story)
    assert live.rerank(did("bob"), [repost, like, post, quote]) == [like, quote, repost, post]
    assert live.rerank(did("zed"), [repost, "a"]) == [repost, "a"]
    story.delete(NOW + 2, repost)
    live.tell(story)
    assert live.rerank(did("bob"), [repost, "a"]) == [repost, "a"]


def test_a_plan_is_renewed_as_the_post_spreads(live, story):
    story.habit("dee", ["eve"], posts=4)
    post = story.post("newcomer", NOW, "BADWORD")
    live.tell(story)
    assert live.decision(post)["outcome"] == "no known audience"
    story.repost("dee", NOW + 1, post)
    live.tell(story)
    assert names(eventually(lambda: live.decision(post)["users"])) == ["eve"]
    story.repost("ann", NOW + 2, post)
    live.tell(story)
    eventually(lambda: len(live.decision(post)["rounds"]) == 2)
    decision = live.decision(post)
    assert decision["users"][:2] == [did("eve"), did("bob")]
    assert names(decision["sources"]) == ["ann", "dee", "newcomer"]


def test_whoever_engaged_before_the_flag_counts(live, story):
    post = story.post("ann", NOW, "fine")
    repost = story.repost("bob", NOW + 1, post)
    edit = story.events[-2] | {"time_us": story.events[-1]["time_us"] + 1}
    live.tell(story)
    live.send(edit | {"commit": edit["commit"] | {"operation": "update", "record": {"text": "BADWORD"}}})
    decision = live.decision(post)
    assert names(decision["sources"]) == ["ann", "bob"]
    assert did("bob") not in decision["users"]
    assert live.rerank(decision["users"][0], [repost, "a"]) == ["a", repost]


def test_exempt_users_and_the_daily_cap(tmp_path, story):
    posts = [story.post("ann", NOW + number, "BADWORD") for number in range(3)]
    with running(tmp_path, daily_cap=2, exempt=[did("cy")], budget=1) as live:
        live.tell(story)
        plans = [names(live.decision(post)["users"]) for post in posts]
    assert plans[:2] == [["bob"], ["bob"]]
    assert not {"bob", "cy"} & set(plans[2])
    with running(tmp_path, daily_cap=2, budget=1) as live:
        post = story.post("ann", NOW + 9, "BADWORD")
        live.tell(story)
        assert names(live.decision(post)["users"]) == ["cy"]


def test_a_decision_expires(live, story, monkeypatch):
    post = story.post("ann", NOW, "BADWORD")
    live.tell(story)
    for hours, order, status in (47, ["a", post], "active"), (49, [post, "a"], "expired"):
        for module in records, shields:
            monkeypatch.setattr(module, "time", SimpleNamespace(time=lambda hours=hours: time.time() + hours * HOUR))
        assert (live.rerank(did("bob"), [post, "a"]), live.decision(post)["status"]) == (order, status)


def test_the_fallback_takes_reachable_members_and_no_source(tmp_path, story):
    story.habit("far", [f"other{number}" for number in range(9)], posts=4)
    post = story.post("ann", NOW, "BADWORD")
    with running(tmp_path, fallback_seconds=0, budget=20) as live:
        live.tell(story)
        members, decision = live.service.influence.preventive, live.decision(post)
    assert {did("ann"), did("far"), did("bob")} <= set(members)
    assert decision["fell_back"]
    assert "bob" in (first := names(decision["rounds"][0]["users"]))
    assert not [user for user in first if user.startswith(("ann", "far", "other"))]


def test_shielding_a_source_demotes_the_post_for_its_audience(tmp_path, story):
    own, others = story.post("bob", NOW, "BADWORD"), story.post("ann", NOW, "BADWORD")
    with running(tmp_path, strategy="preventive", budget=1, exempt=[did("fan0")]) as live:
        live.tell(story)
        decision = live.decision(own)
        assert (decision["shielded_sources"], decision["spent"], decision["feeds_touched"]) == ([did("bob")], 1, 4)
        assert [live.rerank(did(fan), [own, "a"])[0] for fan in ("fan0", "fan1")] == [own, "a"]
        assert names(live.decision(others)["users"]) == ["bob"]


def test_a_preventive_min_spread_guards_against_the_risky(tmp_path, story):
    story.habit("troll", ["relay"], posts=4)
    story.habit("relay", ["a", "b"], posts=4)
    (tmp_path / "risk.csv").write_text(f"user,risk\n{did('troll')},0.9\n{did('ann')},0.001\nstranger,1\n")
    story.post("troll", NOW, "BADWORD")
    with running(tmp_path / "state", strategy="preventive", budget=1, risk=str(tmp_path / "risk.csv")) as live:
        live.tell(story)
        assert names(live.decisions()[0]["users"]) == ["relay"]


def test_the_window_slides(live, story):
    story.post("dee", 15 * DAY)
    post = story.post("ann", 15 * DAY, "BADWORD")
    live.tell(story)
    assert live.decision(post)["outcome"] == "no known audience"
    count = "SELECT total(row_count) FROM chunks"
    eventually(lambda: live.service.database.reader.execute(count).fetchone() == (2,))


@pytest.mark.parametrize("date", ["2099-01-01T00:00:00Z", "2014-01-01T00:00:00Z", None])
def test_a_false_date_neither_moves_the_window_nor_hides_a_post(live, story, date):
    live.tell(story)
    live.send({"id": "p", "author": did("ann"), "text": "BADWORD", "time": date})
    assert did("bob") in live.decision("p")["users"]
    assert live.service.clock.now() / 1e6 < START + DAY


def test_a_moderator_reverses_and_confirms(live, story):
    post = story.post("ann", NOW, "BADWORD here")
    events = list(story.events)
    live.tell(story)
    address = f"/v1/decisions/{live.decision(post)['id']}"
    assert live.platform.post(f"{address}/reverse").status_code == 403
    assert "text" not in live.platform.get(address).json()
    assert live.moderator.get(address).json()["words"] == ["BADWORD"]
    assert live.moderator.post(f"{address}/reverse").json()["status"] == "reversed"
    story.repost("cy", NOW + 1, post)
    live.send(*events, *story.events)
    assert live.rerank(did("bob"), [post, "a"]) == [post, "a"]
    assert live.moderator.post(f"{address}/confirm").json()["verdict"] == "confirmed"
    assert live.rerank(did("bob"), [post, "a"]) == ["a", post]


def test_what_if_changes_nothing(live, story):
    story.post("ann", NOW, "BADWORD")
    live.tell(story)
    before = live.decisions()
    none, one, two = (live.platform.get(f"/v1/decisions/1/what-if?budget={budget}").json() for budget in range(3))
    assert none["saved"] == 0 < one["saved"] < two["saved"]
    assert live.decisions() == before


def test_a_changed_decision_comes_again_after_the_last_page(live):
    live.send(*({"id": number, "author": "ann", "text": "BADWORD"} for number in range(3)))
    page = live.platform.get("/v1/decisions").json()
    live.moderator.post("/v1/decisions/2/confirm")
    assert [decision["id"] for decision in live.decisions(after=page["next"])] == [2]


def test_the_watchlist_changes_no_answer(live, story):
    posts, db = ["stranger"], live.service.database.reader
    for number in range(6):
        posts.append(post := story.post("ann", NOW + number, "BADWORD"))
        posts.append(story.repost("zed", NOW + number, post))
        live.tell(story)
        assert live.service.demoted(did("bob"), posts) == shields.demoted(db, did("bob"), posts) == set(posts[1:])
        if number % 2:
            live.service._watchlist.reload()
    assert len(live.service._watchlist.suspects([str(number) for number in range(1000)])) < 5


def test_posts_flagged_after_the_file_was_written_anew_are_demoted(live, story):
    live.tell(story)
    live.service.database.rebuild()
    post = story.post("ann", NOW, "BADWORD")
    live.tell(story)
    assert live.rerank(did("bob"), [post, "a"]) == ["a", post]
