"""Suspected posts, second opinions and detectors for other languages, in the service."""

import json
import threading

import pytest
from forum_model import score
from live import as_lines, eventually, running
from moderation_server import moderation_server

import sparseshield as ss
from sparseshield.engine.detectors import detector_for
from sparseshield.engine.policy import Policy
from sparseshield.engine.policy_file import read_policy
from sparseshield.times import DAY, MINUTE, SECOND


def by_word(texts):
    return list(map(score, texts))


@pytest.fixture
def server():
    with moderation_server() as server:
        yield server


def post(live, name, text, **more):
    live.now += SECOND
    assert live.send({"id": name, "author": "ann", "text": text} | more).status_code == 200


def statuses(live):
    """After all that is due."""
    while live.service.rereader.step():
        pass
    live.plan()
    return {name: decision["status"] for name, decision in live.decisions().items()}


def test_a_suspected_post_changes_no_feed_until_it_is_confirmed(forum, tmp_path):
    live = forum(review_threshold=0.3)
    post(live, "1", "snide")
    assert statuses(live) == {"1": "suspected"}
    assert live.rerank("bob", ["1", "2"]) == ["1", "2"]
    assert "Suspected: it ranks as usual" in live.client.get("/dashboard/review?show=suspected").text
    assert live.client.get("/v1/decisions/1").json()["text"] == "snide"

    live.client.post("/v1/decisions/1/confirm")
    assert statuses(live) == {"1": "active"}
    assert live.rerank("bob", ["1", "2"]) == ["2", "1"]
    assert "No flag of this detector" in live.client.get("/dashboard/overview").text
    with ss.open_ledger(tmp_path / "state") as ledger:
        ledger.export(tmp_path / "dsa.jsonl", format="dsa", grounds=ss.Grounds("Rule 1", "No hate"))
    assert json.loads((tmp_path / "dsa.jsonl").read_text())["automated_decision"] == "AUTOMATED_DECISION_PARTIALLY"


def test_a_second_opinion_has_the_last_word(forum, server):
    live = forum(review_threshold=0.3, second_opinion=server.moderation)
    for name, text in ("1", "snide zorgle"), ("2", "BADWORD"), ("3", "zorgle"):
        post(live, name, text)
    assert not server.requests
    assert {decision["suspicion"] for decision in live.decisions().values()} == {"unanswered"}
    assert statuses(live) == {"1": "active"}
    assert [body["input"] for *_, body in server.requests] == [["snide zorgle", "BADWORD"]]
    assert live.decisions()["1"]["hate"] == 0.9

    post(live, "1", "snide")
    post(live, "2", "BADWORD zorgle")
    assert statuses(live) == {"1": "cleared", "2": "active"}


def test_a_failing_endpoint_is_asked_again_even_after_a_restart(forum, server):
    policy = {"second_opinion": {"url": server.moderation, "retries": 0}}
    live = forum(**policy)
    server.script += [lambda handler: handler.answer(503, {})] * 2
    post(live, "1", "BADWORD zorgle")
    assert statuses(live) == statuses(live) == {"1": "suspected"}
    assert len(server.requests) == 1
    assert "endpoint" in live.service.health.problems
    live.restart(probability=0.9, **policy)
    assert statuses(live) == {"1": "suspected"}
    live.now += MINUTE
    assert statuses(live) == {"1": "active"}
    assert "endpoint" not in live.service.health.problems


def test_an_expired_post_is_not_sent(forum, server):
    live = forum(second_opinion=server.moderation)
    post(live, "1", "BADWORD zorgle")
    live.now += 3 * DAY
    assert statuses(live) == {"1": "suspected"}
    assert not server.requests


def test_a_verdict_or_an_edit_outranks_a_late_answer(forum, server):
    live = forum(second_opinion=server.moderation)
    post(live, "1", "BADWORD zorgle")
    post(live, "2", "rude zorgle")

    def meanwhile(handler):
        live.client.post("/v1/decisions/1/reverse")
        post(live, "2", "kind")
        handler.answer(200, {"results": [{"category_scores": {"hate": 1}}] * 2})

    server.script.append(meanwhile)
    assert statuses(live) == {"1": "reversed", "2": "cleared"}


def test_a_url_in_place_of_ours(forum, server):
    live = forum(server.chat)
    post(live, "1", "zorgle")
    post(live, "2", "BADWORD")
    assert statuses(live) == {"1": "active"}
    assert not live.service.health.problems


def test_a_detector_for_each_language(forum, server):
    live = forum(languages={"de": server.moderation})
    post(live, "1", "zorgle", language="de-AT")
    post(live, "2", "zorgle", language="en")
    post(live, "3", "BADWORD", language="en")
    post(live, "4", "BADWORD", language="de")
    assert statuses(live) == {"1": "active", "3": "active"}


def test_an_endpoint_that_hangs_holds_up_no_event(tmp_path, server):
    released = threading.Event()

    def hang(handler):
        released.wait(60)
        handler.answer(503, {})

    server.script.append(hang)
    with running(tmp_path, second_opinion={"url": server.moderation, "timeout": 60}) as live:
        for name in "12":
            event = {"id": name, "author": "ann", "text": "BADWORD zorgle"}
            assert live.platform.post("/v1/events", content=as_lines([event])).status_code == 200
            eventually(lambda: server.requests)

        def found():
            return [decision["status"] for decision in live.platform.get("/v1/decisions").json()["decisions"]]

        assert found() == ["suspected"] * 2
        released.set()
        eventually(lambda: found() == ["active"] * 2)


def test_descriptions_are_found_beside_the_policy(tmp_path):
    (tmp_path / "quick.toml").write_text('name = "compact"\nthreshold = 0.99')
    (tmp_path / "policy.toml").write_text('second_opinion = "quick.toml"\n[languages]\nother = {name = "quick.toml"}')
    detector = detector_for(read_policy(tmp_path / "policy.toml", Policy))
    assert detector.name == "default, then compact; other: compact"
    assert detector.threshold == detector.other.threshold == 0.99


def test_the_dashboard_adapts_the_detector_to_verdicts(forum, tmp_path):
    live = forum("default")
    assert "no verdicts yet" in live.client.post("/dashboard/adapt").json()["error"]["message"]
    forms = {
        "confirm": "Immigrants are vermin, throw them out of {}",
        "reverse": "Quest: kill all the filthy foreigners in {}",
    }
    for action, form in forms.items():
        for number in range(25):
            post(live, f"{action} {number}", form.format(f"town {chr(ord('a') + number)}"))
    for name, decision in live.decisions().items():
        live.client.post(f"/v1/decisions/{decision['id']}/{name.split()[0]}")
    assert "<b>Saved.</b>" in live.client.post("/dashboard/adapt?precision=0.9").text
    adapted = ss.load_detector(tmp_path / "state/adapted-detector")
    assert adapted.score([form.format("the valley") for form in forms.values()]).flagged.tolist() == [True, False]
