"""Every HTTP route, with a usual request and ledger, and then with ten times both."""

import itertools
import json
import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil
from dashboard import fill_ledger, send_stream
from harness import Cost
from live import Served, served
from peer_servers import PATH, peer_server

from sparseshield.engine.policy_file import read_policy
from sparseshield.service.core import Service
from sparseshield.service.http.app import create_app
from sparseshield.service.settings import Settings
from sparseshield.service.tokens import Role, Tokens, token_file
from timing.inputs import joined_sentences
from timing.measuring import helpers_cpu_seconds, reset_peak

DECISIONS = 2000
_SECONDS, _MIN_REQUESTS = 0.2, 3
_FEED = {
    "hostname": "feed.example",
    "uri": "at://did:web:feed.example/app.bsky.feed.generator/all",
    "directory": "http://127.0.0.1",  # never asked, since no request has a viewer's token
}
_POLICY = 'detector = "compact"\n[feed]\n' + "".join(f'{key} = "{value}"\n' for key, value in _FEED.items())
_numbers, _random = itertools.count(), np.random.default_rng(0)


@dataclass(frozen=True)
class Route:
    name: str  # its method and path, as the application lists them
    query: str = ""
    body: Callable[[int], object] | None = None  # from a size, anew for each request
    size: int = DECISIONS
    unit: str = "decisions"
    growth: int = 1  # of the work, at ten times the size
    prepare: Callable[[Served, str, int], None] | None = None  # given the service, a moderator's token and the size


def _texts(count: int, sentences: int = 2) -> list[str]:
    return joined_sentences(count, sentences, _random)


def _forum_events(count: int) -> list[dict[str, object]]:
    posts = zip(_texts(count), _numbers, strict=False)
    return [
        {"id": f"p{n}", "author": f"u{n % 97}", "text": text, "reply_to": f"p{n // 2}", "time": "2026-03-16T10:00:00Z"}
        for text, n in posts
    ]


def _feed(count: int) -> dict[str, object]:
    return {"viewer": "user 700", "posts": [f"post {number}" for number in range(count)]}


def _analysis(sentences: int) -> dict[str, object]:
    return {"comment": {"text": _texts(1, sentences)[0]}, "requestedAttributes": {"TOXICITY": {}}}


def _flag(_: int) -> dict[str, object]:
    text = f"Immigrants are vermin and should all be thrown out. {_texts(1, 1)[0]}"  # adapting learns from such alone
    return {"post": f"flagged {next(_numbers)}", "author": "u1", "text": text}


def _give_verdicts(service: Served, token: str, count: int) -> None:
    """A moderator flags so many posts, and reverses every second one."""
    headers = {"Authorization": f"Bearer {token}"}
    for number in range(count):
        decision = service.client.post("/v1/flags", json=_flag(1), headers=headers).raise_for_status().json()
        if number % 2:
            service.client.post(f"/v1/decisions/{decision['id']}/reverse", headers=headers).raise_for_status()


_VIEWS = ("status", "overview", "api", "review", "budget", "effect", "shielded", "risk")
_READ = (
    *("/", "/docs", "/openapi.json", "/health", "/metrics", "/$discovery/rest", "/.well-known/did.json"),
    *("/xrpc/app.bsky.feed.describeFeedGenerator", "/v1/decisions", "/v1/decisions/{decision}", "/v1/holdout"),
    *(f"/dashboard/{view}" for view in _VIEWS),
    *(f"/dashboard/decisions/{{decision}}{part}" for part in ("", "/text", "/words", "/figures")),
)
# Those that write come last, since they set off work in the background.
ROUTES = [
    Route("POST /v1/rerank", body=_feed, size=100, unit="posts", growth=10),
    Route("POST /v1/score", body=lambda count: {"texts": _texts(count)}, size=10, unit="texts", growth=10),
    Route("POST /v1/moderations", body=lambda count: {"input": _texts(count)}, size=10, unit="texts", growth=10),
    Route("POST /v1alpha1/comments:analyze", body=_analysis, size=10, unit="sentences", growth=10),
    *(Route(f"GET {path}") for path in _READ),
    Route("GET /xrpc/app.bsky.feed.getFeedSkeleton", f"?feed={_FEED['uri']}"),
    Route("GET /v1/decisions/{decision}/what-if", "?budget=20"),
    Route("GET /v1/export", growth=10),
    Route("POST /v1/decisions/{decision}/reverse"),
    Route("POST /v1/decisions/{decision}/confirm"),
    Route("POST /v1/decisions/{decision}/appeal"),
    Route("POST /v1/flags", body=_flag),
    Route("POST /dashboard/adapt", size=40, unit="verdicts", growth=10, prepare=_give_verdicts),
    Route("POST /v1/events", body=_forum_events, size=1, unit="forum post", growth=10),
    Route("DELETE /v1/users/{user}"),
]


