"""Probabilities, nodes and whole graphs as NetworkX, igraph and CyNetDiff hold them."""

import json
import pickle
from dataclasses import dataclass

import igraph as ig
import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
from cynetdiff.utils import set_activation_uniformly_random
from scipy.sparse import coo_array

import sparseshield as ss

EDGES = [("b", "c", 0.25), ("a", "c", 0.125), ("a", "b", 0.5)]
WEIGHTED_CASCADE = [("a", "b", 1), ("a", "c", 0.5), ("b", "c", 0.5)]


def network_with(*names):
    return nx.DiGraph([(tail, head, dict.fromkeys(names, value)) for tail, head, value in EDGES])


def written(write, name):
    def read(network, folder, **options):
        write(network, folder / name)
        return ss.read_graph(folder / name, **options)

    return read


def write_csv(network, path):
    nx.to_pandas_edgelist(network).to_csv(path, index=False)


def as_igraph(network):
    return ig.Graph.from_networkx(network, vertex_attr_hashable="name")


ROUTES = {
    "networkx": lambda network, _, **options: ss.Graph.from_networkx(network, **options),
    "igraph": lambda network, _, **options: ss.Graph.from_igraph(as_igraph(network), **options),
    "pandas": lambda network, _, **options: ss.Graph.from_edges(nx.to_pandas_edgelist(network), **options),
    "triples": lambda network, _, **options: ss.Graph.from_edges(network.edges(data=True), **options),
    "csv": written(write_csv, "g.csv"),
    "edgelist": written(nx.write_edgelist, "g.edgelist"),
    "graphml": written(nx.write_graphml, "g.graphml"),
    "gexf": written(nx.write_gexf, "g.gexf"),
}


@pytest.fixture(params=ROUTES)
def convert(request, tmp_path):
    return lambda network, **options: ROUTES[request.param](network, tmp_path, **options)


@pytest.mark.parametrize("name", ["activation_prob", "influence", "p", "Propagation_Probability"])
def test_known_attributes_are_the_probabilities(convert, name):
    graph = convert(network_with(name))
    assert (graph.to_edges(), graph.probability) == (sorted(EDGES), "given")


def test_an_unknown_attribute_is_used_when_named_and_else_pointed_out(convert, caplog):
    assert convert(network_with("trust", "influence"), probability="trust").to_edges() == sorted(EDGES)
    assert not caplog.text
    assert convert(network_with("trust")).to_edges() == WEIGHTED_CASCADE
    assert "probability='trust'" in caplog.text
    with pytest.raises(ss.InputError, match=r"'turst'.*'trust'.*weighted-cascade"):
        convert(network_with("trust"), probability="turst")


def test_two_known_attributes_need_a_choice(convert):
    network = network_with("activation_prob", "influence")
    with pytest.raises(ss.InputError, match=r"both .* may hold the probabilities"):
        convert(network)
    assert convert(network, probability="influence").to_edges() == sorted(EDGES)
    assert convert(network, probability="weighted-cascade").to_edges() == WEIGHTED_CASCADE


def test_a_missing_probability_is_refused(convert):
    network = network_with("activation_prob")
    network.add_edge("c", "d")
    with pytest.raises(ss.InputError, match=r"'c' → 'd' has no probability|line \d+"):
        convert(network)


def test_cynetdiffs_probabilities_beat_weights_on_an_undirected_graph():
    network = nx.karate_club_graph()
    set_activation_uniformly_random(network, rng=0)
    expected = nx.to_numpy_array(network, weight="activation_prob")
    assert (ss.Graph.from_networkx(network).to_scipy().toarray() == expected).all()


@pytest.mark.parametrize("kind", [list, np.array, pd.Series, pl.Series, iter])
def test_an_array_follows_the_callers_order(kind):
    pairs, values = [edge[:2] for edge in EDGES], [edge[2] for edge in EDGES]
    matrix = coo_array(([1, 1, 1], ([1, 0, 0], [2, 2, 1])), shape=(3, 3))
    graphs = [
        ss.Graph.from_edges(pairs, probability=kind(values)),
        ss.Graph.from_networkx(nx.MultiDiGraph(pairs), probability=kind(values)),
        ss.Graph.from_igraph(ig.Graph.TupleList(pairs, directed=True), probability=kind(values)),
        ss.Graph.from_scipy(matrix, list("abc"), probability=kind(values)),
        ss.Graph.from_edges(pairs).with_probability(kind(values[::-1])),
    ]
    assert [(graph.to_edges(), graph.probability) for graph in graphs] == [(sorted(EDGES), "given")] * 5


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ([0.5], "each of the 3 edges"),
        ({0: 0.1, 1: 0.2, 0.5: 0.3}, "not a dict"),
        (["a", "b", "c"], "numbers"),
        ([0.5, 2, 0.5], "outside 0 to 1"),
        ([0.5, np.nan, 0.5], "no probability"),
    ],
)
def test_a_bad_array(values, cause):
    with pytest.raises(ss.InputError, match=cause):
        ss.Graph.from_edges(EDGES, probability=values)
    with pytest.raises(ss.InputError, match=cause):
        ss.Graph.from_edges(EDGES).with_probability(values)


def test_a_multigraphs_keys_and_a_grids_nodes_are_not_taken_for_edges():
    network = nx.MultiDiGraph([("a", "b"), ("a", "b"), ("c", "b")])
    for graph in ss.Graph.from_edges(network.edges), ss.Graph.from_networkx(network):
        assert graph.to_polars().rows() == [("a", "b", 0.5, 2), ("c", "b", 0.5, 1)]
    with pytest.raises(ss.InputError, match="from_networkx"):
        ss.Graph.from_edges(nx.grid_2d_graph(2, 2))


