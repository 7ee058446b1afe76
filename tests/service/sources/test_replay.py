import gzip
import threading
import time

import pytest
from live import eventually, running
from stories import HOUR, Story, bad_word, names
from streams import keys, reading, stored, stored_posts

from sparseshield.ledger.sql import fact
from sparseshield.posts import read_archive
from sparseshield.posts.generate import generate_stream
from sparseshield.service.sources import replay


def source(path, **settings):
    return [{"kind": "replay", "path": str(path), **settings}]


def finish(live):
    eventually(lambda: ":-1" in (live.cursor("replay") or ""))


@pytest.mark.parametrize("name", ["twitter_v1/500-sample.jsonl", "mastodon/user_stream.derived.sse"])
def test_real_archives_are_played_whole(tmp_path, shared, name):
    expected = read_archive(shared / "data/streams" / name, text=False)
    with running(tmp_path, window_days=9999, sources=source(shared / "data/streams" / name)) as live:
        finish(live)
        assert set(stored(live.service)["id"]) >= set(keys(live.service, expected.posts["id"]))
        assert set(stored(live.service)["id"]) >= set(keys(live.service, expected.interactions["id"]))
        eventually(lambda: reading(live.service, "lag", "replay") == 0)
        assert (live.problems(), fact(live.service.database.reader, "generated")) == ({}, None)


def test_a_replay_resumes_where_it_stopped_even_after_a_move(tmp_path, monkeypatch):
    monkeypatch.setattr(replay, "BATCH_EVENTS", 10)
    story = Story()
    posts = [story.post("ann", number, f"post {number}") for number in range(50)]
    path = story.write(tmp_path)
    broken = threading.Event()

    def failing(texts):
        if "post 20" in texts:
            broken.set()
        assert not broken.is_set()
        return bad_word(texts)

    with running(tmp_path / "state", failing, sources=source(path)) as live:
        eventually(lambda: "detector" in live.problems())
    with running(tmp_path / "state", sources=source(path.rename(tmp_path / "moved.jsonl"))) as live:
        finish(live)
        assert reading(live.service, "events", "replay") == 30
        assert stored_posts(live.service) == keys(live.service, posts)


def test_speed_keeps_the_archives_pace_and_cuts_long_pauses(tmp_path, monkeypatch):
    monkeypatch.setattr(replay, "_LONGEST_PAUSE", 1)
    times = "2014-01-01T00:00:00Z", "2020-01-01T00:00:00Z", "2099-01-01T00:00:00Z", "2020-01-01T00:01:00Z"
    rows = "".join(f"{number},ann,{date},BADWORD\n" for number, date in enumerate(times))
    (path := tmp_path / "posts.csv").write_text(f"id,who,time,text\n{rows}")
    started = time.time()
    with running(tmp_path / "state", sources=source(path, speed=120, columns={"author": "who"})) as live:
        finish(live)
        query = "SELECT flagged_at FROM decisions ORDER BY post_id"
        arrivals = [at / 1e6 for (at,) in live.service.database.reader.execute(query).fetchall()]
    assert len(arrivals) == 4
    assert arrivals[1] >= started + 1
    assert arrivals[3] >= started + 1.5


def test_a_damaged_archive_shows_and_the_others_are_played(tmp_path, story):
    (folder := tmp_path / "archives").mkdir()
    text = story.write(folder, "b.jsonl").read_bytes()
    (folder / "b.jsonl").write_bytes(text + b"{cut\n")
    (folder / "a.jsonl.gz").write_bytes(gzip.compress(text * 100)[:-8])
    (folder / "notes.txt").write_text("Collected in spring.\n")
    with running(tmp_path / "state", sources=source(folder)) as live:
        finish(live)
        assert len(stored_posts(live.service)) == 8
        assert eventually(lambda: reading(live.service, "skipped", "replay")) == 1
        assert live.problems() == {"gap in replay": "an archive could not be read to its end; the log has the details"}


def test_history_is_in_the_first_graph_flags_nothing_and_is_loaded_once(tmp_path, story):
    story.post("cy", HOUR, "BADWORD")
    history = [str(story.write(tmp_path))]
    count = len(story.events)
    with running(tmp_path / "state", history=history) as live:
        assert (len(live.stored().events), live.decisions()) == (count, [])
        story.events.clear()
        post = story.post("ann", 5 * HOUR, "BADWORD")
        live.tell(story)
        assert "bob" in names(live.decision(post)["users"])
    generate_stream(more := tmp_path / "more.jsonl", events=200)
    with running(tmp_path / "state", history=history) as live:
        assert (reading(live.service, "events", "history"), fact(live.service.database.reader, "generated")) == (
            0,
            None,
        )
    with running(tmp_path / "state", history=[*history, str(more)]) as live:
        assert 150 < reading(live.service, "events", "history") <= 200
        assert fact(live.service.database.reader, "generated") == 1
