"""The forecast as `run` and `backtest` use it."""

import json
import zlib

import pytest
from stories import HOUR, START, Story, bad_word, did

import sparseshield as ss
from sparseshield.jobs.archive_run.page import render_report
from sparseshield.posts.generate.forum import generate_forum


def flag_some(path, first):
    events = [json.loads(line) for line in path.read_text().splitlines()[1:]]
    for event in events[first:]:
        if "text" in event and "reply_to" not in event and zlib.crc32(b"%d" % event["id"]) % 3 == 0:
            event["text"] = "BADWORD"
    return events


def written(events, path):
    path.write_text("".join(json.dumps(event) + "\n" for event in events))
    return path


@pytest.fixture(scope="module")
def forum(tmp_path_factory):
    path = tmp_path_factory.mktemp("forum") / "forum.jsonl"
    generate_forum(path, events=5000, users=500, days=25, seed=5, has_threads=False)
    return written(flag_some(path, 2000), path)


def test_it_beats_the_simple_rules_at_their_cost(forum):
    result = ss.backtest(forum, detector=bad_word, methods=["min-spread"], feeds_per_post=10)
    own = result.methods["min-spread"]
    assert own.feeds_touched / result.flagged_count == pytest.approx(10, rel=0.1)
    assert result.references["most-active"].feeds_touched == own.feeds_touched
    assert own.prevented > result.references["most-active"].prevented > result.references["regulars"].prevented
    assert 0.6 < own.estimated_saved / result.counterpart(own) < 1.6  # of about a hundred passes
    shares = [effect.prevented_share for effect in own.by_feeds]
    assert shares == sorted(shares)
    assert shares[0] < shares[-1] == own.prevented_share


def test_estimates_follow_what_plans_would_really_have_prevented(tmp_path):
    """Readers repost every harmless post and no flagged one, which the forecast cannot tell apart."""
    story = Story()
    for hour in range(0, 240, 4):
        story.habit("ann", ["bob", "cy", "dee"], posts=1, start=hour * HOUR)
        story.post("ann", (hour + 2) * HOUR, "BADWORD")
    path = story.write(tmp_path)
    checked, unchecked = (
        ss.run(path, detector=bad_word, policy={"mode": mode}).decisions for mode in ("shadow", "enforce")
    )
    assert [decision.users for decision in checked] == [decision.users for decision in unchecked]
    assert checked[5].estimate.saved == unchecked[5].estimate.saved
    assert checked[-1].estimate.saved < 0.6 * unchecked[-1].estimate.saved


def test_cutting_off_the_future_leaves_every_earlier_round_as_it_was(forum, tmp_path):
    events = [json.loads(line) for line in forum.read_text().splitlines()]

    def rounds(count):
        run = ss.run(written(events[:count], tmp_path / "part.jsonl"), detector=bad_word, feeds_per_post=5)
        return sorted((added.time, d.post_id, added.users, added.gains) for d in run.decisions for added in d.rounds)

    short, long = rounds(2700), rounds(3100)
    assert len(long) > len(short) > 30
    assert short[:-1] == long[: len(short) - 1]  # the last may have come after the cut


def test_a_user_who_never_met_the_author_is_found_by_their_taste(tmp_path):
    story = Story()
    story.habit("ann", ["bob", "cy"], posts=6)
    story.habit("dee", ["eve", "fay"], posts=6)
    story.repost("bob", 10 * HOUR + 30, story.post("newcomer", 10 * HOUR, "BADWORD"))
    (decision,) = ss.run(story.write(tmp_path), detector=bad_word).decisions
    assert decision.users[0] == did("cy")


def test_a_post_that_spreads_among_strangers_is_said_to_and_comes_first(tmp_path):
    story = Story()
    story.habit("ann", ["bob", "cy"], posts=6)
    story.post("ann", 9 * HOUR, "BADWORD at home")
    post = story.post("ann", 10 * HOUR, "BADWORD abroad")
    for number in range(60):
        story.repost(f"stranger{number}", 10 * HOUR + 100 + 20 * number, post)
    run = ss.run(story.write(tmp_path), detector=bad_word)
    assert [decision.among_strangers for decision in run.decisions] == [False, True]
    page = render_report(run)
    assert page.index("Spreading among strangers.") < page.index("abroad") < page.index("at home")


def follow(user, source, hours=0, **rest):
    return {"user": user, "kind": "follow", "source": source, "time": START + hours * HOUR} | rest


def shielded(tmp_path, *events, **options):
    post = {"id": "p", "author": "ann", "text": "BADWORD", "time": START + 2000 * HOUR}
    (decision,) = ss.run(written([*events, post], tmp_path / "events.jsonl"), detector=bad_word, **options).decisions
    return sorted(decision.users)


def test_a_new_account_with_followers_has_an_audience_whatever_the_window(tmp_path):
    follows = [follow(f"fan{number}", "ann") for number in range(200)]
    assert 20 <= len(shielded(tmp_path, *follows)) <= 32
    assert shielded(tmp_path, follow("ann", "bob")) == []


def test_a_follow_lasts_until_it_is_undone_blocked_or_erased(tmp_path):
    events = [follow(user, "ann", id=f"{user} follows") for user in ("bob", "cy", "dee", "eve", "fay")]
    events += [
        {"id": "cy follows", "deleted": True, "time": START + HOUR},
        follow("dee", "ann", 1, kind="unfollow"),
        follow("ann", "eve", 1, kind="block"),
        {"account": "fay", "deleted": True, "time": START + HOUR},
        follow("late", "ann", 3000),
    ]
    assert shielded(tmp_path, *events) == ["bob"]


def test_a_follow_list_comes_before_everything(tmp_path):
    (path := tmp_path / "follows.csv").write_text("follower,followed\nbob,ann\ncy,ann\nann,dee\n")
    assert shielded(tmp_path, follow("cy", "ann", 5, kind="unfollow"), follows=path) == ["bob"]
    assert shielded(tmp_path, policy={"follows": [str(path)]}) == ["bob", "cy"]


def test_a_backtest_takes_an_erased_user_who_comes_back(tmp_path):
    events = [{"id": f"p{number}", "author": "ann", "text": "fine"} for number in (1, 2)]
    events += [{"id": "r1", "author": "bob", "repost_of": "p1"}, {"account": "bob", "deleted": True}]
    events += [{"id": "r2", "author": "bob", "repost_of": "p2"}, {"id": "r3", "author": "cy", "repost_of": "p2"}]
    events += [{"id": "p3", "author": "ann", "text": "BADWORD"}, {"id": "r4", "author": "bob", "repost_of": "p3"}]
    dated = [event | {"time": START + hour * HOUR} for hour, event in enumerate(events)]
    result = ss.backtest(written(dated, tmp_path / "events.jsonl"), detector=bad_word, methods="min-spread")
    assert result.methods["min-spread"].direct == result.references["regulars"].direct == 1
