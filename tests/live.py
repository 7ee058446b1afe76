"""A running service for tests, on loopback."""

import json
import socket
import threading
import time
from contextlib import contextmanager

import httpx
import numpy as np
from stories import bad_word

from sparseshield.engine.policy_file import read_policy
from sparseshield.ledger import chunks
from sparseshield.ledger.sql import fact
from sparseshield.posts.events.record import EVENT, POST, SWEPT
from sparseshield.service.core import Service
from sparseshield.service.intake import cursor_fact
from sparseshield.service.server import http_server
from sparseshield.service.settings import Settings
from sparseshield.service.tokens import Role, Tokens, token_file
from sparseshield.times import SECOND, machine_time

PATIENCE = 120  # the first use compiles


def eventually(condition, patience=PATIENCE):
    """The condition's first true value."""
    deadline = time.monotonic() + patience
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.02)
    return value


def as_lines(events):
    return "".join(json.dumps(event) + "\n" for event in events)


def edges_of(community):
    """Each edge's probability, by the names of its ends."""
    community.graph.work_out()
    tails, positions = community.graph.edges()
    network = community.graph.network
    pairs = zip(community.names(tails), community.names(network.heads[positions]), strict=True)
    return dict(zip(pairs, network.probabilities[positions].tolist(), strict=True))


class Calendar:
    """The machine's clock, which a test can put forward."""

    def __init__(self):
        self._ahead = 0

    def __call__(self):
        return machine_time() + self._ahead

    def skip(self, seconds):
        self._ahead += round(seconds * SECOND)


class Live:
    """`platform`, `moderator` and `anyone` are HTTP clients."""

    def __init__(self, address, folder, service=None):
        self.address, self.folder, self.service = address, folder, service
        self.tokens = {role.value: token_file(folder, role).read_text().strip() for role in Role}
        self.anyone, self.platform, self.moderator = (
            httpx.Client(base_url=address, headers=headers, timeout=PATIENCE, trust_env=False, verify=False)
            for headers in ({}, *({"Authorization": f"Bearer {token}"} for token in self.tokens.values()))
        )

    def send(self, *events):
        """Returns once their flagged posts are planned for."""
        return self.platform.post("/v1/events?wait=true", content=as_lines(events)).raise_for_status().json()

    def tell(self, story):
        """Send a story's events that have not been sent yet."""
        events, story.events = sorted(story.events, key=lambda event: event["time_us"]), []
        return self.send(*events)

    def rerank(self, viewer, posts):
        answer = self.platform.post("/v1/rerank", json={"viewer": viewer, "posts": posts})
        return answer.raise_for_status().json()["posts"]

    def decisions(self, **query):
        return (
            self.platform.get("/v1/decisions", params={"limit": 1000, **query}).raise_for_status().json()["decisions"]
        )

    def decision(self, post):
        return next(iter(self.decisions(post=post)), None)

    def cursor(self, source):
        return fact(self.service.database.reader, cursor_fact(source))

    def stored(self):
        """The events on disk, and the names that are kept with them."""
        db = self.service.database.reader
        with self.service.driver.chunk_lock:
            listing = chunks.listing(db)
            return chunks.read(db, listing) if listing else chunks.Content(np.zeros(0, EVENT), {})

    def stands(self, name):
        """Whether a post, repost or like with this id is on disk, and not swept."""
        events = self.stored().events
        kept = events[(events["kind"] <= POST) & (events["flags"] & SWEPT == 0)]
        return self.service.driver.keys([name], "post")[0] in kept["id"]

    def edges(self):
        with self.service.driver.remembering() as community:
            return edges_of(community)

    def problems(self):
        return self.anyone.get("/health").json()["problems"]


@contextmanager
def running(folder, detector=bad_word, **policy):
    """It enforces, unless the policy says otherwise."""
    settings = read_policy({"mode": "enforce"} | policy, Settings)
    with (
        Service(folder, settings, detector=detector, threads=1, clock=Calendar()) as service,
        socket.create_server(("127.0.0.1", 0)) as port,
    ):
        server = http_server(service, Tokens(folder))
        thread = threading.Thread(target=server.run, args=([port],), daemon=True)
        live = Live(f"http://127.0.0.1:{port.getsockname()[1]}", folder, service)
        thread.start()
        try:
            assert eventually(lambda: service.ready.is_set() or service.health.problems.get("start")) is True
            yield live
        finally:
            server.should_exit = True
            thread.join()
