import pytest
from live import eventually, running
from stories import DAY, HOUR, START, bad_word, did, names

import sparseshield as ss
from sparseshield.ledger import demotions, erasure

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
    repost = story.repost("zed", NOW + 1, post)
    like = story.like("zed", NOW + 1, post)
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


def test_a_decision_expires(live, story):
    post = story.post("ann", NOW, "BADWORD")
    live.tell(story)
    for hours, order, status in (47, ["a", post], "active"), (2, [post, "a"], "expired"):
        live.service.clock.skip(hours * HOUR)
        assert (live.rerank(did("bob"), [post, "a"]), live.decision(post)["status"]) == (order, status)


def test_the_fallback_is_as_large_as_a_plan_and_as_thrifty(tmp_path, story):
    post = story.post("ann", NOW, "BADWORD")
    dud = story.post("bob", NOW + 1, "BADWORD")
    for fan in range(5):
        story.like(f"fan{fan}", NOW + 2, dud)
    with running(tmp_path, fallback_seconds=0, probability=0.5, min_saving=0.1) as live:
        live.tell(story)
        assert (live.decision(post)["fell_back"], names(live.decision(post)["users"])) == (True, ["bob", "cy"])
        assert live.decision(dud)["outcome"] == "not worth shielding"


def test_shielding_a_source_demotes_the_post_for_its_audience(tmp_path, story):
    own = story.post("bob", NOW, "BADWORD")
    others = story.post("ann", NOW, "BADWORD")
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


def test_a_post_has_no_use_of_edges_from_before_its_window(tmp_path, story):
    post = story.post("ann", 15 * DAY, "BADWORD")
    with running(tmp_path, probability=0.5) as live:
        live.tell(story)
        assert live.decision(post)["outcome"] == "no known audience"


def test_the_window_slides_as_events_come_and_as_time_passes(live, story):
    live.tell(story)
    story.habit("dee", ["eve"], posts=10, start=15 * DAY)
    live.tell(story)
    assert list(live.edges()) == [(did("dee"), did("eve"))]
    assert len(live.stored().events) == 56
    live.service.clock.skip(16 * DAY)
    eventually(lambda: not live.edges() and not len(live.stored().events))
    assert not len(live.service.driver.community.registry)


@pytest.mark.parametrize("date", ["2099-01-01T00:00:00Z", "2014-01-01T00:00:00Z", None])
def test_a_false_date_neither_moves_the_window_nor_hides_a_post(live, story, date):
    live.tell(story)
    live.send({"id": "p", "author": did("ann"), "text": "BADWORD", "time": date})
    assert did("bob") in live.decision("p")["users"]
    assert live.service.driver.community.registry.now(live.service.clock()) / 1e6 < START + DAY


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


def test_a_viewer_with_very_many_shields_gets_the_same_answer(live, story, monkeypatch):
    posts = []
    for number in range(3):
        posts.append(post := story.post("ann", NOW + number, "BADWORD"))
        posts.append(story.repost("zed", NOW + number, post))
        live.tell(story)
    assert live.service.demoted(did("bob"), ["stranger", *posts]) == set(posts)
    monkeypatch.setattr(demotions, "_MAX_LISTED", 2)
    assert live.service.demoted(did("bob"), ["stranger", *posts]) == set(posts)
    assert live.service.demoted(did("zed"), posts) == set()


def test_posts_flagged_after_the_slack_was_cleared_are_demoted(live, story):
    live.tell(story)
    with live.service.database.writing() as db:
        erasure.request_slack_clearing(db)
    eventually(lambda: not erasure.is_slack_clearing_requested(live.service.database.reader))
    post = story.post("ann", NOW, "BADWORD")
    live.tell(story)
    assert live.rerank(did("bob"), [post, "a"]) == ["a", post]
