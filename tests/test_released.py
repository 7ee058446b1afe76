"""What each release stored still opens, and gives what it gave."""

import json
import shutil
import sqlite3
import tomllib
from contextlib import closing
from datetime import datetime

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from stepped import Stepped

import sparseshield as ss
from sparseshield.ledger.folder import holding
from sparseshield.ledger.sql import create_tables
from sparseshield.times import DAY, from_datetime


@pytest.fixture
def stored(shared, tmp_path):
    copy = shutil.copytree(shared / "released/578a226", tmp_path / "stored", copy_function=shutil.copyfile)
    for folder in copy, *copy.glob("*/"):
        folder.chmod(0o755)
    return copy


def test_the_graph_file(stored):
    assert ss.read_graph(stored / "graph.ssg").to_edges() == ss.read_graph(stored / "edges.csv").to_edges()


def test_the_detector_folder(stored):
    expected = pl.read_csv(stored / "scored.csv")
    scores = ss.load_detector(stored / "detector").score(expected["text"])
    assert scores.hate == pytest.approx(expected["hate"].to_numpy(), abs=1e-6, nan_ok=True)


def test_the_user_model(stored):
    ranking = ss.users.rank(stored / "edges.csv", stored / "features.csv", load=stored / "user-model").to_polars()
    expected = pl.read_csv(stored / "risk.csv", schema_overrides={"user": pl.String})
    assert_frame_equal(
        ranking.select("user", "risk"), expected.select("user", "risk"), abs_tol=1e-5, check_dtypes=False
    )


def test_the_saved_walk(stored):
    sample = ss.users.sample(stored / "edges.csv", 30, state=stored / "walk.jsonl").to_polars()
    expected = pl.read_csv(stored / "sample.csv", schema_overrides={"user": pl.String})
    assert_frame_equal(sample, expected, check_dtypes=False)


def test_the_ledgers_decisions(stored):
    expected = [json.loads(line) for line in (stored / "decisions.jsonl").read_text().splitlines()]
    with holding(stored / "state"), pytest.raises(ss.InputError, match="older release is serving"):
        ss.open_ledger(stored / "state")
    with ss.open_ledger(stored / "state") as ledger:
        found = json.loads(json.dumps(list(ledger.decisions(text=True))))
        statement_count = ledger.export(stored / "dsa.jsonl", format="dsa", grounds=ss.Grounds("Rule 1", "No hate"))
    assert statement_count == sum(bool(before["rounds"]) for before in expected) > 0
    for before, after in zip(expected, found, strict=True):
        del before["status"]  # which the calendar changes
        assert after.items() >= before.items()

    tables = "SELECT name, sql FROM sqlite_schema ORDER BY name"
    with closing(sqlite3.connect(stored / "state/ledger.sqlite")) as migrated, closing(sqlite3.connect("")) as fresh:
        create_tables(fresh)
        assert migrated.execute(tables).fetchall() == fresh.execute(tables).fetchall()


def test_the_ledger_is_served(stored):
    policy = tomllib.loads((stored / "policy.toml").read_text())
    live = Stepped(stored / "state", None, now=from_datetime(datetime(2027, 1, 2)) + DAY, **policy)
    assert live.rerank("bob", ["10", "11", "12", "13"]) == ["12", "13", "10", "11"]
    assert live.edges().keys() == {("ann", "bob"), ("bob", "dee"), ("bob", "eve"), ("bob", "flo")}
    text = "Immigrants are vermin and should all be thrown out, part {}."
    live.send(*({"id": str(number), "author": "ann", "text": text.format(number)} for number in range(10, 15)))
    live.plan()
    assert {post: (decision["id"], decision["status"]) for post, decision in live.decisions().items()} == {
        "10": (1, "active"),
        "11": (2, "active"),
        "12": (3, "reversed"),
        "14": (5, "active"),
    }
    live.close()
