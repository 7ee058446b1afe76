import json

import numpy as np
import pytest
from cynetdiff.utils import networkx_to_ic_model
from twins import cynetdiff_sizes, exact_chances, exact_reach, load_referee, random_graph

import sparseshield as ss
from sparseshield.cascade import runner
from sparseshield.cascade.example import example_cascade
from sparseshield.cascade.sampler import Sampler
from sparseshield.cascade.walk import Origins
from sparseshield.graph.network import NO_USERS


@pytest.fixture(params=["lanes", "walk"])
def engine(request, monkeypatch):
    monkeypatch.setattr(runner, "_lanes_pay", lambda sampler: request.param == "lanes")


def within_error(expected, mean, interval):
    return abs(mean - expected) <= 2.2 * (interval[1] - mean) + 1e-9  # 4.3 standard errors


@pytest.mark.parametrize("high", [0.08, 1.0])  # rows that skip between live edges, and rows that flip a coin for each
@pytest.mark.parametrize("seed", range(6))
def test_agrees_with_every_world_enumerated(engine, seed, high):
    graph, sources, plan = random_graph(seed, 7, 12, 0.01, high), ["0", "3"], ["1", "3"]
    efficacy = (1.0, 0.6)[seed % 2]
    spread = ss.simulate(graph, sources, plan, runs=50_001, efficacy=efficacy, seed=seed)
    planned = exact_reach(graph, sources, plan, efficacy)
    assert within_error(planned, spread.reach, spread.reach_interval)
    assert within_error(exact_reach(graph, sources) - planned, spread.saved, spread.interval)
    assert spread.reach_by_step[0] == 2
    assert spread.reach_by_step[-1] == pytest.approx(spread.reach)
    assert spread.reach_by_step_without_plan[-1] == pytest.approx(spread.reach_without_plan)


@pytest.mark.parametrize("seed", range(3))
def test_each_users_chance_agrees_with_every_world_enumerated(engine, seed):
    graph, sources, plan = random_graph(seed, 7, 12), ["0", "3"], ["1", "3"]
    users = ss.simulate(graph, sources, plan, runs=50_001, efficacy=0.6).by_user().sort("user")
    assert users["chance"].to_numpy() == pytest.approx(exact_chances(graph, sources, plan, 0.6), abs=0.01)
    assert users["chance_without_plan"].to_numpy() == pytest.approx(exact_chances(graph, sources), abs=0.01)
    assert users.filter("is_source")["user"].to_list() == sources
    assert users.filter("is_shielded")["user"].to_list() == plan


def test_runs_and_users_add_up_to_the_means_on_any_threads(engine, monkeypatch):
    graph = random_graph(0, 500, 3000, high=0.4)
    whole = ss.simulate(graph, [0, 1], [1, 2, 3], runs=777, efficacy=0.5, threads=1)
    monkeypatch.setattr(runner, "_WORK_BETWEEN_REPORTS", 1)
    in_stretches = ss.simulate(graph, [0, 1], [1, 2, 3], runs=777, efficacy=0.5, threads=3)
    runs, users = whole.by_run(), whole.by_user()
    assert runs.equals(in_stretches.by_run())
    assert users.equals(in_stretches.by_user())
    assert runs.drop("run").mean().row(0) == pytest.approx((whole.reach, whole.reach_without_plan, whole.saved))
    assert users["chance"].sum() == pytest.approx(whole.reach)
    assert users["chance_without_plan"].sum() == pytest.approx(whole.reach_without_plan)
    assert users["chance_without_plan"].is_sorted(descending=True)


def test_each_edge_of_an_uneven_row_has_its_own_chance_and_coin():
    chances = np.random.default_rng(0).choice([0, 0.001, 0.02, 0.3], 40, p=[0.2, 0.4, 0.3, 0.1])
    graph = ss.Graph.from_edges([(0, place + 1, p) for place, p in enumerate(chances)])
    sampler, runs = Sampler(graph.network, Origins(np.zeros(1, np.int32)), 0, 1), 200_000
    releases = sampler.release(sampler.key("test"), range(runs), np.arange(1, 41, dtype=np.int32))
    variances = chances * (1 - chances)
    assert (np.abs(releases.costs / runs - chances) <= 4.5 * np.sqrt(variances / runs)).all()
    assert releases.released.var() == pytest.approx(variances.sum(), rel=0.02)


def test_a_shielded_user_is_not_reached_and_a_shielded_source_is_silent(engine):
    graph = ss.Graph.from_edges([("a", "b", 1), ("b", "c", 1)])
    assert ss.simulate(graph, ["a"]).reach_by_step == [1, 2, 3]
    for shielded in "ab":
        spread = ss.simulate(graph, ["a"], [shielded])
        assert (spread.reach, spread.saved, spread.interval) == (1, 2, (2, 2))
    assert ss.immunize(graph, 1, ["a"]).users == ["b"]


def test_feeds_touched_counts_a_sources_whole_audience():
    graph = ss.Graph.from_edges([("a", "b"), ("a", "c"), ("a", "d"), ("d", "e")])
    assert [ss.simulate(graph, ["a"], plan).feeds_touched for plan in ([], ["d"], ["a"], ["a", "d", "e"])] == [
        0,
        1,
        3,
        4,
    ]


def test_plans_are_judged_on_the_same_cascades(engine):
    graph = random_graph(0, 200, 900, high=0.5)
    sampler = Sampler(graph.network, Origins(np.arange(3, dtype=np.int32)), 0, 1)
    free = runner.run_cascades(sampler, NO_USERS, 500).reach
    planned = runner.run_cascades(sampler, np.arange(3, 9, dtype=np.int32), 500).reach
    assert (planned <= free).all()
    assert (planned < free).any()


