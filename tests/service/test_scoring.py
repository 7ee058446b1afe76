import logging
import threading
from concurrent.futures import ThreadPoolExecutor

import httplib2
import openai
import pytest
from googleapiclient import discovery, errors
from live import eventually, running

from sparseshield.detect import load_detector
from sparseshield.service import scorer

ANALYZE = "/v1alpha1/comments:analyze"
WORDLESS = ["+1", "https://example.org/a"]


class Fake:
    def __init__(self):
        self.is_broken = False
        self.gate = threading.Event()

    def __call__(self, texts):
        if self.is_broken or "poison" in texts:
            raise RuntimeError("out of order")
        if "slow" in texts:
            self.gate.wait()
        hate = [None if "bonjour" in text or text in WORDLESS else 0.9 if "BADWORD" in text else 0.1 for text in texts]
        return {"hate": hate, "offensive": [0.7 if "RUDE" in text else 0.05 for text in texts]}


@pytest.fixture(scope="module")
def fake():
    return Fake()


@pytest.fixture(scope="module")
def live(tmp_path_factory, fake):
    with running(tmp_path_factory.mktemp("state"), fake) as live:
        yield live


def score(live, *texts):
    return live.platform.post("/v1/score", json={"texts": texts})


def request(text, **more):
    return {"comment": {"text": text}, "requestedAttributes": {"TOXICITY": {}, "IDENTITY_ATTACK": {}}} | more


def analyze(live, text, **more):
    return live.anyone.post(ANALYZE, params={"key": live.tokens["platform"]}, json=request(text, **more))


def summaries(answer):
    return {name: scores["summaryScore"]["value"] for name, scores in answer["attributeScores"].items()}


def test_scores_come_in_order_and_unscored_is_null(live):
    unscored = {"hate": None, "offensive": None, "flagged": None, "suspected": None}
    assert score(live, "BADWORD", "RUDE", "bonjour", "", None, "poison").json() == {
        "scores": [
            {"hate": 0.9, "offensive": 0.05, "flagged": True, "suspected": False},
            {"hate": 0.1, "offensive": 0.7, "flagged": False, "suspected": False},
            *[unscored] * 4,
        ],
        "threshold": 0.5,
        "review_threshold": None,
    }
    assert score(live, "poison").json()["scores"] == [unscored]
    assert score(live).json()["scores"] == []
    texts = ["fine"] * 8001
    texts[4000] = "fine " * 20_000 + "BADWORD"
    scores = score(live, *texts).json()["scores"]
    assert (len(scores), [place for place, own in enumerate(scores) if own["flagged"]]) == (8001, [4000])
    assert not live.problems()


def test_a_score_between_the_thresholds_is_suspected(tmp_path):
    detector = load_detector(Fake()).with_thresholds(0.5, 0.1)
    with running(tmp_path, detector) as live:
        answer = score(live, "BADWORD", "fine", "bonjour").json()
    assert answer["review_threshold"] == 0.1
    marks = [(own["flagged"], own["suspected"]) for own in answer["scores"]]
    assert marks == [(True, False), (False, True), (None, None)]


def test_limits_and_tokens(live):
    assert "10000" in score(live, *"a" * 10_001).json()["error"]["message"]
    assert "text 1 is longer" in score(live, "a", "é" * 100_001).json()["error"]["message"]
    assert live.platform.post("/v1/score", json={"text": "a"}).status_code == 400
    for path in "/v1/score", "/v1/moderations":
        assert live.anyone.post(path, params={"key": live.tokens["platform"]}, json={}).status_code == 401
    assert live.anyone.post(ANALYZE, params={"key": "wrong"}, json=request("a")).status_code == 401
    assert {"/v1/score", "/v1/moderations", ANALYZE} <= set(live.platform.get("/openapi.json").json()["paths"])


def test_googles_client_only_changes_the_address(live):
    client = discovery.build(
        "commentanalyzer",
        "v1alpha1",
        developerKey=live.tokens["platform"],
        discoveryServiceUrl=f"{live.address}/$discovery/rest?version=v1alpha1",
        static_discovery=False,
        http=httplib2.Http(proxy_info=None),
    )
    with client:
        answer = client.comments().analyze(body=request("Hi 😀. BADWORD", clientToken="t", doNotStore=True)).execute()
        assert (summaries(answer), answer["clientToken"]) == ({"TOXICITY": 0.9, "IDENTITY_ATTACK": 0.9}, "t")
        span = {"begin": 0, "end": 14, "score": {"value": 0.9, "type": "PROBABILITY"}}
        assert answer["attributeScores"]["TOXICITY"]["spanScores"] == [span]
        with pytest.raises(errors.HttpError) as refusal:
            client.comments().analyze(body=request("bonjour")).execute()
    assert refusal.value.error_details[0]["errorType"] == "LANGUAGE_NOT_SUPPORTED_BY_ATTRIBUTE"
    proxied = live.platform.get("/$discovery/rest", headers={"Host": "s.example.org", "X-Forwarded-Proto": "https"})
    assert proxied.json()["rootUrl"] == "https://s.example.org/"


