"""The real service without its threads, on a clock that stands still, so that a test takes each step itself."""

from contextlib import ExitStack

import numpy as np
from live import as_lines, edges_of
from starlette.testclient import TestClient
from stories import START

from sparseshield.engine.community import Community
from sparseshield.engine.policy_file import read_policy
from sparseshield.ledger import chunks, snapshot
from sparseshield.service.core import Service
from sparseshield.service.http.app import create_app
from sparseshield.service.moderators import Moderators
from sparseshield.service.settings import Settings
from sparseshield.service.tokens import Role, Tokens, token_file
from sparseshield.times import SECOND


class Stepped:
    """Its client has the moderator's token. It enforces, unless the policy says otherwise."""

    def __init__(self, folder, detector, now=None, **policy):
        self.folder, self.now = folder, now or round(START * SECOND)
        self._detector, self._stack = detector, ExitStack()
        self.restart(**policy)

    def restart(self, **policy):
        self.close()
        settings = read_policy({"mode": "enforce"} | policy, Settings)
        self.service = Service(self.folder, settings, detector=self._detector, threads=1, clock=lambda: self.now)
        self._stack.callback(self.service.close)
        app = create_app(self.service, Tokens(self.folder))
        token = token_file(self.folder, Role.MODERATOR).read_text().strip()
        self.as_platform = {"Authorization": f"Bearer {token_file(self.folder, Role.PLATFORM).read_text().strip()}"}

        async def http_only(scope, receive, send):
            await (app._app if scope["type"] == "lifespan" else app)(scope, receive, send)

        self.client = self._stack.enter_context(TestClient(http_only, headers={"Authorization": f"Bearer {token}"}))

    def close(self):
        self._stack.close()

    def send(self, *events):
        return self.client.post("/v1/events?wait=false", content=as_lines(events))

    def post(self, name, text, **more):
        """By Ann, a second later, and planned for."""
        self.now += SECOND
        self.send({"id": name, "author": "ann", "text": text} | more).raise_for_status()
        self.plan()

    def is_last(self, post, viewer="bob"):
        self.plan()
        return self.rerank(viewer, [post, "another"]) == ["another", post]

    def as_moderator(self, name):
        """The headers of a new one."""
        return {"Authorization": f"Bearer {Moderators(self.folder).add(name)}"}

    def report(self, post, **more):
        return self.client.post(
            "/v1/flags", json={"post": post, "reason": "it is hate"} | more, headers=self.as_platform
        )

    def flag(self, post, **more):
        return self.client.post("/v1/flags", json={"post": post} | more)

    def plan(self):
        while self.service.plan_next():
            pass

    def decisions(self):
        """By post, without the erased ones."""
        found = self.client.get("/v1/decisions?limit=1000").json()["decisions"]
        return {decision["post_id"]: decision for decision in found if decision["status"] != "erased"}

    def rerank(self, viewer, posts):
        return self.client.post("/v1/rerank", json={"viewer": viewer, "posts": posts}).json()["posts"]

    def edges(self):
        with self.service.driver.remembering() as community:
            community.graph.slide(community.registry.now(self.now))
            return edges_of(community)

    def check_restart_equals_replay(self):
        """What a start would make, with any snapshot, against a plain replay of the stored events."""
        driver, db = self.service.driver, self.service.database.reader
        replayed = Community(self.service.settings, driver.keys)
        with replayed.graph.loading():
            if listing := chunks.listing(db):
                content = chunks.read(db, listing)
                list(replayed.take(content.events, content.name_of))
        restarted = driver.snapshots.community()
        scope = snapshot.scope_of(db)
        if scope and scope.is_outdated:  # it knows what was swept, as the community in use does
            assert pairs_of(restarted) == pairs_of(replayed)
        else:
            assert knowledge_of(restarted) == knowledge_of(replayed)


def pairs_of(community):
    tails, positions = community.graph.edges()
    ends = community.registry.book.users["key"][[tails, community.graph.network.heads[positions]]]
    return set(zip(*ends.tolist(), strict=True))


def knowledge_of(community):
    """Without what depends on the room that its arrays have."""
    registry, graph = community.registry, community.graph
    users, posts = (np.flatnonzero(records["key"]) for records in (registry.book.users, registry.book.posts))
    events = np.arange(registry.state["first"], registry.state["next"])
    memory = graph.memory
    records = [registry.log, registry.book.users[users], registry.book.posts[posts], graph.credits(events)]
    records += [memory.users[users], memory.tallies[users], memory.showings[posts], memory.lag_counts]
    lookups = [registry.user_numbers(registry.book.users["key"][users]), registry.knows_id(registry.log["id"])]
    arrays = [*records, *lookups, registry.state["lag"], *map(np.asarray, graph.prior)]
    return [array.tolist() for array in arrays], community.names(users), edges_of(community)
