import itertools
import json

import numpy as np
import pytest
from twins import exact_reach, load_referee, random_graph

import sparseshield as ss
from sparseshield.cascade.sampler import Sampler
from sparseshield.cascade.walk import Origins
from sparseshield.graph.network import NO_USERS
from sparseshield.immunization.pool import Pool


def fan(hub, size, p=1.0):
    return [(hub, f"{hub} follower {place}", p) for place in range(size)]


@pytest.mark.parametrize("drawn", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_subtrees_are_what_shielding_saves_in_the_same_worlds(seed, drawn):
    graph, everyone = random_graph(seed, 40, 110), np.arange(40, dtype=np.int32)
    origins = Origins(everyone, np.arange(1.0, 41), 2) if drawn else Origins(everyone[:2])
    sampler = Sampler(graph.network, origins, seed, 2)
    pool, key = Pool(sampler), sampler.key("pool")
    pool.grow(20)
    pool.grow(50)
    for shielded in (NO_USERS, everyone[5:8]):
        pool.shield(shielded)
        reach = sampler.reach(key, range(50), shielded).sum()
        gains = dict(zip(pool.tally.users.tolist(), pool.tally.halves.sum(axis=1).tolist(), strict=True))
        for user in everyone[0 if drawn else 2 :]:
            assert gains.get(user, 0) == reach - sampler.reach(key, range(50), np.append(shielded, user)).sum()


def test_picks_from_one_forest_are_exact_where_worlds_are_trees():
    rng = np.random.default_rng(0)
    graph = ss.Graph.from_edges([(rng.integers(user), user, rng.uniform(0.5, 1)) for user in range(1, 80)])
    sampler = Sampler(graph.network, Origins(np.arange(80, dtype=np.int32), np.arange(1.0, 81), 1), 0, 1)
    pool = Pool(sampler)
    pool.grow(400)
    picks, saved = pool.pick(12, np.zeros(80, bool))
    reach = [sampler.reach(sampler.key("pool"), range(400), picks[:count]).sum() for count in range(13)]
    assert saved.tolist() == (-np.diff(reach)).tolist()


def test_within_one_percent_of_exhaustive_search():
    ratios = []
    for seed in range(24):
        graph, budget, sources = random_graph(seed, 8, 13, 0.2), 1 + seed % 3, ["0", "7"]
        free = exact_reach(graph, sources)
        best = min(exact_reach(graph, sources, plan) for plan in itertools.combinations(graph.users[1:7], budget))
        ratios.append((free - exact_reach(graph, sources, ss.immunize(graph, budget, sources).users)) / (free - best))
    assert np.mean(ratios) >= 0.99


def test_finds_shields_that_only_work_together():
    """Any one gate saves only itself, so greedy picks go to the decoys."""
    gates = [f"gate {place}" for place in range(4)]
    edges = [("s", gate, 1) for gate in gates] + [(gate, f"crowd {n}", 1) for gate in gates for n in range(50)]
    edges += [edge for place in range(5) for edge in [("s", f"decoy {place}", 1), *fan(f"decoy {place}", 3)]]
    assert sorted(ss.immunize(ss.Graph.from_edges(edges), 4, ["s"]).users) == gates


def test_finds_a_bottleneck_two_hops_away():
    edges = fan("s", 6) + [(follower, "neck", 1) for _, follower, _ in fan("s", 6)] + fan("neck", 40)
    assert ss.immunize(ss.Graph.from_edges(edges), 2, ["s"]).users[0] == "neck"


def test_a_rare_large_outbreak_outweighs_a_sure_small_one():
    edges = [("s", "rare", 0.01), *fan("rare", 2000), ("s", "sure", 1), *fan("sure", 5), *fan("s", 30, 0.5)]
    graph = ss.Graph.from_edges(edges)
    assert {ss.immunize(graph, 1, ["s"], seed=seed).users[0] for seed in range(5)} == {"rare"}


def test_stops_when_the_post_is_cut_off_and_passes_through_excluded_users():
    graph = ss.Graph.from_edges([("s", "a", 1), ("s", "b", 1), *fan("a", 2), *fan("b", 9), ("x", "y", 1)])
    assert ss.immunize(graph, 8, ["s"]).users == ["b", "a"]
    assert ss.immunize(graph, 8, ["s"], exclude=["a"]).users == ["b", "a follower 0", "a follower 1"]


@pytest.mark.parametrize("model", ["paper", "weighted-cascade", 0.1])
def test_estimates_hold_and_no_heuristic_does_better(model):
    graph, sources = random_graph(1, 400, 2000).with_probability(model), ["0", "1", "2", "3", "4"]
    plan = ss.immunize(graph, 8, sources)
    saved = ss.simulate(graph, sources, plan, runs=20_000).saved
    assert sum(plan.gains) == pytest.approx(plan.saved)
    assert saved == pytest.approx(plan.saved, abs=1.2 * (plan.interval[1] - plan.interval[0]))
    for method in ("degree", "dava-fast"):
        assert saved >= 0.995 * ss.simulate(graph, sources, ss.immunize(graph, 8, sources, method), runs=20_000).saved


def test_a_time_limit_returns_the_best_so_far():
    graph, sources = random_graph(0, 3000, 20_000), ["0", "1", "2", "3"]
    plan = ss.immunize(graph, 5, sources, time_limit=1e-9)
    assert plan.timed_out
    assert len(plan.users) == 5
    assert ss.immunize(graph, 5, sources, time_limit=1e4) == ss.immunize(graph, 5, sources)


def test_without_sources_the_weights_say_where_posts_start():
    graph = ss.Graph.from_edges([*fan("large", 30), *fan("small", 10), ("quiet", "small", 1)])
    assert ss.immunize(graph, 1, method="min-spread").users == ["large"]
    assert ss.immunize(graph, 1, source_weights={"quiet": 9, "large": 1}).users == ["quiet"]
    assert ss.immunize(graph, 1, source_weights={"quiet": 9, "small": 9}).users == ["small"]
    assert ss.immunize(graph, 1, source_weights="activity").users == ["large"]


def test_smallest_budget():
    sizes = {"a": 39, "b": 29, "c": 19, "d": 8}
    graph = ss.Graph.from_edges([edge for hub, size in sizes.items() for edge in [("s", hub, 1), *fan(hub, size)]])
    assert [ss.smallest_budget(graph, share, ["s"]).users for share in (0.4, 0.41, 0.9)] == [
        ["a"],
        ["a", "b"],
        ["a", "b", "c"],
    ]
    with pytest.raises(ss.InputError, match=r"99\.0%; no further pick helps"):
        ss.smallest_budget(graph, 0.995, ["s"])
    with pytest.raises(ss.InputError, match="raise the budget"):
        ss.smallest_budget(graph, 0.9, ["s"], max_budget=2)


@pytest.mark.parametrize("title", ["congress-given-hubs-20", "email-paper-ordinary-231", "wiki-paper-ordinary-298"])
def test_saves_as_many_as_the_best_published_method(shared, tmp_path, title):
    referee, case = load_referee(shared), json.loads((shared / "data" / "peer-plans.json").read_text())[title]
    network = referee.read_network(shared / "data" / "graphs" / case["file"], case["direction"], case["model"])
    referee.write_case(network, case["sources"], tmp_path)
    plan = ss.immunize(ss.read_graph(tmp_path / "edges.csv"), case["budget"], case["sources"])
    verdict = referee.judge(network, case | {"runs": case["runs"] // 5}, plan.users)
    assert verdict["ratio"] >= 1 - max(0.01, 2 * verdict["ratio_error"])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"budget": -1}, "not negative"),
        ({"budget": 2.5}, "whole number"),
        ({"sources": ["0", "x", "y"]}, "source 'x' is not in the graph, nor are 1 more"),
        ({"seed": None}, "seed must be a whole number"),
        ({"method": "best"}, "unknown method"),
        ({"time_limit": 0}, "time limit"),
        ({"source_weights": {"0": -1}}, "not negative"),
        ({"source_weights": "activity", "sources": ["0"]}, "without sources"),
    ],
)
def test_bad_requests(options, cause):
    with pytest.raises(ss.InputError, match=cause):
        ss.immunize(random_graph(0), **{"budget": 2} | options)
