"""What is timed: each library call, the command that does the same, and a peer.

This module imports nothing heavy, so that a case's start-up is the library's own.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import sparseshield as ss

_SOURCE, _BUDGET = "0", 10
_USER_FILES = "--edges {0}/edges.csv --features {0}/features.csv --labels {0}/labels.csv"
_GROUNDS = "Terms", "Hate."


@dataclass(frozen=True)
class Case:
    name: str
    input: str | None  # a function of inputs.py
    size: int | None  # the usual one
    unit: str
    call: Callable[[Any, Path], object]  # of the loaded input and an empty folder
    command: str | None = None  # in which {0} is the input and {1} the folder
    load: Callable[[Path], Any] = Path  # is not timed
    peer: tuple[str, Callable[[Any], Callable[[], object]]] | None = None  # from the loaded input to the timed call
    growth: int = 10  # of the work, at ten times the size


def _graph(path: Path) -> Any:
    return ss.read_graph(path)


def _texts(path: Path) -> list[str]:
    import polars as pl

    return pl.read_csv(path)["text"].to_list()


@cache
def _compact() -> Any:
    """Loaded once, as its peer is."""
    return ss.load_detector("compact")


def _user_tables(folder: Path) -> tuple[Any, Path, Path]:
    return ss.read_graph(folder / "edges.csv"), folder / "features.csv", folder / "labels.csv"


def _train(path: Path, out: Path) -> None:
    import polars as pl

    posts = pl.read_csv(path)
    ss.train_detector(posts["text"], posts["label"], out / "detector")


def _adapt(path: Path, out: Path) -> None:
    import polars as pl

    posts = pl.read_csv(path)
    ss.adapt_detector(posts["text"], posts["label"], out / "detector")


def _read_under_pseudonyms(path: Path, out: Path) -> None:
    with ss.pseudonymised(out / "key"):
        ss.read_graph(path)


# These commands have no public function, so the one that they call stands in.
def _back_up(state: Path, out: Path) -> None:
    from sparseshield.ledger.backup import back_up

    back_up(state, out / "backup.sqlite")


def _restore(backup: Path, out: Path) -> None:
    from sparseshield.ledger.backup import restore

    restore(backup, out / "state")


def _add_and_revoke(state: Path, _: Path) -> None:
    from sparseshield.service.moderators import Moderators

    Moderators(state).add("visitor")
    Moderators(state).revoke("visitor")


def _convert(graph: Any, _: Path) -> None:
    ss.Graph.from_networkx(graph.to_networkx())
    ss.Graph.from_scipy(graph.to_scipy())
    ss.Graph.from_edges(graph.to_polars()).with_probability("trivalency").trimmed(graph.node_count // 2).to_edges()


def _bad_word(texts: list[str]) -> list[float]:
    return [float("BADWORD" in text) for text in texts]


def _networkx(reader: str, **options: Any) -> tuple[str, Callable[[Path], Callable[[], object]]]:
    def prepare(path: Path) -> Callable[[], object]:
        import networkx as nx

        directed = {"create_using": nx.DiGraph} if reader == "read_edgelist" else {}
        return partial(getattr(nx, reader), path, **options, **directed)

    return "NetworkX", prepare


def _dominators(graph: Any) -> Callable[[], object]:
    import networkx as nx

    return partial(nx.immediate_dominators, graph.to_networkx(), _SOURCE)


def _cynetdiff(runs: int) -> tuple[str, Callable[[Any], Callable[[], object]]]:
    def prepare(graph: Any) -> Callable[[], object]:
        from graphs import cynetdiff_cascades

        return partial(cynetdiff_cascades(graph, [_SOURCE]), runs)

    return "CyNetDiff", prepare


def _profanity_check(texts: list[str]) -> Callable[[], object]:
    from profanity_check import predict_prob

    return partial(predict_prob, texts)


def _choosing(method: str, shape: str, size: int, unit: str, **more: Any) -> Case:
    sources = None if method == "sparse-shield" else [_SOURCE]
    name = f"immunize, {method}, {shape.replace('_', ' ')}"
    return Case(
        name, shape, size, unit, lambda graph, _: ss.immunize(graph, _BUDGET, sources, method), None, _graph, **more
    )


def _simulating(shape: str, size: int, unit: str) -> Case:
    name, peer = f"simulate, {shape.replace('_', ' ')}", _cynetdiff(1000)
    return Case(name, shape, size, unit, lambda graph, _: ss.simulate(graph, [_SOURCE]), load=_graph, peer=peer)


def _reading(what: str, source: str, size: int, unit: str, **more: Any) -> Case:
    return Case(f"read_graph, {what}", source, size, unit, lambda path, _: ss.read_graph(path), **more)


# fmt: off
CASES = [
    _reading("text ids", "text_ids", 50_000, "edges", peer=_networkx("read_edgelist", delimiter="\t")),
    _reading("GraphML", "graphml", 10_000, "edges", peer=_networkx("read_graphml")),
    _reading("tiny edge lists", "tiny_edge_lists", 100, "files"),
    _reading("tiny archives", "tiny_archives", 200, "files"),
    _reading("a spreadsheet's posts", "forum_table", 20_000, "posts"),
    Case("read_graph and save", "social", 100_000, "edges",
         lambda path, out: ss.read_graph(path).save(out / "graph.ssg"), "graph {0} --out {1}/graph.ssg"),
    Case("Graph, to and from NetworkX, SciPy and Polars", "social", 10_000, "edges", _convert, load=_graph),
    Case("Graph.save, GEXF", "text_ids", 50_000, "edges", lambda graph, out: graph.save(out / "a.gexf"), load=_graph),
    Case("read_graph, pseudonymised", "text_ids", 50_000, "edges", _read_under_pseudonyms),
    Case("read_users", "user_list", 50_000, "users", lambda path, _: ss.read_users(path)),
    Case("immunize", "social", 20_000, "edges",
         lambda path, _: ss.immunize(ss.read_graph(path), 50, [_SOURCE]), "immunize {0} --source 0"),
    _choosing("min-spread", "chain", 1000, "users"),
    _choosing("min-spread", "dense_core", 10_000, "edges"),
    _choosing("dava", "chain", 20_000, "users", peer=("NetworkX's dominators alone", _dominators)),
    _choosing("dava", "dense_core", 50_000, "edges"),
    _choosing("sparse-shield", "chain", 20_000, "users"),
    _choosing("sparse-shield", "dense_core", 50_000, "edges"),
    _choosing("netshield", "social", 1000, "edges", growth=1000),  # the paper's dense baseline, cubic by design
    Case("smallest_budget", "social", 5000, "edges",
         lambda graph, _: ss.smallest_budget(graph, 0.1, [_SOURCE]), load=_graph),
    Case("simulate", "social", 100_000, "edges",
         lambda path, _: ss.simulate(ss.read_graph(path), [_SOURCE]), "simulate {0} --source 0"),
    _simulating("chain", 2000, "users"),
    _simulating("dense_core", 10_000, "edges"),
    Case("compare, with its page", "social", 2000, "edges",
         lambda path, out: ss.compare(ss.read_graph(path), budgets=_BUDGET, draws=1, out=out),
         "compare {0} --budgets 10 --draws 1 --out {1}"),
    Case("experiments, quick, with its page", "social", 2000, "edges",
         lambda path, out: ss.experiments(
             {"a": ss.read_graph(path)}, generated=(), figures=[5, 8], quick=True, out=out),
         "experiments {0} --generated none --figures 5,8 --quick --out {1}"),
    Case("load_detector", None, None, "", lambda *_: ss.load_detector()),
    Case("score, compact, long comments", "long_comments", 1000, "posts",
         lambda texts, _: _compact().score(texts), load=_texts,
         peer=("alt-profanity-check", _profanity_check)),
    Case("score, 20 ever longer comments", "longer_comments", 15, "sentences",
         lambda texts, _: ss.load_detector().score(texts), load=_texts),
    Case("score_file, long comments", "long_comments", 30, "posts",
         lambda path, out: ss.score_file(path, out / "scores.csv"), "score {0} --out {1}/scores.csv"),
    Case("evaluate_detector, compact, with its page", "short_comments", 5000, "posts",
         lambda path, out: ss.evaluate_detector(path, detector="compact", page=out / "page.html"),
         "detector evaluate {0} --detector compact --out {1}/page.html"),
    Case("train_detector", "short_comments", 500, "posts", _train, "detector train {0} --out {1}/detector"),
    Case("adapt_detector", "posts_about_games", 200, "posts", _adapt, "detector adapt {0} --out {1}/detector"),
    Case("demo", None, None, "", lambda _, out: ss.demo(out), "demo --out {1}"),
    Case("run, compact, with its report", "tweets", 3000, "tweets",
         lambda path, out: ss.run(path, detector="compact", out=out), "run {0} --detector compact --out {1}"),
    Case("run, one deep thread, with its report", "deep_thread", 200, "replies",
         lambda path, out: ss.run(path, detector=_bad_word, probability=0.999, out=out)),
    Case("backtest, compact, with its page", "bluesky", 5000, "events",
         lambda path, out: ss.backtest(path, detector="compact", out=out), "backtest {0} --detector compact --out {1}"),
    Case("backtest, one deep thread", "deep_thread", 200, "replies",
         lambda path, _: ss.backtest(path, detector=_bad_word, probability=0.999)),
    Case("prevalence, compact, with its sample and page", "tweets", 3000, "tweets",
         lambda path, out: ss.prevalence(path, detector="compact", out=out),
         "prevalence {0} --detector compact --out {1}"),
    Case("open_ledger and export", "ledger", 3000, "decisions",
         lambda state, out: ss.open_ledger(state).export(out / "a.jsonl", format="dsa", grounds=ss.Grounds(*_GROUNDS)),
         "ledger export --state {0} --format dsa --clause Terms --explanation Hate. --out {1}/a.jsonl"),
    Case("open_ledger and erase", "ledger", 3000, "decisions",
         lambda state, _: ss.open_ledger(state).erase("reader"), "ledger erase reader --state {0}"),
    Case("a backup of the ledger", "ledger", 3000, "decisions", _back_up, "ledger backup --state {0} --out {1}/a"),
    Case("restoring a backup", "backup", 3000, "decisions", _restore, "ledger restore {0} --state {1}/state"),
    *(Case(f"changing moderators, beside {verb}", "team", 20, "moderators", _add_and_revoke,
           f"moderators {verb} --state {{0}}") for verb in ("list", "add newcomer", "revoke moderator-0")),
    Case("users.sample, 10,000 users", "social", 100_000, "edges",
         lambda path, out: ss.users.sample(path, 10_000, out=out),
         "users sample {0} --size 10000 --out {1}"),
    Case("users.nominate, compact, long comments", "reddit", 500, "posts",
         lambda path, out: ss.users.nominate(path, detector="compact", min_flagged=0.01, out=out),
         "users nominate {0} --detector compact --min-flagged 0.01 --out {1}"),
    Case("users.labels", "votes", 10_000, "users",
         lambda path, out: ss.users.labels(path, out=out / "labels.csv"), "users labels {0} --out {1}/labels.csv"),
    Case("users.features, compact, long comments", "reddit", 500, "posts",
         lambda path, out: ss.users.features(path, detector="compact", out=out / "a.csv", edges_out=out / "b.csv"),
         "users features {0} --detector compact --out {1}/a.csv"),
    Case("users.suspensions", "bluesky", 5000, "events",
         lambda path, out: ss.users.suspensions(path, out=out / "a.csv"), "users suspensions {0} --out {1}/a.csv"),
    Case("users.characterize, with its page", "labelled_users", 2000, "users",
         lambda path, out: ss.users.characterize(
             path / "features.csv", path / "labels.csv", edges=path / "edges.csv", out=out),
         f"users characterize {_USER_FILES} --out {{1}}"),
    Case("users.evaluate, two folds", "labelled_users", 500, "users",
         lambda path, _: ss.users.evaluate(*_user_tables(path), folds=2), f"users evaluate {_USER_FILES} --folds 2"),
    Case("users.rank", "labelled_users", 500, "users",
         lambda path, out: ss.users.rank(*_user_tables(path)).write(out / "a.csv"),
         f"users rank {_USER_FILES} --out {{1}}/a.csv"),
    Case("users.table2, boosting, two folds", "papers_files", 300, "users",
         lambda path, _: ss.users.table2(path, model="boosting", folds=2)),
]
# fmt: on
