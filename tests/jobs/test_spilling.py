"""An archive that lies on disk in many small parts gives what it gives in memory."""

import json
import os
import random
import stat
from contextlib import contextmanager

import pytest

import sparseshield as ss
from sparseshield import scratch
from sparseshield.posts import ReadLog, archive, history
from sparseshield.posts.generate import generate_stream


def some_posts(texts):
    return [float(len(text) % 31 == 0) for text in texts]


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(history, "PART_EVENTS", 200)


@contextmanager
def on_disk():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(archive, "MAX_HELD_BYTES", 0)
        patch.setattr(archive, "SPILLED_ROWS", 100)
        patch.setattr(scratch, "MIN_PAGED_BYTES", 1)
        yield


def as_files(lines, folder, count=7):
    folder.mkdir()
    size = len(lines) // count + 1
    for number in range(count):
        (folder / f"{number}.jsonl").write_text("".join(lines[number * size : (number + 1) * size]))
    return folder


def forum(chance):
    """Plain events, some undated and some late, with edits, deletions, follows and their own scores."""
    for step in range(600):
        user, post = f"user {chance.randrange(12)}", chance.randrange(max(step - 40, 0), step + 1)
        event = chance.choice(
            [
                {"id": step, "author": f"user {step % 12}", "text": "x" * chance.randrange(28, 34)},
                {"id": post, "author": f"user {post % 12}", "text": "edited", "hate": chance.random()},
                {"id": f"repost {step}", "author": user, "repost_of": post},
                {"id": f"repost {step}", "author": user, "repost_of": post},
                {"id": f"like {step}", "user": user, "kind": "like", "post": post},
                {"user": user, "kind": "follow", "source": f"user {post % 12}"},
                {"id": chance.choice([post, f"repost {post}"]), "deleted": True},
            ]
        )
        date = chance.choices([step, post, None], [8, 1, 1])[0]
        yield json.dumps(event | ({} if date is None else {"time": 1_750_000_000 + 10 * date})) + "\n"


@pytest.fixture(scope="module", params=["jetstream", "twitter-v1", "plain"])
def files(request, tmp_path_factory):
    folder, chance = tmp_path_factory.mktemp("archive"), random.Random(0)
    if request.param == "plain":
        return as_files(list(forum(chance)), folder / "files")
    generate_stream(folder / "all", events=1500, users=60, days=30, format=request.param)
    lines = (folder / "all").read_text().splitlines(keepends=True)
    lines += lines[100:150]
    chance.shuffle(lines)
    return as_files(lines, folder / "files")


@pytest.mark.parametrize("scope", [{}, {"since": "2025-06-15T15:30Z", "until": "2026-03-20"}])
def test_a_graph(files, scope):
    held = ss.read_graph(files, log=(log := ReadLog()), **scope)
    with on_disk():
        spilled = ss.read_graph(files, log=(its_log := ReadLog()), **scope)
    assert spilled.to_polars().equals(held.to_polars())
    assert its_log == log


def test_a_run(files):
    held = ss.run(files, detector=some_posts)
    with on_disk():
        assert ss.run(files, detector=some_posts) == held
    assert held.feeds_touched


def test_a_backtest(files):
    options = {"all_posts": True, "sample": 0.05, "methods": ["degree"]}
    held = ss.backtest(files, **options)
    with on_disk():
        assert ss.backtest(files, **options).to_dict() | {"seconds": 0} == held.to_dict() | {"seconds": 0}
    assert held.flagged_count


def test_posts_outside_the_scope_are_not_scored(tmp_path):
    posts = [("1", "2026-01-01", "en"), ("2", "2026-02-02", "de"), ("3", "2026-02-02", "en")]
    lines = [json.dumps({"id": id, "author": "ann", "text": id, "time": day, "lang": code}) for id, day, code in posts]
    (path := tmp_path / "posts.jsonl").write_text("\n".join(lines))
    read = []
    ss.run(path, detector=lambda texts: read.extend(texts) or [0] * len(texts), since="2026-02-01", language="en")
    assert {"1", "2", "3"}.intersection(read) == {"3"}


@pytest.mark.parametrize("scope", [{"until": "2026-02-01"}, {"language": "en"}])
def test_a_version_outside_the_scope_clears_no_flag(tmp_path, scope):
    first = {"id": "1", "author": "ann", "text": "x" * 31, "time": "2026-01-10", "lang": "en"}
    second = first | {"text": "y" * 31, "time": "2026-02-05", "lang": "de"}
    (path := tmp_path / "posts.jsonl").write_text(f"{json.dumps(first)}\n{json.dumps(second)}")
    assert [decision.text for decision in ss.run(path, detector=some_posts, **scope).decisions] == [first["text"]]


def test_working_files_have_no_name_and_one_reader(tmp_path, monkeypatch):
    monkeypatch.setattr(scratch, "scratch_folder", lambda: str(tmp_path))
    with scratch.scratch_file() as file:
        assert stat.S_IMODE(os.fstat(file.fileno()).st_mode) & 0o077 == 0
        assert not list(tmp_path.iterdir())


def test_a_folder_that_takes_no_files_is_named(files, tmp_path, monkeypatch):
    monkeypatch.setattr(scratch, "scratch_folder", lambda: str(tmp_path / "gone"))
    with on_disk(), pytest.raises(ss.InputError, match=r"working files in .*gone.*TMPDIR"):
        ss.read_graph(files)
