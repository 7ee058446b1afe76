import io
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import sparseshield as ss

GRAPH = ss.Graph.from_edges([(1, 12, 1.0), (12, 3, 1.0)])


@pytest.mark.parametrize(
    "users", [12, "12", np.int64(12), [12.0], np.array(12), np.array([[12]]), pl.DataFrame({"1": [12]})]
)
def test_users_in_any_container(users):
    assert ss.simulate(GRAPH, sources=users).reach == 2
    assert ss.immunize(GRAPH, 1, sources=1, exclude=users).users == ["3"]


@pytest.mark.parametrize("users", [Path("sources.txt"), b"1", [None], [1e18], pl.DataFrame({"1": [1], "3": [3]})])
def test_what_is_no_list_of_users_is_refused(users):
    with pytest.raises(ss.InputError, match="give "):
        ss.immunize(GRAPH, 1, sources=1, exclude=users)


@pytest.mark.parametrize("path", [None, io.StringIO("a,b"), pl.DataFrame({"source": ["a"]}), [("a", "b")]])
def test_what_is_no_path_is_refused(path):
    with pytest.raises(ss.InputError, match="give the path"):
        ss.read_graph(path)


def test_probabilities_in_a_dictionary_are_not_dropped():
    with pytest.raises(ss.InputError, match="dictionary"):
        ss.Graph.from_edges({("a", "b"): 0.3})


def test_a_plan_keeps_the_spaces_of_a_known_id(tmp_path):
    (tmp_path / "plan.json").write_text('{"users": [" ann", "bob "]}')
    assert ss.read_users(tmp_path / "plan.json", known={" ann", "bob"}.__contains__) == [" ann", "bob"]


@pytest.mark.parametrize("padded", [" ann", "ann\xa0"])
def test_ids_with_outer_spaces_come_back_or_are_refused(tmp_path, padded):
    graph = ss.Graph.from_edges([(padded, "bob", 0.5), ("ann", "cy", 0.25)])
    for name in "g.ssg", "g.graphml", "g.gexf":
        graph.save(tmp_path / name)
        assert ss.read_graph(tmp_path / name).to_edges() == graph.to_edges()
    for name in "g.csv", "g.parquet":
        with pytest.raises(ss.InputError, match="spaces around"):
            graph.save(tmp_path / name)
