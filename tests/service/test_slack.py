import random
import subprocess
import sys
from contextlib import closing

import pytest

from sparseshield.ledger import database as database_module
from sparseshield.ledger.database import Database
from sparseshield.ledger.slack import Slack

GONE = b"<gone "


def add_viewers(database, chance, count, mark="<kept "):
    names = [(f"{chance.random()}{mark}{'x' * chance.randrange(200)}",) for _ in range(count)]
    with database.writing() as db:
        db.executemany("INSERT INTO viewers VALUES (?, 0)", names)


def traces(database):
    return sum(path.read_bytes().count(GONE) for path in database.path.parent.iterdir())


@pytest.fixture
def database(tmp_path):
    """With copies of deleted rows in its slack, and long values whose every byte looks like the start of a page."""
    with closing(Database(tmp_path, create=True)) as database:
        chance = random.Random(0)
        for _ in range(10):
            add_viewers(database, chance, 1000)
            add_viewers(database, chance, 100, GONE.decode())
        with database.writing() as db:
            db.executemany(
                "INSERT INTO texts VALUES (NULL, 0, ?)", [(bytes([mark]) * 9000,) for mark in (2, 5, 10, 13)]
            )
            db.execute("DELETE FROM viewers WHERE instr(user, ?)", (GONE.decode(),))
        assert database.empty_log()
        assert traces(database)
        yield database


@pytest.mark.parametrize("auto_vacuum", [False, True])
def test_only_the_old_copies_go(database, auto_vacuum):
    if auto_vacuum:
        database.writer.executescript("PRAGMA auto_vacuum = FULL; VACUUM")
    rows = list(database.reader.iterdump())
    assert database.clear_slack()
    assert not traces(database)
    with closing(database.connect()) as db:
        assert list(db.iterdump()) == rows
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_writes_go_on_meanwhile_and_bring_no_copy_back(database, monkeypatch):
    """Nor do they afterwards, from the writer's cache."""
    chance, sync = random.Random(1), Slack.sync
    monkeypatch.setattr(database_module, "_PAGES_READ_AT_ONCE", 100)
    monkeypatch.setattr(Slack, "sync", lambda slack: (add_viewers(database, chance, 300), sync(slack)))
    assert database.clear_slack()
    assert not traces(database)
    add_viewers(database, chance, 2000)
    assert not traces(database)
    assert database.reader.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_it_is_not_done_if_another_connection_wrote_meanwhile(database, monkeypatch):
    with closing(Database(database.path.parent)) as other:
        monkeypatch.setattr(Slack, "sync", lambda _: add_viewers(other, random.Random(), 1))
        assert not database.clear_slack()


def test_the_process_keeps_its_locks(tmp_path):
    """Without them, another program that closes the ledger would delete the log."""
    with closing(Database(tmp_path, create=True)) as database:
        assert database.clear_slack()
        visit = "import sqlite3, sys; db = sqlite3.connect(sys.argv[1]); db.execute('SELECT * FROM facts'); db.close()"
        subprocess.run([sys.executable, "-S", "-c", visit, database.path], check=True, timeout=60)
        assert (tmp_path / "ledger.sqlite-wal").exists()
