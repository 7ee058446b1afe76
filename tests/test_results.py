import pytest
from stories import HOUR, Story, bad_word

import sparseshield as ss

MARKUP = "<script>alert(1)</script>"


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    graph, story = ss.Graph.from_edges([("ann", MARKUP, 0.5), (MARKUP, "cy", 0.5)]), Story()
    story.habit("ann", [MARKUP.replace("/", ""), "bob"])
    story.repost("bob", 6 * HOUR, story.post("ann", 5 * HOUR, "BADWORD"))
    archive = story.write(tmp_path_factory.mktemp("results"))
    return {
        "graph": graph,
        "plan": ss.immunize(graph, 1, ["ann"]),
        "plan without gains": ss.immunize(graph, 1, method="degree"),
        "empty plan": ss.immunize(graph, 0, ["ann"]),
        "spread": ss.simulate(graph, sources=["ann"], plan=[MARKUP]),
        "spread without a plan": ss.simulate(graph, sources=["ann"]),
        "comparison": ss.compare(graph, {MARKUP: "degree"}, budgets=[1], sources=["ann"]),
        "run": ss.run(archive, detector=bad_word),
        "run without flags": ss.run(archive, detector=lambda texts: [0.0] * len(texts)),
        "backtest": ss.backtest(archive, detector=bad_word),
    }


def test_results_show_themselves_without_markup_or_posts(results):
    for name, result in results.items():
        assert "<script" not in (page := result._repr_html_()), name
        assert "BADWORD" not in page, name
    assert "&lt;script&gt;" in results["plan"]._repr_html_()


def test_results_convert_to_data_frames(results):
    for name, result in results.items():
        frame, table = result.to_pandas(), result.to_polars()
        assert (list(frame.columns), len(frame)) == (table.columns, table.height), name
    assert results["plan"].to_pandas()["user"].tolist() == [MARKUP]
    assert results["run"].to_pandas()["estimate"][0]["saved"] == results["run"].saved


def test_a_plan_without_an_upper_bound_shows_itself():
    graph = ss.Graph.from_edges([("ann", "bob", 0.9), ("bob", "cy", 0.9)])
    assert "saves an estimated" in ss.smallest_budget(graph, 0.5, ["ann"], "degree")._repr_html_()
