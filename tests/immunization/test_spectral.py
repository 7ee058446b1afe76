import networkx as nx
import pytest
from twins import plain_netshield, random_graph

import sparseshield as ss
from sparseshield.immunization import shield_value

BLIND = ["sparse-shield", "netshield", "netshield-plus"]


@pytest.mark.parametrize("seed", range(5))
def test_variants_agree_with_the_published_rule(seed):
    graph = random_graph(seed, 150, 900)
    ranking = plain_netshield(graph, 14)
    sources = [ranking[1], ranking[4]]
    assert ss.immunize(graph, 14).users == ranking
    assert ss.immunize(graph, 14, sources, "netshield").users == ranking
    assert ss.immunize(graph, 14, method="netshield-plus", batch=14).users == ranking
    assert ss.immunize(graph, 12, sources, "sparse-shield-seedless").users == [u for u in ranking if u not in sources]
    assert ss.immunize(graph, 14, sources, "sparse-shield-plus").users == plain_netshield(graph, 14, sources)
    batched = ranking[:4] + plain_netshield(graph, 3, ranking[:4])
    assert ss.immunize(graph, 7, method="netshield-plus", batch=4).users == batched


def test_a_shortlist_that_is_too_short_grows(monkeypatch):
    monkeypatch.setattr(shield_value, "_shortlist_size", lambda wanted: 3)
    graph = random_graph(0, 150, 900)
    assert ss.immunize(graph, 14).users == plain_netshield(graph, 14)


@pytest.mark.parametrize("method", BLIND)
@pytest.mark.parametrize("leaves", [3, 4])
def test_both_hubs_of_separate_stars(method, leaves):
    edges = [("h", f"h{leaf}") for leaf in range(4)] + [("g", f"g{leaf}") for leaf in range(leaves)]
    assert sorted(ss.immunize(ss.Graph.from_edges(edges), 2, method=method).users) == ["g", "h"]


@pytest.mark.parametrize("method", BLIND)
def test_a_bipartite_graph_loses_its_smaller_side(method):
    graph = ss.Graph.from_networkx(nx.complete_bipartite_graph(3, 20))
    assert ss.immunize(graph, 3, method=method).users == ["0", "1", "2"]


def test_moves_on_from_a_part_where_nobody_may_be_picked():
    graph = ss.Graph.from_networkx(nx.disjoint_union(nx.complete_graph(6), nx.star_graph(3)))
    assert ss.immunize(graph, 1, exclude=map(str, range(6))).users == ["6"]


def test_alpha_changes_no_pick():
    graph = random_graph(0, 80, 400)
    assert ss.immunize(graph, 9, alpha=0.1).users == ss.immunize(graph, 9, alpha=50).users
    with pytest.raises(ss.InputError, match="alpha"):
        ss.immunize(graph, 9, alpha=0)


def test_degree_ranks_by_audience_and_random_follows_the_seed():
    graph = random_graph(0, 80, 400)
    audiences = graph.to_networkx().out_degree
    assert ss.immunize(graph, 9, method="degree").users == sorted(graph.users, key=lambda u: -audiences[u])[:9]
    assert ss.immunize(graph, 9, method="random").users != ss.immunize(graph, 9, method="random", seed=1).users
