"""Counters that only rise are started just below the limits of 32 bits, and nothing may change."""

import json
from contextlib import closing

import pytest
from stepped import Stepped

from sparseshield.engine.community import Community
from sparseshield.ledger.database import Database
from sparseshield.ledger.sql import column, set_fact
from sparseshield.posts.generate import generate_stream
from sparseshield.times import MINUTE


@pytest.fixture(scope="module")
def events(tmp_path_factory):
    generate_stream(path := tmp_path_factory.mktemp("stream") / "all.jsonl", events=1500, users=50)
    return list(map(json.loads, path.read_text().splitlines()[1:]))


def outcome(folder, events, limit):
    """The plans and the graph of a service whose events, chunks, decisions and revisions all pass the limit."""

    def numbered_late(*arguments):
        community = Community(*arguments)
        for count in "base", "first", "next":
            community.registry.state[count] = limit - 700
        for count in "base", "first":
            community.graph.memory.state[count] = limit - 700
        return community

    with closing(Database(folder, create=True)) as database, database.writing() as db:
        set_fact(db, "salt", "the same")
        set_fact(db, "revision", limit - 3)
        for table in column(db, "name", "sqlite_schema WHERE sql LIKE '%AUTOINCREMENT%'"):
            db.execute("INSERT INTO sqlite_sequence VALUES (?, ?)", (table, limit - 3))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("sparseshield.service.snapshots.Community", numbered_late)
        live = Stepped(folder, lambda texts: [float(len(text) % 20 == 0) for text in texts])
        for first in range(0, len(events), 300):
            live.now = events[first : first + 300][-1]["time_us"]
            live.send(*events[first : first + 300]).raise_for_status()
            live.plan()
        live.service.driver.snapshots.make()
        live.restart()
        live.now += 2 * MINUTE
        live.service.chores.tidy()
        assert live.service.driver.community.registry.state["next"] > limit
        plans = {
            post: (own["id"] - limit, own["users"], own["estimate"], all(live.is_last(post, u) for u in own["users"]))
            for post, own in live.decisions().items()
        }
        edges = live.edges()
        live.close()
    return plans, edges


def test_the_service_decides_alike_past_32_bits(tmp_path_factory, events):
    expected = outcome(tmp_path_factory.mktemp("state"), events, 1 << 20)
    assert any(number > 0 and users and is_last for number, users, _, is_last in expected[0].values())
    for limit in 1 << 31, 1 << 32:
        assert outcome(tmp_path_factory.mktemp("state"), events, limit) == expected


def test_the_counts_that_never_fade_pass_32_bits(forum):
    live = forum()
    start = (1 << 31) - 1
    community = live.service.driver.community
    (ann,) = community.numbers(["ann"])
    counts = ["posts", "reposts", "offspring"]
    community.graph.memory.tallies[counts][ann] = start, start, start
    community.graph.memory.state["events"] = community.graph.memory.state["passes_ever"] = start
    community.graph.memory.state["epoch_end"] += start
    live.post("1", "fine")
    live.send({"id": "2", "author": "bob", "repost_of": "1"}, {"id": "3", "author": "bob", "text": "fine"})
    live.send({"id": "4", "author": "ann", "repost_of": "3"})
    memory = community.graph.memory
    assert memory.tallies[counts][ann].tolist() == (start + 1,) * 3
    assert memory.state[["events", "passes_ever"]].tolist() == [(start + 2,) * 2]
