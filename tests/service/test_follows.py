"""Follows in the live service, and plans for posts whose events have been evicted."""

import pytest
from stepped import Stepped
from stories import bad_word

from sparseshield.ledger.estimates import Estimates
from sparseshield.ledger.follows import Follows
from sparseshield.posts import ReadLog
from sparseshield.posts.read.archives import read_follows
from sparseshield.times import DAY, HOUR, SECOND, to_text


@pytest.fixture
def live(tmp_path):
    live = Stepped(tmp_path / "state", bad_word)
    yield live
    live.close()


def follow(user, source="ann", **rest):
    return {"user": user, "kind": "follow", "source": source} | rest


def planned(live, post="p"):
    live.now += SECOND
    live.plan()
    return sorted(live.decisions()[post]["users"])


def flag(live):
    live.send({"id": "p", "author": "ann", "text": "BADWORD"})
    return planned(live)


def tidy(live):
    live.now += 61 * SECOND
    live.service.chores.tidy()


def test_a_list_that_is_read_again_brings_back_nobody_who_left(live, tmp_path):
    (path := tmp_path / "follows.csv").write_text("follower,followed\nbob,ann\ncy,ann\ndee,ann\n")
    (listed,) = read_follows(path, ReadLog())
    live.service.driver.store(listed)
    live.send(follow("cy", kind="unfollow", time=to_text(live.now - DAY)), {"account": "dee", "deleted": True})
    live.now += HOUR
    live.service.driver.store(listed)
    assert flag(live) == ["bob"]


def test_a_follow_from_a_fast_clock_can_be_undone_at_once(live):
    live.send(follow("bob"), follow("cy", time=to_text(live.now + 2 * HOUR)))
    live.now += SECOND
    live.send(follow("cy", kind="unfollow"))
    assert flag(live) == ["bob"]


def test_an_erasure_takes_only_the_follows_before_it_in_one_request(live):
    erasures = [{"account": user, "deleted": True} for user in ("bob", "cy")]
    live.send(follow("cy"), *erasures, follow("bob"))
    assert flag(live) == ["bob"]


def test_follows_that_are_told_late_bring_another_round(live):
    assert flag(live) == []
    live.send(follow("bob", time=to_text(live.now - DAY)))
    live.now += SECOND
    assert planned(live) == ["bob"]


def test_the_limit_counts_the_follows_that_stand(live):
    live.restart(limits={"follows": 100})
    live.send(*(follow(f"fan{number}") for number in range(10)))
    live.send(*(follow("spammer", f"other{number}") for number in range(105)), follow("last"))
    live.send({"account": "spammer", "deleted": True})
    tidy(live)
    assert Follows(live.service.database.reader).count() == 11
    live.send(*(follow(f"new{number}") for number in range(150)))
    tidy(live)
    assert Follows(live.service.database.reader).count() == 100


def test_a_post_whose_events_were_evicted_is_still_planned_for_and_teaches_nothing(live):
    live.restart(limits={"events": 1000}, mode="shadow")
    live.send(follow("bob"))
    assert flag(live) == ["bob"]
    live.send({"id": "r", "author": "bob", "repost_of": "p"}, follow("cy"))
    for first in range(0, 1800, 200):
        live.now += SECOND
        live.send(*({"id": number, "author": "zed", "text": "fine"} for number in range(first, first + 200)))
    tidy(live)
    assert "cy" in planned(live)
    live.now += 3 * DAY
    live.send({"id": "later", "author": "ann", "text": "BADWORD"})
    planned(live, "later")
    assert Estimates(live.service.database.reader).totals() == (0, 0)
