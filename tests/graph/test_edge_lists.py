import networkx as nx
import polars as pl
import pytest
import xlsxwriter

from sparseshield.errors import InputError
from sparseshield.graph.files.edge_lists import read_edges
from sparseshield.graph.files.reader import read_graph
from sparseshield.posts import ReadLog
from sparseshield.tables import blocks


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        (tmp_path / "e.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        return read_edges(tmp_path / "e.csv", **options)

    return read


@pytest.mark.parametrize(
    ("name", "rows", "users", "extra"),
    [
        ("congress.edgelist", 13_289, 475, ["probability"]),
        ("email-Eu-core.txt.gz", 25_571, 1_005, []),
        ("Wiki-Vote.txt", 103_689, 7_115, []),
        ("conover-retweet.edges.gz", 61_157, 18_470, ["time"]),
        ("conover-retweet.graphml.gz", 61_157, 18_470, ["time"]),
        ("soc-Slashdot0902.txt.gz", 948_464, 82_168, []),
        ("higgs-mention_network.edgelist", 150_818, 116_408, ["count"]),
    ],
)
def test_published_graphs(shared, name, rows, users, extra):
    edges = read_edges(shared / "data/graphs" / name)
    assert (edges.height, edges.columns) == (rows, ["source", "target", *extra])
    assert pl.concat([edges["source"], edges["target"]]).n_unique() == users


def test_ids_keep_their_digits_and_a_rounded_one_draws_a_warning(read, caplog):
    content = "source,target\n1234567890123456789,007\n1234567890123456790,7\n"
    assert read(content).rows() == [("1234567890123456789", "007"), ("1234567890123456790", "7")]
    assert not caplog.text
    assert read(content + "1.23457E+18,7\n").height == 3
    assert "line 4: the id '1.23457E+18'" in caplog.text


@pytest.mark.parametrize(
    "content",
    [
        "a,b\nb,c\n",
        "a b\nb\tc\n",
        "a\tb\nb c\n",
        "# Nodes: 3\n# FromNodeId\tToNodeId\na\tb\n#1\t2\nb\tc\n",
        "% asym unweighted\na b\nb c\n",
        "Target;Source\nb;a\nc;b\n",
        ",src,dst,note\n0,a,b,x\n1,b,c,y\n",
        "follower,followed\nb,a\nc,b\n",
        "Retweeter_ID,author_id\nb,a\nc,b\n",
        "user,follower\na,b\nb,c\n",
        "node_1,node_2\na,b\nb,c\n",
        "a b {}\nb c {}\n",
        "a,b,retweet\nb,c,reply\n",
        '{"source": "a", "target": "b"}\n{"source": "b", "target": "c"}\n',
    ],
)
def test_forms_of_one_graph(read, content):
    assert read(content).rows() == [("a", "b"), ("b", "c")]


@pytest.mark.parametrize("content", ["source,a\na,b\n", "user1,user2\nuser3,user4\n", "a,a\na,a\n", "user,b\nb,c\n"])
def test_a_first_edge_is_not_a_header(read, content):
    assert read(content).rows() == [tuple(line.split(",")) for line in content.split()]


@pytest.mark.parametrize(
    ("content", "weights", "columns"),
    [
        ("a b 1\nb c 1\n", "auto", {"count": [1, 1]}),
        ("a b 1\nb c 1\n", "probability", {"probability": [1, 1]}),
        ("a b 1\nb c 0.5\n", "auto", {"probability": [1, 0.5]}),
        ("source,target,P\na,b,1\n", "auto", {"probability": [1]}),
        ("source;target;weight\na;b;0,5\n", "auto", {"probability": [0.5]}),
        ("u,v,weight\na,b,3\n", "auto", {"count": [3]}),
        ("a b 2\nb c 3\n", "ignore", {"count": [2, 3]}),
        ("a b -1\nb c 1.5\n", "ignore", {}),
        ("source,target,weight\na,b,heavy\n", "ignore", {}),
        ("source,target,probability\na,b,7\n", "ignore", {}),
        ("a b 1286901355\n", "auto", {"time": [1286901355000000]}),
        ("a b 2 1970-01-01 00:01\n", "auto", {"count": [2], "time": [60_000_000]}),
        ("a b {'kind': \"it's\", 'weight': np.float64(0.25)}\n", "auto", {"probability": [0.25]}),
        ("source,target,likes,count,prob\na,b,0,1.5,0\n", "auto", {"probability": [0], "count": [1.5], "likes": [0]}),
    ],
)
def test_further_columns(read, content, weights, columns):
    assert read(content, weights=weights).drop("source", "target").to_dict(as_series=False) == columns


def test_the_whole_file_decides_what_weights_are(read, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_CHARACTERS", 50)
    ones = "a b 1\n" * 30
    assert read(ones + "a b 0.5\n").columns[2] == "probability"
    with pytest.raises(InputError, match=r"line 32: '0\.5' .*--probability"):
        read("a b 2\n" + ones + "a b 0.5\n")


def test_probabilities_can_be_insisted_on(read):
    with pytest.raises(InputError, match="no probabilities"):
        read("a b\n", weights="probability")
    with pytest.raises(InputError, match="line 2: '2'"):
        read("a b 1\nb c 2\n", weights="probability")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("source,target,probability\na,b,0.5\n\nb,c,1.5\n", "line 4: '1.5' .*outside 0 to 1"),
        ("source,target,probability\na,b,NaN\n", "line 2: 'NaN'"),
        ("source,target,count\na,b,0\n", "line 2: '0'"),
        ("source;target;count\na;b;3\nb;c;1.200\n", "line 3: '1.200' .*thousands"),
        ("a b 0.5\nb c 1.5\n", "line 2: '1.5'"),
        ("a b -1\n", "line 1: '-1'"),
        ("a,b\nb,c\nd\n", "line 3: .*empty"),
        ("a\nb,c\nc,d\n", "line 1"),
        ("a,b\nb,c\nc,d,0.5\n", "line 1"),
        ("source,target\n", "no edges"),
        ("# nothing\n", "no edges"),
        ("\n\n", "no edges"),
        ("ann\nbob\n", "not an edge list"),
        ("this is not a graph\n", "edge list"),
        ("Dear all,\nthe data will follow soon.\nBest wishes\n", "edge list"),
        ("Hello, this is a letter.\nIt has commas, as letters do.\n", "edge list"),
        ("id,author,text\n1,ann,hello\n", "edge list"),
        ("user,text\nann,hello\n", "edge list"),
        ("1,20,hello there\n2,30,good day\n", "edge list"),
        ("name,age\nann,3\n", "edge list"),
        ("id,target\n1,0\n", "edge list"),
        ("0,1,0,1\n1,0,0,0\n0,0,0,1\n1,1,0,0\n", "edge list"),
        ('{"nodes": [], "links": []}', "edge list"),
        ("[1, 2, 3]\n", "edge list"),
        ("digraph {\na -> b\nb -> c\n}\n", "Graphviz"),
        ("%MatrixMarket matrix coordinate pattern symmetric\n2 2 1\n1 2\n", "Matrix Market"),
        ('% a note\n*Vertices 2\n1 "a"\n2 "b"\n*Edges\n1 2\n', "Pajek"),
        ("graph [\n  node [\n id 1\n ]\n]\n", "GML"),
        ("DL n=3\nformat = edgelist1\ndata:\n1 2\n2 3\n", "UCINET"),
        ("nodedef>name VARCHAR\na\nb\nedgedef>node1 VARCHAR,node2 VARCHAR\na,b\n", "GDF"),
        ("c a note\np edge 3 2\ne 1 2\ne 2 3\n", "DIMACS"),
        ("#script.py\n# GMT Mon Mar  2 10:00:00 2026\n# \n1 2\n2 3\n", "adjacency list"),
        ("# adjacency list\n1 2 3\n2 3 1\n", "not pairs"),
        ("1 2 3\n2 3\n3 1\n", "may not be pairs"),
        ("1 2 3 4\n2 3 4 5\n3 4 5 1\n", "may not be pairs"),
        ("4 3\n1 2\n2 3\n3 4\n", "may count the users and the edges"),
        ("# Bipartite graph of users and films\n1 1\n1 2\n", "two sides"),
        ("# directed, made from an undirected graph\n1 2\n", "both directed and undirected"),
        ("some format 2\n1\t2\n2\t3\n3\t4\n", "neither an edge nor a comment"),
        ("a,b\nb,c\nc,d\nd,e\nsource,target\ne,f\n", "neither an edge nor a comment"),
        ("source,target,type\na,b,Directed\nb,c,both\n", "line 3: 'both' .*no type of edge"),
        ('{"source": {"id": 1}, "target": "b"}\n', "an object or a list"),
        ('{"directed": false, "nodes": [{"id": 1}], "links": [{"source": 1, "target": 1}]}', "node-link"),
        ("%%MatrixMarket matrix coordinate pattern general\n2 2 1\n1 2\n", "Matrix Market"),
        ("<html>\n<p>a b</p>\n", "web page"),
        (b"\x89PNG\r\n\x1a\n\0\0", "not UTF-8"),
    ],
)
def test_faults_and_wrong_files(read, content, message):
    with pytest.raises(InputError, match=rf"e\.csv.*{message}"):
        read(content)


