"""The three routes that Bluesky calls. They are public, and word their errors as XRPC does."""

import re
import sqlite3
from typing import Annotated

from fastapi import FastAPI, Query, Request, Response

from sparseshield.errors import InputError
from sparseshield.service.core import Service
from sparseshield.service.feed.settings import SERVICE_NAME
from sparseshield.service.http import answers
from sparseshield.service.http.bodies import documented
from sparseshield.service.http.responses import json_response

SKELETON = "/xrpc/app.bsky.feed.getFeedSkeleton"
DESCRIPTION = "/xrpc/app.bsky.feed.describeFeedGenerator"
DID_DOCUMENT = "/.well-known/did.json"


def add_routes(app: FastAPI, service: Service) -> None:
    generator = service.feed
    if not generator:
        return
    settings = generator.settings
    app.state.access.public |= {SKELETON, DESCRIPTION, DID_DOCUMENT}

    @app.get(SKELETON, tags=["Bluesky"], openapi_extra=documented(answer=answers.Skeleton))
    async def get_feed_skeleton(
        request: Request,
        feed: Annotated[str, Query(description="The feed's at:// address.")] = "",
        limit: Annotated[str, Query(description="From 1 to 100.")] = "50",
        cursor: str | None = None,
    ) -> Response:
        """Newest first. With a viewer's own token, their demoted posts come last."""
        if not feed:
            return _error(400, "InvalidRequest", "name the feed")
        if feed != settings.uri:
            return _error(400, "UnknownFeed", f"the only feed here is {settings.uri}")
        if not re.fullmatch("[1-9][0-9]?|100", limit):
            return _error(400, "InvalidRequest", "limit must be a whole number from 1 to 100")
        try:
            page = await generator.page(request.headers.get("authorization"), cursor, int(limit))
        except InputError as error:
            return _error(400, "InvalidRequest", str(error))
        except sqlite3.OperationalError as error:
            service.health.report_error("feed", error)
            return _error(503, "NotEnoughResources", "the feed cannot be read just now")
        following = {"cursor": page.cursor} if page.cursor else {}
        return json_response({"feed": [{"post": post} for post in page.posts]} | following)

    @app.get(DESCRIPTION, tags=["Bluesky"], openapi_extra=documented(answer=answers.FeedDescription))
    async def describe_feed_generator() -> Response:
        return json_response({"did": settings.service_did, "feeds": [{"uri": settings.uri}]})

    @app.get(DID_DOCUMENT, tags=["Bluesky"], openapi_extra=documented(answer=answers.DidDocument))
    async def did_document() -> Response:
        if settings.service_did != settings.web_did:
            return _error(404, "NotFound", f"this feed's service is {settings.service_did}")
        endpoint = f"https://{settings.hostname.lower()}"
        services = [{"id": SERVICE_NAME, "type": "BskyFeedGenerator", "serviceEndpoint": endpoint}]
        context = ["https://www.w3.org/ns/did/v1"]
        return json_response({"@context": context, "id": settings.web_did, "service": services})


def _error(status: int, name: str, cause: str) -> Response:
    return json_response({"error": name, "message": cause}, status)
