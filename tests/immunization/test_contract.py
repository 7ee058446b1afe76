"""What every method promises."""

from functools import cache

import numpy as np
import polars as pl
import pytest
from twins import random_graph

import sparseshield as ss
from sparseshield.immunization.methods import Sources, load_method

pytestmark = pytest.mark.parametrize("method", ss.METHODS)


@cache
def chain(length):
    return ss.Graph.from_edges(
        pl.DataFrame({"source": np.arange(length), "target": np.arange(length) + 1}), probability=1
    )


SHAPES = {
    "star": [("0", leaf, 0.5) for leaf in range(1, 30)],
    "star seen from a leaf": [("hub", leaf, 0.5) for leaf in range(30)] + [("0", "hub", 0.5)],
    "parts": [("0", "1", 0.5), ("1", "2", 0.5), ("a", "b", 0.5), ("b", "c", 0.5), ("c", "a", 0.5), ("x", "y", 1)],
    "certain": [(a, b, 1) for a in range(8) for b in range(8)],
    "impossible": [(a, b, 0) for a in range(8) for b in range(8)],
    "no followers": [("1", "0", 0.9), ("1", "2", 0.9), ("2", "3", 0.9)],
    "one edge": [("0", "1", 0.5)],
}


def check(plan, graph, sources, budget):
    assert len(plan.users) == len(set(plan.users)) <= budget
    assert all(user in graph.users for user in plan.users)
    assert load_method(plan.method).SOURCES is Sources.IGNORED or not set(plan.users) & set(sources)


@pytest.mark.parametrize("seed", range(3))
def test_keeps_to_budget_and_to_those_who_may_be_picked(method, seed):
    graph, sources = random_graph(seed, 60, 240), ["0", "1"]
    free = ss.immunize(graph, 6, sources, method)
    check(free, graph, sources, 6)
    assert len(free.users) == 6
    limited = ss.immunize(graph, 6, sources, method, exclude=free.users[:4], candidates=graph.users[:40])
    check(limited, graph, sources, 6)
    assert len(limited.users) == 6
    assert set(limited.users) <= set(graph.users[:40]) - set(free.users[:4])


def test_same_plan_at_any_thread_count(method):
    graph = random_graph(7, 400, 2400, high=0.4)
    first, *others = (ss.immunize(graph, 8, ["0", "5"], method, seed=3, threads=threads) for threads in (1, 2, 3))
    assert others == [first, first]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("budget", [0, 2, 1000])
def test_awkward_shapes(method, shape, budget):
    graph = ss.Graph.from_edges(SHAPES[shape])
    plan = ss.immunize(graph, budget, ["0"], method)
    check(plan, graph, ["0"], budget)
    spread = ss.simulate(graph, ["0"], plan, runs=100)
    assert spread.reach == 1 if budget == 1000 else spread.saved >= 0


def test_a_budget_above_the_candidates_says_so(method, caplog):
    ss.immunize(random_graph(0), 99, ["0"], method)
    assert "budget of 99 is above the" in caplog.text


def test_a_million_long_chain(method):
    graph = chain(1_000_000)
    if method == "netshield":
        with pytest.raises(ss.InputError, match=r"would need 8,000\.0 GB"):
            ss.immunize(graph, 2, ["0"], method)
        return
    plan = ss.immunize(graph, 2, ["0"], method)
    check(plan, graph, ["0"], 2)
    assert plan.users == ["1"] if method in ("dava", "dava-fast", "min-spread") else len(plan.users) == 2


def test_without_sources(method):
    graph = random_graph(0, 60, 240)
    if load_method(method).SOURCES is Sources.REQUIRED:
        with pytest.raises(ss.InputError, match="needs at least one source"):
            ss.immunize(graph, 5, method=method)
    else:
        assert len(set(ss.immunize(graph, 5, method=method).users)) == 5
