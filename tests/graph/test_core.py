import json

import networkx as nx
import numpy as np
import polars as pl
import pytest
import scipy.sparse
from twins import random_graph

import sparseshield as ss
from sparseshield.graph.eigenvector import leading_eigenpair, undirected_links
from sparseshield.graph.files.ssg import MAGIC
from sparseshield.graph.user_ids import number_ids


def edges_of(graph):
    return {(source, target): p for source, target, p in graph.to_edges()}


def test_long_ids_and_leading_zeros_survive(tmp_path):
    path = tmp_path / "edges.csv"
    path.write_text("source,target\n1234567890123456789,007\n1234567890123456790,7\n")
    graph = ss.read_graph(path)
    assert (graph.node_count, graph.edge_count) == (4, 2)
    graph.save(tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().splitlines() == [
        "source,target,probability",
        "1234567890123456789,007,1.0",
        "1234567890123456790,7,1.0",
    ]


def test_row_order_changes_nothing():
    edges = random_graph(1, 50, 300).to_edges()
    assert ss.Graph.from_edges(edges[::-1]).fingerprint == ss.Graph.from_edges(edges).fingerprint
    assert ss.Graph.from_edges(edges[1:]).fingerprint != ss.Graph.from_edges(edges).fingerprint


def test_loops_go_and_repeats_are_counted():
    graph = ss.Graph.from_edges([("a", "b"), ("c", "c"), ("a", "b"), ("b", "a")])
    assert list(graph.users) == ["a", "b", "c"]
    assert graph.to_polars().rows() == [("a", "b", 1.0, 2), ("b", "a", 1.0, 1)]


def test_every_id_is_found():
    ids = ["", "é", "日本", "10", "9", "a b", "z" * 300, *map(str, range(100, 400))]
    users = ss.Graph.from_edges([("hub", user) for user in ids]).users
    assert [users[users.find(user)] for user in ids] == ids == users.named(users.numbers(ids))
    assert users.to_series().to_list() == list(users)
    assert "11" not in users


def test_ids_are_numbered_by_first_appearance():
    ids = np.random.default_rng(0).integers(0, 500, 3000).astype(str).tolist()
    distinct, numbers = number_ids(pl.Series(ids))
    assert distinct.to_list() == list(dict.fromkeys(ids))
    assert distinct.gather(numbers).to_list() == ids


@pytest.mark.parametrize(
    ("model", "expected"),
    [("paper", [0.75, 0.75, 0.625, 0.625]), ("weighted-cascade", [1, 0.5, 0.5, 1]), (0.2, [0.2] * 4)],
)
def test_probability_models(model, expected):
    graph = ss.Graph.from_edges([("a", "b"), ("a", "c"), ("b", "c"), ("c", "d")], probability=model)
    assert graph.probabilities.tolist() == expected
    assert graph.probability == str(model)


def test_trivalency_is_even():
    values, counts = np.unique(
        random_graph(0, 300, 9000).with_probability("trivalency").probabilities, return_counts=True
    )
    assert values.tolist() == [0.001, 0.01, 0.1]
    assert counts / counts.sum() == pytest.approx([1 / 3] * 3, abs=0.02)


def test_direction_options(tmp_path):
    path = tmp_path / "edges.csv"
    path.write_text("source,target,probability\na,b,0.1\nb,a,0.2\nb,c,0.3\n")
    ss.read_graph(path).save(tmp_path / "graph.ssg")
    for source in (path, tmp_path / "graph.ssg"):
        assert edges_of(ss.read_graph(source, reverse=True)) == {("b", "a"): 0.1, ("a", "b"): 0.2, ("c", "b"): 0.3}
        assert edges_of(ss.read_graph(source, undirected=True)) == edges_of(ss.read_graph(path)) | {("c", "b"): 0.3}


def test_time_window_of_an_edge_list(tmp_path):
    path = tmp_path / "edges.csv"
    path.write_text("source,target,time\na,b,2026-01-01\nb,c,2026-01-02\nc,d,2026-01-03\n")
    assert list(edges_of(ss.read_graph(path, since="2026-01-02", until="2026-01-03"))) == [("b", "c")]
    with pytest.raises(ss.InputError, match="language"):
        ss.read_graph(path, language="en")


def test_trimming_keeps_the_highest_degrees():
    graph = random_graph(3, 60, 400)
    whole, trimmed = graph.to_networkx(), graph.trimmed(20)
    assert trimmed.node_count == 20
    assert min(whole.degree(u) for u in trimmed.users) >= max(whole.degree(u) for u in whole if u not in trimmed.users)
    assert edges_of(trimmed) == nx.get_edge_attributes(whole.subgraph(trimmed.users), "probability")
    paper = graph.with_probability("paper").trimmed(20)
    assert edges_of(paper) == edges_of(trimmed.with_probability("paper"))


def test_round_trips():
    graph = random_graph(4, 30, 40)
    assert ss.Graph.from_networkx(graph.to_networkx()).fingerprint == graph.fingerprint
    assert ss.Graph.from_scipy(graph.to_scipy(), graph.users).fingerprint == graph.fingerprint
    assert ss.Graph.from_edges(graph.to_polars(), users=graph.users).fingerprint == graph.fingerprint


def test_a_matrix_keeps_its_order():
    matrix = scipy.sparse.random_array((25, 25), density=0.2, rng=0).toarray() * (1 - np.eye(25))
    assert (ss.Graph.from_scipy(matrix).to_scipy().toarray() == matrix).all()
    names = [f"user {-place}" for place in range(25)][::-1]
    assert (ss.Graph.from_scipy(matrix, names).to_scipy(names).toarray() == matrix).all()


def test_networkx_weights_that_are_whole_are_counts():
    graph = ss.Graph.from_networkx(nx.karate_club_graph())
    assert (graph.node_count, graph.edge_count, graph.probability) == (34, 156, "weighted-cascade")


@pytest.mark.parametrize("suffix", ["ssg", "csv", "tsv", "parquet", "graphml", "gexf"])
def test_saved_graphs_read_back(tmp_path, suffix):
    graph = ss.Graph.from_edges([("007", "@é", 0.1), ("@é", "=1", 1.0), ("=1", "007", 0.0)])
    graph.save(tmp_path / f"graph.{suffix}")
    assert ss.read_graph(tmp_path / f"graph.{suffix}").describe() == graph.describe()


def test_gephi_files_mark_sources_and_shields(tmp_path):
    ss.Graph.from_edges([("a", "b"), ("b", "c")]).save(tmp_path / "g.gexf", sources=["a"], shielded=["b"])
    marks = {user: (data["source"], data["shielded"]) for user, data in nx.read_gexf(tmp_path / "g.gexf").nodes.items()}
    assert marks == {"a": (True, False), "b": (False, True), "c": (False, False)}


def test_gephi_files_hold_the_risks_of_their_own_users(tmp_path):
    graph = ss.Graph.from_edges([("a", "b")])
    graph.save(tmp_path / "g.graphml", risks={"a": 0.25, "z": 0.5})
    assert dict(nx.read_graphml(tmp_path / "g.graphml").nodes(data="risk")) == {"a": 0.25, "b": None}
    with pytest.raises(ss.InputError, match="none of the ranked users"):
        graph.save(tmp_path / "g.graphml", risks={"z": 0.5})


def test_graph_file_is_mapped_and_keeps_model_and_counts(tmp_path):
    graph = ss.Graph.from_edges([("a", "b"), ("a", "b"), ("b", "c")], probability="paper")
    graph.save(tmp_path / "g.ssg")
    opened = ss.read_graph(tmp_path / "g.ssg")
    assert (opened.probability, opened.to_polars().rows()) == ("paper", graph.to_polars().rows())
    assert isinstance(opened.heads.base.base, np.memmap)


def test_a_damaged_graph_file_is_refused(tmp_path):
    graph, path = random_graph(0), tmp_path / "g.ssg"
    graph.save(path)
    whole = path.read_bytes()
    for place in range(len(MAGIC), len(whole), 3):
        path.write_bytes(whole[:place])
        with pytest.raises(ss.InputError, match="damaged"):
            ss.read_graph(path)
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x41]) + whole[place + 1 :])
        try:
            assert ss.read_graph(path).to_edges() == graph.to_edges()  # the byte was padding or a description
        except ss.InputError as error:
            assert error.file


