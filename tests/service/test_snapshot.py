import json
import mmap
import os
import stat

import pytest
from live import eventually, running
from stepped import Stepped

import sparseshield as ss
from sparseshield.ledger import chunks, snapshot
from sparseshield.ledger.backup import back_up, restore
from sparseshield.posts.generate import generate_stream
from sparseshield.service import snapshots
from sparseshield.times import DAY, MINUTE, SECOND


def likes(first, count):
    return [{"id": n, "user": f"fan {n % 50}", "kind": "like", "source": "ann"} for n in range(first, first + count)]


def replayed_count(live, monkeypatch, **policy):
    """How many events a restart reads."""
    counts = []
    take = snapshots._take
    live.restart(**{"probability": 0.9} | policy)
    with monkeypatch.context() as patch:
        patch.setattr(snapshots, "_take", lambda own, read: (counts.append(len(read.events)), take(own, read)))
        live.service.driver.load()
    return sum(counts)


def tidy(live, pause=2 * MINUTE):
    live.now += pause
    live.service.chores.tidy()


@pytest.fixture
def saved(forum):
    """With a snapshot of two events, and a third behind it."""
    live = forum()
    live.service.driver.snapshots.make()
    live.send({"id": "1", "user": "cy", "kind": "like", "post": "0"})
    return live


def test_a_restart_replays_only_what_came_since(saved, monkeypatch):
    tidy(saved)  # which packs small chunks
    assert replayed_count(saved, monkeypatch) == 1
    assert stat.S_IMODE((saved.folder / "snapshot").stat().st_mode) == 0o600
    saved.post("2", "BADWORD")
    assert saved.is_last("2", "bob")
    assert saved.is_last("2", "cy")


def test_snapshots_that_build_on_each_other_equal_a_replay(tmp_path, monkeypatch):
    monkeypatch.setattr("sparseshield.scratch.MIN_PAGED_BYTES", 10_000)
    generate_stream(path := tmp_path / "stream.jsonl", events=4000, users=80)
    events = list(map(json.loads, path.read_text().splitlines()[1:]))
    live = Stepped(tmp_path / "state", lambda texts: [0.0] * len(texts), events[-1]["time_us"], window_days=0.5)
    for first in range(0, len(events), 1000):
        live.service.driver.snapshots.make()
        live.send(*events[first : first + 1000]).raise_for_status()
    live.check_restart_equals_replay()
    assert (live.folder / "snapshot").exists()
    assert live.service.driver.community.graph.prior.strength != 0.7  # it has been fitted
    live.close()


@pytest.mark.parametrize("harm", ["lost", "cut", "changed", "older"])
def test_a_file_that_is_not_the_snapshot_is_passed_over(saved, monkeypatch, harm):
    path = saved.folder / "snapshot"
    content = path.read_bytes()
    saved.service.driver.snapshots.make()
    if harm == "lost":
        path.unlink()
    elif harm == "cut":
        os.truncate(path, 100)
    else:
        path.write_bytes(content if harm == "older" else path.read_bytes().replace(b"bob", b"rob"))
    assert replayed_count(saved, monkeypatch) == 3
    assert not path.exists()
    assert set(saved.edges()) == {("ann", "bob"), ("ann", "cy")}


@pytest.mark.parametrize("policy", [{"probability": 0.5}, {"window_days": 3}, {"replies_pass_on": True}, {}])
def test_so_is_that_of_another_policy_or_version(saved, monkeypatch, policy):
    if not policy:
        monkeypatch.setattr(snapshots, "code_checksum", lambda: 0)
    assert replayed_count(saved, monkeypatch, **policy) == 3


def test_a_restored_backup_does_not_take_a_later_snapshot(saved, monkeypatch, tmp_path):
    back_up(saved.folder, tmp_path / "backup")
    saved.send(*likes(10, 5))
    saved.service.driver.snapshots.make()
    saved.close()
    for path in saved.folder.glob("ledger.sqlite*"):
        path.unlink()
    restore(tmp_path / "backup", saved.folder)
    assert replayed_count(saved, monkeypatch) == 3


def keep(live):
    live.service.driver.snapshots.keep(1e12, lambda: False)


@pytest.fixture(params=[{"account": "bob"}, {"id": "0", "kind": "like"}])
def outdated(saved, request, monkeypatch):
    """Bob's only event is in the snapshot, and has been swept."""
    monkeypatch.setattr(snapshots, "_MIN_NEW_EVENTS", 1)
    monkeypatch.setattr(snapshots, "_MIN_FREE_BYTES", 0)
    (draft := saved.folder / ".snapshot.left by a crash").touch()
    saved.send(request.param | {"deleted": True})
    tidy(saved)
    assert not draft.exists()
    return saved


def test_it_serves_a_restart_after_a_sweep(outdated, monkeypatch):
    assert replayed_count(outdated, monkeypatch) == 2
    assert set(outdated.edges()) == {("ann", "cy")}


def test_after_a_sweep_it_is_made_anew_at_its_next_turn(outdated):
    outdated.service.driver.snapshots._next_write_at = float("inf")
    keep(outdated)
    assert b"bob" in (outdated.folder / "snapshot").read_bytes()
    outdated.service.driver.snapshots._next_write_at = 0
    keep(outdated)
    content = (outdated.folder / "snapshot").read_bytes()
    assert b"ann" in content
    assert b"bob" not in content


