from itertools import chain, combinations

import numpy as np
import pytest
from cynetdiff.utils import networkx_to_lt_model
from twins import cynetdiff_sizes, random_graph

import sparseshield as ss
from sparseshield.cascade.sampler import Sampler
from sparseshield.cascade.walk import Origins

LT = "linear-threshold"


def threshold_chances(graph, sources, shielded=(), efficacy=1.0):
    """For each step and user, the chance of being reached by then, from thresholds and not from live edges.

    Only the place of a threshold among the sums of a user's weights matters, so every such place is tried.
    """
    weights = graph.to_scipy().toarray()
    options = []
    for user, incoming in zip(graph.users, weights.T, strict=True):
        subsets = chain(*(combinations(incoming[incoming > 0], size) for size in range(len(incoming))))
        bounds = np.unique(np.round([1, *map(sum, subsets)], 12))
        cells = list(zip((bounds[1:] + bounds[:-1]) / 2, np.diff(bounds), strict=True))
        if user in sources:
            cells = [(0.0, 1.0)]
        if user in shielded:
            cells = [(threshold, chance * (1 - efficacy)) for threshold, chance in cells] + [(np.inf, efficacy)]
        options.append(np.array(cells))
    places = np.indices([len(cells) for cells in options]).reshape(len(options), -1)
    thresholds, chances = np.array([cells[place] for cells, place in zip(options, places, strict=True)]).T
    reached = np.tile([user in sources for user in graph.users], (len(thresholds), 1))
    by_step = []
    for _ in graph.users:
        by_step.append(chances.prod(axis=1) @ reached)
        reached = reached | ((reached & np.isfinite(thresholds)) @ weights >= thresholds)
    return np.array(by_step)


def chances_in_order(spread, graph, column):
    found = dict(spread.by_user().select("user", column).rows())
    return np.array([found[user] for user in graph.users])


@pytest.mark.parametrize("efficacy", [1.0, 0.6])
@pytest.mark.parametrize("seed", range(5))
def test_agrees_with_every_threshold_enumerated(seed, efficacy):
    graph, sources, plan = random_graph(seed, 6, 13).normalized(), ["0", "3"], ["1", "3"]
    spread = ss.simulate(graph, sources, plan, diffusion=LT, runs=100_000, efficacy=efficacy, seed=seed)
    free, planned = threshold_chances(graph, sources), threshold_chances(graph, sources, plan, efficacy)
    assert chances_in_order(spread, graph, "chance_without_plan") == pytest.approx(free[-1], abs=0.007)
    assert chances_in_order(spread, graph, "chance") == pytest.approx(planned[-1], abs=0.007)
    assert spread.reach_by_step == pytest.approx(planned.sum(axis=1)[: len(spread.reach_by_step)], abs=0.02)
    assert spread.saved == pytest.approx(free[-1].sum() - planned[-1].sum(), abs=0.02)


def test_weights_add_up_and_a_shield_does_not_hand_its_weight_to_others():
    graph = ss.Graph.from_edges([("a", "b", 1), ("a", "c", 1), ("b", "d", 0.5), ("c", "d", 0.5)])
    spread = ss.simulate(graph, ["a"], ["b"], diffusion=LT, runs=20_000)
    assert (spread.sizes_without_plan == 4).all()
    assert spread.reach == pytest.approx(2.5, abs=0.02)
    assert ss.simulate(graph, ["a"], runs=20_000).reach == pytest.approx(3.75, abs=0.02)


@pytest.mark.parametrize("model", ["weighted-cascade", "given"])
def test_agrees_with_cynetdiff(model):
    graph = random_graph(5, 200, 1200, high=0.25).with_probability(model).normalized()
    sizes = cynetdiff_sizes(graph, ["0", "1"], networkx_to_lt_model, "influence")
    ours = ss.simulate(graph, ["0", "1"], diffusion=LT, runs=40_000).sizes
    limits = np.arange(201)[:, None]
    assert np.abs((ours <= limits).mean(axis=1) - (sizes <= limits).mean(axis=1)).max() < 0.035


def test_weights_above_one_are_refused_until_they_are_normalized():
    graph = ss.Graph.from_edges([("a", "c", 0.9), ("b", "c", 0.6), ("c", "d", 0.2)])
    for call in (ss.simulate, ss.immunize, ss.compare):
        with pytest.raises(ss.InputError, match=r"1 of the 4 users, and to 1\.5 for 'c'.*normalized"):
            call(graph, sources=["a"], diffusion=LT)
    scaled = graph.normalized()
    assert scaled.probabilities == pytest.approx([0.6, 0.4, 0.2])
    assert scaled.normalized() is scaled
    assert ss.simulate(scaled, ["a"], diffusion=LT).graph["probability"] == "normalized given"


