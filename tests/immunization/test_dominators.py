import itertools

import networkx as nx
import numpy as np
import pytest
from twins import exact_reach, plain_dava, random_graph

import sparseshield as ss
from sparseshield.immunization.dominators import DominatorSpace, find_dominators


def dominators_of(count, roots, edges):
    found, edges = np.empty(count, np.int32), np.array(edges, np.int32).reshape(-1, 2)
    find_dominators(count, roots, edges, DominatorSpace.up_to(count, len(edges)), found)
    return found.tolist()


@pytest.mark.parametrize("seed", range(8))
def test_agrees_with_networkx(seed):
    rng = np.random.default_rng(seed)
    for _ in range(100):
        count = int(rng.integers(1, 60))
        roots, edges = (
            int(rng.integers(1, min(count, 4) + 1)),
            rng.integers(0, count, (rng.integers(3 * count), 2)).tolist(),
        )
        expected = nx.immediate_dominators(nx.DiGraph(edges + [(-1, root) for root in range(roots)]), -1)
        assert dominators_of(count, roots, edges) == [expected.get(node, -2) for node in range(count)]


def test_a_comb_whose_teeth_are_also_reached_from_the_root():
    """Deep, and quadratic for the simpler nearest-common-ancestor variant."""
    spine = np.arange(200_000)
    teeth = spine + len(spine)
    edges = np.concatenate([np.c_[0 * spine, teeth], np.c_[spine, teeth], np.c_[spine[:-1], spine[1:]]])
    assert dominators_of(2 * len(spine), 1, edges) == [*(spine - 1).tolist(), *[0] * len(teeth)]


@pytest.mark.parametrize("fast", [False, True])
@pytest.mark.parametrize("seed", range(20))
def test_pruned_dava_picks_what_plain_dava_picks(seed, fast):
    graph = random_graph(seed, 120, (150, 220, 500)[seed % 3])
    graph = graph.with_probability(("given", "weighted-cascade", "paper", 1)[seed % 4])
    sources, excluded = ["0", "7", "9"], graph.users[::4] if seed % 5 == 0 else []
    plan = ss.immunize(graph, 15, sources, "dava-fast" if fast else "dava", exclude=excluded)
    assert plan.users == plain_dava(graph, sources, 15, fast, excluded)


@pytest.mark.parametrize("method", ["dava", "dava-fast"])
@pytest.mark.parametrize("seed", range(4))
def test_dava_is_exact_on_trees(method, seed):
    rng = np.random.default_rng(seed)
    graph = ss.Graph.from_edges([(rng.integers(user // 2 + 1), user, rng.uniform(0.1, 1)) for user in range(1, 11)])
    best = min(exact_reach(graph, ["0"], plan) for plan in itertools.combinations(graph.users[1:], 2))
    assert exact_reach(graph, ["0"], ss.immunize(graph, 2, ["0"], method).users) == pytest.approx(best)
