"""The API page gives every body, answer and choice, and the routes keep to them."""

import json

import msgspec

from sparseshield.service.http import answers


def test_every_route_describes_its_body_and_its_answer(forum, monkeypatch):
    monkeypatch.setenv("SECRET", "a secret")
    live = forum(sources=[{"kind": "discourse", "secret_env": "SECRET"}])
    document = live.client.get("/openapi.json").json()
    assert "$ref" not in json.dumps(document)
    for path, methods in document["paths"].items():
        for method, route in methods.items():
            assert ("requestBody" in route) == (method == "post"), path
            shapes = route["responses"].get("200", {}).get("content", {}).values()
            assert "204" in route["responses"] or (shapes and all(shape["schema"] for shape in shapes)), path
    page = live.client.get("/dashboard/api").text.replace("&#34;", "")
    for words in "csv or jsonl or dsa", "denied or granted", "reasons[].why", "repost_of":
        assert words in page
    assert "anything" not in page


def test_real_answers_have_the_described_shapes(forum):
    live = forum()
    live.post("1", "BADWORD")
    get = live.client.get
    post = live.client.post
    comment = {"comment": {"text": "hi"}, "requestedAttributes": {"IDENTITY_ATTACK": {}}, "spanAnnotations": True}
    for shape, answer in (
        (answers.DECISION, live.report("2")),
        (answers.DECISION, post("/v1/decisions/1/confirm")),
        (answers.DECISION, post("/v1/decisions/1/appeal")),
        (answers.DECISIONS, get("/v1/decisions")),
        (answers.DETAILED_DECISION, get("/v1/decisions/1")),
        (answers.WHAT_IF, get("/v1/decisions/1/what-if?budget=1")),
        (answers.HOLDOUT, get("/v1/holdout")),
        (answers.HealthReport, get("/health")),
        (answers.Moderations, post("/v1/moderations", json={"input": "hi"})),
        (
            answers.Analysed,
            post("/v1alpha1/comments:analyze", json=comment | {"clientToken": "a", "languages": ["en"]}),
        ),
    ):
        msgspec.json.decode(answer.content, type=shape)
