"""OpenAI's `/v1/moderations`, with the one category that is measured."""

import secrets
from typing import Annotated, Any

from fastapi import FastAPI, Request, Response
from msgspec import Meta, Struct

from sparseshield import __version__
from sparseshield.service.http import answers
from sparseshield.service.http.bodies import documented, read_body
from sparseshield.service.http.responses import RefusalError, json_response
from sparseshield.service.scorer import MAX_TEXTS, Score, Scoring, has_words

_MODEL = f"sparseshield-{__version__}"
_OTHERS = (
    *("harassment", "harassment/threatening", "hate/threatening", "illicit", "illicit/violent", "self-harm"),
    *("self-harm/instructions", "self-harm/intent", "sexual", "sexual/minors", "violence", "violence/graphic"),
)
# As OpenAI answers for a category that it did not apply: false, 0, and no type of input.
_NOT_FLAGGED = dict.fromkeys(_OTHERS, False)
_NO_SCORES = dict.fromkeys(_OTHERS, 0.0)
_NOT_APPLIED: dict[str, list[str]] = {category: [] for category in _OTHERS}


class Part(Struct):
    type: str
    text: str | None = None


class Moderation(Struct):
    input: str | Annotated[list[str | Part], Meta(min_length=1, max_length=MAX_TEXTS)]
    model: str | None = None


def add_routes(app: FastAPI, score: Scoring) -> None:
    @app.post("/v1/moderations", tags=["Scoring"], openapi_extra=documented(Moderation, answers.Moderations))
    async def moderations(request: Request) -> Response:
        """As OpenAI's. Only `hate` is measured: `category_applied_input_types` is empty for all else."""
        try:
            results = await _results(read_body(request, Moderation), score)
        except RefusalError as refusal:
            kind = {429: "rate_limit_error", 503: "server_error"}.get(refusal.status, "invalid_request_error")
            raise RefusalError(refusal.status, str(refusal), type=kind, param=None, code=None) from None
        return json_response({"id": f"modr-{secrets.token_hex(12)}", "model": _MODEL, "results": results})


def _result(score: Score, texts: list[str]) -> dict[str, Any]:
    """Make one result. Unscored words give null, so that a strict client fails rather than takes them for harmless."""
    hate = score.hate
    flagged = score.flagged
    applied = [] if hate is None else ["text"]
    if hate is None and not any(map(has_words, texts)):
        hate = 0.0
        flagged = False
    return {
        "flagged": flagged,
        "categories": {"hate": flagged} | _NOT_FLAGGED,
        "category_scores": {"hate": hate} | _NO_SCORES,
        "category_applied_input_types": {"hate": applied} | _NOT_APPLIED,
    }


async def _results(moderation: Moderation, score: Scoring) -> list[dict[str, Any]]:
    """Score each string as a post of its own, or all parts as one post that is as bad as its worst part."""
    given: list[str | Part] = [moderation.input] if isinstance(moderation.input, str) else moderation.input
    parts = [part for part in given if isinstance(part, Part)]
    if not parts:
        texts = [text for text in given if isinstance(text, str)]
        return [_result(own, [text]) for text, own in zip(texts, await score(texts), strict=True)]
    if len(parts) < len(given):
        raise RefusalError(400, "input must hold strings or parts, not both")
    if any(part.type != "text" or part.text is None for part in parts):
        raise RefusalError(400, 'only text is scored, and no images: each part must be {"type": "text", "text": ...}')
    texts = [part.text or "" for part in parts]
    worst = max(await score(texts), key=lambda own: -1 if own.hate is None else own.hate)
    return [_result(worst, texts)]
