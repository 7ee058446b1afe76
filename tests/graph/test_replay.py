from collections import Counter

import numpy as np
import polars as pl
import pytest

import sparseshield as ss
from sparseshield.graph.history import History
from sparseshield.graph.probability.learned import HALF_LIFE
from sparseshield.graph.replay import Replay
from sparseshield.graph.stand_ins import DAY
from sparseshield.graph.stepping import describe_edges
from sparseshield.posts import PostBatch, read_archive
from sparseshield.posts.generate import generate_stream


@pytest.fixture(scope="module", params=["jetstream", "twitter-v1"])
def archive(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("replay") / "stream.jsonl"
    generate_stream(path, events=6000, users=100, days=8, format=request.param)
    return read_archive(path, keep_removed=True)


def moment(archive, share):
    return int(archive.interactions["time"].quantile(share))


def edges_of(replay):
    network, history = replay.network, replay.history
    edges = np.flatnonzero(network.probabilities)
    tails, heads = history.users.gather(history.tails[edges]), history.users.gather(history.heads[edges])
    return dict(zip(zip(tails, heads, strict=True), network.probabilities[edges], strict=True))


def replayed(archive, times, model="learned", window=2):
    replay = Replay(History.of(archive, via_edges=model == "learned"), model, window)
    for time in times:
        replay.advance(time)
    return replay


@pytest.mark.parametrize("model", ["paper", "weighted-cascade", "0.25"])
@pytest.mark.parametrize("share", [0.1, 0.7])
def test_the_window_equals_a_graph_built_from_its_events(archive, model, share):
    now = moment(archive, share)
    replay = replayed(archive, [now], model)
    replay.work_out()
    inside = archive.interactions.filter(
        pl.col.time.is_between(now - 2 * DAY, now, "right"), pl.col.removed.fill_null(now + 1) > now
    ).filter(pl.col.source != pl.col.target)
    built = ss.Graph.from_edges(inside.select("source", "target"), probability=model)
    assert edges_of(replay) == pytest.approx({(tail, head): chance for tail, head, chance in built.to_edges()})


def test_the_steps_taken_do_not_matter(archive):
    now = moment(archive, 0.8)
    steps = np.linspace(moment(archive, 0), now - 1, 200).astype(int).tolist()
    assert edges_of(replayed(archive, [*steps, now])) == edges_of(replayed(archive, [now]))


def test_the_future_changes_neither_the_prior_nor_an_edge(archive):
    now = moment(archive, 0.6)
    past = PostBatch(
        *(
            frame.filter(pl.col.time <= now).with_columns(removed=pl.when(pl.col.removed <= now).then("removed"))
            for frame in (archive.posts, archive.interactions)
        )
    )
    cut, whole, later = replayed(past, [now]), replayed(archive, [now]), replayed(archive, [now + DAY])
    assert edges_of(cut) == edges_of(whole)
    assert cut.prior.weights.tolist() == whole.prior.weights.tolist() != later.prior.weights.tolist()


def test_hazards_follow_the_probabilities(archive):
    network = replayed(archive, [moment(archive, 0.9)]).network
    for start, end in zip(network.starts, network.ends, strict=True):
        assert network.hazards[start:end] == pytest.approx(np.cumsum(-np.log1p(-network.probabilities[start:end])))


def test_spreading_leaves_the_network_as_it_was(archive):
    replay = replayed(archive, [moment(archive, 0.9)])
    before, users = edges_of(replay), np.argsort(-replay.network.out_degrees())[:3].astype(np.int32)
    with replay.spreading(users[:1], users[1:], np.full(3, replay.time - DAY)):
        assert sum(edges_of(replay).values()) < sum(before.values())
    assert edges_of(replay) == before


def test_passes_and_chances_equal_a_slow_count(archive):
    standing = PostBatch(archive.posts, archive.interactions.drop("removed"))
    replay = replayed(standing, [moment(archive, 1)], window=None)
    history, events = replay.history, replay.history.events
    weights = 0.5 ** ((events.times[-1] - events.times) / DAY / HALF_LIFE)
    actors, edge_of = (
        history.heads[events.edges],
        {pair: n for n, pair in enumerate(zip(history.tails, history.heads, strict=True))},
    )
    born, passes, shown = {}, Counter(), {user: [] for user in range(len(history.users))}
    post_steps = dict(zip(history.postings.posts, history.postings.steps, strict=True))
    for time, step, author, _ in zip(*history.postings, strict=True):
        if time <= replay.time:
            shown[author].append((step - 0.5, weights[max(step - 1, 0)]))
    for step, parent in enumerate(replay.parents):
        born.setdefault(events.edges[step], step)
        born.setdefault(events.via_edges[step], step)
        if events.passes_on[step]:
            edge = edge_of[actors[parent], actors[step]] if parent >= 0 else events.edges[step]
            passes[edge] += weights[step] * (born[edge] < (parent if parent >= 0 else post_steps[events.posts[step]]))
        if events.are_reposts[step]:
            shown[actors[step]].append((step, weights[step]))
    edges = np.arange(len(history.heads))
    found = np.empty((len(edges), 10)), np.empty(len(edges)), np.empty(len(edges))
    describe_edges(replay._rows, replay._memory, 1.0, edges, *found)
    chances = [sum(weight for step, weight in shown[history.tails[edge]] if step > born[edge]) for edge in edges]
    assert found[1] == pytest.approx([passes[edge] for edge in edges], abs=1e-3)
    assert found[2] == pytest.approx(np.maximum(chances, found[1]), abs=1e-3)