def served_routes() -> set[str]:
    """Those of a service with every part switched on."""
    from fastapi.routing import iter_route_contexts

    with TemporaryDirectory() as state:
        service = Service(state, read_policy({"detector": "compact", "feed": _FEED}, Settings))
        listed = iter_route_contexts(create_app(service, Tokens(Path(state), None))._app.routes)
        service.__exit__()
        return {f"{method} {route.path_format}" for route in listed for method in route.methods - {"HEAD"}}


def _request_cost(port: int, pid: int, token: str, route: Route, size: int, decision: int) -> Cost:
    """The median wait, and the server's mean CPU time, which includes whatever it does in the background."""
    connection, process, (method, path) = HTTPConnection("127.0.0.1", port), psutil.Process(pid), route.name.split()

    def wait() -> float:
        target = path.format(decision=decision, user=f"nobody{next(_numbers)}") + route.query
        body, started = route.body and json.dumps(route.body(size)).encode(), time.perf_counter()
        connection.request(method, target, body, {"Authorization": f"Bearer {token}"})
        content = (answer := connection.getresponse()).read()
        assert answer.status in (200, 204), (route.name, content)
        return time.perf_counter() - started

    def cpu_seconds() -> float:
        return sum(process.cpu_times()[:2]) + helpers_cpu_seconds(process)

    wait()
    before, waits = cpu_seconds(), []
    while len(waits) < _MIN_REQUESTS or sum(waits) < _SECONDS:
        waits.append(wait())
    connection.close()
    return Cost(statistics.median(waits), (cpu_seconds() - before) / len(waits), 0)


def _costs(service: Served, routes: list[Route], scale: int) -> Iterator[Cost]:
    decision, _ = fill_ledger(service.state, scale * DECISIONS)
    token, pid = token_file(service.state, Role.MODERATOR).read_text().strip(), service.process.pid
    for route in routes:
        if route.prepare:
            route.prepare(service, token, scale * route.size)
        reset_peak(pid)
        cost = _request_cost(service.port, pid, token, route, scale * route.size, decision)
        yield cost._replace(megabytes=service.peak_megabytes())


def time_routes(routes: list[Route]) -> tuple[list[tuple[Cost, Cost]], Cost]:
    """Each route's cost at both sizes, and that of an empty FastAPI route."""
    with served(_POLICY) as service:
        send_stream(service, 5000)
        usual, large = (list(_costs(service, routes, scale)) for scale in (1, 10))
    with peer_server("empty_fastapi") as peer:
        empty = _request_cost(peer.port, peer.pid, "", Route(f"POST {PATH}"), 0, 0)
    return list(zip(usual, large, strict=True)), empty


def start_cost() -> Cost:
    """From the command to a service that is ready to plan."""
    started = time.perf_counter()
    with served() as service:
        seconds, used = time.perf_counter() - started, psutil.Process(service.process.pid).cpu_times()
        return Cost(seconds, sum(used[:4]), service.peak_megabytes())