def test_gephi_marks_undirected_rows(read):
    edges = read("Source,Target,Type\na,b,Undirected\nb,c,Directed\nc,c,Undirected\n")
    assert sorted(edges.rows()) == [("a", "b"), ("b", "a"), ("b", "c"), ("c", "c")]


def test_other_formats(tmp_path):
    edges = pl.DataFrame({"source": ["007", "b"], "target": ["b", "c"], "probability": [0.5, 1e-12]})
    edges.write_parquet(tmp_path / "e.parquet")
    with xlsxwriter.Workbook(tmp_path / "e.xlsx") as workbook:
        edges.write_excel(workbook)
    graph = nx.DiGraph()
    graph.add_weighted_edges_from(edges.rows())
    for write in (nx.write_edgelist, nx.write_weighted_edgelist, nx.write_graphml, nx.write_gexf):
        write(graph, tmp_path / write.__name__)
    assert [read_edges(path).equals(edges) for path in tmp_path.iterdir()] == [True] * 6


@pytest.mark.parametrize("header", ["caller,callee", "Speaker,Listener", "u,v", "V1,V2", "Column1,Column2"])
@pytest.mark.parametrize("rows", [[("ann", "bob"), ("bob", "cy")], [("1", "2"), ("2", "3")]])
def test_other_headers_are_no_edge(read, header, rows):
    assert read("\n".join([header, *map(",".join, rows)])).rows() == rows


