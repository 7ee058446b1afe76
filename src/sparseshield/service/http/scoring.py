"""Scores for other tools: our own route, and those in the shapes of Perspective and OpenAI."""

from collections.abc import Sequence
from functools import partial
from typing import Annotated

from fastapi import FastAPI, Request, Response
from msgspec import Meta, Struct

from sparseshield.service.core import Service
from sparseshield.service.http import moderations, perspective
from sparseshield.service.http.bodies import documented, read_body
from sparseshield.service.http.responses import RefusalError, json_response
from sparseshield.service.scorer import MAX_TEXT_BYTES, MAX_TEXTS, BrokenDetectorError, BusyError, Score, Scorer


class Texts(Struct, forbid_unknown_fields=True):
    texts: Annotated[list[str | None], Meta(max_length=MAX_TEXTS)]


class TextScore(Struct):
    hate: float | None
    offensive: float | None
    flagged: bool | None
    suspected: bool | None


class Scored(Struct):
    scores: list[TextScore]
    threshold: float
    review_threshold: float | None


def add_routes(app: FastAPI, service: Service) -> None:
    score = partial(_score, Scorer(service.detector, service.health))
    perspective.add_routes(app, service.detector, score)
    moderations.add_routes(app, score)

    @app.post("/v1/score", tags=["Scoring"], openapi_extra=documented(Texts, Scored))
    async def score_texts(request: Request) -> Response:
        """One entry for each text, in order. An unscored text has null scores. Nothing is stored."""
        scores = await score(read_body(request, Texts).texts)
        detector = service.detector
        return json_response(Scored([TextScore(*own) for own in scores], detector.threshold, detector.review_threshold))


async def _score(scorer: Scorer, texts: Sequence[str | None]) -> list[Score]:
    for place, text in enumerate(texts):
        if text and len(text.encode()) > MAX_TEXT_BYTES:
            raise RefusalError(400, f"text {place} is longer than the limit of {MAX_TEXT_BYTES:,} bytes")
    try:
        return await scorer.score(texts)
    except BusyError as error:
        raise RefusalError(429, str(error)) from None
    except BrokenDetectorError as error:
        raise RefusalError(503, str(error)) from None
