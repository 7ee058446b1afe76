"""`act_on` and `confirmed`."""

from sparseshield.times import DAY


def test_flags_wait_for_a_confirmation_when_the_policy_says_so(forum):
    live = forum()
    live.post("1", "BADWORD")
    live.restart(probability=0.9, act_on="confirmation")
    live.post("2", "BADWORD")
    assert {(own["status"], own["suspicion"]) for own in live.decisions().values()} == {("suspected", "policy")}
    assert live.client.get("/dashboard/review").text.count("Flagged, and waiting for you") == 2
    assert not live.is_last("1")
    live.client.post("/v1/decisions/1/confirm")
    assert [live.is_last(post) for post in "12"] == [True, False]


def test_a_confirmed_post_and_its_reposts_rank_last_for_everyone(forum, monkeypatch):
    monkeypatch.setattr("sparseshield.engine.casework.is_drawn", lambda *_: True)
    policy = {"confirmed": "everyone", "holdout": 0.5}
    live = forum(**policy)
    feed = ["1", "2", "early", "late", "another"]
    live.post("1", "BADWORD")
    live.send({"id": "2", "author": "loner", "text": "sly"}, {"id": "early", "author": "cy", "repost_of": "2"})
    assert live.client.get("/v1/holdout").json()["held_out_posts"] == 1
    live.client.post("/v1/decisions/1/confirm")
    assert live.flag("2").json().items() >= {"status": "active", "everyone": True}.items()
    live.send({"id": "late", "author": "dee", "repost_of": "2"})
    assert live.client.get("/v1/holdout").json()["held_out_posts"] == 0
    for step in live.plan, live.service.chores.tidy, lambda: live.restart(probability=0.9, **policy):
        step()
        assert live.rerank("stranger", feed) == ["another", *feed[:-1]]
    assert live.client.get("/v1/export?format=dsa&clause=1&explanation=hate").text.count("every feed") == 2

    live.client.post("/v1/decisions/2/reverse")
    assert live.rerank("stranger", feed) == [*feed[1:], "1"]
    live.restart(probability=0.9)
    assert [live.is_last("1", viewer) for viewer in ("bob", "stranger")] == [True, False]
    live.restart(probability=0.9, **policy)
    assert live.is_last("1", "stranger")
    live.now += 2 * DAY
    assert not live.is_last("1", "stranger")