def test_an_outdated_one_goes_if_too_few_events_are_left(outdated, monkeypatch):
    monkeypatch.setattr(snapshots, "_MIN_NEW_EVENTS", 100)
    keep(outdated)
    assert not (outdated.folder / "snapshot").exists()


def test_an_outdated_one_goes_if_the_next_fails(outdated, monkeypatch):
    monkeypatch.setattr(snapshots, "_take", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        keep(outdated)
    assert not (outdated.folder / "snapshot").exists()


@pytest.mark.parametrize("has_new_events", [False, True])
def test_one_that_a_sweep_overtakes_is_never_written(outdated, monkeypatch, has_new_events):
    def erase_meanwhile(*_):
        outdated.send({"account": "ann", "deleted": True})
        tidy(outdated)

    if not has_new_events:
        keep(outdated)
        tidy(outdated, 0)
        snapshot.outdate(outdated.service.database)
    before = (outdated.folder / "snapshot").read_bytes()
    monkeypatch.setattr(snapshots, "_take", erase_meanwhile)
    assert not outdated.service.driver.snapshots.make()
    assert (outdated.folder / "snapshot").read_bytes() == before


def test_it_goes_with_an_erasure_that_is_waited_for(tmp_path, monkeypatch):
    with running(tmp_path) as live:
        live.send(*likes(0, 10))
        with live.service.driver.chunk_lock:
            assert live.service.driver.snapshots.make()
        live.service.driver.snapshots._next_write_at = float("inf")
        with ss.open_ledger(tmp_path) as ledger:
            assert ledger.erase("fan 3").events == 1
        assert not (tmp_path / "snapshot").exists()


def test_it_goes_with_an_erasure_while_the_service_is_stopped(saved):
    saved.close()
    with ss.open_ledger(saved.folder) as ledger:
        ledger.erase("bob")
    assert not (saved.folder / "snapshot").exists()


def test_it_goes_when_its_oldest_events_do(saved):
    tidy(saved, 13 * DAY)
    keep(saved)
    assert (saved.folder / "snapshot").exists()
    tidy(saved, 2 * DAY + SECOND)
    keep(saved)
    assert not (saved.folder / "snapshot").exists()


@pytest.mark.parametrize("erases", [False, True])
def test_evicted_events_do_not_come_back(forum, monkeypatch, erases):
    live = forum(limits={"events": 1000})
    if erases:
        live.send({"account": "bob", "deleted": True})
    live.send(*likes(10, 900))
    live.service.driver.snapshots.make()
    live.send(*likes(1000, 100))
    tidy(live)
    assert chunks.event_count(live.service.database.reader) == 1000
    assert replayed_count(live, monkeypatch) == 100
    assert len(live.service.driver.community.registry) == 1000
    assert {head for _, head in live.edges()} == {f"fan {n}" for n in range(50)}


def test_a_service_with_a_high_limit_keeps_its_log_on_disk(forum, monkeypatch):
    monkeypatch.setattr("sparseshield.scratch.MIN_PAGED_BYTES", 1000)
    live = forum(limits={"events": 100_000_000})
    live.send(*likes(10, 900))
    live.service.driver.snapshots.make()
    live.restart(probability=0.9, limits={"events": 100_000_000})
    live.post("2", "BADWORD")
    assert live.is_last("2", "fan 7")
    assert type(live.service.driver.community.registry.book.log.base) is mmap.mmap
    assert type(live.service.driver.community.registry.book.posts.base) is not mmap.mmap


def test_the_service_keeps_one_where_there_is_room(tmp_path, monkeypatch):
    monkeypatch.setattr(snapshots, "_MIN_NEW_EVENTS", 10)
    monkeypatch.setattr(snapshots, "_MIN_FREE_BYTES", 0)
    monkeypatch.setattr("sparseshield.service.core._SNAPSHOT_SECONDS", 0.02)
    with running(tmp_path) as live:
        live.send(*likes(0, 10))
        eventually((tmp_path / "snapshot").exists)
        monkeypatch.setattr(snapshots, "_BYTES_AN_EVENT", 1e9)
        eventually(lambda: not (tmp_path / "snapshot").exists())
        assert not live.problems()


def test_a_service_that_stops_while_it_writes_leaves_none(forum, monkeypatch):
    live = forum()
    stored = []
    monkeypatch.setattr("sparseshield.ledger.snapshot._store", lambda *_: stored.append(True) or 0)
    live.service.driver.snapshots.make(lambda: bool(stored))
    assert stored
    assert not list(live.folder.glob("*snapshot*"))


def test_one_that_proves_too_large_gives_way_and_is_not_made_again(forum, monkeypatch):
    monkeypatch.setattr(snapshots, "_MIN_NEW_EVENTS", 1)
    live = forum()
    keeper = live.service.driver.snapshots
    most_bytes = live.service.database.used_bytes + 1000
    is_there = []
    for _ in range(3):
        keeper.keep(most_bytes, lambda: False)
        is_there.append((live.folder / "snapshot").exists())
    assert is_there == [True, False, False]
