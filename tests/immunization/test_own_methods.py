from functools import partial

import pytest

import sparseshield as ss

GRAPH = ss.Graph.from_edges([("a", "b", 1), ("a", "c", 1), ("c", "d", 1)])


def first_others(graph, budget, sources, backwards=False):
    return sorted(set(graph.users) - set(sources), reverse=backwards)[:budget]


def test_a_function_makes_a_plan():
    plan = ss.immunize(GRAPH, 2, ["a"], first_others)
    assert (plan.users, plan.method, plan.feeds_touched, plan.saved) == (["b", "c"], "first_others", 2, None)
    assert ss.simulate(GRAPH, ["a"], plan).saved == 3
    without_sources = ss.immunize(GRAPH, 1, method=partial(first_others, backwards=True))
    assert (without_sources.users, without_sources.method) == (["d"], "first_others")
    assert ss.immunize(GRAPH, 1, ["a"], ss.immunize).users == ["c"]
    assert ss.smallest_budget(GRAPH, 0.5, ["a"], first_others).users == ["b", "c"]


@pytest.mark.parametrize(
    ("answer", "cause"),
    [(["a"], "a source"), (["d"], "excluded"), (["b", "c"], "budget"), (["z"], "not in the graph"), (None, "a list")],
)
def test_a_broken_answer_is_named(answer, cause):
    with pytest.raises(ss.InputError, match=f"method 'lambda': .*{cause}"):
        ss.immunize(GRAPH, 1, ["a"], lambda *_: answer, exclude=["d"])


def test_a_method_of_another_type():
    with pytest.raises(ss.InputError, match="a name or a function"):
        ss.immunize(GRAPH, 1, ["a"], ["degree"])
