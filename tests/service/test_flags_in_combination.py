"""Reports and moderators' flags together with edits, late events, erasures and limits."""

import pytest

from sparseshield.engine.history import REPORTS_KEPT
from sparseshield.times import DAY, SECOND, to_text


def status(live, post="1"):
    return live.decisions()[post]["status"]


def edit(live, text, **rest):
    live.now += SECOND
    live.post("1", text, edited_at=to_text(live.now), **rest)


def is_to_review(live):
    return 'id="flag-1"' in live.client.get("/dashboard/review").text


def test_a_verdict_on_a_reports_text_does_not_pass_to_another_text(forum):
    live = forum()
    live.report("1", text="nice")
    live.client.post("/v1/decisions/1/reverse")
    live.post("1", "BADWORD")
    assert live.is_last("1")
    assert "BADWORD" not in live.client.get("/v1/export?format=verdicts").text


def test_a_report_cannot_add_a_text_to_a_verdict(forum):
    live = forum()
    live.flag("1")
    live.report("1", text="I love kittens")
    assert "kittens" not in live.client.get("/v1/export?format=verdicts").text


def test_an_edit_returns_a_moderators_flag_or_a_reported_flag_to_review(forum):
    live = forum()
    live.post("1", "sly")
    live.flag("1")
    assert not is_to_review(live)
    edit(live, "sly.")
    assert is_to_review(live)
    edit(live, "BADWORD")
    live.report("1")
    edit(live, "B4DWORD")
    assert (status(live), is_to_review(live)) == ("suspected", True)


def test_a_reported_post_that_proves_private_loses_its_text(forum):
    live = forum()
    live.report("1", text="a secret")
    live.post("1", "a secret", visibility="private")
    assert (status(live), live.client.get("/v1/decisions/1").json()["text"]) == ("cleared", None)


def test_a_report_gives_no_immunity_from_a_late_score(forum):
    live = forum()
    live.post("1", "sly")
    live.report("1")
    edit(live, "sly", hate=0.99)
    assert live.is_last("1")


def test_a_mistaken_reversal_of_an_old_report_can_be_corrected(forum):
    live = forum()
    live.post("1", "sly")
    live.report("1")
    live.now += 3 * DAY
    for verdict in "reverse", "confirm":
        live.client.post(f"/v1/decisions/1/{verdict}")
    assert live.is_last("1")


def test_reports_push_out_no_demotion(forum):
    live = forum(limits={"decisions": 3})
    live.post("1", "BADWORD")
    assert live.is_last("1")
    for number in range(5):
        live.now += 20 * SECOND
        live.report(f"unknown {number}")
    live.service.chores.tidy()
    assert (live.is_last("1"), len(live.decisions())) == (True, 3)


def test_erasure_reaches_the_author_that_an_address_names(forum):
    live = forum()
    live.report("at://did:plc:vic/app.bsky.feed.post/1")
    live.report("other", parent="at://did:plc:vic/app.bsky.feed.post/2")
    live.client.delete("/v1/users/did:plc:vic")
    assert list(live.decisions()) == ["other"]
    assert "did:plc:vic" not in live.client.get("/dashboard/decisions/2").text


def test_what_cannot_be_a_post_is_refused(forum):
    live = forum()
    live.send({"id": "r", "author": "cy", "repost_of": "0"})
    community = live.service.driver.community
    assert "flag the post itself" in live.flag("r").json()["error"]["message"]
    assert live.report("a\0b").status_code == live.report("0", text="x" * 200_001).status_code == 400
    live.post("1", "fine")
    assert live.service.driver.community is community  # no refusal has had the stored events replayed


def test_the_platform_is_not_told_who_judged(forum):
    live = forum()
    live.post("1", "sly")
    assert live.flag("1").json()["judged_by"] == "shared"
    assert live.client.get("/v1/decisions/1", headers=live.as_platform).json()["judged_by"] is None
    assert live.client.post("/v1/decisions/1/appeal", headers=live.as_platform).json()["judged_by"] is None
    assert live.flag("1").status_code == 409


def text_of(live):
    return live.client.get("/v1/decisions/1").json()["text"]


def test_a_moderators_flag_is_not_shed_by_an_edit_into_hate_and_back(forum):
    live = forum()
    live.post("1", "sly")
    live.flag("1")
    edit(live, "BADWORD")
    edit(live, "sly")
    assert (status(live), is_to_review(live)) == ("suspected", True)


@pytest.mark.parametrize("is_dated", [True, False])
def test_a_late_report_does_not_show_an_old_text(forum, is_dated):
    live = forum()
    live.post("1", "the first text")
    edit(live, "the second") if is_dated else live.post("1", "the second")
    live.report("1", text="the first text")
    assert text_of(live) is None
    live.report("1", text="the second")
    assert text_of(live) == "the second"


def test_an_unedited_post_may_be_reported_in_another_form(forum):
    live = forum()
    live.post("1", "**sly**")
    live.report("1", text="sly")
    assert text_of(live) == "sly"


def test_reasons_about_a_new_text_are_kept_after_many_about_the_old(forum):
    live = forum()
    live.post("1", "sly")
    for _ in range(REPORTS_KEPT + 1):
        live.report("1", reason="old")
    edit(live, "slier")
    live.report("1", reason="new")
    decision = live.client.get("/v1/decisions/1").json()
    assert [entry["note"] for entry in decision["history"]] == ["old"] * REPORTS_KEPT + ["new"]
    assert decision["report_count"] == REPORTS_KEPT + 2


def test_a_report_brings_the_text_of_a_post_whose_events_have_aged_out(forum):
    live = forum()
    live.post("1", "BADWORD")
    edit(live, "sly")
    live.now += 20 * DAY
    live.service.chores.tidy()
    live.restart()
    assert not live.edges()
    live.report("1", text="sly")
    assert (status(live), text_of(live)) == ("suspected", "sly")


@pytest.mark.parametrize("days_to_report", [1, 3])
def test_confirming_a_report_on_an_expired_flag_demotes_the_post(forum, days_to_report):
    live = forum()
    live.post("1", "BADWORD")
    live.now += days_to_report * DAY
    live.report("1")
    live.now += 2 * DAY
    assert (status(live), live.decisions()["1"]["users"], live.is_last("1")) == ("expired", ["bob"], False)
    live.client.post("/v1/decisions/1/confirm")
    assert live.is_last("1")


@pytest.mark.parametrize("withdrawal", [{"text": ""}, {"text": "sly", "visibility": "private"}])
def test_a_moderators_flag_is_not_shed_by_withdrawing_the_text_for_a_while(forum, withdrawal):
    live = forum()
    live.post("1", "sly")
    live.flag("1")
    edit(live, **withdrawal)
    assert (status(live), text_of(live)) == ("cleared", None)
    edit(live, "sly")
    assert (status(live), is_to_review(live)) == ("suspected", True)


def test_a_moderators_flag_on_an_old_text_confirms_nothing(forum):
    live = forum()
    live.post("1", "sly")
    edit(live, "I am sorry")
    assert live.flag("1", text="sly").status_code == 409
    assert not live.decisions()


def test_an_edit_does_not_hide_a_verdict_from_its_authors_other_cards(forum):
    live = forum()
    live.post("1", "BADWORD")
    live.client.post("/v1/decisions/1/confirm")
    edit(live, "nice")
    live.post("2", "BADWORD")
    assert "1 confirmed" in live.client.get("/dashboard/decisions/2").text
    live.send({"id": "1", "deleted": True})
    assert "1 confirmed" not in live.client.get("/dashboard/decisions/2").text
