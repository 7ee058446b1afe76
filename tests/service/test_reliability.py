import itertools
import random
import re
import resource
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress

import httpx
import numpy as np
import pytest
from live import Live, as_lines, eventually, running
from stories import HOUR, bad_word, did

from sparseshield import InputError
from sparseshield.ledger.cases import Cases
from sparseshield.ledger.database import Database
from sparseshield.posts.events.record import POST, REPOST

SERVER = """
import sys, sparseshield as ss
ss.serve(
    sys.argv[1], port=0, enforce=True, policy={"daily_cap": 10**6, "budget": 2},
    detector=lambda texts: [float("BADWORD" in text) for text in texts],
    on_start=lambda _, address: print(address, flush=True),
)
"""


@contextmanager
def process(folder):
    with subprocess.Popen([sys.executable, "-c", SERVER, folder], stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server, Live(server.stdout.readline().strip(), folder)
        finally:
            server.kill()


def load(number):
    """A post by one of three authors, flagged one time in three, with its reposts and an undone like."""
    post, author = f"post {number}", f"author {number % 3}"
    return [
        {"id": post, "author": author, "text": "BADWORD" if number % 4 == 0 else "fine"},
        *({"id": f"repost {number} {n}", "author": f"reader {(number + n) % 7}", "repost_of": post} for n in range(2)),
        {"id": f"like {number}", "user": "cy", "kind": "like", "post": post},
        {"id": f"like {number - 1}", "deleted": True},
    ]


def test_fifty_kills_lose_nothing_acknowledged_and_repeat_nothing(tmp_path):
    chance, numbers = random.Random(0), itertools.count()
    acknowledged, unanswered, seen = set(), [], {}

    def send(live):
        while True:
            number = unanswered.pop() if unanswered else next(numbers)
            try:
                live.platform.post("/v1/events?wait=false", content=as_lines(load(number))).raise_for_status()
            except httpx.TransportError:
                unanswered.append(number)  # it may or may not be stored, and is sent again
                return
            acknowledged.add(number)
            with suppress(httpx.TransportError):
                seen.update({decision["id"]: decision for decision in live.decisions(post=f"post {number - 8}")})

    for life in range(50):
        with process(tmp_path) as (server, live):
            senders = [threading.Thread(target=send, args=(live,)) for _ in range(2)]
            count = len(acknowledged)
            for sender in senders:
                sender.start()
            eventually(lambda count=count: len(acknowledged) > count)
            if life % 2:  # in the other lives it dies while it is still starting
                eventually(lambda live=live: live.anyone.get("/health").status_code == 200)
            time.sleep(chance.uniform(0, 0.3))
            server.send_signal(signal.SIGKILL)
            for sender in senders:
                sender.join()

    with running(tmp_path, daily_cap=10**6, budget=2) as live:
        eventually(lambda: not live.service.backlog)
        live.service.loops.stop()
        db = live.service.database.reader
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        events = live.stored().events
        stored = events["id"][np.isin(events["kind"], (POST, REPOST))]
        sent = [event["id"] for number in acknowledged for event in load(number)[:3]]
        assert set(stored) >= set(live.service.driver.keys(sent, "post"))
        assert len(set(stored)) == len(stored)

        decisions = {case.id: case.to_dict(live.service.clock()) for case in Cases(db).find("true")}
        posts = [decision["post_id"] for decision in decisions.values()]
        assert len(set(posts)) == len(posts)
        assert set(posts) >= {f"post {number}" for number in acknowledged if number % 4 == 0}
        assert any(decision["users"] for decision in seen.values())
        for before in seen.values():
            after = decisions[before["id"]]
            assert (after["post_id"], after["rounds"][: len(before["rounds"])]) == (before["post_id"], before["rounds"])
        for decision in decisions.values():
            shields = db.execute("SELECT user FROM shields WHERE decision = ?", (decision["id"],)).fetchall()
            assert decision["status"] == "active"
            assert sorted(decision["users"]) == sorted(user for (user,) in shields)
            assert len(decision["users"]) <= 2


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="limits another process's files, as only Linux can")
def test_a_full_disk_shows_while_reranking_answers(tmp_path, story):
    post, late = story.post("ann", 5 * HOUR, "BADWORD"), {"id": "late", "author": did("ann"), "text": "BADWORD"}
    with process(tmp_path) as (server, live):
        live.tell(story)
        resource.prlimit(server.pid, resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))  # no file can be written
        refused = live.platform.post("/v1/events", json=late)
        assert (refused.status_code, refused.headers["retry-after"]) == (503, "5")
        assert "storage" in live.problems()
        assert live.anyone.get("/health?strict=true").status_code == 503
        assert live.moderator.post("/v1/decisions/1/reverse").status_code == 503
        assert live.rerank(did("bob"), [post, "a"]) == ["a", post]

        resource.prlimit(server.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        live.send(late)
        assert live.rerank(did("bob"), ["late", "a"]) == ["a", "late"]
        eventually(lambda: not live.problems())
        server.send_signal(signal.SIGINT)
        assert server.wait(30) == 0


@pytest.mark.parametrize("fault", [lambda texts: 1 / 0, lambda texts: "nonsense"])
def test_a_failing_detector_shows_while_reranking_answers(tmp_path, story, fault):
    post, late = story.post("ann", 5 * HOUR, "BADWORD"), {"id": "late", "author": did("ann"), "text": "BADWORD 2"}
    detectors = [bad_word]
    with running(tmp_path, detector=lambda texts: detectors[-1](texts)) as live:
        live.tell(story)
        detectors.append(fault)
        assert live.platform.post("/v1/events", json=late).status_code == 503
        assert list(live.problems()) == ["detector"]
        assert live.rerank(did("bob"), [post, "a"]) == ["a", post]
        live.send({"id": post, "deleted": True})
        detectors.pop()
        live.send(late)
        assert live.decision("late")["users"]
        assert not live.problems()


def test_one_post_that_breaks_the_detector_holds_up_no_other(tmp_path):
    with running(tmp_path, detector=lambda texts: "nonsense" if "poison" in texts else bad_word(texts)) as live:
        live.send({"id": "1", "author": "ann", "text": "poison"}, {"id": "2", "author": "ann", "text": "BADWORD"})
        assert [decision["post_id"] for decision in live.decisions()] == ["2"]
        assert re.search(r"^sparseshield_unscored_total 1\.0$", live.platform.get("/metrics").text, re.MULTILINE)


@pytest.mark.parametrize(("change", "cause"), [("user_version = 99", "upgrade"), ("application_id = 1", "another")])
def test_a_ledger_that_is_not_ours_to_read_is_left_alone(tmp_path, change, cause):
    Database(tmp_path, create=True).close()
    sqlite3.connect(tmp_path / "ledger.sqlite").execute(f"PRAGMA {change}").connection.close()
    with pytest.raises(InputError, match=cause):
        Database(tmp_path)
