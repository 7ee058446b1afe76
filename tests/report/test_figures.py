import json
import stat
from xml.etree import ElementTree

import polars as pl
import pytest
from stories import HOUR, Story, bad_word
from typer.testing import CliRunner

import sparseshield as ss
from sparseshield.cli import app
from sparseshield.report import chart

GRAPH = ss.Graph.from_edges([("a", "b", 1.0), ("a", "c", 1.0), ("c", "d", 1.0), ("c", "e", 1.0)])


def saved_tables(result, folder, page):
    """By name, after checking that each image of the page has its three files."""
    paths = result.save_figures(folder)
    assert sorted(paths) == sorted(folder.iterdir())
    assert len(paths) == 3 * page.count("<img") > 0
    for path in paths[::3]:
        assert ElementTree.parse(path).findall(".//{*}text")
        assert path.with_suffix(".pdf").read_bytes().startswith(b"%PDF")
        assert b"/Type3" not in path.with_suffix(".pdf").read_bytes()
    return {path.stem: pl.read_csv(path) for path in paths[2::3]}


def test_a_run_and_a_backtest_write_their_figures_beside_the_numbers(tmp_path):
    story = Story()
    story.habit("ann", ["bob"])
    story.repost("bob", 5 * HOUR + 600, story.post("ann", 5 * HOUR, "BADWORD"))
    archive = story.write(tmp_path)
    run = ss.run(archive, detector=bad_word, out=tmp_path)
    tables = saved_tables(run, tmp_path / "run", (tmp_path / "report.html").read_text())
    assert tables["run-spread"]["reach_without_plan"].to_list() == run.decisions[0].estimate.reach_by_step_without_plan
    assert tables["run-cascade"].filter("shielded")["user"].to_list() == run.decisions[0].users
    assert {stat.S_IMODE(path.stat().st_mode) for path in tmp_path.glob("run/run-cascade.*")} == {0o600}

    test = ss.backtest(archive, detector=bad_word, methods=["min-spread"], out=tmp_path)
    test.log.generated = True
    tables = saved_tables(test, tmp_path / "backtest", (tmp_path / "backtest.html").read_text())
    assert tables["backtest-effect"].filter(method="min-spread")["prevented_share"].to_list() == [0, 1]
    assert tables["backtest-load"].rows() == [("min-spread", 1, 1, True)]
    assert all("Generated data" in path.read_text() for path in tmp_path.glob("backtest/*.svg"))


def test_a_simulation_draws_shields_only_if_it_has_a_plan(tmp_path):
    ss.simulate(GRAPH, ["a"], runs=2).save_figures(tmp_path)
    assert "With shields" not in (tmp_path / "simulation-reach.svg").read_text()
    GRAPH.save(tmp_path / "graph.ssg")
    (tmp_path / "plan.txt").write_text("c\n")
    options = ["--source", "a", "--plan", f"{tmp_path}/plan.txt", "--save-figures", str(tmp_path), "--json"]
    done = CliRunner().invoke(app, ["simulate", f"{tmp_path}/graph.ssg", *options], catch_exceptions=False)
    assert "With shields" in (tmp_path / "simulation-reach.svg").read_text()
    assert pl.read_csv(tmp_path / "simulation-reach.csv")["reach"].to_list() == [1, 2, 2]
    summary = json.loads(done.stdout)
    assert (summary["reduction"], summary["onward_reach_without_plan"], summary["onward_reduction"]) == (0.6, 4, 0.75)


def test_a_comparison_writes_its_figures(tmp_path):
    result = ss.compare(GRAPH, ["degree", "dava"], [1, 2], ["a"], runs=2, memory=False, out=tmp_path)
    tables = saved_tables(result, tmp_path / "figures", (tmp_path / "comparison.html").read_text())
    drawn = tables["comparison-told-users-saved-by-budget"].select("method", "budget", "saved")
    assert sorted(drawn.rows()) == sorted((row.method, row.budget, row.saved) for row in result.rows)


def test_a_characterization_writes_its_figures_under_safe_names(tmp_path):
    features = pl.DataFrame({"user": list("abcd"), "../x": [1, 3, 5, 9], "X": [0, 2, 4, 6]})
    result = ss.users.characterize(features, {"a": 1, "b": 1, "c": 0, "d": 0})
    tables = saved_tables(result, tmp_path, result.html)
    assert [table["mean"].to_list() for table in tables.values()] == [[2, 7], [1, 5]]


def test_the_command_writes_an_evaluations_figures(cli, tmp_path):
    (tmp_path / "posts.csv").write_text("text,label\nwhat a lovely day,0\nthey are all vermin,1\n")
    done = cli("detector", "evaluate", "posts.csv", "--detector", "compact", "--save-figures", "figures")
    assert done.returncode == 0, done.stderr
    assert len(list((tmp_path / "figures").iterdir())) == 9
    assert pl.read_csv(tmp_path / "figures/evaluation-thresholds.csv")["recall"][0] == 1


@pytest.mark.parametrize("log", [False, True])
def test_lines_that_coincide_all_show(log):
    heights = {"a": [1, 2, 3], "b": [1, 2, 3], "c": [1, 2, 4], "apart": [7, 8, 20]}
    with chart(heights) as drawn:
        for name, values in heights.items():
            drawn.axes.plot([1, 2, 3], values, "o-", label=name)
        drawn.scale("y", log=log)
    a, b, c, apart = drawn.axes.get_lines()
    assert apart.get_linewidth() == a.get_linewidth() < b.get_linewidth() - 2 < c.get_linewidth() - 4
    assert a.get_zorder() > b.get_zorder() > c.get_zorder()


def test_a_legend_of_long_names_stays_inside_its_figure():
    with chart({}) as drawn:
        for number in range(4):
            drawn.axes.plot([0, number], label=f"sparse-shield-seedless-{number}")
    drawn.figure.draw_without_rendering()
    assert drawn.figure.legends[0].get_window_extent().x1 <= drawn.figure.get_window_extent().x1
