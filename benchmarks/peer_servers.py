"""Small servers to time re-ranking beside: `python benchmarks/peer_servers.py NAME` serves one on loopback."""

import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import fastapi
import pydantic
import uvicorn
from starlette.types import ASGIApp, Receive, Scope, Send

PATH = "/v1/rerank"


def bare_asgi() -> ASGIApp:
    """The least that any application under uvicorn can take: it reads the request, and answers `{}`."""

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        while (await receive()).get("more_body"):
            pass
        await send({"type": "http.response.start", "status": 200, "headers": [(b"content-length", b"2")]})
        await send({"type": "http.response.body", "body": b"{}"})

    return app


def empty_fastapi() -> ASGIApp:
    """A route that reads nothing and does nothing."""
    app = fastapi.FastAPI()

    @app.post(PATH)
    async def empty() -> None:
        pass

    return app


class Feed(pydantic.BaseModel):
    viewer: str
    posts: list[str]


def plain_fastapi() -> ASGIApp:
    """Re-ranking as one would first write it: from a set in memory, without a token, a ledger or expiry."""
    app = fastapi.FastAPI()
    shielded = {(f"user {number % 200_000}", f"post {number}") for number in range(1_000_000)}

    @app.post(PATH)
    async def rerank(feed: Feed) -> dict[str, list[str]]:
        return {"posts": sorted(feed.posts, key=lambda post: (feed.viewer, post) in shielded)}

    return app


APPS = {app.__name__: app for app in (bare_asgi, empty_fastapi, plain_fastapi)}


class Peer(NamedTuple):
    port: int
    pid: int


@contextmanager
def peer_server(name: str) -> Iterator[Peer]:
    """One of `APPS`, in a process of its own."""
    with subprocess.Popen([sys.executable, __file__, name], stderr=subprocess.PIPE, text=True) as process:
        try:
            addresses = (re.search(r"127\.0\.0\.1:(\d+)", line) for line in process.stderr)
            port = int(next(filter(None, addresses))[1])
            yield Peer(port, process.pid)
        finally:
            process.kill()


if __name__ == "__main__":
    uvicorn.run(APPS[sys.argv[1]](), port=0, access_log=False, lifespan="off", timeout_keep_alive=60)
