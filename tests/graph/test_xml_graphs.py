import networkx as nx
import polars as pl
import pytest

from sparseshield.errors import InputError
from sparseshield.graph.files import xml_reader
from sparseshield.graph.files.edge_lists import read_edges
from sparseshield.graph.files.xml_writer import write_gexf, write_graphml

IDS = ["007", '<a href="x">&amp;', "é\t😀\n{}"]
USERS = pl.DataFrame({"id": IDS, "source": [True, False, False], "rank <1>": [None, 1, None], "note": "a&b"})
EDGES = pl.DataFrame({"source": IDS[:2], "target": IDS[1:], "probability": [0.25, 1e-9], "count": [1.0, 3.0]})
FORMATS = [(write_graphml, nx.read_graphml), (write_gexf, nx.read_gexf)]


@pytest.mark.parametrize(("write", "read"), FORMATS)
def test_networkx_and_our_reader_get_what_was_written(tmp_path, monkeypatch, write, read):
    monkeypatch.setattr(xml_reader, "_BATCH_EDGES", 1)
    write(EDGES, USERS, tmp_path / "graph")
    graph = read(tmp_path / "graph")
    assert graph.is_directed()
    users = [(user, data["source"], data.get("rank <1>"), data["note"]) for user, data in graph.nodes(data=True)]
    assert users == USERS.rows()
    assert [(u, v, data["probability"], data["count"]) for u, v, data in graph.edges(data=True)] == EDGES.rows()
    assert read_edges(tmp_path / "graph").equals(EDGES)


@pytest.mark.parametrize(("write", "read"), FORMATS)
def test_without_attributes(tmp_path, write, read):
    write(EDGES[:, :2], USERS[:, :1], tmp_path / "graph")
    assert list(read(tmp_path / "graph").edges) == EDGES[:, :2].rows()


def test_an_id_that_xml_cannot_hold(tmp_path):
    with pytest.raises(InputError, match="control character"):
        write_graphml(EDGES, pl.DataFrame({"id": ["a\x1b"]}), tmp_path / "graph")


@pytest.mark.parametrize("write", [nx.write_graphml, nx.write_gexf])
def test_an_undirected_graph_gives_both_directions(tmp_path, write):
    write(nx.Graph([("a", "b", {"weight": 2}), ("b", "b", {"weight": 3})]), tmp_path / "graph")
    assert sorted(read_edges(tmp_path / "graph").rows()) == [("a", "b", 2), ("b", "a", 2), ("b", "b", 3)]


def test_defaults_and_an_edge_with_its_own_direction(tmp_path):
    (tmp_path / "graph").write_text(
        '<graphml><key id="k" for="edge" attr.name="Probability"><default>0.1</default></key>'
        '<graph edgedefault="undirected"><edge source="a" target="b" directed="true"/>'
        '<edge source="b" target="c" directed="true"><data key="k"> 0.5 </data></edge></graph></graphml>'
    )
    assert read_edges(tmp_path / "graph").rows() == [("a", "b", 0.1), ("b", "c", 0.5)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('<graphml><graph>\n<edge source="a" target="b"/>', "line 2: .*cut off"),
        ('<graphml><graph>\n<edge source="a"/></graph></graphml>', "line 2: .*lacks"),
        ("<graphml><graph/></graphml>", "no edges"),
        ('<!DOCTYPE graphml [<!ENTITY a "b">]><graphml/>', "entity"),
        ("<graphml>" + "<a>" * 200, "nested"),
        ('<?xml version="1.0" encoding="nonsense"?><graphml/>', "encoding"),
        ('<gexf><graph>\n<edge source="a" target="b" weight="-1"/></graph></gexf>', "line 2: '-1'"),
    ],
)
def test_faults(tmp_path, content, message):
    (tmp_path / "graph").write_text(content)
    with pytest.raises(InputError, match=message):
        read_edges(tmp_path / "graph")


@pytest.mark.parametrize("opening", ['<edge source="', '<edge source="a" target="b"><data key="k">', "<!--"])
def test_a_huge_part_is_refused_at_its_limit(tmp_path, monkeypatch, opening):
    monkeypatch.setattr(xml_reader, "MAX_TAG_BYTES", 1 << 20)
    (tmp_path / "graph").write_text(f"<graphml><graph>{opening}" + "x" * (4 << 20))
    with pytest.raises(InputError, match="longer than the limit of 1 MB"):
        read_edges(tmp_path / "graph")


@pytest.mark.parametrize(("names", "edge"), [(["José", "Zoë"], ("José", "Zoë")), (["Zoë", "Zoë"], ("n0", "n1"))])
def test_igraph_names_in_utf_16(tmp_path, names, edge):
    graph = nx.DiGraph()
    graph.add_nodes_from((f"n{number}", {"name": name}) for number, name in enumerate(names))
    graph.add_edge("n0", "n1")
    nx.write_graphml(graph, tmp_path / "graph", encoding="utf-16")
    assert read_edges(tmp_path / "graph").rows() == [edge]
