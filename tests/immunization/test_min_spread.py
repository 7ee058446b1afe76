import itertools
import json

import numpy as np
import pytest
from twins import exact_reach, load_referee, random_graph

import sparseshield as ss
from sparseshield.cascade.sampler import Sampler
from sparseshield.cascade.walk import Origins
from sparseshield.graph.network import NO_USERS
from sparseshield.immunization import estimate
from sparseshield.immunization.forest import SIZE, USER, TreeSampler, TreeSettings
from sparseshield.immunization.pool import Pool
from sparseshield.immunization.problem import Problem
from sparseshield.immunization.upper_bound import upper_bound
from sparseshield.immunization.worth import Worth


def fan(hub, size, p=1.0):
    return [(hub, f"{hub} follower {place}", p) for place in range(size)]


@pytest.mark.parametrize("drawn", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_subtrees_are_what_shielding_saves_in_the_same_worlds(seed, drawn):
    graph, everyone = random_graph(seed, 40, 110), np.arange(40, dtype=np.int32)
    origins = Origins(everyone, np.arange(1.0, 41), 2) if drawn else Origins(everyone[:2])
    sampler = Sampler(graph.network, origins, seed, 2)
    key = sampler.key("worlds")
    for shielded in (NO_USERS, everyone[5:8]):
        forest, held_back, _ = TreeSampler(sampler).sample(key, range(50), TreeSettings(shielded))
        gains = np.bincount(forest.rows[:, USER], forest.rows[:, SIZE], 40)
        reach = sampler.reach(key, range(50), shielded).sum()
        for user in everyone[0 if drawn else 2 :]:
            assert gains[user] == reach - sampler.reach(key, range(50), np.append(shielded, user)).sum()
        for place, users in enumerate(held_back):
            assert users == sampler.reach(key, range(50), np.delete(shielded, place)).sum() - reach


@pytest.mark.parametrize("drawn", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_route_trees_cover_everyone_whom_a_plan_saves(seed, drawn):
    graph, everyone = random_graph(seed, 40, 110), np.arange(40, dtype=np.int32)
    sampler = Sampler(graph.network, Origins(everyone, np.arange(1.0, 41), 2) if drawn else Origins(everyone[:2]), 0, 1)
    key, rng = sampler.key("worlds"), np.random.default_rng(seed)
    settings = TreeSettings(routes_below=30, avoided=rng.random(40) < 0.3)
    pool = Pool(TreeSampler(sampler).sample(key, range(30), settings).forest, 40)
    reach = sampler.reach(key, range(30), NO_USERS).sum()
    assert len(pool.index.owners) == reach - (0 if drawn else 2 * 30)
    for size in range(1, 20):
        plan = rng.choice(everyone[2:], size, replace=False)
        covered = pool.pick(size, ~np.isin(everyone, plan)).gains.sum()
        assert covered >= reach - sampler.reach(key, range(30), plan).sum()


def test_worth_is_a_weighted_mean_with_its_standard_error():
    rng, worth = np.random.default_rng(0), Worth(2000)
    users = np.arange(2000, dtype=np.int32)
    totals, weights = rng.poisson(10 * 3.0, (40, 2000)), np.linspace(0.2, 1, 40)
    for batch, weight in zip(totals, weights, strict=True):
        worth.add(users, batch.astype(float), 10, weight)
    assert worth.means == pytest.approx(np.average(totals / 10, axis=0, weights=weights))
    assert worth.errors().mean() == pytest.approx(worth.means.std(), rel=0.1)


def test_picks_from_one_forest_are_exact_where_worlds_are_trees():
    rng = np.random.default_rng(0)
    graph = ss.Graph.from_edges([(rng.integers(user), user, rng.uniform(0.5, 1)) for user in range(1, 80)])
    sampler = Sampler(graph.network, Origins(np.arange(80, dtype=np.int32), np.arange(1.0, 81), 1), 0, 1)
    picks, saved, _ = Pool.sampled(TreeSampler(sampler), 400).pick(12, np.zeros(80, bool))
    reach = [sampler.reach(sampler.key("pool"), range(400), picks[:count]).sum() for count in range(13)]
    assert saved.tolist() == (-np.diff(reach)).tolist()


@pytest.mark.parametrize("with_costs", [False, True])
def test_within_one_percent_of_exhaustive_search_and_below_the_upper_bound(with_costs):
    ratios, bounds = [], []
    for seed in range(12 if with_costs else 24):
        graph, budget, sources = random_graph(seed, 8, 13, 0.2), 1 + seed % 3, ["0", "7"]
        prices = np.random.default_rng(seed).choice([0.5, 1, 2], 8) if with_costs else np.ones(8)
        costs = dict(zip(graph.users, prices, strict=True))
        plans = (plan for size in range(7) for plan in itertools.combinations(graph.users[1:7], size))
        free = exact_reach(graph, sources)
        best = free - min(exact_reach(graph, sources, plan) for plan in plans if sum(map(costs.get, plan)) <= budget)
        plan = ss.immunize(graph, budget, sources, costs=costs if with_costs else None)
        ratios.append((free - exact_reach(graph, sources, plan.users)) / best)
        bounds.append(plan.upper_bound / best)
    assert np.mean(ratios) >= 0.99
    assert min(bounds) >= 1
    assert np.mean(bounds) <= 1.25


def test_the_upper_bound_allows_for_shields_that_only_work_together():
    edges = [("s", f"gate {gate}", 0.9) for gate in range(4)] + fan("s", 60)
    edges += [(f"gate {gate}", "crowd", 1) for gate in range(4)] + fan("crowd", 100)
    graph = ss.Graph.from_edges(edges)
    problem = Problem(graph.network, 4, graph.users.numbers(["s"]), np.isin(list(graph.users), ["s", "crowd"]))
    trees = TreeSampler(Sampler(graph.network, Origins(problem.sources), 0, 1))
    assert 4 * 0.9 + 101 * (1 - 0.1**4) <= upper_bound(problem, trees, 1000) <= 112


def test_finds_bridges_between_communities_that_only_work_together():
    """Six bridges lie deep in the first community, and the sources' audience is far too large to cut."""
    rng = np.random.default_rng(0)
    edges = [(f"{side} {a}", f"{side} {b}", 0.5) for side in "xy" for a, b in rng.integers(200, size=(2400, 2))]
    edges += [("s", f"x {user}", 0.5) for user in range(60)]
    edges += [edge for user in range(30) for edge in fan(f"x {user}", 12)]
    bridges = [f"bridge {place}" for place in range(6)]
    edges += [(f"x {user}", bridge, 1) for bridge in bridges for user in rng.choice(range(100, 200), 3, False)]
    edges += [(bridge, f"y {user}", 1) for bridge in bridges for user in rng.choice(200, 3, False)]
    assert sorted(ss.immunize(ss.Graph.from_edges(edges), 6, ["s"]).users) == bridges


def test_a_clique_of_equals_is_given_up_early(monkeypatch):
    worlds, sample = [], TreeSampler.sample
    monkeypatch.setattr(TreeSampler, "sample", lambda *call: worlds.append(len(call[2])) or sample(*call))
    graph = ss.Graph.from_edges([(a, b, 0.02) for a in range(100) for b in range(100)])
    assert len(ss.immunize(graph, 20, ["0", "1"]).users) == 20
    assert sum(worlds) < 20_000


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
    assert plan.upper_bound == graph.node_count - len(sources)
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


def test_an_outbreak_that_the_pilot_misses_does_not_swell_the_bound(monkeypatch):
    """The bound holds all of its worlds in memory."""
    counts, bound = [], estimate.upper_bound
    monkeypatch.setattr(estimate, "upper_bound", lambda *given: counts.append(given[-1]) or bound(*given))
    outbreak = [(f"hub {hub}", f"fan {fan}", 1.0) for hub in range(2) for fan in range(2000)]
    graph = ss.Graph.from_edges([("s", "hub 0", 0.003), ("s", "hub 1", 0.003), *outbreak])
    plan = ss.immunize(graph, 1, ["s"], effort=0.2)
    assert plan.upper_bound > plan.saved > 0
    assert 0 < counts[0] < 12_000
