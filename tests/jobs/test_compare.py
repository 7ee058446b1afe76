import itertools
import json
import time
import tracemalloc

import numba
import numpy as np
import polars as pl
import pytest
from browsing import PHONE, cells_out_of_sight, chromium, smallest_chart_text
from scipy import stats

import sparseshield as ss
from sparseshield.jobs.comparison import tasks

CHEAP = ["degree", "dava", "random", "sparse-shield"]
STAR = ss.Graph.from_edges([("hub", leaf, 1.0) for leaf in "abc"] + [("a", "z", 1.0)])


@pytest.fixture(scope="module")
def graph():
    generator = np.random.default_rng(0)
    tails, heads = (80 * generator.random(400) ** 2).astype(int), generator.integers(0, 80, 400)
    return ss.Graph.from_edges(list(zip(map(str, tails), map(str, heads), strict=True)), probability=0.2)


def test_every_trial_is_what_immunize_and_simulate_give(graph):
    settings = {"runs": 100, "efficacy": 0.8}
    result = ss.compare(
        graph, ss.METHODS, [2, 5], draws=2, source_count=3, exclude=["0"], seed=7, memory=False, **settings
    )
    assert len(result.trials) == 2 * 2 * len(ss.METHODS)
    for trial in result.trials:
        sources, seed = result.sources[trial.draw], 7 + trial.draw
        assert trial.users == ss.immunize(graph, trial.budget, sources, trial.method, exclude=["0"], seed=seed).users
        spread = ss.simulate(graph, sources, trial.users, seed=seed, **settings)
        assert (trial.saved, trial.feeds_touched) == (pytest.approx(spread.saved), spread.feeds_touched)


def test_intervals_are_over_the_draws_or_else_over_the_runs(graph):
    result = ss.compare(graph, ["degree"], 10, draws=8, runs=200)
    means, row = [trial.saved for trial in result.trials], result.rows[0]
    assert (row.saved_low, row.saved_high) == pytest.approx(stats.ttest_1samp(means, 0).confidence_interval())
    one = ss.compare(graph, ["degree"], 10, ["1"], runs=2000)
    expected = ss.simulate(graph, ["1"], one.trials[0].users, runs=2000).interval
    assert (one.rows[0].saved_low, one.rows[0].saved_high) == pytest.approx(expected, rel=1e-3)
    assert ss.compare(graph, ["degree"], 10, ["1"], runs=1).rows[0].saved_low is None


def test_shares_on_the_page_are_of_the_onward_reach(tmp_path):
    result = ss.compare(STAR, ["degree"], 1, ["hub"], runs=2, memory=False, out=tmp_path)
    assert (result.onward_reach_without_plan, result.rows[0].reduction, result.rows[0].onward_reduction) == (
        4,
        0.4,
        0.5,
    )
    page = (tmp_path / "comparison.html").read_text()
    assert "(50% of the onward reach)" in page and "beyond the 1 source" in page
    assert "40%" not in page


def test_kinds_are_ranked_apart_with_their_true_cost():
    methods = {"leaf": lambda *_: ["b"], "dava": "dava", "degree": "degree"}
    result = ss.compare(STAR, methods, 1, ["hub"], preventive="degree")
    assert [(r.method, r.may_shield_source, r.saved, r.behind, r.leading, r.feeds_touched) for r in result.rows] == [
        ("dava", False, 2, 0, True, 1),
        ("degree", False, 2, 0, True, 1),
        ("leaf", False, 1, 1, False, 1),
        ("degree (preventive)", True, 4, 0, True, 3),
    ]


def test_threads_change_nothing(graph):
    one, two = (ss.compare(graph, budgets=3, draws=2, runs=70, memory=False, threads=threads) for threads in (1, 2))
    assert one == two
    assert {row.method for row in one.rows} >= {"min-spread", "min-spread (preventive)", "sparse-shield"}


def test_preventive_plans_never_see_the_sources_and_nothing_is_done_twice(graph, monkeypatch):
    seen, simulated, run_cascades = [], [], tasks.run_cascades

    def mine(graph, budget, sources):
        seen.append(sources)
        return ss.immunize(graph, budget, method="degree")

    monkeypatch.setattr(tasks, "run_cascades", lambda *given: simulated.append(given) or run_cascades(*given))
    result = ss.compare(graph, preventive=[mine, "degree"], budgets=4, draws=20, hubs=15, runs=10, memory=False)
    assert len(seen) <= 3
    assert not any(seen)
    assert len(simulated) == 20 * 2
    hubs = ss.immunize(graph, 15, method="degree").users
    assert all(len(set(sources) & set(hubs)) == 10 for sources in result.sources)
    assert len({tuple(sources) for sources in result.sources}) > 15