def test_a_newer_graph_file_asks_for_an_upgrade(tmp_path):
    (tmp_path / "g.ssg").write_bytes(MAGIC + json.dumps({"format_version": 2}).encode() + b"\n")
    with pytest.raises(ss.InputError, match="version 2; upgrade"):
        ss.read_graph(tmp_path / "g.ssg")


@pytest.mark.parametrize(
    ("edges", "cause"),
    [
        ([], "no edges"),
        ([("a", "a")], "no edges"),
        ([("a", "b", 1.5)], "outside 0 to 1"),
        ([("a", "b", float("nan"))], "has no probability"),
        ([("a", "b", "often")], "must be a number"),
        ([("a", "b", 0.1), ("a", "b", 0.2)], "two probabilities"),
        ([("a", None)], "cannot be a user id"),
        ([("a", 1.2345678901234568e18)], "cannot be a user id"),
        ([("a", "b"), ("b", "c", 0.5)], "pairs"),
        ([("a", "b\0")], "zero byte"),
    ],
)
def test_bad_edges(edges, cause):
    with pytest.raises(ss.InputError, match=cause):
        ss.Graph.from_edges(edges)


@pytest.mark.parametrize(
    "shape",
    [
        nx.star_graph(5),
        nx.path_graph(2),
        nx.path_graph(40),
        nx.complete_bipartite_graph(3, 7),
        nx.barabasi_albert_graph(300, 1, seed=1),
        nx.gnm_random_graph(200, 700, seed=2, directed=True),
    ],
)
def test_eigenpair_agrees_with_lapack(shape):
    values, vectors = np.linalg.eigh(nx.to_numpy_array(shape.to_undirected()))
    value, vector = leading_eigenpair(undirected_links(ss.Graph.from_networkx(shape).network))
    assert value == pytest.approx(values[-1], rel=1e-9)
    assert vector == pytest.approx(np.abs(vectors[:, -1]), abs=1e-5)


