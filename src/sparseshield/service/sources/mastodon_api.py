"""The calls to a Mastodon server's REST API that make up for what its streams do not say."""

import secrets
from contextlib import suppress
from http import HTTPStatus
from typing import Any
from urllib.parse import quote

import httpx
import msgspec
from msgspec import Raw

from sparseshield.service.sources.follower import JSON_ERRORS, SourceError
from sparseshield.service.sources.settings import Mastodon
from sparseshield.service.sources.websocket import (
    MAX_MESSAGE_BYTES,
    TIMEOUT_SECONDS,
    USER_AGENT,
    RefusedError,
    tls_context,
)

_GONE = (HTTPStatus.NOT_FOUND, HTTPStatus.GONE)
_NEEDS_LOGIN = (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN, HTTPStatus.UNPROCESSABLE_ENTITY)
_ACCESS_SETTINGS = {"public": "live_feeds", "hashtag": "hashtag_feeds"}


class Api:
    """A client for one server, which uses no proxy and follows no redirect."""

    def __init__(self, source: Mastodon, token: str) -> None:
        self._source = source
        self.authorization = {"Authorization": f"Bearer {token}"}
        self._client = httpx.Client(
            base_url=source.url, headers=USER_AGENT, timeout=TIMEOUT_SECONDS, verify=tls_context(), trust_env=False
        )

    def close(self) -> None:
        self._client.close()

    def configuration(self) -> dict[str, Any]:
        """Return the server's settings, or nothing for a server before 4.0, which lacks this call."""
        with suppress(RefusedError, LookupError, TypeError, *JSON_ERRORS):
            return dict(msgspec.json.decode(self._get("/api/v2/instance"))["configuration"])
        return {}

    def timeline(self, **query: str | int) -> list[bytes]:
        """Return the statuses of the timeline that matches the stream, newest first."""
        source = self._source
        stream, _, place = source.stream.partition(":")
        paths = {
            "public": "public",
            "user": "home",
            "hashtag": f"tag/{quote((source.tag or '').lstrip('#'), safe='')}",
            "list": f"list/{quote(str(source.list), safe='')}",
        }
        body = self._get(f"/api/v1/timelines/{paths[stream]}", ({place: "true"} if place else {}) | query)
        return [bytes(status) for status in msgspec.json.decode(body, type=list[Raw])]

    def closed_feeds(self, configuration: dict[str, Any]) -> list[str]:
        """Return which of `local` and `remote` the server has switched off for this token. It still answers 200."""
        stream, _, place = self._source.stream.partition(":")
        sides = [place] if place else ["local", "remote"]
        try:
            access = configuration["timelines_access"][_ACCESS_SETTINGS[stream]]
            disabled = [side for side in sides if access[side] == "disabled"]
        except (LookupError, TypeError):
            return []
        return [side for side in disabled if not self._shows_posts(side)]

    def is_deleted(self, status: str) -> bool:
        """Tell whether a status is gone. A stranger asks too, since its author may have blocked the token's user."""
        if not self._is_hidden(status, self.authorization, _GONE):
            return False
        return self._is_hidden(status, {}, (*_GONE, *_NEEDS_LOGIN))

    def _is_hidden(self, status: str, headers: dict[str, str], refusals: tuple[int, ...]) -> bool:
        uncached = {"fresh": secrets.token_hex(4)}
        try:
            self._get(f"/api/v1/statuses/{quote(status, safe='')}", uncached, headers)
        except RefusedError as refusal:
            if refusal.status not in refusals:
                raise
            return True
        return False

    def _shows_posts(self, side: str) -> bool:
        """Try a feed that is switched off, since the token's role may have the right to see it all the same."""
        with suppress(RefusedError, *JSON_ERRORS):
            return bool(self.timeline(limit=1, **{side: "true"}))
        return False

    def _get(self, path: str, query: dict[str, Any] | None = None, headers: dict[str, str] | None = None) -> bytes:
        headers = self.authorization if headers is None else headers
        with self._client.stream("GET", path, params=query, headers=headers) as answer:
            if answer.status_code != HTTPStatus.OK:
                raise RefusedError(answer.status_code)
            body = bytearray()
            for block in answer.iter_bytes():
                body += block
                if len(body) > MAX_MESSAGE_BYTES:
                    raise SourceError(f"an answer is larger than the limit of {MAX_MESSAGE_BYTES >> 20} MB")
        return bytes(body)