def test_time_leaves_out_compilation_and_memory_counts_kernels():
    @numba.njit
    def allocate():
        return np.ones(1_000_000)

    def mine(graph, budget, sources):
        if not allocate.signatures:
            time.sleep(0.5)
        return ["a"][: len(allocate())]

    row = ss.compare(STAR, mine, 1, ["hub"]).rows[0]
    assert row.seconds < 0.5
    assert 8 <= row.peak_mb < 9
    assert not tracemalloc.is_tracing()


def test_a_refusal_is_a_row_with_its_reason(tmp_path):
    chain = ss.Graph.from_edges([(str(n), str(n + 1), 0.5) for n in range(20_000)])
    result = ss.compare(chain, ["netshield", "degree"], [1, 2], ["0"], runs=10, out=tmp_path)
    assert "3.2 GB" in result.row("netshield", 1).refused
    assert pl.read_csv(tmp_path / "comparison.csv")["saved"].is_null().to_list() == [False, False, True, True]
    assert "refused: netshield would need 3.2 GB" in (tmp_path / "comparison.html").read_text()


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (["a", "b", "z"], "more users than the budget"),
        (itertools.cycle("ab"), "more users than the budget"),
        (["a", "a"], "'a' more than once"),
        (["nobody"], "nobody"),
        (["hub"], "a source"),
        (["c"], "excluded"),
        (None, "must return a list"),
        ("ab", "must return a list"),
    ],
)
def test_a_function_that_breaks_the_rules_is_named(answer, cause):
    with pytest.raises(ss.InputError, match=f"method 'mine' at budget 2: .*{cause}"):
        ss.compare(STAR, {"mine": lambda *_: answer}, 2, ["hub"], exclude=["c"])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"methods": []}, "at least one method"),
        ({"methods": ["best"]}, "unknown method"),
        ({"methods": [3]}, "a name or a function"),
        ({"methods": [lambda *_: [], lambda *_: []]}, "two methods are called"),
        ({"preventive": ["dava"]}, "cannot be preventive"),
        ({"budgets": []}, "at least one budget"),
        ({"budgets": [5, -1]}, "not negative"),
        ({"budgets": 2.5}, "whole number"),
        ({"sources": []}, "at least one source"),
        ({"sources": ["nobody"]}, "nobody"),
        ({"sources": ["hub"], "draws": 3}, "not both"),
        ({"source_count": 3}, "cannot draw 3 sources from the 2 users"),
        ({"draws": 0}, "from 1 up"),
        ({"draws": 10**9}, "at most"),
        ({"efficacy": 2}, "outside 0 to 1"),
        ({"out": __file__}, "this is a file"),
    ],
)
def test_bad_requests_name_their_cause(options, cause):
    with pytest.raises(ss.InputError, match=cause):
        ss.compare(STAR, **options)


def test_odd_names_and_budgets_survive_the_table_and_the_page(tmp_path):
    names = ["=1+1", "<i>$\\frac{$", "_a\x00"]
    methods = dict.fromkeys(names, lambda *_: []) | {"degree": "degree"}
    result = ss.compare(STAR, methods, [0, 99], ["hub"], out=tmp_path)
    assert (result.row("degree", 0).saved, result.row("degree", 99).shielded) == (0, 4)
    assert "<i>" not in (tmp_path / "comparison.html").read_text()
    assert "\n'=1+1," in (tmp_path / "comparison.csv").read_text()
    assert set(result.to_polars()["method"]) == set(methods)


def test_the_command(cli, tmp_path, graph):
    graph.save(tmp_path / "edges.csv")
    arguments = ["compare", "edges.csv", "--methods", ", ".join(CHEAP), "--budget", 2, "--budget", "4,6", "--runs", 50]
    expected = ss.compare(graph, CHEAP, [2, 4, 6], runs=50)
    found = json.loads(cli(*arguments, "--json").stdout)
    assert [row["saved"] for row in found["rows"]] == [row.saved for row in expected.rows]
    assert pl.read_csv(tmp_path / "sparseshield-out/comparison.csv").height == 12
    told, blind = cli(*arguments, "--source", 3).stdout.split("Blind to the sources")
    assert "dava" in told
    assert "sparse-shield *" in blind
    assert "sparse-shield" not in told


@pytest.mark.parametrize(("budgets", "cause"), [("1,000", "write a thousand as 1000"), ("ten", "whole numbers")])
def test_a_mistyped_budget_exits_2(cli, tmp_path, budgets, cause):
    done = cli("compare", "edges.csv", "--budgets", budgets)
    assert done.returncode == 2
    assert cause in done.stderr
    assert not list(tmp_path.iterdir())


def test_a_phone_shows_the_saving_and_its_cost_without_scrolling(tmp_path):
    ss.compare(STAR, ["sparse-shield-seedless"], [1000], ["hub"], memory=False, out=tmp_path)
    with chromium() as browser:
        page = browser.new_page(viewport=PHONE)
        page.set_content((tmp_path / "comparison.html").read_text())
        assert page.locator("td[data-label=Saved]:visible, td[data-label=Feeds]:visible").count() == 2
        assert not cells_out_of_sight(page)
        assert smallest_chart_text(page) >= 12
