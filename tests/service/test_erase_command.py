import json
import subprocess
import sys
from contextlib import closing

import pytest
from live import running
from stories import HOUR, did

import sparseshield as ss
from sparseshield.ledger import chunks
from sparseshield.ledger.database import Database
from sparseshield.ledger.folder import holding

SECRET = "BADWORD and a secret of bob's"
FEED = {"hostname": "a.example", "uri": "at://did:plc:a/app.bsky.feed.generator/a", "directory": "http://127.0.0.1"}


def traces(folder):
    """Another process reads the files, since closing one here would drop SQLite's locks on it."""
    dump = "import pathlib, sys; sys.stdout.buffer.writelines(map(pathlib.Path.read_bytes, pathlib.Path().iterdir()))"
    files = subprocess.run([sys.executable, "-c", dump], cwd=folder, capture_output=True, check=True).stdout
    with closing(Database(folder)) as database:
        decoded = " ".join(chunks.read(database.reader, chunks.listing(database.reader)).names.values()).encode()
    assert did("ann").encode() in decoded
    places = {"files": files, "chunks": decoded}
    return {(place, text) for place in places for text in (did("bob"), SECRET) if text.encode() in places[place]}


def involve_bob(live, story):
    """As an author, a viewer, a shielded user, a source, and the way by which another met a post."""
    with live.service.database.writing() as db:
        db.executemany("INSERT INTO viewers VALUES (?, 1e16)", [(did("bob"),), (did("fan1"),)])
    other = story.post("ann", 5 * HOUR, "BADWORD")
    story.post("bob", 5 * HOUR, SECRET)
    live.tell(story)
    story.repost("fan0", 5 * HOUR + 2, other, via=story.repost("bob", 5 * HOUR + 1, other))
    live.tell(story)
    assert did("bob") in live.decision(other)["users"]
    assert traces(live.folder) == {("files", did("bob")), ("files", SECRET), ("chunks", did("bob"))}
    return other


def test_one_command_erases_a_user_while_the_service_runs(tmp_path, story, cli):
    with running(tmp_path / "state", feed=FEED) as live:
        events = list(story.events)
        other = involve_bob(live, story)
        done = cli("ledger", "erase", did("bob"), "--state", live.folder, "--patience", 120, "--json")
        assert done.returncode == 0, done.stderr
        assert traces(live.folder) == set()
        counts = {
            "events": 30,
            "decisions": 1,
            "shields": 1,
            "engagements": 1,
            "feed_posts": 5,
            "viewers": 1,
            "follows": 0,
        }
        assert json.loads(done.stdout) == {"user": did("bob"), "found": True} | counts
        assert live.decision(other)["status"] == "active"
        assert live.send(events[0])["event_count"] == 1
        assert not live.problems()


def test_a_stopped_services_folder_is_erased_and_only_seen_success_is_reported(tmp_path, story):
    with running(tmp_path, feed=FEED) as live:
        involve_bob(live, story)
    with ss.open_ledger(tmp_path) as ledger:
        assert not ledger.erase("bob").found
        with holding(tmp_path), pytest.raises(ss.InputError, match=r"not complete.*has not swept"):
            ledger.erase(did("bob"), patience=0)
        with closing(Database(tmp_path).connect()) as reader:
            reader.execute("BEGIN").execute("SELECT * FROM facts").fetchall()
            with pytest.raises(ss.InputError, match=r"not complete.*another program is reading"):
                ledger.erase(did("bob"), patience=0)
        ledger.erase(did("bob"))
        assert traces(tmp_path) == set()


def test_a_folder_without_a_ledger_is_refused(cli, tmp_path):
    done = cli("ledger", "erase", "ann")
    assert (done.returncode, list(tmp_path.iterdir())) == (2, [])
    assert "no ledger here" in done.stderr