def test_only_the_seed_changes_the_result(engine):
    graph = random_graph(0, 500, 3000, high=0.4)
    first, *others = (ss.simulate(graph, ["0", "1"], ["2"], runs=777, threads=threads) for threads in (1, 2, 5))
    assert others == [first, first]
    assert ss.simulate(graph, ["1", "0", "1"], ["2"], runs=777) == first
    assert ss.simulate(graph, ["0", "1"], ["2"], runs=777, seed=1).reach != first.reach


def test_intervals_cover_the_truth_as_often_as_they_claim(engine):
    graph = random_graph(2, 7, 12)
    truth = exact_reach(graph, ["0"])
    intervals = [ss.simulate(graph, ["0"], runs=256, seed=seed).interval for seed in range(400)]
    assert 0.91 <= np.mean([low <= truth <= high for low, high in intervals]) <= 0.985


def test_a_long_chain(engine):
    graph = ss.Graph.from_edges([(place, place + 1, 1.0) for place in range(3000)])
    spread = ss.simulate(graph, ["0"], ["2000"], runs=70)
    assert (spread.reach, spread.saved, len(spread.reach_by_step)) == (2000, 1001, 3001)


@pytest.mark.parametrize("model", ["paper", "weighted-cascade", 0.03])
def test_agrees_with_cynetdiff(model):
    graph = random_graph(5, 300, 2500).with_probability(model)
    sizes = cynetdiff_sizes(graph, ["0", "1"], networkx_to_ic_model, "activation_prob")
    assert ss.simulate(graph, ["0", "1"], runs=40_000).reach == pytest.approx(
        np.mean(sizes), abs=4.5 * np.std(sizes) / 60
    )


@pytest.mark.parametrize("title", ["congress-given-hubs-20", "email-paper-ordinary-231", "wiki-trivalency-hubs-50"])
def test_agrees_with_the_referee(shared, tmp_path, title):
    referee, case = load_referee(shared), json.loads((shared / "data" / "peer-plans.json").read_text())[title]
    network = referee.read_network(shared / "data" / "graphs" / case["file"], case["direction"], case["model"])
    referee.write_case(network, case["sources"], tmp_path)
    plan = case["peers"]["AdvancedGreedy"]["users"]
    sizes = referee.reach(network, case["sources"], plan, 2500)
    spread = ss.simulate(ss.read_graph(tmp_path / "edges.csv"), case["sources"], plan, runs=25_000)
    assert spread.reach == pytest.approx(sizes.mean(), abs=4.5 * sizes.std() / 48)


@pytest.mark.parametrize("seed", range(4))
def test_releasing_shields_agrees_with_simulating_without_them(seed):
    graph, worlds = random_graph(seed, 60, 200), range(300)
    origins = (
        Origins(np.arange(60, dtype=np.int32), np.arange(1.0, 61), 2) if seed % 2 else Origins(np.zeros(1, np.int32))
    )
    sampler, plan = Sampler(graph.network, origins, seed, 1), np.array([2, 9, 1, 30, 17], np.int32)
    key = sampler.key("test")

    def reach(shielded):
        return sampler.reach(key, worlds, shielded).sum()

    alone, in_turn = sampler.release(key, worlds, plan), sampler.release(key, worlds, plan, in_turn=True)
    assert alone.reach.sum() == reach(plan)
    assert alone.costs.tolist() == [reach(np.delete(plan, place)) - reach(plan) for place in range(5)]
    assert in_turn.costs.tolist() == [reach(plan[:place]) - reach(plan[: place + 1]) for place in range(5)]
    assert sampler.release(key, worlds, plan, fixed=3).costs.tolist() == [0, 0, 0, *alone.costs[3:]]


def test_following_outbreaks_by_chance_is_unbiased():
    graph = ss.Graph.from_edges([(place, place + 1, 1.0) for place in range(200)])
    sampler = Sampler(graph.network, Origins(np.zeros(1, np.int32)), 0, 1)
    releases = sampler.release(sampler.key("test"), range(40_000), np.ones(1, np.int32), follow_up_to=16)
    assert releases.costs[0] / 40_000 == pytest.approx(200, rel=0.04)
    assert releases.work < 40_000 * 200


def test_the_example_cascade_follows_real_edges():
    graph, shielded = random_graph(1, 80, 300), np.array([1, 2], np.int32)
    sampler = Sampler(graph.network, Origins(np.zeros(1, np.int32)), 0, 1)
    users, parents, still_reached = example_cascade(sampler, shielded, 60, 20)
    matrix = graph.to_scipy()
    assert parents[0] == -1
    assert len(users) > 20
    assert all(parent < place and matrix[users[parent], users[place]] for place, parent in enumerate(parents) if place)
    assert still_reached[0]
    assert not still_reached[np.isin(users, shielded)].any()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"sources": []}, "at least one source"),
        ({"sources": ["nobody"]}, "source 'nobody' is not in the graph"),
        ({"plan": ["nobody"]}, "shielded user 'nobody'"),
        ({"runs": 0}, "runs"),
        ({"efficacy": 1.2}, "efficacy"),
        ({"threads": 0}, "threads"),
    ],
)
def test_bad_requests(options, cause):
    with pytest.raises(ss.InputError, match=cause):
        ss.simulate(random_graph(0), **{"sources": ["0"]} | options)


def test_other_kinds_of_number_and_of_graph():
    graph = random_graph(0)
    spread = ss.simulate(graph, ["0"], runs=1e2, seed=np.int64(3), efficacy=np.float32(1))
    assert json.loads(json.dumps(spread.to_dict()))["reach"] == ss.simulate(graph, ["0"], runs=100, seed=3).reach
    with pytest.raises(ss.InputError, match="from_networkx"):
        ss.simulate(graph.to_networkx(), ["0"])
