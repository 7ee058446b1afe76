"""Downloading the ledger."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from typing import Annotated

from fastapi import FastAPI, Query, Request, Response
from fastapi.responses import StreamingResponse

from sparseshield.ledger import exports
from sparseshield.ledger.exports import Format
from sparseshield.ledger.statements import CATEGORIES, CATEGORY, Grounds
from sparseshield.service.core import Service
from sparseshield.service.http.bodies import documented_text
from sparseshield.service.http.guard import require_moderator

_MEDIA_TYPES = {"jsonl": "application/x-ndjson", "csv": "text/csv"}


def add_routes(app: FastAPI, service: Service) -> None:
    thread = ThreadPoolExecutor(1, "exports")  # however many are running, they take one thread's time

    async def streamed(parts: Iterator[exports.Part]) -> AsyncIterator[bytes]:
        while part := await asyncio.wrap_future(thread.submit(next, parts, None)):
            yield part.content

    @app.get(
        "/v1/export",
        tags=["Decisions"],
        response_class=Response,
        openapi_extra=documented_text(*_MEDIA_TYPES.values()),
    )
    async def export(
        request: Request,
        format: Format = Format.JSONL,
        text: bool = False,
        since: date | None = None,
        before: date | None = None,
        clause: str = "",
        explanation: str = "",
        illegal: bool = False,
        territory: Annotated[list[str] | None, Query()] = None,
        reference_url: str | None = None,
        category: Annotated[str, Query(description=f"One of {', '.join(CATEGORIES)}.")] = CATEGORY,
    ) -> Response:
        """For moderators: what `sparseshield ledger export` writes, with the same options."""
        require_moderator(request)
        grounds = None
        if format is Format.DSA:
            grounds = Grounds(clause, explanation, illegal, territory or (), reference_url, category)
        parts = exports.parts(service.database, format, text=text, since=since, before=before, grounds=grounds)
        name = "decisions" if format in (Format.CSV, Format.JSONL) else format.value
        suffix = "csv" if format.is_table else "jsonl"
        headers = {"Content-Disposition": f'attachment; filename="{name}.{suffix}"'}
        return StreamingResponse(streamed(parts), headers=headers, media_type=_MEDIA_TYPES[suffix])
