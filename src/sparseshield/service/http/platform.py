"""What a platform calls: send events, re-rank a feed, erase a user."""

import asyncio
import time
from typing import Annotated

import polars as pl
from fastapi import FastAPI, Query, Request, Response
from msgspec import Meta, Struct
from starlette.concurrency import run_in_threadpool

from sparseshield.posts import REMOVALS, PostBatch, ReadLog
from sparseshield.posts.read.messages import decode_message
from sparseshield.service.core import Service
from sparseshield.service.http.bodies import documented, read_body
from sparseshield.service.http.guard import RefusalError, json_response
from sparseshield.service.intake import Delivery
from sparseshield.service.sources.settings import HTTP

MAX_EVENT_BYTES = 64 << 20
MAX_POSTS = 10_000
_WAIT_SECONDS, _BRIEF_WAIT_SECONDS = 30, 2
_FEW_EVENTS = 500  # more are a bulk load, which waiting would slow
_Wait = Annotated[
    bool | None,
    Query(description="Answer once flagged posts are planned for. By default only a small body waits, and briefly."),
]
_LINES = {"requestBody": {"required": True, "content": {"application/x-ndjson": {"schema": {"type": "string"}}}}}


class Feed(Struct):
    viewer: str | int
    posts: Annotated[list[str | int], Meta(max_length=MAX_POSTS)]


class Ranked(Struct):
    posts: list[str | int]


class Skipped(Struct):
    line: int
    cause: str


class Receipt(Struct, omit_defaults=True):
    event_count: int
    skipped_count: int
    skipped: list[Skipped]  # the first ones
    too_old_count: int = 0  # interactions from before the window, which the graph leaves out


def add_routes(app: FastAPI, service: Service) -> None:
    app.state.access.body_limits["/v1/events"] = MAX_EVENT_BYTES

    @app.post("/v1/rerank", tags=["Platform"], openapi_extra=documented(Feed, Ranked))
    async def rerank(request: Request) -> Response:
        """The same ids, with the viewer's demoted posts and their reposts last, and the rest in order."""
        feed = read_body(request, Feed)
        return json_response(Ranked(service.rerank(str(feed.viewer), feed.posts)))

    app.state.access.shortcuts["POST", "/v1/rerank"] = rerank

    @app.post("/v1/events", tags=["Platform"], openapi_extra=_LINES | documented(answer=Receipt))
    async def send_events(request: Request, wait: _Wait = None) -> Response:
        """JSON lines in any format that `run` reads. The answer means that they are on disk. Resending is safe."""
        log, arrived_at = ReadLog(), time.time()
        events = await run_in_threadpool(decode_message, request.scope["body"], "the body", log)
        skipped = sorted(
            (Skipped(*fault) for file in log.files for fault in file.skipped), key=lambda fault: fault.line
        )
        service.metrics.skipped.labels(HTTP).inc(log.skipped_count)
        if not log.event_count:
            raise RefusalError(
                400, f"line {skipped[0].line}: {skipped[0].cause}" if skipped else "the body holds no events"
            )
        delivery = Delivery(HTTP, events, log.event_count, None, arrived_at, log.generated)
        await asyncio.wrap_future(service.intake.submit(delivery))
        if wait:
            await planned(None, _WAIT_SECONDS)
        elif wait is None and log.event_count <= _FEW_EVENTS and service.ready.is_set():
            await planned(events.posts["id"].to_list(), _BRIEF_WAIT_SECONDS)
        too_old_count = int((events.interactions["time"] < service.influence.window_start()).sum())
        return json_response(Receipt(log.event_count, log.skipped_count, skipped, too_old_count))

    async def planned(posts: list[str] | None, patience: float) -> None:
        stored_at = time.time()
        while service.planner.has_unplanned(stored_at, posts) and time.time() < stored_at + patience:
            await asyncio.sleep(0.01)

    @app.delete("/v1/users/{user:path}", tags=["Platform"], status_code=204)
    async def erase_user(user: str) -> None:
        """Erase what is held of a user, as when their account is deleted."""
        removal = PostBatch(removals=pl.DataFrame([(None, user, None)], REMOVALS, orient="row"))
        await asyncio.wrap_future(service.intake.submit(Delivery(HTTP, removal, 1)))
