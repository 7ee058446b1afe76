"""Reports, moderators' own flags and senders' scores."""

import json

import pytest
from stories import bad_word

import sparseshield as ss
from sparseshield.engine.history import REPORTS_KEPT
from sparseshield.posts import read_archive
from sparseshield.times import DAY, SECOND


def test_reports_join_one_case_and_only_a_late_verdict_changes_a_feed(forum):
    live = forum()
    live.post("1", "Ausländer raus", language="de")
    live.send({"id": "r", "author": "cy", "repost_of": "1"})
    for _ in range(REPORTS_KEPT + 2):
        decision = live.report(1, text="Ausländer raus", author="not ann").json()
    expected = {"id": 1, "status": "suspected", "origin": "report", "author": "ann", "report_count": REPORTS_KEPT + 2}
    assert decision.items() >= expected.items()
    assert not live.is_last("1")
    assert "22 reports" in live.client.get("/dashboard/review").text
    full = live.client.get("/v1/decisions/1").json()
    assert (full["text"], len(full["history"]), full["history"][0]["note"]) == ("Ausländer raus", 20, "it is hate")
    assert "history" not in live.client.get("/v1/decisions/1", headers=live.as_platform).json()

    live.now += 4 * DAY
    live.service.chores.tidy()
    live.client.post("/v1/decisions/1/confirm")
    assert live.is_last("1")
    assert live.is_last("r")
    assert "it is hate" in live.client.get("/dashboard/decisions/1").text
    statement = live.client.get("/v1/export?format=dsa&clause=1&explanation=hate").json()
    assert (statement["automated_detection"], statement["source_type"]) == ("No", "SOURCE_TYPE_OTHER_NOTIFICATION")


def test_a_moderators_flag_acts_at_once_is_never_held_out_and_is_not_shed_by_an_edit(forum, monkeypatch):
    monkeypatch.setattr("sparseshield.engine.casework.is_drawn", lambda *_: True)
    live = forum(holdout=0.5)
    live.post("1", "sly")
    live.post("2", "BADWORD")
    assert not live.is_last("2")
    assert [live.flag(post).json()["origin"] for post in "12"] == ["moderator", "detector"]
    assert live.is_last("1")
    assert live.is_last("2")
    trial = live.client.get("/v1/holdout").json()
    assert trial["shielded_posts"] == trial["held_out_posts"] == 0
    live.post("1", "sly!")
    assert live.client.get("/v1/decisions/1").json()["origin"] == "detector"
    assert live.client.get("/v1/decisions/2").json().items() >= {"status": "suspected", "text": "sly!"}.items()


@pytest.mark.parametrize("restarts", [False, True])
def test_a_report_may_overtake_its_post(forum, restarts):
    live = forum()
    assert live.report("1").json()["author"] == ""
    live.report("2", author="a handle")
    live.flag("3")
    live.flag("4", author="ann")
    assert live.is_last("4")
    if restarts:
        live.restart(probability=0.9)
    for name, text in ("1", "sly"), ("2", "BADWORD"), ("3", "sly"):
        live.post(name, text)
    found = {post: (own["status"], own["origin"], own["author"]) for post, own in live.decisions().items()}
    assert [found[post] for post in "123"] == [
        ("suspected", "report", "ann"),
        ("active", "detector", "ann"),
        ("active", "moderator", "ann"),
    ]
    live.now += 2 * SECOND
    assert live.is_last("3")
    live.report("5")
    live.post("5", "sly", edited_at="2026-03-02T12:00:00Z")
    assert live.decisions()["5"]["author"] == "ann"


def test_erasure_reaches_reports_and_a_late_one_brings_nothing_back(forum):
    live = forum()
    live.post("1", "sly")
    live.post("private", "sly", visibility="private")
    for post in "1", "unseen":
        live.report(post, text="a secret text", author="ann", reason="a secret reason")
    assert live.report("private").status_code == 404
    live.client.delete("/v1/users/ann")
    assert [live.report(post, text="a secret", author="ann").status_code for post in ("1", "unseen", "new")] == [
        404
    ] * 3
    for _ in range(2):
        live.now += 61 * SECOND
        live.service.chores.tidy()
        live.service.chores.keep_disk()
    assert not any(b"secret" in path.read_bytes() for path in live.folder.glob("*.*"))
    assert live.report(" ").status_code == live.report("9", reason="x" * 2001).status_code == 400


def test_a_senders_score_replaces_the_detectors_even_after_a_restart(forum):
    live = forum(review_threshold=0.3)
    for name, text, hate in ("1", "sly", 0.95), ("2", "BADWORD", 0), ("3", "sly", "0.35"), ("4", "BADWORD", 0.6):
        live.post(name, text, hate=hate)
    for wrong in 1.5, "high", True:
        answer = live.send({"id": "5", "author": "ann", "text": "sly", "hate": wrong})
        assert "from 0 to 1" in answer.json()["error"]["message"]
    live._detector = bad_word
    live.restart(probability=0.9, threshold=0.7)
    assert {post: (own["status"], own["origin"], own["hate"]) for post, own in live.decisions().items()} == {
        "1": ("active", "sender", 0.95),
        "3": ("suspected", "sender", 0.35),
        "4": ("lapsed", "sender", 0.6),
    }


def test_run_takes_scores_from_events_and_from_a_column_that_is_named(tmp_path):
    rows = [("1", "sly", 0.9), ("2", "BADWORD", 0.1), ("3", "BADWORD", None)]
    (table := tmp_path / "posts.csv").write_text(
        "id,author,text,hate\n" + "".join(f"{post},ann,{text},{hate or ''}\n" for post, text, hate in rows)
    )
    events = [{"id": post, "author": "ann", "text": text, "hate": hate} for post, text, hate in rows]
    (lines := tmp_path / "posts.jsonl").write_text("\n".join(map(json.dumps, events)))

    def flagged(path, **options):
        return [decision.post_id for decision in ss.run(path, detector=bad_word, probability=0.5, **options).decisions]

    assert flagged(table, columns={"hate": "hate"}) == flagged(lines) == ["1", "3"]
    assert flagged(table) == ["2", "3"]
    assert read_archive([table, lines]).posts.height == 3
    with pytest.raises(ss.InputError, match=r"line 3.* from 0 to 1"):
        flagged(table, columns={"hate": "id", "id": ""})


def test_the_forecast_plans_for_a_post_whose_author_is_unknown(forum):
    live = forum()
    live.restart()
    live.flag("1")
    live.plan()
    assert live.decisions()["1"]["status"] == "active"
