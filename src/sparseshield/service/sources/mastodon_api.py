"""The calls to a Mastodon server's REST API that make up for what its streams do not say."""

import secrets
from contextlib import suppress
from typing import Any
from urllib.parse import quote

import httpx
import msgspec
from msgspec import Raw

from sparseshield.service.sources.follower import SourceError
from sparseshield.service.sources.settings import Mastodon
from sparseshield.service.sources.websocket import (
    MOST_MESSAGE_BYTES,
    PATIENCE_SECONDS,
    USER_AGENT,
    RefusedError,
    tls_context,
)

DAMAGE = (ValueError, msgspec.DecodeError, RecursionError)
_GONE = (404, 410)


class Api:
    def __init__(self, source: Mastodon, token: str) -> None:
        self._source = source
        self.authorization = {"Authorization": f"Bearer {token}"}
        self._client = httpx.Client(
            base_url=source.url, headers=USER_AGENT, timeout=PATIENCE_SECONDS, verify=tls_context(), trust_env=False
        )

    def close(self) -> None:
        self._client.close()

    def configuration(self) -> dict[str, Any]:
        """Empty for servers before 4.0, which lack this call."""
        with suppress(RefusedError, LookupError, TypeError, *DAMAGE):
            return dict(msgspec.json.decode(self._get("/api/v2/instance"))["configuration"])
        return {}

    def timeline(self, **query: str | int) -> list[bytes]:
        """The statuses of the timeline that matches the stream, newest first."""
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
        """Of `local` and `remote`, those that the server has switched off for this token. It still answers 200."""
        stream, _, place = self._source.stream.partition(":")
        try:
            access = configuration["timelines_access"][{"public": "live_feeds", "hashtag": "hashtag_feeds"}[stream]]
            disabled = [side for side in ([place] if place else ["local", "remote"]) if access[side] == "disabled"]
        except (LookupError, TypeError):
            return []
        return [side for side in disabled if not self._shows_posts(side)]

    def is_deleted(self, status: str) -> bool:
        """An author who blocks the token's user hides a status from it, and not from strangers."""
        path = f"/api/v1/statuses/{quote(status, safe='')}"
        for headers, hidden in (self.authorization, _GONE), ({}, (*_GONE, 401, 403, 422)):
            try:
                self._get(path, {"fresh": secrets.token_hex(4)}, headers)  # which no cache has
            except RefusedError as refusal:
                if refusal.status not in hidden:
                    raise
            else:
                return False
        return True

    def _shows_posts(self, side: str) -> bool:
        """A role may have the right to see a feed that is switched off."""
        with suppress(RefusedError, *DAMAGE):
            return bool(self.timeline(limit=1, **{side: "true"}))
        return False

    def _get(self, path: str, query: dict[str, Any] | None = None, headers: dict[str, str] | None = None) -> bytes:
        headers = self.authorization if headers is None else headers
        with self._client.stream("GET", path, params=query, headers=headers) as answer:
            if answer.status_code != 200:
                raise RefusedError(answer.status_code)
            body = bytearray()
            for block in answer.iter_bytes():
                body += block
                if len(body) > MOST_MESSAGE_BYTES:
                    raise SourceError(f"an answer is larger than the limit of {MOST_MESSAGE_BYTES >> 20} MB")
        return bytes(body)