def test_an_array_is_copied():
    values = np.full(3, 0.5)
    graph = ss.Graph.from_edges(EDGES).with_probability(values)
    values[:] = 7
    assert graph.probabilities.tolist() == [0.5] * 3


@dataclass(frozen=True)
class Account:
    number: int


@pytest.mark.parametrize(
    "nodes",
    [
        [10, -2, 3, 4],
        [(0, 0), (0, 1), (1, 0), (1, 1)],
        [0.5, 1.0, 2.0, 2.5],
        [b"a", 7, "c", frozenset({1})],
        [Account(number) for number in range(4)],
    ],
)
def test_own_nodes_go_in_and_come_back(nodes):
    source, hub, *fans = nodes
    network = nx.DiGraph([(source, hub), *((hub, fan) for fan in fans)])
    graph = ss.Graph.from_networkx(network)
    plan = ss.immunize(graph, 1, source, "degree", exclude=fans)
    assert (plan.users, plan.nodes, type(plan.nodes[0])) == ([str(hub)], [hub], type(hub))
    assert "nodes" not in json.dumps(plan.to_dict())
    assert ss.immunize(graph, 1, [source], lambda *_: [hub]).nodes == [hub]
    spread = ss.simulate(graph, [source], plan.nodes, runs=2)
    assert spread.chances(own_nodes=True) == dict.fromkeys(nodes, 0) | {source: 1}
    assert spread.chances(with_plan=False) == dict.fromkeys(graph.users, 1)
    assert set(graph.to_networkx(own_nodes=True).edges) == set(network.edges)
    assert hub in graph.with_probability(0.5).trimmed(2).nodes_of()
    assert graph.nodes_of([str(hub), str(source), str(hub)]) == [hub, source, hub]


def test_own_nodes_of_edges_and_matrices():
    frame = {"source": [5, 7], "target": [7, 9]}
    for edges in pd.DataFrame(frame), pl.DataFrame(frame), [(5, 7), (7, 9)], np.array([(5, 7), (7, 9)]):
        assert ss.Graph.from_edges(edges, users=iter([11])).nodes_of() == [5, 7, 9, 11]
    assert ss.Graph.from_edges([("5", 7)], users=(8,)).nodes_of() == ["5", 7, 8]
    assert ss.Graph.from_scipy(np.eye(2)[::-1]).nodes_of() == [0, 1]
    assert ss.Graph.from_scipy(np.eye(2)[::-1], [(0, 0), (0, 1)]).nodes_of() == [(0, 0), (0, 1)]
    with pytest.raises(ss.InputError, match="'8' is not in the graph"):
        ss.Graph.from_edges([(5, 7)]).nodes_of([8])


def test_nodes_that_are_written_alike_are_refused():
    with pytest.raises(ss.InputError, match=r"both written '1' \(as int and as str\)"):
        ss.Graph.from_networkx(nx.Graph([(1, "1")]))


def test_pseudonyms_hide_own_nodes(tmp_path):
    with ss.pseudonymised(tmp_path / "key") as names:
        graph = ss.Graph.from_networkx(nx.path_graph(3))
        assert ss.immunize(graph, 1, [0], "degree").nodes == [names.user("1")]


def test_igraph_in_and_out():
    graph = ss.Graph.from_edges(EDGES * 2, users=["alone"])
    there = graph.to_igraph()
    assert (there.vs["name"], there.es["count"]) == (list(graph.users), [2, 2, 2])
    assert there.es[there.get_eid("a", "c")]["probability"] == 0.125
    assert ss.Graph.from_igraph(there).to_polars().equals(graph.to_polars())
    assert ss.Graph.from_igraph(there).fingerprint == graph.fingerprint
    club = ss.Graph.from_igraph(ig.Graph.Famous("Zachary"))
    assert club.fingerprint == ss.Graph.from_networkx(nx.karate_club_graph()).fingerprint


@pytest.mark.filterwarnings("ignore:You are using integers as vertex names")
@pytest.mark.parametrize("names", [None, ["x", "y", "z"], [2, 0, 1]])
def test_a_plans_nodes_mean_the_same_vertices_to_igraph_and_to_us(names):
    network = ig.Graph([(0, 1), (1, 2)], vertex_attrs={"name": names} if names else {})
    graph, source = ss.Graph.from_igraph(network), names[0] if names else 0
    plan = pickle.loads(pickle.dumps(ss.immunize(graph, 1, [source], "degree")))
    assert ss.simulate(graph, [source], plan.nodes, runs=2).reach == 1
    assert ss.immunize(graph, 0, plan.nodes).sources == plan.users
    assert ss.immunize(graph, 0, network.vs[1]).sources == plan.users
    assert ss.simulate(graph, network.vs[:2], runs=2).reach == 3
    network.delete_vertices(plan.nodes)
    assert network.ecount() == 0


@pytest.mark.parametrize(
    ("network", "cause"),
    [
        (nx.path_graph(2), "no igraph graph"),
        (ig.Graph(2), "no edges"),
        (ig.Graph([(0, 1)], vertex_attrs={"name": ["a", None]}), "vertex 1 has no name"),
        (ig.Graph([(0, 1)], vertex_attrs={"name": ["a", "a"]}), "both written 'a'"),
        (ig.Graph([(0, 1), (1, 0)], edge_attrs={"p": [0.1, 0.2]}), "two probabilities"),
    ],
)
def test_an_igraph_graph_that_is_refused(network, cause):
    with pytest.raises(ss.InputError, match=cause):
        ss.Graph.from_igraph(network)