@pytest.mark.parametrize(
    ("name", "users", "edges", "model"),
    [
        ("congress.edgelist", 475, 13_289, "given"),
        ("email-Eu-core.txt.gz", 1_005, 25_571 - 642, "weighted-cascade"),
        ("Wiki-Vote.txt", 7_115, 103_689, "weighted-cascade"),
        ("conover-retweet.edges.gz", 18_470, 48_365, "weighted-cascade"),
        ("conover-retweet.graphml.gz", 18_470, 48_365, "weighted-cascade"),
        ("soc-Slashdot0902.txt.gz", 82_168, 948_464 - 78_303, "weighted-cascade"),
        ("higgs-mention_network.edgelist", 116_408, 150_818 - 5_353, "weighted-cascade"),
    ],
)
def test_real_graphs(shared, name, users, edges, model):
    graph = ss.read_graph(shared / "data" / "graphs" / name)
    assert (graph.node_count, graph.edge_count, graph.probability) == (users, edges, model)
    sources = ss.immunize(graph, 3, method="degree").users
    assert ss.simulate(graph, sources, ss.immunize(graph, 5, sources, effort=0.05), runs=200).saved > 0


def test_a_header_that_puts_the_follower_first_needs_no_reverse(tmp_path):
    (tmp_path / "follows.csv").write_text("follower,followed\nbob,ann\ncy,ann\n")
    for reverse in (False, True):
        assert sorted(edges_of(ss.read_graph(tmp_path / "follows.csv", reverse=reverse))) == [
            ("ann", "bob"),
            ("ann", "cy"),
        ]
