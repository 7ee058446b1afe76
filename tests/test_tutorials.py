"""Each tutorial's commands are run as they stand, and must print what it says that they do."""

import ast
import os
import re
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import networkx as nx
import polars as pl

TUTORIALS = Path(__file__).parents[1] / "docs/tutorials"
_END_OF_BLOCK = "=== end of block ==="


def blocks(tutorial, language):
    """Each block's code, and the output that is shown after it."""
    pattern = rf"```{language}\n(.*?)```\n(?:\n```text\n(.*?)\n```)?"
    return re.findall(pattern, (TUTORIALS / tutorial).read_text(), re.DOTALL)


def run_shell(steps, folder, prelude=""):
    script = prelude + "".join(f"{code}echo {_END_OF_BLOCK}\n" for code, _ in steps)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    with (
        subprocess.Popen(
            ["bash", "-e", "-c", script],
            cwd=folder,
            env=os.environ | {"PATH": path, "no_proxy": "127.0.0.1"},
            stdout=(output := (folder / "output.txt").open("w")),
            start_new_session=True,
        ) as shell,
        output,
    ):
        try:
            assert shell.wait(600) == 0
        finally:
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)
    printed = (folder / "output.txt").read_text().split(_END_OF_BLOCK)
    for (_, shown), real in zip(steps, printed[:-1], strict=True):
        assert shown in real


def test_the_forum_tutorial(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    steps = [
        (code.replace(":8000", f":{port}").replace(" serve ", f" serve --port {port} "), shown)
        for code, shown in blocks("forum.md", "sh")
    ]
    assert sum(bool(shown) for _, shown in steps) == 8
    run_shell(steps, tmp_path)


def test_the_social_science_tutorial(tmp_path, shared):
    """The tutorial generates its own labels and votes."""
    (tmp_path / "dumps").symlink_to(shared / "data/streams/reddit")
    run_shell(blocks("social-science.md", "sh"), tmp_path)
    study = tmp_path / "study"
    assert "of 11,179 posts are harmful" in (study / "prevalence.html").read_text()
    assert "would have prevented" in (study / "backtest.html").read_text()
    assert "none showed a difference" in (study / "characterization.html").read_text()
    graph = nx.read_gexf(study / "replies.gexf")
    assert sum(shielded for _, shielded in graph.nodes(data="shielded")) == 20
    assert dict(graph.nodes(data="risk")).items() < set(pl.read_csv(study / "risk.csv").select("user", "risk").rows())


def test_the_notebook_tutorial(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    names, shown = {}, []
    for code, _ in blocks("notebook.md", "python"):
        *statements, last = ast.parse(code).body
        exec(compile(ast.Module(statements, []), "cell", "exec"), names)
        value = eval(compile(ast.Expression(last.value), "cell", "eval"), names)
        shown.append(value._repr_html_() if hasattr(value, "_repr_html_") else value)
    graph, plan, spread, runs, removed, savings, comparison, _ = shown
    assert "size_without_plan" in runs
    assert removed == 10
    assert names["network"].nodes[20]["chance"] == 1
    assert savings[1] > 0.95 * savings[0] > 0
    assert "2,000 users" in graph
    assert "shields 10 users" in plan
    assert "<img" in spread
    assert "pagerank" in comparison
    assert "<img" in comparison
    assert (names["saved"]["min-spread"] > names["saved"]["degree"]).all()
    assert (tmp_path / "saved.png").stat().st_size > 5000
