"""Perspective's `comments:analyze`, for the two attributes that are measured."""

import re
from typing import Annotated, Any, Literal

from fastapi import FastAPI, Request, Response
from msgspec import Meta, Struct, field

from sparseshield.detect import Detector
from sparseshield.detect.loading import BUILT_IN
from sparseshield.service.http import answers
from sparseshield.service.http.bodies import documented, read_body
from sparseshield.service.http.responses import RefusalError, json_response
from sparseshield.service.scorer import MAX_TEXT_BYTES, Score, Scoring, has_words

ANALYZE = "/v1alpha1/comments:analyze"
DISCOVERY = "/$discovery/rest"
_ATTRIBUTES = ("IDENTITY_ATTACK", "TOXICITY")
_UNMEASURED = re.compile(  # Perspective's other attributes. Any further name is a mistake, there as here.
    "(SEVERE_TOXICITY|INSULT|PROFANITY|THREAT|SEXUALLY_EXPLICIT|FLIRTATION)(_EXPERIMENTAL)?|[A-Z_]+_EXPERIMENTAL"
    "|ATTACK_ON_(AUTHOR|COMMENTER)|INCOHERENT|INFLAMMATORY|LIKELY_TO_REJECT|OBSCENE|SPAM|UNSUBSTANTIAL"
)
_STATUSES = {400: "INVALID_ARGUMENT", 429: "RESOURCE_EXHAUSTED", 503: "UNAVAILABLE"}
_ERROR_TYPE = "type.googleapis.com/google.commentanalyzer.v1alpha1.Error"


class Comment(Struct):
    text: str = ""
    type: Literal["PLAIN_TEXT", "TEXT_TYPE_UNSPECIFIED"] | None = None


class Attribute(Struct, rename="camel"):
    score_type: Literal["PROBABILITY", "SCORE_TYPE_UNSPECIFIED"] | None = None
    score_threshold: Annotated[float, Meta(ge=0, le=1)] | None = None


class Analysis(Struct, rename="camel"):
    comment: Comment | None = None
    requested_attributes: dict[str, Attribute | None] | None = None
    languages: Annotated[list[str], Meta(max_length=100)] | str | None = None
    client_token: str | None = None
    # Google takes every name in both spellings, and real clients send this one so.
    attributes_in_snake_case: dict[str, Attribute | None] | None = field(name="requested_attributes", default=None)


def add_routes(app: FastAPI, detector: Detector, score: Scoring) -> None:
    app.state.access.key_in_query |= {ANALYZE, DISCOVERY}

    @app.post(ANALYZE, tags=["Scoring"], openapi_extra=documented(Analysis, answers.Analysed))
    async def analyze_comment(request: Request) -> Response:
        """As Perspective's, with the token in `key`. What is not measured is left out, and never given as 0."""
        try:
            return json_response(await _analyzed(read_body(request, Analysis), detector.name in BUILT_IN, score))
        except RefusalError as refusal:
            if refusal.status == 400 and not refusal.details:
                refusal = _invalid("INVALID_REQUEST", str(refusal))
            refusal.details["status"] = _STATUSES[refusal.status]
            return refusal.response()

    @app.get(DISCOVERY, include_in_schema=False)
    async def discovery(request: Request) -> Response:
        """Google's client builds its methods from this, and learns from it where to send them."""
        scheme = "https" if request.headers.get("x-forwarded-proto", "").startswith("https") else request.url.scheme
        return json_response(_description(str(request.base_url.replace(scheme=scheme))))


