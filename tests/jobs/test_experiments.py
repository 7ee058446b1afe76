import json

import polars as pl
import pytest

import sparseshield as ss
from sparseshield.jobs.paper import experiments as running
from sparseshield.jobs.paper.graphs import TABLE_1, generated_graphs, retweet_graph
from sparseshield.jobs.paper.studies import QUICK


def test_generated_graphs_have_the_sizes_of_table_1():
    sizes = {name: (users // 10, edges // 10) for name, (users, edges) in TABLE_1.items()}
    for name, graph in generated_graphs(sizes, sizes, "paper", 0):
        assert graph.node_count == sizes[name][0]
        assert graph.edge_count == pytest.approx(sizes[name][1], rel=0 if name == "G4" else 0.1)
    assert graph.activity().min() == 1
    assert graph.network.out_degrees().max() > 1000


def test_the_seed_decides_the_graph():
    first, again, other = (retweet_graph(QUICK.sizes, "paper", seed).fingerprint for seed in (0, 0, 1))
    assert first == again != other


def test_the_command_draws_every_figure(cli, tmp_path):
    (tmp_path / "ring.csv").write_text("".join(f"{n},{(n + step) % 30}\n" for n in range(30) for step in (1, 2)))
    done = cli("experiments", "ring.csv", "--quick", "--generated", "g1,G4", "--out", "out", "--json")
    assert done.returncode == 0, done.stderr
    page, table = (tmp_path / "out/experiments.html").read_text(), pl.read_csv(tmp_path / "out/experiments.csv")
    assert all(f"<h2>Figure {figure}:" in page for figure in range(2, 9))
    assert "Generated data: G1, G4." in page
    assert "A quick trial" in page
    assert set(table.select("graph", "generated").rows()) == {("G1", True), ("G4", True), ("ring", False)}
    assert table.drop_nulls("refused").select("graph", "method").rows() == [("G4", "netshield")]
    saved = dict(table.filter(study="hub", graph="G4").select("method", "saved").rows())
    ratios = {finding["measure"]: finding["ratios"] for finding in json.loads(done.stdout)["findings"]}
    assert ratios["saved, sparse-shield / dava at 10"]["G4"] == pytest.approx(saved["sparse-shield"] / saved["dava"])


def test_resuming_keeps_only_the_parts_that_match(tmp_path, monkeypatch):
    options = {"generated": ["G1"], "figures": [2], "quick": True, "out": tmp_path}
    first, calls = ss.experiments(**options), []
    monkeypatch.setattr(running, "compare", lambda graph, **given: calls.append(given) or ss.compare(graph, **given))
    assert ss.experiments(**options, resume=True) == first
    assert not calls
    ss.experiments(**options, resume=True, seed=1)
    ss.experiments(**options)
    assert len(calls) == 2


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"figures": [1]}, "there is no figure 1"),
        ({"generated": ["G5"]}, "there is no generated graph 'G5'"),
        ({"generated": []}, "nothing to run"),
        ({"generated": ["G2"], "figures": [5]}, "nothing to run"),
        ({"draws": 0}, "from 1 up"),
        ({"graphs": {"G1": ss.Graph.from_edges([("a", "b")])}}, "give yours another"),
    ],
)
def test_bad_requests_name_their_cause(options, cause):
    with pytest.raises(ss.InputError, match=cause):
        ss.experiments(quick=True, **options)