def test_perspectives_attributes_and_threshold(live):
    assert summaries(analyze(live, "RUDE").json()) == {"TOXICITY": 0.7, "IDENTITY_ATTACK": 0.1}
    attributes = {"TOXICITY": {"scoreThreshold": 0.7}, "IDENTITY_ATTACK": {"scoreThreshold": 0.2}}
    assert summaries(analyze(live, "RUDE", requestedAttributes=attributes).json()) == {"TOXICITY": 0.7}


@pytest.mark.parametrize(
    ("text", "more", "kind"),
    [
        (" ", {}, "COMMENT_EMPTY"),
        pytest.param("a" * 200_001, {}, "COMMENT_TOO_LONG", id="long"),
        ("a", {"requestedAttributes": {}}, "NO_REQUESTED_ATTRIBUTES"),
        ("a", {"requestedAttributes": {"THREAT": {}}}, "INVALID_REQUEST"),
        ("a", {"requestedAttributes": {"TOXICITY": {}, "IDENTITY_ATACK": {}}}, "INVALID_REQUEST"),
        ("a", {"requestedAttributes": {"TOXICITY": {"scoreType": "RAW"}}}, "INVALID_REQUEST"),
        ("a", {"comment": {"text": "a", "type": "HTML"}}, "INVALID_REQUEST"),
    ],
)
def test_perspectives_errors(live, text, more, kind):
    error = analyze(live, text, **more).json()["error"]
    assert (error["code"], error["status"], error["details"][0]["errorType"]) == (400, "INVALID_ARGUMENT", kind)


def test_a_shipped_detector_takes_english_only(tmp_path):
    text = "What a lovely morning it is"
    with running(tmp_path, "compact") as live:
        answer = analyze(live, text, languages=["en-GB"]).json()
        expected = load_detector("compact").score([text]).hate[0]
        assert (summaries(answer)["IDENTITY_ATTACK"], answer["languages"]) == (pytest.approx(expected), ["en"])
        for refused in analyze(live, text, languages=["de"]), analyze(live, "今日はとても良い天気ですね"):
            assert refused.json()["error"]["details"][0]["errorType"] == "LANGUAGE_NOT_SUPPORTED_BY_ATTRIBUTE"


def test_the_openai_client_only_changes_the_address(live):
    create = openai.OpenAI(base_url=f"{live.address}/v1", api_key=live.tokens["platform"]).moderations.create
    (bad,) = create(model="omni-moderation-latest", input="BADWORD").results
    assert (bad.flagged, bad.categories.hate, bad.category_scores.hate) == (True, True, 0.9)
    assert bad.category_applied_input_types.hate == ["text"]
    assert (bad.categories.violence, bad.category_applied_input_types.violence) == (False, [])
    results = create(input=["RUDE", "bonjour"]).results
    assert [(result.flagged, result.category_scores.hate) for result in results] == [(False, 0.1), (None, None)]
    parts = [{"type": "text", "text": text} for text in ("bonjour", "BADWORD", "fine")]
    assert [result.flagged for result in create(input=parts).results] == [True]
    with pytest.raises(openai.BadRequestError, match="no images") as refusal:
        create(input=[*parts, {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}])
    assert refusal.value.type == "invalid_request_error"


def test_what_real_clients_send(live):
    every = dict.fromkeys(["TOXICITY", "SEVERE_TOXICITY", "INSULT", "PROFANITY", "THREAT", "IDENTITY_ATTACK"])
    answer = analyze(live, "RUDE", requestedAttributes=None, requested_attributes=every).json()
    assert summaries(answer) == {"TOXICITY": 0.7, "IDENTITY_ATTACK": 0.1}
    assert [summaries(analyze(live, text).json()) for text in WORDLESS] == [{}, {}]
    answer = live.platform.post("/v1/moderations", json={"input": ["BADWORD", *WORDLESS]})
    results = openai.types.ModerationCreateResponse.model_validate_json(answer.text, strict=True).results
    applied = [(result.flagged, result.category_applied_input_types.hate) for result in results]
    assert applied == [(True, ["text"]), (False, []), (False, [])]


def test_a_failing_detector_gives_503_and_the_key_never_reaches_the_log(live, fake, caplog):
    caplog.set_level(logging.DEBUG)
    for client in "httpx", "httpcore":  # the test's own
        caplog.set_level(logging.WARNING, client)
    caplog.handler.setLevel(logging.DEBUG)
    fake.is_broken = True
    try:
        answers = score(live, "a"), analyze(live, "a"), live.platform.post("/v1/moderations", json={"input": "a"})
        assert [answer.status_code for answer in answers] == [503] * 3
        assert "detector" in live.problems()
    finally:
        fake.is_broken = False
    assert [analyze(live, "a").status_code, analyze(live, "").status_code] == [200, 400]
    assert not live.problems()
    assert "detector" in caplog.text
    assert live.tokens["platform"] not in caplog.text


def test_waiting_texts_hold_up_no_other_route_and_are_bounded(live, fake, monkeypatch):
    monkeypatch.setattr(scorer, "MAX_REQUESTS", 45)  # more than the server has threads
    with ThreadPoolExecutor(46) as pool:
        try:
            answers = [pool.submit(score, live, "slow") for _ in range(46)]
            eventually(lambda: any(answer.done() for answer in answers))
            assert live.rerank("ann", ["a", "b"]) == ["a", "b"]
            assert live.decisions() == []
        finally:
            fake.gate.set()
    assert sorted(answer.result().status_code for answer in answers) == [200] * 45 + [429]
