"""OpenAI's `/v1/moderations`, with the one category that is measured."""

import secrets
from typing import Annotated, Any

import msgspec
from fastapi import FastAPI, Request, Response
from msgspec import Meta, Struct

from sparseshield import __version__
from sparseshield.service.http.bodies import documented, read_body
from sparseshield.service.http.guard import RefusalError, json_response
from sparseshield.service.scorer import MAX_TEXTS, Score, Scoring

_MODEL = f"sparseshield-{__version__}"
_APPLIED = msgspec.Raw(b'{"hate":["text"]}')


class Part(Struct):
    type: str
    text: str | None = None


class Moderation(Struct):
    input: str | Annotated[list[str | Part], Meta(min_length=1, max_length=MAX_TEXTS)]
    model: str | None = None


class Hate(Struct, gc=False):
    hate: bool | float | None


class Result(Struct, gc=False):
    flagged: bool | None
    categories: Hate
    category_scores: Hate
    category_applied_input_types: Any = _APPLIED


def add_routes(app: FastAPI, score: Scoring) -> None:
    @app.post("/v1/moderations", tags=["Scoring"], openapi_extra=documented(Moderation))
    async def moderations(request: Request) -> Response:
        """As OpenAI's. Only `hate` is given, and it is null for an unscored text, as is `flagged`."""
        try:
            scores = await _scores(read_body(request, Moderation), score)
        except RefusalError as refusal:
            kind = {429: "rate_limit_error", 503: "server_error"}.get(refusal.status, "invalid_request_error")
            raise RefusalError(refusal.status, str(refusal), type=kind, param=None, code=None) from None
        results = [Result(flagged, Hate(flagged), Hate(hate)) for hate, _, flagged in scores]
        return json_response({"id": f"modr-{secrets.token_hex(12)}", "model": _MODEL, "results": results})


async def _scores(moderation: Moderation, score: Scoring) -> list[Score]:
    """Each string is a post of its own, while parts make one post together, which is as bad as its worst."""
    given: list[str | Part] = [moderation.input] if isinstance(moderation.input, str) else moderation.input
    parts = [part for part in given if isinstance(part, Part)]
    if not parts:
        return await score([text for text in given if isinstance(text, str)])
    if len(parts) < len(given):
        raise RefusalError(400, "input must hold strings or parts, not both")
    if any(part.type != "text" or part.text is None for part in parts):
        raise RefusalError(400, 'only text is scored, and no images: each part must be {"type": "text", "text": ...}')
    scores = await score([part.text for part in parts])
    return [max(scores, key=lambda own: -1 if own.hate is None else own.hate)]