def test_rounded_weights_pass():
    graph = ss.Graph.from_edges([(user, 6, 0.1667) for user in range(6)])
    assert ss.simulate(graph, range(6), diffusion=LT).reach == 7


def test_only_the_seed_changes_the_result():
    graph = random_graph(0, 500, 3000).normalized()
    one, five = (ss.simulate(graph, [0, 1], [2], diffusion=LT, runs=3001, efficacy=0.7, threads=n) for n in (1, 5))
    assert one == five
    assert one.by_run().equals(five.by_run())
    assert one.by_user().equals(five.by_user())
    plans = [ss.immunize(graph, 2, [0, 1], diffusion=LT, effort=0.05, threads=threads) for threads in (1, 5)]
    assert plans[0] == plans[1]


def test_a_part_of_a_network_keeps_its_diffusion():
    graph = ss.Graph.from_edges([(0, 2, 0.5), (1, 2, 0.5), (2, 3, 1)])
    part = graph.threshold_network.among(np.arange(3, dtype=np.int32))
    sampler = Sampler(part, Origins(np.arange(2, dtype=np.int32)), 0, 1)
    assert (sampler.reach(sampler.key("test"), range(100), np.empty(0, np.int32)) == 3).all()


@pytest.fixture
def two_stars():
    """Four sources reach `sum` for sure by thresholds, and with 0.68 by coins. They reach `single` with 0.85."""
    edges = [(source, "sum", 0.25) for source in "abcd"] + [("a", "single", 0.85)]
    return ss.Graph.from_edges(edges + [(hub, f"{hub} {fan}", 1) for hub in ("sum", "single") for fan in range(9)])


def test_min_spread_plans_by_the_diffusion_and_simulate_follows_the_plan(two_stars):
    sources = list("abcd")
    assert ss.immunize(two_stars, 1, sources).users == ["single"]
    plan = ss.immunize(two_stars, 1, sources, diffusion="LT")
    assert (plan.users, plan.saved, plan.to_dict()["diffusion"]) == (["sum"], 10, LT)
    spread = ss.simulate(two_stars, sources, plan)
    assert (spread.saved, spread.to_dict()["diffusion"]) == (10, LT)
    assert ss.simulate(two_stars, sources, plan, diffusion="independent-cascade").saved < 8
    assert ss.smallest_budget(two_stars, 0.42, sources, diffusion=LT).users == ["sum"]


def test_compare_plans_and_judges_by_the_diffusion(two_stars):
    result = ss.compare(two_stars, ["min-spread", "dava"], 1, list("abcd"), diffusion=LT, memory=False)
    assert result.row("min-spread", 1).saved == 10
    assert result.row("dava", 1).saved == pytest.approx(8.5, abs=0.5)
    assert set(result.to_polars()["diffusion"]) == {result.to_dict()["diffusion"]} == {LT}


@pytest.mark.parametrize("seed", range(4))
def test_min_spread_finds_the_enumerated_best(seed):
    graph = random_graph(seed, 7, 14).normalized()
    free = threshold_chances(graph, ["0"])[-1].sum()
    savings = {user: free - threshold_chances(graph, ["0"], [user])[-1].sum() for user in graph.users[1:]}
    plan = ss.immunize(graph, 1, ["0"], diffusion=LT)
    assert savings[plan.users[0]] >= 0.97 * max(savings.values())
    assert plan.saved == pytest.approx(savings[plan.users[0]], rel=0.08)


def test_min_spread_without_sources_finds_the_enumerated_best():
    graph = random_graph(3, 6, 11).normalized()

    def reach(shielded):
        return np.mean([threshold_chances(graph, [source], shielded)[-1].sum() for source in graph.users])

    savings = {user: reach([]) - reach([user]) for user in graph.users}
    plan = ss.immunize(graph, 1, method="min-spread", diffusion=LT)
    assert savings[plan.users[0]] >= 0.97 * max(savings.values())
    assert plan.saved == pytest.approx(savings[plan.users[0]], rel=0.08)


def test_an_unknown_diffusion():
    with pytest.raises(ss.InputError, match="unknown diffusion 'sir'; choose independent-cascade or linear-threshold"):
        ss.simulate(random_graph(0), ["0"], diffusion="sir")