@pytest.mark.parametrize("content", ["u,v\nv,w\n", "u,v\nx,y\n", "v1,v2\nv3,v4\n"])
def test_users_may_be_named_like_variables(read, content):
    assert read(content).height == 2


def test_a_first_row_that_may_be_a_header_draws_a_warning(read, caplog):
    read("ann,bob\nbob,cy\ncy,dee\n")
    assert not caplog.text
    assert read("mentor,pupil\nann,bob\nbob,cy\n").height == 3
    assert "line 1: taking 'mentor' and 'pupil' for users" in caplog.text


@pytest.mark.parametrize("header", ["pupil,mentor", "source,target"])
@pytest.mark.parametrize("model", [None, "learned"])
def test_columns_can_be_named(tmp_path, header, model):
    (tmp_path / "e.csv").write_text(f"{header},time\nbob,ann,2024-01-31\n")
    columns = dict(zip(["target", "source"], header.split(","), strict=True))
    graph = read_graph(tmp_path / "e.csv", columns=columns, probability=model)
    assert [edge[:2] for edge in graph.to_edges()] == [("ann", "bob")]


def test_a_bare_year_is_not_seconds(read, tmp_path):
    with pytest.raises(InputError, match=r"line 2.*seconds or a year"):
        read("source,target,date\na,b,2023\nb,c,2024\n")
    read("source,target,date\na,b,2023-01-31\n")
    with pytest.raises(InputError, match="not a clear time"):
        read_graph(tmp_path / "e.csv", since="2024")


@pytest.mark.parametrize(
    ("start", "edge_count"),
    [
        ("% sym unweighted\n", 4),
        ("# Undirected graph: friends.txt\n# FromNodeId ToNodeId\n", 4),
        ("# directed: false\n", 4),
        ("Friends (undirected)\n\nsource target\n", 4),
        ("# Directed graph (each unordered pair of nodes is saved once)\n", 3),
        ("# undirected = false\n", 3),
    ],
)
def test_a_declared_symmetry_is_obeyed(read, start, edge_count):
    edges = read(start + "a b\nb c\nc b\n").rows()
    assert len(edges) == len(set(edges)) == edge_count


def test_a_column_of_directions_needs_no_header(read):
    assert read("a,b,undirected\nb,c,directed\n").height == 3


def test_the_columns_are_named_with_their_roles(read, caplog):
    read("from,to,posted_on,note\na,b,2024-01-31,x\n", log=(log := ReadLog()))
    assert "Columns: source = 'from', target = 'to'." in log.summary()
    assert "marks of a repost: 'posted_on';" in caplog.text


@pytest.mark.parametrize("last_row", ["x,y", "x,"])
def test_many_small_lists_read_as_each_would(tmp_path, last_row):
    for number in range(12):
        (tmp_path / f"{number:02}.csv").write_text(f"source,target\nu{number},v\n{last_row if number == 5 else ''}")
    if last_row == "x,":
        with pytest.raises(InputError, match=r"05\.csv, line 3"):
            read_graph(tmp_path)
    else:
        assert read_graph(tmp_path).edge_count == 13
