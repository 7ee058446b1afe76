import json
import subprocess
import sys

import polars as pl
import pytest

import sparseshield as ss

EDGES = "source,target,probability\nann,bob,1\nann,cy,1\ncy,dee,1\ncy,eve,1\n"


@pytest.fixture(autouse=True)
def edges(tmp_path):
    (tmp_path / "edges.csv").write_text(EDGES)
    (tmp_path / "sources.txt").write_text("ann\n")


def result(finished):
    assert finished.returncode == 0, finished.stderr
    return json.loads(finished.stdout)


def test_a_budget_in_costs_from_a_file(cli, tmp_path):
    (tmp_path / "costs.csv").write_text("user,weight,Cost\nbob,9,0.5\ncy,1,3\ndee,9,0.5\neve,9,1.5\n")
    shown = cli("immunize", "edges.csv", "--source", "ann", "--budget", 2, "--costs", "costs.csv").stdout
    assert "shields 2 users at a cost of 1 of at most 2;" in shown
    assert "No plan within this budget saves more than 2." in shown


def test_from_an_edge_list_to_a_judged_plan(cli, tmp_path):
    graph = result(cli("graph", "edges.csv", "--out", "graph.ssg", "--json"))
    assert [graph[key] for key in ("node_count", "edge_count", "probability", "skipped_count")] == [5, 4, "given", 0]
    plan = result(
        cli("immunize", "graph.ssg", "--budget", 1, "--sources", "sources.txt", "--out", "plan.json", "--json")
    )
    assert (plan["users"], plan["method"], plan["saved"]) == (["cy"], "min-spread", 3)
    assert (plan["seed"], plan["version"], plan["graph"]["fingerprint"]) == (0, ss.__version__, graph["fingerprint"])
    spread = result(cli("simulate", "-", "--source", "ann", "--plan", "plan.json", "--json", stdin=EDGES))
    assert [spread[key] for key in ("reach", "saved", "interval", "feeds_touched")] == [2, 3, [3, 3], 1]
    assert cli("graph", "graph.ssg", "--source", "ann", "--plan", "plan.json", "--out", "g.gexf").returncode == 0
    assert "shielded" in (tmp_path / "g.gexf").read_text()


def test_a_plan_for_linear_threshold_is_judged_under_it_for_each_run_and_user(cli, tmp_path):
    (tmp_path / "edges.csv").write_text(EDGES + "bob,eve,1\n")
    graph = "edges.csv", "--source", "ann", "--normalize"
    plan = cli("immunize", *graph, "--budget", 1, "--diffusion", "linear-threshold", "--json")
    tables = "--by-run", "runs.csv", "--by-user", "users.csv"
    spread = result(cli("simulate", *graph, "--plan", "-", *tables, "--json", stdin=plan.stdout))
    assert (spread["diffusion"], spread["reach_without_plan"]) == ("linear-threshold", 5)
    assert pl.read_csv(tmp_path / "runs.csv")["saved"].mean() == pytest.approx(spread["saved"])
    chances = dict(pl.read_csv(tmp_path / "users.csv").select("user", "chance").rows())
    assert chances == pytest.approx({"ann": 1, "bob": 1, "cy": 0, "dee": 0, "eve": 0.5}, abs=0.06)


def test_text_for_people_goes_to_standard_output_and_warnings_do_not(cli):
    finished = cli("immunize", "edges.csv", "--budget", 9, "--source", "ann")
    assert finished.stdout.split()[-4:] == ["cy", "3.00", "bob", "1.00"]
    assert finished.stderr == "warning: the budget of 9 is above the 4 candidates that there are\n"


def test_reduction_and_exclusion(cli, tmp_path):
    (tmp_path / "exempt.txt").write_text("cy\n")
    plan = result(
        cli("immunize", "edges.csv", "--source", "ann", "--reduction", 0.4, "--exclude", "exempt.txt", "--json")
    )
    assert len(plan["users"]) == plan["budget"] == 2
    assert "cy" not in plan["users"]


def test_a_reduction_by_a_method_that_gives_no_upper_bound(cli):
    finished = cli("immunize", "edges.csv", "--source", "ann", "--reduction", 0.4, "--method", "degree")
    assert "Estimated users saved" in finished.stdout, finished.stderr
    assert "No plan" not in finished.stdout


@pytest.mark.parametrize(
    ("content", "arguments", "message"),
    [
        ("", "graph bad.csv --out out.csv", "bad.csv: the file is empty"),
        ("source,target\n", "graph bad.csv --out out.csv", "bad.csv"),
        ("source,target\na,a\n", "immunize bad.csv --budget 1", "bad.csv: the graph has no edges"),
        ("source,target,probability\na,b,0.5\nb,c,1.5\n", "graph bad.csv --out out.csv", "bad.csv, line 3"),
        ("zed\n", "simulate edges.csv --sources bad.csv", "bad.csv: source 'zed' is not in the graph"),
        ("", "immunize edges.csv --budget -1", "not negative"),
        ("", "immunize edges.csv --budget 1 --probability 2", "outside 0 to 1"),
        ("", "simulate edges.csv", "at least one source"),
        ("", "graph missing.csv", "missing.csv: no such file"),
        ("", "graph edges.csv --out out.pdf", "out.pdf: name a"),
    ],
)
def test_bad_input_gets_one_message(cli, tmp_path, content, arguments, message):
    (tmp_path / "bad.csv").write_text(content)
    finished = cli(*arguments.split())
    assert (finished.returncode, finished.stdout, len(finished.stderr.splitlines())) == (2, "", 1)
    assert message in finished.stderr
    assert not list(tmp_path.glob("*out.*"))


def test_help_imports_no_heavy_library():
    code = "import sys, sparseshield.cli; print({'numpy', 'polars', 'numba', 'matplotlib'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_every_exported_name_resolves_to_more_than_a_module():
    assert not [name for name in ss.__all__ if isinstance(getattr(ss, name), type(ss))]


@pytest.mark.parametrize("command", ["graph", "immunize"])
def test_an_input_is_never_overwritten(cli, tmp_path, command):
    finished = cli(command, "edges.csv", "--out", tmp_path / "edges.csv")
    assert (finished.returncode, (tmp_path / "edges.csv").read_text()) == (2, EDGES)
    assert "would be overwritten" in finished.stderr