async def _analyzed(analysis: Analysis, is_english_only: bool, score: Scoring) -> dict[str, Any]:
    text = analysis.comment.text if analysis.comment else ""
    attributes = analysis.requested_attributes or analysis.attributes_in_snake_case
    if not text.strip():
        raise _invalid("COMMENT_EMPTY", "Comment must be non-empty.")
    if len(text.encode()) > MAX_TEXT_BYTES:
        raise _invalid("COMMENT_TOO_LONG", f"Comment text too long: the limit is {MAX_TEXT_BYTES:,} bytes.")
    if not attributes:
        raise _invalid("NO_REQUESTED_ATTRIBUTES", "Missing requestedAttributes.")
    measured = _measured(attributes)
    first_attribute = next(iter(attributes))
    languages = [analysis.languages] if isinstance(analysis.languages, str) else analysis.languages or []
    if is_english_only and languages and not any(map(_is_english, languages)):
        raise _unsupported(first_attribute, "requestedLanguages", languages)
    (scored,) = await score([text])
    if scored.hate is None and has_words(text):
        raise _unsupported(first_attribute, "detectedLanguages", ["und"])

    answer: dict[str, Any] = {
        "attributeScores": _attribute_scores(measured, scored, text),
        "languages": ["en"] if is_english_only else languages or ["und"],
    }
    if analysis.client_token is not None:
        answer["clientToken"] = analysis.client_token
    return answer


def _measured(attributes: dict[str, Attribute | None]) -> dict[str, Attribute]:
    """Return the requested attributes that are measured. Refuse a request without one, or with an unknown name."""
    measured = {name: options or Attribute() for name, options in attributes.items() if name in _ATTRIBUTES}
    for name in attributes:
        if name not in measured and not (measured and _UNMEASURED.fullmatch(name)):
            cause = f"Unknown requested attribute: {name[:100]}. Only {' and '.join(_ATTRIBUTES)} are measured."
            raise _invalid("INVALID_REQUEST", cause)
    return measured


def _is_english(code: str) -> bool:
    return code.lower().replace("_", "-").partition("-")[0] == "en"


def _attribute_scores(measured: dict[str, Attribute], scored: Score, text: str) -> dict[str, Any]:
    if scored.hate is None:
        return {}
    values = {"IDENTITY_ATTACK": scored.hate, "TOXICITY": max(scored.hate, scored.offensive or 0)}
    length = len(text.encode("utf-16-le")) // 2  # spans count in UTF-16 code units
    scores = {}
    for name, options in measured.items():
        if values[name] >= (options.score_threshold or 0):
            probability = {"value": values[name], "type": "PROBABILITY"}
            # Some clients read the first span for the summary, so there is only one.
            span = {"begin": 0, "end": length, "score": probability}
            scores[name] = {"summaryScore": probability, "spanScores": [span]}
    return scores


def _invalid(kind: str, cause: str, **more: Any) -> RefusalError:
    return RefusalError(400, cause, details=[{"@type": _ERROR_TYPE, "errorType": kind, **more}])


def _unsupported(attribute: str, origin: str, languages: list[str]) -> RefusalError:
    return _invalid(
        "LANGUAGE_NOT_SUPPORTED_BY_ATTRIBUTE",
        f"Attribute {attribute} does not support request languages: {','.join(languages)}",
        languageNotSupportedByAttributeError={origin: languages, "attribute": attribute},
    )


def _description(root: str) -> dict[str, Any]:
    """Return the discovery document, with no more in it than Google's client needs."""
    shapes = {"request": "AnalyzeCommentRequest", "response": "AnalyzeCommentResponse"}
    analyze = {"id": "commentanalyzer.comments.analyze", "path": ANALYZE[1:], "httpMethod": "POST", "parameters": {}}
    references = {part: {"$ref": name} for part, name in shapes.items()}
    return {
        "kind": "discovery#restDescription",
        "discoveryVersion": "v1",
        "id": "commentanalyzer:v1alpha1",
        "name": "commentanalyzer",
        "version": "v1alpha1",
        "protocol": "rest",
        "rootUrl": root,
        "servicePath": "",
        "baseUrl": root,
        "parameters": {"key": {"type": "string", "location": "query"}},
        "schemas": {name: {"id": name, "type": "object", "properties": {}} for name in shapes.values()},
        "resources": {"comments": {"methods": {"analyze": analyze | references}}},
    }
