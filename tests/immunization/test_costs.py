import numpy as np
import pytest
from twins import random_graph

import sparseshield as ss

FANS = {"dear": 30, "cheap": 12, "modest": 11, "small": 2}
GRAPH = ss.Graph.from_edges(
    [("s", hub, 1) for hub in FANS] + [(hub, f"{hub} {place}", 1) for hub in FANS for place in range(FANS[hub])]
)


def picks(budget, method="min-spread", **costs):
    return sorted(ss.immunize(GRAPH, budget, ["s"], method, costs=costs, candidates=costs).users)


@pytest.mark.parametrize("method", ss.METHODS)
def test_every_method_spends_the_budget_and_no_more(method):
    graph, sources = random_graph(3, 60, 240), ["0", "1"]
    costs = dict(zip(graph.users, np.random.default_rng(0).uniform(0.3, 4, 60), strict=True))
    plan = ss.immunize(graph, 7, sources, method, costs=costs)
    assert len(set(plan.users)) == len(plan.users)
    assert plan.cost == pytest.approx(sum(costs[user] for user in plan.users))
    assert 6 < plan.cost <= 7


@pytest.mark.parametrize("method", sorted(set(ss.METHODS) - {"random", "min-spread"}))
def test_equal_costs_change_no_pick(method):
    graph, sources = random_graph(4, 60, 240), ["0", "1"]
    options = {"batch": 100, "sources": sources, "method": method}
    plan = ss.immunize(graph, 3, costs=dict.fromkeys(graph.users, 0.1), **options)
    assert plan.users == ss.immunize(graph, 30, **options).users


@pytest.mark.parametrize("method", ["min-spread", "degree", "dava", "dava-fast"])
def test_two_cheap_users_beat_one_who_saves_more_than_either(method):
    assert picks(2, method, cheap=2, modest=1, small=1) == ["modest", "small"]


def test_a_bargain_does_not_crowd_out_a_better_buy():
    assert picks(10, dear=10, small=0.1) == ["dear"]


def test_a_budget_in_feeds_holds_for_methods_that_may_pick_a_source():
    graph = random_graph(0, 60, 400)
    hub = ss.immunize(graph, 1).users
    assert ss.immunize(graph, 3, hub, "sparse-shield").feeds_touched > 3
    assert ss.immunize(graph, 3, hub, "sparse-shield", costs="feeds").feeds_touched == 3
    methods = {"methods": ["sparse-shield", "degree"], "preventive": ["degree"]}
    result = ss.compare(graph, budgets=[3, 20], hubs=8, source_count=3, draws=3, runs=10, costs="feeds", **methods)
    assert all(0 < trial.feeds_touched <= trial.budget for trial in result.trials)
    assert result.row("degree", 20).shielded == 20


def test_audiences_as_costs():
    plan = ss.immunize(GRAPH, 14, ["s"], costs="audience")
    assert (plan.cost, plan.saved) == (14, 16)


def test_the_smallest_budget_in_costs():
    costs = {"dear": 40, "cheap": 2.5, "modest": 4, "small": 9}
    plan = ss.smallest_budget(GRAPH, 0.4, ["s"], costs=costs, candidates=costs)
    assert (sorted(plan.users), plan.budget) == (["cheap", "modest"], 7)


def test_a_function_is_held_to_the_costs():
    costs = dict.fromkeys(GRAPH.users, 0.5) | {"dear": 1}
    assert ss.immunize(GRAPH, 1, ["s"], lambda *_: ["cheap", "small"], costs=costs).cost == 1
    with pytest.raises(ss.InputError, match=r"cost 1\.5, which is more than the budget"):
        ss.compare(GRAPH, lambda *_: ["dear", "small"], 1, ["s"], costs=costs)


@pytest.mark.parametrize(
    ("costs", "cause"),
    [
        ("money", "unknown costs"),
        ([1, 2], "not list"),
        ({"dear": 0}, "'dear' must be a finite number above 0"),
        ({"dear": None}, "above 0, not None"),
        ({"dear": 1}, "has no cost, nor have 57 more"),
    ],
)
def test_bad_costs(costs, cause):
    with pytest.raises(ss.InputError, match=cause):
        ss.immunize(GRAPH, 2, ["s"], costs=costs)


FORK = [(1, 2, 1.0), (1, 3, 1.0), (3, 4, 1.0)]


@pytest.mark.parametrize("more", [{}, {1: 0}, {99: 0}])
def test_only_those_who_may_be_picked_need_a_cost(more):
    graph, costs = ss.Graph.from_edges(FORK), {2.0: 1, 3.0: 1, 4.0: 1} | more
    assert ss.immunize(graph, 1, [1], costs=costs).users == ["3"]
    assert ss.compare(graph, ["degree"], 1, [1], costs=costs, runs=10).rows[0].saved == 2


def test_costs_may_go_by_real_ids_under_pseudonyms(tmp_path):
    with ss.pseudonymised(tmp_path / "key"):
        graph = ss.Graph.from_edges(FORK)
        plan = ss.immunize(graph, 1, [1], costs={2: 1, 3: 5, 4: 5})
        assert plan.users == graph.users.ids_of([2])


def test_a_reduction_that_no_budget_reaches_is_named_as_such():
    with pytest.raises(ss.InputError, match="no further pick helps"):
        ss.smallest_budget(ss.Graph.from_edges(FORK), 0.9, [1], costs={2: 1, 3: 1, 4: 1})
