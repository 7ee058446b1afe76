import statistics
from collections import Counter

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from live import edges_of

import sparseshield as ss
from sparseshield import growing, scratch
from sparseshield.engine.community import Community
from sparseshield.engine.policy import Policy
from sparseshield.graph.live import prior_samples
from sparseshield.graph.live.compact import CompactGraph
from sparseshield.graph.live.graph import LiveGraph
from sparseshield.graph.live.probabilities import describe_edges
from sparseshield.graph.probability.learned import HALF_LIFE
from sparseshield.jit import lean_kernel
from sparseshield.posts import PostBatch, read_archive, read_batches
from sparseshield.posts.batch import joined
from sparseshield.posts.events import record, rules
from sparseshield.posts.events.keys import quick_keys
from sparseshield.posts.events.registry import Registry
from sparseshield.posts.events.timeline import Timeline
from sparseshield.posts.generate import generate_stream
from sparseshield.times import DAY


@pytest.fixture(scope="module", params=["jetstream", "twitter-v1"])
def path(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("live") / "stream.jsonl"
    generate_stream(path, events=6000, users=100, days=8, format=request.param)
    return path


@pytest.fixture
def timeline(path):
    return Timeline(joined(read_batches(path)))


def followed(timeline, stops, model="learned", window=2):
    """The community after the events up to each stop in turn."""
    community = Community(Policy(probability=model, window_days=window), quick_keys)
    events = timeline.events.copy()
    for start, stop in zip([0, *stops], stops, strict=False):
        list(community.take(events[start:stop], lambda event, start=start: timeline.user(start + event)))
    return community


@pytest.mark.parametrize("model", ["paper", "weighted-cascade", "0.25"])
@pytest.mark.parametrize("share", [0.1, 0.7])
def test_the_window_equals_a_graph_built_from_its_events(path, timeline, model, share):
    arrivals = timeline.events["arrived"]
    now = arrivals[int(share * len(arrivals))]
    community = followed(timeline, [arrivals.searchsorted(now, "right")], model)
    community.graph.slide(now)
    inside = read_archive(path, keep_removed=True).interactions.filter(
        pl.col.time.is_between(now - 2 * DAY, now, "right"), pl.col.removed.fill_null(now + 1) > now
    )
    built = ss.Graph.from_edges(inside.select("source", "target"), probability=model).to_polars()
    community.graph.work_out()
    tails, positions = community.graph.edges()
    network, keys = community.graph.network, community.registry.book.users["key"]
    found = zip(keys[tails], keys[network.heads[positions]], strict=True)
    expected = zip(quick_keys(built["source"]), quick_keys(built["target"]), strict=True)
    assert dict(zip(found, network.probabilities[positions], strict=True)) == pytest.approx(
        dict(zip(expected, built["probability"], strict=True))
    )


def test_the_batches_do_not_matter(timeline):
    steps = np.linspace(1, 5000, 200).astype(int).tolist()
    assert edges_of(followed(timeline, steps)) == edges_of(followed(timeline, [5000]))


@pytest.mark.parametrize("on_disk", [False, True])
def test_a_compact_graph_ends_as_a_live_one_does(timeline, monkeypatch, on_disk):
    monkeypatch.setattr(scratch, "MIN_PAGED_BYTES", 1)
    monkeypatch.setattr(prior_samples, "_MAX_SAMPLED_EDGES", 300)  # so that the samples skip edges
    events = timeline.events.copy()
    busiest = np.argmax(events["source"] == statistics.mode(events["source"][events["kind"] == record.REPOST]))
    erasure = events[len(events) // 2 : len(events) // 2 + 1]
    erasure["kind"], erasure["user"] = record.ERASURE, events["source"][busiest]
    registry = Registry(scratch.Pages(on_disk=on_disk))
    live = LiveGraph(registry, "learned")
    compact = CompactGraph(registry, "learned")
    changes = registry.take(events).changes
    assert rules.USER_ERASED in changes["what"]
    with live.loading(as_author=True):
        live.follow(changes)
    compact.follow(changes)

    tails, positions = live.edges()
    heads = live.network.heads[positions]
    final = compact.finish()
    places = compact.find(tails, heads)
    assert sorted(places) == np.flatnonzero(final.tails != final.heads).tolist()
    assert len(places) < len(final.tails)
    assert (final.tails[places].tolist(), final.heads[places].tolist()) == (tails.tolist(), heads.tolist())
    assert final.probabilities[places].tolist() == live.network.probabilities[positions].tolist()
    assert final.event_counts[places].tolist() == live._rows.edges["count"][live._rows.numbers[positions]].tolist()


def test_hazards_follow_the_probabilities(timeline):
    graph = LiveGraph(registry := Registry(), "learned", 2 * DAY)
    graph.follow(registry.take(timeline.events.copy()).changes)
    network = graph.network
    is_full = network.ends > network.starts
    assert graph._rows.total_hazards[is_full].tolist() == network.hazards[network.ends[is_full] - 1].tolist()
    graph.work_out()
    for start, end in zip(network.starts, network.ends, strict=True):
        assert network.hazards[start:end] == pytest.approx(np.cumsum(-np.log1p(-network.probabilities[start:end])))


def test_spreading_leaves_the_network_as_it_was(timeline):
    graph = followed(timeline, [5000]).graph
    before, users = graph.network.probabilities.copy(), np.argsort(-graph.network.out_degrees())[:3].astype(np.int32)
    with graph.spreading(users[:1], users[1:], np.full(3, DAY), 0):
        assert graph.network.probabilities.sum() < before.sum()
    assert (graph.network.probabilities == before).all()


def test_memory_follows_the_window_and_not_the_history():
    """Every day has other users."""
    community, sizes = Community(Policy(window_days=2), quick_keys), []
    for day in range(60):
        number = pl.int_range(500) + 500 * day
        names = {"id": number, "source": number // 10, "target": -1 - number, "post": number // 5 + 10**6}
        likes = pl.select(**{name: value.cast(pl.String) for name, value in names.items()}, time=number * DAY // 500)
        likes = pl.concat([PostBatch().interactions, likes], how="diagonal").with_columns(
            pl.col.kind.fill_null("repost"), passes_on=True
        )
        timeline = Timeline(PostBatch(interactions=likes))
        list(community.take(timeline.events, timeline.user))
        arrays = *community.registry.book, *community.graph._rows, *community.graph._memory
        sizes.append(sum(array.nbytes for array in arrays))
    assert community.graph.edge_count == 1000
    assert max(sizes[30:]) <= 1.1 * max(sizes[:30])


def test_passes_and_chances_equal_a_slow_count(path):
    archive = read_archive(path)
    timeline = Timeline(PostBatch(archive.posts, archive.interactions.filter(pl.col.source != pl.col.target)))
    community = followed(timeline, [len(timeline.events)], window=np.inf)
    graph, log = community.graph, community.registry.log
    credits = graph.credits(np.arange(len(log)))
    last = log["time"][log["kind"] < record.POST].max()
    born, first_named, passed, passes, shown = {}, {}, set(), Counter(), {user: [] for user in log["user"]}
    weight = 0.5 ** ((last - log["time"][log["kind"] < record.POST].min()) / DAY / HALF_LIFE)
    for event, (entry, credit) in enumerate(zip(log, credits, strict=True)):
        is_post = entry["kind"] == record.POST
        if entry["post"] >= 0 and first_named.setdefault(entry["post"], event) == event:
            shown.setdefault(entry["user" if is_post else "source"], []).append((event - 0.5, weight))
        if is_post:
            continue
        weight = 0.5 ** ((last - entry["time"]) / DAY / HALF_LIFE)
        born.setdefault((entry["source"], entry["user"]), event)
        if entry["via"]:
            born.setdefault((log[event - entry["via"]]["user"], entry["user"]), event)
        if entry["marks"] & rules.PASSES_ON and (entry["post"], entry["user"]) not in passed:
            passed.add((entry["post"], entry["user"]))
            drawn_by = event - credit["parent"] if credit["parent"] else first_named[entry["post"]]
            edge = log[drawn_by]["user"] if credit["parent"] else entry["source"], entry["user"]
            passes[edge] += weight * (born[edge] < drawn_by)
        if entry["kind"] == record.REPOST:
            shown[entry["user"]].append((event, weight))
    tails, positions = graph.edges()
    edges = list(zip(tails, graph.network.heads[positions], strict=True))
    found = np.empty((len(edges), 10)), np.empty(len(edges)), np.empty(len(edges))
    describe_edges(graph._rows, graph._memory, 1.0, tails, positions, *found)
    chances = [sum(weight for event, weight in shown.get(edge[0], ()) if event > born[edge]) for edge in edges]
    assert set(edges) == set(born)
    assert found[1] == pytest.approx([passes[edge] for edge in edges], abs=1e-3)
    assert found[2] == pytest.approx(np.maximum(chances, found[1]), abs=1e-3)


@lean_kernel
def remove_key(table, key):
    growing.remove(table, key)


@given(st.lists(st.tuples(st.integers(1, 40), st.none() | st.integers(0, 9)), max_size=200))
@settings(derandomize=True, deadline=None)
def test_a_table_behaves_as_a_dictionary(steps):
    table, twin = growing.new_table(growing.TO_NUMBERS), {}
    for key, value in steps:
        if value is None:
            remove_key(table, np.uint64(key))
            twin.pop(key, None)
        else:
            table = growing.with_room(table, len(twin) + 1)
            growing.put_all(table, np.array([key], np.uint64), np.array([value]))
            twin[key] = value
    growing.find_all(table, np.arange(1, 41, dtype=np.uint64), found := np.empty(40, np.int64))
    assert found.tolist() == [twin.get(key, growing.MISSING) for key in range(1, 41)]
