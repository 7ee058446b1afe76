"""What a platform calls: send events, re-rank a feed, erase a user."""

import asyncio
import time
from functools import partial
from typing import Annotated

from fastapi import FastAPI, Query, Request, Response
from msgspec import Meta, Struct, field
from starlette.concurrency import run_in_threadpool

from sparseshield.ledger import views
from sparseshield.posts import PostBatch, ReadLog
from sparseshield.posts.batch import erasure_of
from sparseshield.posts.read.messages import decode_message
from sparseshield.service.core import Service
from sparseshield.service.http.bodies import documented, read_body
from sparseshield.service.http.responses import RefusalError, json_response
from sparseshield.service.intake import Delivery, Stored
from sparseshield.service.sources.settings import HTTP

MAX_EVENT_BYTES = 64 << 20
MAX_POSTS = 10_000
_WAIT_SECONDS = 30  # for plans, with ?wait=true
_BRIEF_WAIT_SECONDS = 2  # and by default
_POLL_SECONDS = 0.005
_MAX_NAMED = 10  # of the skipped lines
_SMALL_BODY_BYTES = 4096  # decoded in less time than it takes to hand it to a thread
_FEW_EVENTS = 500  # more are a bulk load, which waiting would slow
_Wait = Annotated[
    bool | None,
    Query(description="Answer once flagged posts are planned for. By default only a small body waits, and briefly."),
]
_PLAIN_EVENT = {
    "id": "Of this post, repost or like.",
    "author": "Who wrote or reposted it.",
    "text": "A post's text.",
    "time": "ISO 8601, or Unix seconds. Without it, the event happens when it arrives.",
    "edited_at": "The date of a later version.",
    "reply_to": "The id of the post that it answers.",
    "repost_of": "The id of the post that it passes on.",
    "quote_of": "The id of the post that it quotes.",
    "language": "A code such as `en`.",
    "visibility": "Any but `public` and `unlisted` withdraws the post.",
    "hate": "Your own score from 0 to 1, in place of the detector's.",
    "kind": "`post`, `repost`, `quote`, `reply`, `like`, `mention`, `follow`, `unfollow`, `block` or `unblock`.",
    "user": "Who liked, followed or blocked.",
    "post": "The id of the post that was liked.",
    "source": "Who is followed or blocked.",
    "deleted": "`true` deletes the `id`, or erases the `account`.",
    "account": "The user to erase.",
}
_TYPES = {"hate": "number", "deleted": "boolean"}
_KEYS = {key: {"type": _TYPES.get(key, "string"), "description": words} for key, words in _PLAIN_EVENT.items()}
_LINE = {"schema": {"type": "object", "properties": _KEYS}}
_LINES = {"requestBody": {"required": True, "content": {"application/x-ndjson": _LINE}}}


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
    unused: dict[str, int] = field(default_factory=dict)  # sound events that changed nothing, by why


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
        log = ReadLog()
        events = await _decode(request.scope["body"], log)
        if log.skipped_count:
            service.metrics.skipped.labels(HTTP).inc(log.skipped_count)
        stored = Stored(unused={}, refused={}, too_old_count=0, flagged_count=0)
        if log.event_count:
            delivery = Delivery(HTTP, events, log.event_count, generated=log.generated)
            stored = await asyncio.wrap_future(service.intake.submit(delivery))
        receipt = _receipt(log, stored)
        if wait:
            await _wait_for_plans(service, None, _WAIT_SECONDS)
        elif wait is None and stored.flagged_count and log.event_count <= _FEW_EVENTS and service.ready.is_set():
            await _wait_for_plans(service, events.posts["id"].to_list(), _BRIEF_WAIT_SECONDS)
        return json_response(receipt)

    app.state.access.shortcuts["POST", "/v1/events"] = send_events

    @app.delete("/v1/users/{user:path}", tags=["Platform"], status_code=204)
    async def erase_user(user: str) -> None:
        """Erase what is held of a user, as when their account is deleted."""
        await asyncio.wrap_future(service.intake.submit(Delivery(HTTP, erasure_of(user), event_count=1)))


async def _decode(body: bytes, log: ReadLog) -> PostBatch:
    decode = partial(decode_message, body, "the body", log)
    if len(body) <= _SMALL_BODY_BYTES:
        return decode()
    return await run_in_threadpool(decode)


def _receipt(log: ReadLog, stored: Stored) -> Receipt:
    """Sum up what became of a body's events. Refuse a body of which none was taken."""
    skipped = [Skipped(*fault) for file in log.files for fault in file.skipped]
    skipped += [Skipped(line, cause) for line, cause in stored.refused.items()]
    skipped.sort(key=lambda fault: fault.line)
    event_count = log.event_count - len(stored.refused)
    if not event_count:
        cause = f"line {skipped[0].line}: {skipped[0].cause}" if skipped else "the body holds no events"
        raise RefusalError(400, cause)
    return Receipt(
        event_count,
        skipped_count=log.skipped_count + len(stored.refused),
        skipped=skipped[:_MAX_NAMED],
        too_old_count=stored.too_old_count,
        unused=dict(+log.ignored) | stored.unused,
    )


async def _wait_for_plans(service: Service, posts: list[str] | None, seconds: float) -> None:
    """Wait until these posts, or all that are due by now, have their first plan."""
    stored_at = service.clock()
    deadline = time.monotonic() + seconds
    while views.has_unplanned(service.database.reader, stored_at, posts) and time.monotonic() < deadline:
        await asyncio.sleep(_POLL_SECONDS)
